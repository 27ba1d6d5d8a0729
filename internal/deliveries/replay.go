package deliveries

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sources"
)

// Replay queues a delivery's event to be processed again, which can never credit twice.
// It returns the delivery that will be processed: the event's first, while that is stored.
func (s *Service) Replay(ctx context.Context, actor audit.Actor, id int64) (Delivery, error) {
	return s.actOnOne(ctx, actor, "delivery.replay", id, replay)
}

// Recheck judges a rejected delivery again by the source's present secrets, and
// its timestamp by the time of receipt. If it passes, it is processed.
func (s *Service) Recheck(ctx context.Context, actor audit.Actor, id int64) (Delivery, error) {
	return s.actOnOne(ctx, actor, "delivery.recheck", id, recheck)
}

// action queues a delivery's event and returns the id of the delivery queued. A fault means that it wrote nothing.
type action func(ctx context.Context, tx pgx.Tx, set *sources.Set, d Delivery) (int64, error)

func (s *Service) actOnOne(ctx context.Context, actor audit.Actor, name string, id int64, act action) (queued Delivery, err error) {
	set, err := s.deps.Sources.Current(ctx)
	if err != nil {
		return Delivery{}, err
	}
	defer s.wakeWorkers()
	err = pgx.BeginFunc(ctx, s.deps.Pool, func(tx pgx.Tx) error {
		d, err := Get(ctx, tx, id)
		if err != nil {
			return err
		}
		queuedID, err := act(ctx, tx, set, d)
		if err != nil {
			return err
		}
		if queued, err = Get(ctx, tx, queuedID); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: name, Subject: fmt.Sprint("delivery ", id), Before: d.auditState(), After: queued.auditState()})
	})
	return queued, err
}

type auditState struct {
	Status   Status   `json:"status"`
	Decision Decision `json:"decision"`
}

func (d Delivery) auditState() auditState { return auditState{d.Status, d.Decision} }

func (s *Service) wakeWorkers() {
	s.deps.Queued.Events.Send()
	s.deps.Queued.Lookups.Send()
}

func replay(ctx context.Context, tx pgx.Tx, set *sources.Set, d Delivery) (int64, error) {
	if !d.CanReplay() {
		return 0, fault.New(fault.Conflict, "Delivery %d was rejected, so it holds no event to replay. An admin can re-check it once the secret is right.", d.ID)
	}
	source, err := set.Get(d.Source)
	if err != nil {
		return 0, err
	}
	first, err := FirstOfEvent(ctx, tx, d)
	if err != nil {
		return 0, err
	}
	request, err := GetRequest(ctx, tx, first)
	if fault.KindOf(err) == fault.NotFound {
		first = d.ID
		request, err = GetRequest(ctx, tx, first)
	}
	if err != nil {
		return 0, err
	}
	v := read(source, request.original)
	if v.Decision == Malformed {
		return 0, fault.New(fault.Conflict, "Delivery %d cannot be read with the source's present settings. %s", first, v.Reason)
	}
	if d.Decision == Malformed {
		v.Secret = d.Secret
		return d.ID, admit(ctx, tx, d, v)
	}
	// The queue's row is locked before the delivery's, as processing does.
	_, err = tx.Exec(ctx, `
		INSERT INTO event_queue (delivery_id, due_at, forward, replay, lane) VALUES ($1, now(), false, true, $2)
		ON CONFLICT (delivery_id) DO UPDATE SET due_at = now(), attempts = 0, replay = true, lane = $2`, first, v.Lane)
	if err != nil {
		return 0, err
	}
	v.EventID = d.EventID
	return first, relabel(ctx, tx, first, v)
}

