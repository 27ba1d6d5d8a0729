package api

import (
	"net/http"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Destinations serves /destinations.
type Destinations struct {
	DB     postgres.Querier
	Notify *notify.Service
}

// Routes lists the operations.
func (d Destinations) Routes() []Route {
	return []Route{
		{Pattern: "GET /destinations", Permission: auth.Configure, Handler: d.list},
		{Pattern: "GET /destinations/{name}", Permission: auth.Configure, Handler: d.get},
		{Pattern: "PUT /destinations/{name}", Permission: auth.Configure, Handler: d.put},
		{Pattern: "DELETE /destinations/{name}", Permission: auth.Configure, Handler: d.remove},
		{Pattern: "POST /destinations/{name}/ping", Permission: auth.Configure, Handler: d.ping},
	}
}

type destinationShape struct {
	Name string `json:"name"`
	notify.Settings
	Paused              bool       `json:"paused"`
	Secret              string     `json:"secret,omitempty"`
	PreviousSecretUntil *time.Time `json:"previous_secret_until"`
	Failures            int64      `json:"failures"`
	FailingSince        *time.Time `json:"failing_since"`
	LastError           string     `json:"last_error"`
	DeliveredAt         *time.Time `json:"delivered_at"`
	CreatedAt           time.Time  `json:"created_at"`
}

func shapeDestination(d notify.Destination) destinationShape {
	return destinationShape{
		Name: d.Name, Settings: d.Settings, Paused: d.Paused, PreviousSecretUntil: timeInUTC(d.PreviousSecretUntil), Failures: d.Failures,
		FailingSince: timeInUTC(d.FailingSince), LastError: d.LastError, DeliveredAt: timeInUTC(d.DeliveredAt), CreatedAt: d.CreatedAt.UTC(),
	}
}

func (d Destinations) list(r *Request) error {
	all, err := notify.Destinations(r.Context(), d.DB)
	if err != nil {
		return err
	}
	return WriteList(r, listing.Page[notify.Destination]{Rows: all}, shapeDestination)
}

func (d Destinations) get(r *Request) error {
	destination, err := notify.GetDestination(r.Context(), d.DB, r.PathValue("name"))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shapeDestination(destination))
}

func (d Destinations) put(r *Request) error {
	var body struct {
		notify.Settings
		Secret string `json:"secret"`
		Paused *bool  `json:"paused"`
	}
	body.Payments = true
	if err := r.ReadJSON(&body); err != nil {
		return err
	}
	change := notify.Change{Name: r.PathValue("name"), Settings: body.Settings, Secret: body.Secret, Paused: body.Paused}
	saved, err := d.Notify.Save(r.Context(), r.Actor(), change)
	if err != nil {
		return err
	}
	shape := shapeDestination(saved.Destination)
	shape.Secret = saved.GeneratedSecret
	return r.JSON(http.StatusOK, shape)
}

func (d Destinations) remove(r *Request) error {
	if err := d.Notify.Remove(r.Context(), r.Actor(), r.PathValue("name")); err != nil {
		return err
	}
	r.Writer.WriteHeader(http.StatusNoContent)
	return nil
}

func (d Destinations) ping(r *Request) error {
	attempt, err := d.Notify.Ping(r.Context(), r.Actor(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shapeAttempt(attempt))
}
