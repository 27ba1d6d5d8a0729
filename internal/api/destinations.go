package api

import (
	"net/http"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/notify"
	"tallyhook/internal/postgres"
	"tallyhook/internal/views"
)

// Destinations serves /destinations.
type Destinations struct {
	DB     postgres.Querier
	Notify *notify.Service
}

// Routes lists the operations.
func (d Destinations) Routes() []Route {
	return []Route{
		{
			Pattern: "GET /destinations", Permission: auth.Configure, ID: "listDestinations",
			Summary: "List every destination",
			Handler: Returns(http.StatusOK, "Every destination, by name.", d.list),
		},
		{
			Pattern: "GET /destinations/{name}", Permission: auth.Configure, ID: "getDestination",
			Summary: "Get a destination",
			Handler: Returns(http.StatusOK, "The destination, without its secret.", d.get),
		},
		{
			Pattern: "PUT /destinations/{name}", Permission: auth.Configure, ID: "putDestination",
			Summary:  "Create a destination or replace its settings",
			Required: []string{"url"},
			Handler:  Accepts(http.StatusOK, "The destination.", d.put),
		},
		{
			Pattern: "DELETE /destinations/{name}", Permission: auth.Configure, ID: "deleteDestination",
			Summary: "Remove a destination; its pending notifications fail",
			Handler: removes(d.Notify.Remove),
		},
		{
			Pattern: "POST /destinations/{name}/ping", Permission: auth.Configure, ID: "pingDestination",
			Summary: "Send a signed test.ping and wait for the answer",
			Handler: Returns(http.StatusOK, "The attempt, whether or not it succeeded.", d.ping),
		},
	}
}

// Destination is an endpoint of the merchant's app.
type Destination struct {
	Name string `json:"name"`
	notify.Settings
	Paused              bool       `json:"paused"`
	Secret              string     `json:"secret,omitempty" doc:"Only in the answer to the PUT that made it."`
	PreviousSecretUntil *time.Time `json:"previous_secret_until"`
	Failures            int64      `json:"failures" doc:"Failed attempts since the last success."`
	FailingSince        *time.Time `json:"failing_since"`
	LastError           string     `json:"last_error"`
	DeliveredAt         *time.Time `json:"delivered_at"`
	CreatedAt           time.Time  `json:"created_at"`
}

func destinationOf(d notify.Destination) Destination {
	return Destination{
		Name: d.Name, Settings: d.Settings, Paused: d.Paused, PreviousSecretUntil: views.UTC(d.PreviousSecretUntil), Failures: d.Failures,
		FailingSince: views.UTC(d.FailingSince), LastError: d.LastError, DeliveredAt: views.UTC(d.DeliveredAt), CreatedAt: d.CreatedAt.UTC(),
	}
}

func (d Destinations) list(r *Request) (Page[Destination], error) {
	all, err := notify.Destinations(r.Context(), d.DB)
	return onlyPage(all, destinationOf), err
}

func (d Destinations) get(r *Request) (Destination, error) {
	destination, err := notify.GetDestination(r.Context(), d.DB, r.PathValue("name"))
	return destinationOf(destination), err
}

type destinationBody struct {
	notify.Settings
	Secret string `json:"secret" doc:"whsec_ and base64. Left out, it stays, or is made for a new destination. A replaced secret signs beside the new one for 24 hours."`
	Paused *bool  `json:"paused" doc:"Left out, it stays."`
}

func (d Destinations) put(r *Request, decode Decoder[destinationBody]) (Destination, error) {
	body := destinationBody{Settings: notify.Settings{Payments: true}}
	if err := decode(&body); err != nil {
		return Destination{}, err
	}
	change := notify.Change{Name: r.PathValue("name"), Settings: body.Settings, Secret: body.Secret, Paused: body.Paused}
	saved, err := d.Notify.Save(r.Context(), r.Actor(), change)
	reply := destinationOf(saved.Destination)
	reply.Secret = saved.GeneratedSecret
	return reply, err
}

func (d Destinations) ping(r *Request) (views.NotificationAttempt, error) {
	attempt, err := d.Notify.Ping(r.Context(), r.Actor(), r.PathValue("name"))
	return views.NotificationAttemptOf(attempt), err
}