func recheck(ctx context.Context, tx pgx.Tx, set *sources.Set, d Delivery) (int64, error) {
	if !d.CanRecheck() {
		return 0, fault.New(fault.Conflict, "Only a rejected delivery whose whole body was stored can be re-checked, and delivery %d is not one.", d.ID)
	}
	source, err := set.Get(d.Source)
	if err != nil {
		return 0, err
	}
	request, err := GetRequest(ctx, tx, d.ID)
	if err != nil {
		return 0, err
	}
	v := Verify(source, request.original, d.ReceivedAt)
	if v.Decision.Status() == Rejected {
		return 0, fault.New(fault.Conflict, "Delivery %d is still rejected. %s", d.ID, v.Reason)
	}
	return d.ID, admit(ctx, tx, d, v)
}

// admit gives a delivery that claimed no event when it arrived the verdict that it would get now.
func admit(ctx context.Context, tx pgx.Tx, d Delivery, v Verdict) error {
	locked, err := get(ctx, tx, d.ID, "FOR UPDATE")
	if err != nil {
		return err
	}
	if locked.Decision != d.Decision {
		return fault.New(fault.Conflict, "Someone else has just done this to delivery %d.", d.ID)
	}
	if v.Decision == "" {
		claimed, err := tx.Exec(ctx, `
			WITH claimed AS (INSERT INTO events (delivery_id, key, source) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING delivery_id)
			INSERT INTO event_queue (delivery_id, due_at, forward, replay, lane) SELECT delivery_id, now(), true, true, $4 FROM claimed`,
			d.ID, v.EventID, d.Source, v.Lane)
		if err != nil {
			return err
		}
		if claimed.RowsAffected() == 0 {
			v.Decision, v.Reason = Repeat, RepeatReason
		}
	}
	_, err = tx.Exec(ctx, `
		UPDATE deliveries SET status = $2, decision = $3, reason = $4, secret = $5,
			original_decision = coalesce(original_decision, decision), original_reason = coalesce(original_reason, reason)
		WHERE id = $1`, d.ID, v.Decision.Status(), v.Decision, v.Reason, v.Secret)
	if err != nil {
		return err
	}
	return relabel(ctx, tx, d.ID, v)
}

// relabel stores what a body says under the source's present settings, if that is news.
func relabel(ctx context.Context, tx pgx.Tx, id int64, v Verdict) error {
	_, err := tx.Exec(ctx, `
		WITH relabelled AS (
			UPDATE deliveries SET (type, event_id, payment_id, order_id, reported_state) = ($2, $3, $4, $5, $6),
				terms = ARRAY(SELECT DISTINCT unnest(terms || $7::bigint[]))
			WHERE id = $1 AND ((type, event_id, payment_id, order_id, reported_state) <> ($2, $3, $4, $5, $6) OR NOT terms @> $7)
			RETURNING id, terms)
		INSERT INTO delivery_terms SELECT unnest(terms), id FROM relabelled ON CONFLICT DO NOTHING`,
		id, v.Type, v.EventID, v.PaymentID, v.OrderID, v.ReportedState, v.Terms)
	return err
}

// Redeliver asks the provider to send a verified delivery's webhook again.
func (s *Service) Redeliver(ctx context.Context, actor audit.Actor, id int64) error {
	d, err := Get(ctx, s.deps.Pool, id)
	if err != nil {
		return err
	}
	source, err := s.deps.Sources.Get(ctx, d.Source)
	if err != nil {
		return err
	}
	if source.Redeliverer() == nil || !d.CanReplay() {
		return fault.New(fault.Conflict, "Only a verified delivery can be asked for again, from a provider that offers it, with an API key.")
	}
	request, err := GetRequest(ctx, s.deps.Pool, id)
	if err != nil {
		return err
	}
	// Audited first: the request cannot be taken back if the entry then fails.
	if err := audit.Record(ctx, s.deps.Pool, audit.Action{Actor: actor, Name: "delivery.redeliver", Subject: fmt.Sprint("delivery ", id)}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, ledger.FetchTimeout)
	defer cancel()
	if err := source.Redeliverer().Redeliver(ctx, request.original); err != nil {
		return fault.New(fault.Unavailable, "%s did not send it again. %s", source.Definition.Title, Sentence(err))
	}
	return nil
}
