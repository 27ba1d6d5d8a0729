package bench

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/cryptomerchant"
)

// baselineConnections is well above the pool's default of four, so that the baseline's commits share their flushes.
const baselineConnections = 32

// ServeBaseline is the handler that provider guides recommend: verify, write the
// delivery and its event in one statement, answer. It processes nothing, and
// keeps only the three indexes that it cannot do without.
func ServeBaseline(ctx context.Context, listen, databaseURL string) error {
	pool, err := postgres.Open(ctx, databaseURL, baselineConnections)
	if err != nil {
		return err
	}
	defer pool.Close()
	_, err = pool.Exec(ctx, `
		CREATE TABLE deliveries (
			id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, received_at timestamptz NOT NULL DEFAULT now(),
			source text NOT NULL, type text NOT NULL, event_id text NOT NULL, headers jsonb NOT NULL, body bytea NOT NULL);
		CREATE INDEX ON deliveries (received_at, id);
		CREATE TABLE events (source text, key text, delivery_id bigint NOT NULL, processed_at timestamptz, PRIMARY KEY (source, key))`)
	if err != nil {
		return err
	}
	adapter, err := cryptomerchant.Definition().New(provider.Config{APIBaseURL: "http://127.0.0.1:1"})
	if err != nil {
		return err
	}
	store := func(r *http.Request) error {
		body, err := io.ReadAll(r.Body)
		request := provider.Request{Header: r.Header, Body: body}
		_, signatureErr := adapter.Verify(request, []string{webhookSecret}, time.Now())
		event, parseErr := adapter.Parse(request)
		if err := errors.Join(err, signatureErr, parseErr); err != nil {
			return err
		}
		_, err = pool.Exec(ctx, `
			WITH delivery AS (INSERT INTO deliveries (source, type, event_id, headers, body) VALUES ($1, $2, $3, $4, $5) RETURNING id)
			INSERT INTO events (source, key, delivery_id) SELECT $1, $3, id FROM delivery ON CONFLICT DO NOTHING`,
			r.PathValue("source"), event.Type, event.Key, r.Header, body)
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /webhooks/{source}", func(w http.ResponseWriter, r *http.Request) {
		if err := store(r); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Addr: listen, Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
