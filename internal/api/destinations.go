package api

import (
	"cmp"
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
	Headers             map[string]*string `json:"headers" doc:"The static headers, each with null for its value."`
	Paused              bool               `json:"paused"`
	Secret              string             `json:"secret,omitempty" doc:"Only in the answer to the PUT that made it."`
	PreviousSecretUntil *time.Time         `json:"previous_secret_until"`
	Failures            int64              `json:"failures" doc:"Failed attempts since the last success."`
	FailingSince        *time.Time         `json:"failing_since"`
	LastError           string             `json:"last_error"`
	DeliveredAt         *time.Time         `json:"delivered_at"`
	CreatedAt           time.Time          `json:"created_at"`
}

func destinationOf(d notify.Destination) Destination {
	headers := map[string]*string{}
	for _, name := range d.HeaderNames {
		headers[name] = nil
	}
	return Destination{
		Name: d.Name, Settings: d.Settings, Headers: headers, Paused: d.Paused, PreviousSecretUntil: views.UTC(d.PreviousSecretUntil), Failures: d.Failures,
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
	Payments *bool              `json:"payments" default:"true" doc:"Send payment notifications. With the provider's signature it is false."`
	Events   *bool              `json:"events" default:"false" doc:"Forward each verified event with its original body. With the provider's signature it is true."`
	Secret   string             `json:"secret" doc:"Left out, it stays, or is made for a new destination. For the standard signature it is whsec_ and base64, and a replaced secret signs beside it for 24 hours. For the provider's it is any text."`
	Headers  map[string]*string `json:"headers" doc:"Sent with every request, and stored as secrets. A value of null keeps the stored one. Left out, they all stay."`
	Paused   *bool              `json:"paused" doc:"Left out, it stays."`
}

func (b destinationBody) change(name string) notify.Change {
	change := notify.Change{Name: name, Settings: b.Settings, Secret: b.Secret, Paused: b.Paused}
	asProvider := b.Signature == notify.ProviderSignature
	change.Payments, change.Events = *cmp.Or(b.Payments, new(!asProvider)), *cmp.Or(b.Events, &asProvider)
	if b.Headers != nil {
		change.Headers = notify.Headers{}
		for name, value := range b.Headers {
			change.Headers[name] = *cmp.Or(value, new(""))
		}
	}
	return change
}

func (d Destinations) put(r *Request, decode Decoder[destinationBody]) (Destination, error) {
	var body destinationBody
	if err := decode(&body); err != nil {
		return Destination{}, err
	}
	change := body.change(r.PathValue("name"))
	saved, err := d.Notify.Save(r.Context(), r.Actor(), change)
	reply := destinationOf(saved.Destination)
	reply.Secret = saved.GeneratedSecret
	return reply, err
}

func (d Destinations) ping(r *Request) (views.NotificationAttempt, error) {
	attempt, err := d.Notify.Ping(r.Context(), r.Actor(), r.PathValue("name"))
	return views.NotificationAttemptOf(attempt), err
}
