package notify

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/etag"
	"tallyhook/internal/platform/fault"
)

// Change is a destination to add or replace.
type Change struct {
	Name string
	Settings
	// Secret replaces the secret. Empty keeps the present one, or makes one for a new destination.
	Secret string
	// Headers, when nil, stay as they are. Otherwise they replace them all, and an empty value keeps the stored one.
	Headers Headers
	// Paused, when nil, stays as it is.
	Paused *bool
	// OnlyNew refuses to replace a destination.
	OnlyNew bool
	// IfMatch, unless it is empty, refuses the change if the destination has none of these ETags.
	IfMatch []string
}

// Saved is the outcome of a Change.
type Saved struct {
	Destination
	Created bool
	// GeneratedSecret is set if Save made the secret. It cannot be read again.
	GeneratedSecret string
}

// change runs apply while no other admin's change can. Senders and Enqueue are not held up.
func (s *Service) change(ctx context.Context, apply func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock('destinations'::regclass::oid::bigint)`); err != nil {
			return err
		}
		return apply(tx)
	})
}

// Save adds a destination or replaces its settings. Pending notifications go to the new URL.
func (s *Service) Save(ctx context.Context, actor audit.Actor, change Change) (saved Saved, err error) {
	if !namePattern.MatchString(change.Name) {
		return saved, fault.At("name", fault.New(fault.Invalid,
			"A destination's name must be 1 to 64 letters, digits, dots, hyphens or underscores, and start with a letter or digit."))
	}
	if change.Settings, err = change.normalised(); err != nil {
		return saved, err
	}
	change.Secret = strings.TrimSpace(change.Secret)
	err = s.change(ctx, func(tx pgx.Tx) error {
		saved, err = s.save(ctx, tx, actor, change)
		return err
	})
	return saved, err
}

func (s *Service) save(ctx context.Context, tx pgx.Tx, actor audit.Actor, change Change) (saved Saved, err error) {
	action := audit.Action{Actor: actor, Name: "destination.update", Subject: destinationSubject(change.Name)}
	before, err := GetDestination(ctx, tx, change.Name)
	if fault.KindOf(err) != fault.NotFound && err != nil {
		return saved, err
	}
	if err := etag.Check(action.Subject, before.ETag(), change.IfMatch); err != nil {
		return saved, err
	}
	switch {
	case fault.KindOf(err) == fault.NotFound:
		if err := checkRoom(ctx, tx); err != nil {
			return saved, err
		}
		saved.Created, action.Name = true, "destination.create"
		if change.Secret == "" {
			change.Secret = NewSecret()
			saved.GeneratedSecret = change.Secret
		}
	case change.OnlyNew:
		return saved, fault.At("name", fault.New(fault.Conflict, "There is already a destination named %q.", change.Name))
	default:
		action.Before = audited(before)
	}
	if action.Reason, err = s.write(ctx, tx, before, change); err != nil {
		return saved, err
	}
	if saved.Destination, err = GetDestination(ctx, tx, change.Name); err != nil {
		return saved, err
	}
	action.After = audited(saved.Destination)
	if err := audit.Record(ctx, tx, action); err != nil {
		return saved, err
	}
	return saved, s.wakeDue(ctx, tx)
}

// write stores a change, and says for the audit log what it did to the secrets.
func (s *Service) write(ctx context.Context, tx pgx.Tx, before Destination, change Change) (string, error) {
	_, err := tx.Exec(ctx, `
		INSERT INTO destinations AS d (name, url, payments, events, sources, types, rate_limit, paused, signature, auto_resend)
		VALUES ($1, $2, $3, $4, $5, $6, $7, coalesce($8, false), $9, $10)
		ON CONFLICT (name) DO UPDATE SET url = $2, payments = $3, events = $4, sources = $5, types = $6, rate_limit = $7,
			paused = coalesce($8, d.paused), gone_at = CASE WHEN d.paused AND coalesce($8, true) THEN d.gone_at END, signature = $9, auto_resend = $10,
			url_untried = NOT d.removed AND (d.url_untried OR d.url <> $2), removed = false, created_at = CASE WHEN d.removed THEN now() ELSE d.created_at END`,
		change.Name, change.URL, change.Payments, change.Events, change.Sources, change.Types, change.RateLimit, change.Paused, change.Signature, change.AutoResend)
	if err != nil {
		return "", err
	}
	set, err := s.sources.CurrentIn(ctx, tx)
	if err != nil {
		return "", err
	}
	newSecret, err := s.saveSecret(ctx, tx, before, change, set)
	if err != nil {
		return "", fault.At("secret", err)
	}
	newHeaders, err := s.saveHeaders(ctx, tx, before, change, set)
	switch {
	case err != nil:
		return "", fault.At("headers", err)
	case newSecret && newHeaders:
		return "The secret and the headers were set.", nil
	case newSecret:
		return "The secret was set.", nil
	case newHeaders:
		return "The headers were set.", nil
	}
	return "", nil
}

func checkRoom(ctx context.Context, tx pgx.Tx) error {
	all, err := Destinations(ctx, tx)
	if err == nil && len(all) >= MaxDestinations {
		return fault.New(fault.Conflict, "There can be at most %d destinations. Remove one first.", MaxDestinations)
	}
	return err
}

type auditedDestination struct {
	Settings
	HeaderNames []string `json:"header_names"`
	Paused      bool     `json:"paused"`
}

// audited leaves out the URL's query, where apps put tokens: an audit entry can never be erased.
func audited(d Destination) auditedDestination {
	if base, _, found := strings.Cut(d.URL, "?"); found {
		d.URL = base + "?…"
	}
	return auditedDestination{Settings: d.Settings, HeaderNames: d.HeaderNames, Paused: d.Paused}
}

func destinationSubject(name string) string { return "destination " + name }

// SetPaused stops or resumes sending. Notifications gather while a destination is paused.
func (s *Service) SetPaused(ctx context.Context, actor audit.Actor, name string, paused bool) error {
	return s.change(ctx, func(tx pgx.Tx) error {
		destination, err := GetDestination(ctx, tx, name)
		if err != nil || destination.Paused == paused {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE destinations SET paused = $2, gone_at = NULL WHERE name = $1`, name, paused); err != nil {
			return err
		}
		action := audit.Action{Actor: actor, Name: "destination.resume", Subject: destinationSubject(name)}
		if paused {
			action.Name = "destination.pause"
		}
		if err := audit.Record(ctx, tx, action); err != nil {
			return err
		}
		return s.wakeDue(ctx, tx)
	})
}

// Remove forgets a destination and its secrets. Its notifications stay; those pending fail shortly after.
// ifMatch is as in a Change.
func (s *Service) Remove(ctx context.Context, actor audit.Actor, name string, ifMatch ...string) error {
	return s.change(ctx, func(tx pgx.Tx) error {
		destination, err := GetDestination(ctx, tx, name)
		if err != nil {
			return err
		}
		if err := etag.Check(destinationSubject(name), destination.ETag(), ifMatch); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `
			UPDATE destinations SET removed = true, paused = false, secret = NULL, previous_secret = NULL, headers = NULL, header_names = '{}',
				previous_secret_until = NULL, failures = 0, failing_since = NULL, last_error = '', delivered_at = NULL,
				gone_at = NULL, missed_from = NULL, probe_at = NULL
			WHERE name = $1`, name)
		if err != nil {
			return err
		}
		err = audit.Record(ctx, tx, audit.Action{
			Actor: actor, Name: "destination.remove", Subject: destinationSubject(name), Before: audited(destination),
		})
		if err != nil {
			return err
		}
		return s.wakeDue(ctx, tx)
	})
}
