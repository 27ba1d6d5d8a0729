package deliveries

import (
	"cmp"
	"time"

	"tallyhook/internal/provider"
)

// Status is how far a delivery has come.
type Status string

// The statuses.
const (
	Pending   Status = "pending"
	Processed Status = "processed"
	Failed    Status = "failed"
	Rejected  Status = "rejected"
)

// Statuses lists every status.
func Statuses() []Status { return []Status{Pending, Processed, Failed, Rejected} }

// Decision is what we made of a delivery. It is empty until its event has been processed.
type Decision string

// The decisions.
const (
	Applied          Decision = "applied"
	Repeat           Decision = "repeat"
	Stale            Decision = "stale"
	Ignored          Decision = "ignored"
	UnknownOrder     Decision = "unknown_order"
	UnknownPayment   Decision = "unknown_payment"
	Held             Decision = "held"
	Malformed        Decision = "malformed"
	BadSignature     Decision = "bad_signature"
	ExpiredSignature Decision = "expired_signature"
	TooLarge         Decision = "too_large"
	UnknownSource    Decision = "unknown_source"
)

// Decisions lists every decision.
func Decisions() []Decision {
	return []Decision{Applied, Repeat, Stale, Ignored, UnknownOrder, UnknownPayment, Held, Malformed, BadSignature, ExpiredSignature, TooLarge, UnknownSource}
}

// Status is the status of a delivery with this decision.
func (d Decision) Status() Status {
	switch d {
	case "":
		return Pending
	case Malformed:
		return Failed
	case BadSignature, ExpiredSignature, TooLarge, UnknownSource:
		return Rejected
	default:
		return Processed
	}
}

// RepeatReason is the reason of a delivery whose event was already claimed.
const RepeatReason = "This event had already been received."

// Delivery is one HTTP request received, valid or not, or one event of a verified batch, or an event that a run recovered.
type Delivery struct {
	ID         int64
	ReceivedAt time.Time
	Source     string
	// Labels of a rejected delivery are only what its body claims.
	Labels
	Status   Status
	Decision Decision
	Reason   string
	// Code is 0 for a recovered event, which was no request.
	Code int
	// Latency runs from the request's headers to its answer. Like Code, it is completed just after the commit: see Answers.
	Latency time.Duration
	// Secret is the number of the secret that passed, or 0.
	Secret int
	// OriginalDecision and OriginalReason are the rejection that a re-check overturned.
	OriginalDecision Decision
	OriginalReason   string
	// RecheckedAt is when a re-check overturned a rejection. It is nil for one by an earlier release, which set ReplayedAt instead.
	RecheckedAt *time.Time
	// ReplayedAt and ReplayReason tell of the last replay.
	ReplayedAt   *time.Time
	ReplayReason string
	// RecoveredBy is the run that read the event from the provider's API, or 0.
	RecoveredBy int64
	// BatchID is the first delivery of the request that brought this event among others, or 0.
	// BatchPosition counts from 1 up to BatchSize; see also IsRestOfBatch.
	BatchID                  int64
	BatchPosition, BatchSize int
}

// Labels are what a delivery's body says it is about.
type Labels struct {
	Type, EventID, PaymentID, OrderID string
	// ReportedState is the provider's own word for the payment's state.
	ReportedState string
}

// CanReplay reports whether the delivery was verified.
func (d Delivery) CanReplay() bool { return d.Status != Rejected }

// CanRecheck reports whether the delivery was rejected with its whole body stored.
func (d Delivery) CanRecheck() bool { return d.Status == Rejected && d.Decision != TooLarge }

// WasRechecked reports whether the delivery was rejected when it arrived, and passed a re-check later.
func (d Delivery) WasRechecked() bool { return d.OriginalDecision.Status() == Rejected }

// IsRestOfBatch reports whether the delivery holds the events of a batch that were past the limit.
func (d Delivery) IsRestOfBatch() bool { return d.BatchID != 0 && d.BatchPosition == 0 }

func labelsOf(event provider.Event) Labels {
	report := event.Report
	return Labels{
		Type: event.Type, EventID: event.Key, PaymentID: report.PaymentID, OrderID: report.OrderID,
		ReportedState: cmp.Or(report.Status, string(report.State)),
	}
}

const deliveryColumns = `id, received_at, source, type, event_id, payment_id, order_id, reported_state, status, decision, reason, code,
	latency_us::bigint * 1000 AS latency, secret, coalesce(original_decision, '') AS original_decision,
	coalesce(original_reason, '') AS original_reason, rechecked_at, replayed_at, coalesce(replay_reason, '') AS replay_reason,
	coalesce(recovered_by, 0) AS recovered_by, coalesce(batch_id, 0) AS batch_id,
	coalesce(batch_position, 0) AS batch_position, coalesce(batch_size, 0) AS batch_size`
