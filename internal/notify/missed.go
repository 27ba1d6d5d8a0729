package notify

import (
	"context"
	"time"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Missed chooses the notifications that a destination has been sent and has not taken:
// those that are out of retries, and those that wait for one.
type Missed struct {
	Destination string `json:"destination"`
	// Range goes by when they were made.
	Range listing.Range `json:"range,omitzero"`
	// First and Last bound their Seq, unless they are zero.
	First int64 `json:"first,omitempty"`
	Last  int64 `json:"last,omitempty"`
	// Automatic leaves out those that have been resent too often to be resent unasked.
	Automatic bool `json:"automatic,omitempty"`
}

// maxAutomaticResends keeps a notification that the app always refuses from being resent after each one that it takes.
const maxAutomaticResends = 3

// where leaves out what cannot be sent. Its first condition is that of the index notifications_missed.
func (m Missed) where() *listing.Where {
	var where listing.Where
	where.Add(`(status = 'failed' OR status = 'pending' AND tries > 0) AND body IS NOT NULL`)
	where.Add(`NOT (status = 'pending' AND in_order)`) // A probe is already in line, and would be sent twice.
	name := where.Arg(m.Destination)
	where.Add(`destination = ` + name + ` AND (forwarded OR (SELECT signature = 'standard' FROM destinations WHERE name = ` + name + `))`)
	where.Add(`seq >= ?`, m.First)
	if m.Last != 0 {
		where.Add(`seq <= ?`, m.Last)
	}
	if m.Automatic {
		where.Add(`resends < ?`, maxAutomaticResends)
	}
	where.Within("created_at", m.Range)
	return &where
}

// MissedTally sums up what a Missed chooses.
type MissedTally struct {
	// Count includes Failed. The others wait for a retry.
	Count, Failed int64
	// Seqs has the Seq of each, oldest first.
	Seqs []int64
	// Oldest is nil if there is none, and LastRetry if none waits.
	Oldest, LastRetry *time.Time
}

// Tally looks at no more than the oldest limit notifications.
func (m Missed) Tally(ctx context.Context, db postgres.Querier, limit int64) (MissedTally, error) {
	where := m.where()
	return postgres.Row[MissedTally](ctx, db, `
		SELECT count(*), count(*) FILTER (WHERE status = 'failed') AS failed, array_agg(seq ORDER BY seq) AS seqs,
			min(created_at) AS oldest, max(next_attempt_at) AS last_retry
		FROM (SELECT seq, status, created_at, next_attempt_at FROM notifications`+where.SQL()+` ORDER BY seq LIMIT `+where.Arg(limit)+`) missed`, where.Args()...)
}
