package deliveries

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// Replay has a delivery processed again under its source's present settings, which can never credit twice. It returns
// the delivery that will be processed: this one, unless those settings still make it a repeat of another that is stored.
func (s *Service) Replay(ctx context.Context, actor audit.Actor, id int64) (Delivery, error) {
	return s.actOnOne(ctx, actor, "delivery.replay", id, replay)
}

// Recheck judges a rejected delivery again by the source's present secrets, and
// its timestamp by the time of receipt. If it passes, it is processed.
func (s *Service) Recheck(ctx context.Context, actor audit.Actor, id int64) (Delivery, error) {
	d, err := Get(ctx, s.deps.Pool, id)
	if err == nil {
		err = s.fetchCertificates(ctx, d)
	}
	if err != nil {
		return Delivery{}, err
	}
	return s.actOnOne(ctx, actor, "delivery.recheck", id, s.recheck)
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
	r, err := startReview(ctx, tx, set, d)
	if fault.KindOf(err) == fault.NotFound && d.Decision == Repeat {
		return replayFirst(ctx, tx, set, d, err)
	}
	if err != nil {
		return 0, err
	}
	v := reread(r.source, r.request.stored)
	if v.Decision == Malformed {
		return 0, fault.New(fault.Conflict, "Delivery %d cannot be read with the source's current settings. %s", d.ID, v.Reason)
	}
	if err := r.checkRenamed(ctx); err != nil {
		return 0, err
	}
	v.Secret = r.Secret
	return r.conclude(ctx, v)
}

// replayFirst replays the first delivery of a repeat's event. It fails with otherwise if there is no other.
func replayFirst(ctx context.Context, tx pgx.Tx, set *sources.Set, d Delivery, otherwise error) (int64, error) {
	id, err := FirstOfEvent(ctx, tx, d)
	if err != nil || id == 0 || id == d.ID {
		return 0, cmp.Or(err, otherwise)
	}
	first, err := Get(ctx, tx, id)
	if err != nil {
		return 0, err
	}
	return replay(ctx, tx, set, first)
}

func (s *Service) recheck(ctx context.Context, tx pgx.Tx, set *sources.Set, d Delivery) (int64, error) {
	if !d.CanRecheck() {
		return 0, fault.New(fault.Conflict, "Only a rejected delivery whose whole body was stored can be re-checked, and delivery %d is not one.", d.ID)
	}
	r, err := startReview(ctx, tx, set, d)
	if err != nil {
		return 0, err
	}
	if r.Status != Rejected {
		return 0, fault.New(fault.Conflict, "Someone else has just re-checked delivery %d.", d.ID)
	}
	v := Verify(r.source, r.request.stored.received(), d.ReceivedAt, s.deps.MaxBody)
	if v.Decision.Status() == Rejected {
		return 0, fault.New(fault.Conflict, "Delivery %d is still rejected. %s", d.ID, v.Reason)
	}
	queued, err := r.conclude(ctx, v)
	if err != nil {
		return 0, err
	}
	// The other events of a batch have only now become deliveries.
	_, err = tx.Exec(ctx, `UPDATE deliveries SET rechecked_at = $2 WHERE id = $1 OR batch_id = $1`, postgres.FreshPlan, d.ID, s.deps.Now())
	return queued, err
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
		return fault.New(fault.Conflict, "Redelivery needs a verified delivery, a provider that supports it, and an API key.")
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
	if err := source.Redeliverer().Redeliver(ctx, request.stored.Unzipped()); err != nil {
		return fault.New(fault.Unavailable, "%s did not send it again. %s", source.Definition.Title, Sentence(err))
	}
	return nil
}
