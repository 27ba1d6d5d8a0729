package orders

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/postgres"
)

// errOutdated rolls back an import that would change other orders than its preview showed.
var errOutdated = errors.New("orders or payments here have changed since the file was previewed")

// Baseline is what a preview found in the registered orders that its file would change.
type Baseline struct {
	// Digest stands for their values. It is empty in a preview that an earlier release stored.
	Digest string `json:"digest,omitempty"`
	// Newer counts those that were changed after the file was uploaded, and NewerIDs names the first few.
	Newer    int64    `json:"newer,omitempty"`
	NewerIDs []string `json:"newer_ids,omitempty"`
}

const (
	overwrittenOrders = `SELECT line, orders.* FROM staged JOIN orders USING (order_id) WHERE ` + stagedDiffers
	// digestOfOrders is a sum, so that it needs neither a sort nor memory.
	digestOfOrders = `coalesce(sum(hashtextextended(ROW(order_id, amount, currency, status, source, payment_id, customer)::text, 0)), 0)::text`
)

func readBaseline(ctx context.Context, tx pgx.Tx, uploadedAt time.Time) (Baseline, error) {
	return postgres.Row[Baseline](ctx, tx, `
		SELECT `+digestOfOrders+` AS digest, count(*) FILTER (WHERE updated_at > $1) AS newer,
			(array_agg(order_id ORDER BY line) FILTER (WHERE updated_at > $1))[:$2] AS newer_ids
		FROM (`+overwrittenOrders+`) overwritten`, freshPlan, postgres.Null(uploadedAt), previewRows)
}

// promise is what a confirmed preview said that its import would overwrite and release.
type promise struct {
	Changed  int64         `json:"changed"`
	Digest   string        `json:"digest,omitempty"`
	Released []ImportTotal `json:"released,omitempty"`
}

func (p ImportPreview) promise() promise {
	return promise{Changed: p.Summary.Changed, Digest: p.Baseline.Digest, Released: p.Summary.Released}
}

func (p promise) isKeptBy(now promise) bool {
	sameTotal := func(a, b ImportTotal) bool { return a.Orders == b.Orders && a.String() == b.String() }
	return p.Changed == now.Changed && (p.Digest == "" || p.Digest == now.Digest) && slices.EqualFunc(p.Released, now.Released, sameTotal)
}

// lockAndCheck locks the orders that the staged rows would change, and returns errOutdated unless they are as promised.
func (p promise) lockAndCheck(ctx context.Context, tx pgx.Tx) error {
	var now promise
	err := tx.QueryRow(ctx, `SELECT count(*), `+digestOfOrders+` FROM (`+overwrittenOrders+` FOR NO KEY UPDATE OF orders) overwritten`,
		freshPlan).Scan(&now.Changed, &now.Digest)
	if err == nil && now.Changed > 0 {
		now.Released, err = postgres.Collect(ctx, tx, pgx.RowToStructByName[ImportTotal], selectReleased, freshPlan)
	}
	if err == nil && !p.isKeptBy(now) {
		return errOutdated
	}
	return err
}
