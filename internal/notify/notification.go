package notify

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Status is whether a notification has reached its destination.
type Status string

// The statuses. A notification has failed when its retries have run out.
const (
	Pending   Status = "pending"
	Delivered Status = "delivered"
	Failed    Status = "failed"
)

// Statuses lists the statuses.
func Statuses() []Status { return []Status{Pending, Delivered, Failed} }

// Notification is a signed message to one destination.
type Notification struct {
	// ID is the webhook-id header of every attempt.
	ID          string
	CreatedAt   time.Time
	Destination string
	Source      string
	Type        string
	PaymentID   string
	OrderID     string
	// Forwarded marks a provider's event, EventID, sent with its original body.
	Forwarded bool
	EventID   string
	// Purged means that retention has dropped the body, so it cannot be resent.
	Purged        bool
	Status        Status
	Attempts      int
	NextAttemptAt *time.Time
	// DeliveredAt is when the destination first took it. It stays set when a resend puts Status back to pending, or fails.
	DeliveredAt *time.Time
	// The rest describes the latest attempt.
	AttemptedAt *time.Time
	URL         string
	Code        int
	Duration    time.Duration
	Error       string
	// Paused marks one that waits for its destination to be resumed.
	Paused bool
	// Orphaned marks one whose destination has been removed.
	Orphaned bool
	// ForHandler marks one whose destination has the provider's signature.
	ForHandler bool
	// Seq is the number of the stored row, by which lists page.
	Seq int64
}

// WasDelivered reports whether the destination has ever taken the notification.
func (n Notification) WasDelivered() bool { return n.DeliveredAt != nil }

// CanResend reports whether the notification still has a body and a destination.
func (n Notification) CanResend() bool { return !n.Purged && !n.Orphaned }

func (n Notification) position() listing.Cursor { return listing.Cursor{Time: n.CreatedAt, ID: n.Seq} }

const notificationColumns = `id, created_at, destination, source, type, payment_id, order_id, forwarded, event_id,
	body IS NULL AS purged, status, attempts, next_attempt_at, attempted_at, url, code, duration_us * 1000 AS duration, error, seq,
	status = 'pending' AND destination = ANY (ARRAY(SELECT name FROM destinations WHERE paused)) AS paused,
	CASE WHEN resends > 0 THEN (SELECT min(at) FROM notification_attempts a WHERE a.notification_seq = notifications.seq AND a.code / 100 = 2)
		WHEN status = 'delivered' THEN attempted_at END AS delivered_at,
	destination <> ALL (ARRAY(SELECT name FROM destinations WHERE NOT removed)) AS orphaned,
	destination = ANY (ARRAY(SELECT name FROM destinations WHERE signature = 'provider' AND NOT removed)) AS for_handler`

// Get returns one notification.
func Get(ctx context.Context, db postgres.Querier, id string) (Notification, error) {
	missing := fault.New(fault.NotFound, "There is no notification %q.", id)
	if !isPlainText(id) {
		return Notification{}, missing
	}
	return postgres.One(ctx, db, pgx.RowToStructByName[Notification], missing, `SELECT `+notificationColumns+` FROM notifications WHERE id = $1`, postgres.FreshPlan, id)
}

// ForPayment returns a payment's notifications, forwarded events among them, oldest first.
func ForPayment(ctx context.Context, db postgres.Querier, source, paymentID string) ([]Notification, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[Notification], `
		SELECT `+notificationColumns+` FROM notifications
		WHERE payment_term = $1 AND source = $2 AND payment_id = $3 ORDER BY seq`, postgres.FreshPlan, listing.Term(paymentID), source, paymentID)
}

// Detail is a notification with its body and its attempts, newest first.
type Detail struct {
	Notification
	Body    []byte
	History []Attempt
}

// GetDetail returns one notification in full.
func GetDetail(ctx context.Context, db postgres.Querier, id string) (Detail, error) {
	notification, err := Get(ctx, db, id)
	if err != nil {
		return Detail{}, err
	}
	detail := Detail{Notification: notification}
	err = db.QueryRow(ctx, `SELECT body FROM notifications WHERE seq = $1`, postgres.FreshPlan, notification.Seq).Scan(&detail.Body)
	if err != nil {
		return Detail{}, err
	}
	detail.History, err = postgres.Collect(ctx, db, pgx.RowToStructByName[Attempt], `
		SELECT number, at, url, code, duration_us * 1000 AS duration, error, reply FROM notification_attempts
		WHERE notification_seq = $1 AND number <= $2 ORDER BY number DESC`, postgres.FreshPlan, notification.Seq, notification.Attempts)
	return detail, err
}
