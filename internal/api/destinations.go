package api

import (
	"cmp"
	"net/http"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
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
			Handler: Returns(http.StatusOK, "The destination, without its secret.", d.get).tagged(),
		},
		{
			Pattern: "PUT /destinations/{name}", Permission: auth.Configure, ID: "putDestination",
			Summary:     "Create a destination or replace its settings",
			Description: "The response of GET can be sent back unchanged, which keeps the secret and the headers.",
			Required:    []string{"url"},
			Handler:     Accepts(http.StatusOK, "The destination.", d.put).tagged().conditional(),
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
		{
			Pattern: "POST /destinations/{name}/resend", Permission: auth.Replay, ID: "resendToDestination",
			Summary:     "Resend what a destination missed, oldest first and one at a time, as a task",
			Description: "It covers the notifications that have failed, and those that wait for a retry.",
			Handler: Accepts(http.StatusAccepted, "The task has been queued.", d.resend).
				or(http.StatusOK, "The count of a dry run.").reading(listing.Describe((*listing.Params).Range)...),
		},
	}
}

// Destination is an endpoint of the merchant's app.
type Destination struct {
	Name string `json:"name"`
	notify.Settings
	Headers map[string]*string `json:"headers" doc:"The static headers, each with null for its value."`
	Paused  bool               `json:"paused"`
	Secret  string             `json:"secret,omitempty" doc:"Returned only by the PUT that generated it."`
	DestinationState
}

// DestinationState is what nobody sets. A PUT takes it and ignores it, so that what GET gave can be sent back.
type DestinationState struct {
	PreviousSecretUntil *time.Time `json:"previous_secret_until" readOnly:"true"`
	Failures            int64      `json:"failures" readOnly:"true" doc:"Failed attempts since the last success."`
	FailingSince        *time.Time `json:"failing_since" readOnly:"true"`
	LastError           string     `json:"last_error" readOnly:"true"`
	GoneAt              *time.Time `json:"gone_at" readOnly:"true" doc:"When it answered 410, if that is why it is paused."`
	DeliveredAt         *time.Time `json:"delivered_at" readOnly:"true"`
	CreatedAt           time.Time  `json:"created_at" readOnly:"true"`
}

func destinationOf(d notify.Destination) Destination {
	headers := map[string]*string{}
	for _, name := range d.HeaderNames {
		headers[name] = nil
	}
	return Destination{Name: d.Name, Settings: d.Settings, Headers: headers, Paused: d.Paused, DestinationState: DestinationState{
		PreviousSecretUntil: views.UTC(d.PreviousSecretUntil), Failures: d.Failures, FailingSince: views.UTC(d.FailingSince),
		LastError: d.LastError, GoneAt: views.UTC(d.GoneAt), DeliveredAt: views.UTC(d.DeliveredAt), CreatedAt: d.CreatedAt.UTC(),
	}}
}

func (d Destinations) list(r *Request) (Page[Destination], error) {
	all, err := notify.Destinations(r.Context(), d.DB)
	return onlyPage(all, destinationOf), err
}

func (d Destinations) get(r *Request) (Destination, error) {
	destination, err := notify.GetDestination(r.Context(), d.DB, r.PathValue("name"))
	if err != nil {
		return Destination{}, err
	}
	r.Writer.Header().Set("ETag", destination.ETag())
	return destinationOf(destination), nil
}

type destinationBody struct {
	notify.Settings
	Payments *bool              `json:"payments" default:"true" doc:"Send payment notifications. With the provider's signature it is false."`
	Events   *bool              `json:"events" default:"false" doc:"Forward each verified event with its original body. With the provider's signature it is true."`
	Secret   string             `json:"secret" doc:"If omitted, the stored secret is kept, or one is generated for a new destination. For the standard signature it is whsec_ and base64, and the previous secret also signs for 24 hours. For the provider's signature it is any text."`
	Headers  map[string]*string `json:"headers" doc:"Sent with every request, and stored as secrets. A value of null keeps the stored one. If omitted, all are kept."`
	Paused   *bool              `json:"paused" doc:"If omitted, it is unchanged."`

	Name string `json:"name" readOnly:"true" doc:"If given, it must equal the name in the path."`
	DestinationState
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
	if err := r.checkName(body.Name); err != nil {
		return Destination{}, err
	}
	change := body.change(r.PathValue("name"))
	change.IfMatch = r.ifMatch()
	saved, err := d.Notify.Save(r.Context(), r.Actor(), change)
	if err != nil {
		return Destination{}, err
	}
	r.Writer.Header().Set("ETag", saved.ETag())
	reply := destinationOf(saved.Destination)
	reply.Secret = saved.GeneratedSecret
	return reply, nil
}

func (d Destinations) ping(r *Request) (views.NotificationAttempt, error) {
	attempt, err := d.Notify.Ping(r.Context(), r.Actor(), r.PathValue("name"))
	return views.NotificationAttemptOf(attempt), err
}

type resendMissedBody struct {
	DryRun bool `json:"dry_run" doc:"Count the notifications, and send nothing."`
}

func (d Destinations) resend(r *Request, decode Decoder[resendMissedBody]) (BulkResend, error) {
	var body resendMissedBody
	if err := decode(&body); err != nil {
		return BulkResend{}, err
	}
	made, err := listing.Parse(r.URL.Query(), r.Zone, (*listing.Params).Range)
	if err := cmp.Or(err, listing.RequireKnown(r.URL.Query(), "from", "to")); err != nil {
		return BulkResend{}, err
	}
	missed := notify.Missed{Destination: r.PathValue("name"), Range: made}
	if body.DryRun {
		r.Status = http.StatusOK
		tally, err := d.Notify.PlanResend(r.Context(), missed)
		return BulkResend{Count: tally.Count}, err
	}
	task, err := d.Notify.ResendInOrder(r.Context(), r.Actor(), missed)
	return BulkResend{Count: task.Total, TaskID: &task.ID}, err
}
