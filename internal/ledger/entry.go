package ledger

import (
	"context"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/listing"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

// EntryKind says what an entry does to a payment's worth.
type EntryKind string

// The kinds of entry. A payment has at most one credit; the others adjust it.
const (
	EntryCredit        EntryKind = "credit"
	EntryRefund        EntryKind = "refund"
	EntryReversal      EntryKind = "reversal"
	EntryCorrection    EntryKind = "correction"
	EntryReinstatement EntryKind = "reinstatement"
)

// EntryKinds lists every kind of entry.
func EntryKinds() []EntryKind {
	return []EntryKind{EntryCredit, EntryRefund, EntryReversal, EntryCorrection, EntryReinstatement}
}

// Entry is one line in the books. It is appended and never edited.
type Entry struct {
	ID int64
	Key
	// OrderID is the payment's order as known now.
	OrderID string
	Kind    EntryKind
	// Money is signed: refunds and reversals are negative.
	Money    payment.Money
	Test     bool
	BookedAt time.Time
	Via      Via

	// The evidence: an event, the provider's API, a run, an approved mismatch.
	EventKey   string
	Confirmed  bool
	RunID      int64
	MismatchID int64

	// What stood beside a credit. NetworkFee and Overpaid are amounts of Coin.
	Coin                 string
	NetworkFee, Overpaid payment.Amount
	ProviderFee          payment.Money
	// Notifications is how many were queued for a credit.
	Notifications int
}

var entryFacets = listing.Facets{Table: "entries", Columns: []string{"source", "kind", "currency", "test"}, Time: "booked_at"}

// AnyEntryKind is the kind parameter that selects adjustments as well as credits.
const AnyEntryKind EntryKind = "all"

// EntryFilter selects entries. Range goes by when they were booked.
type EntryFilter struct {
	Source string
	// Kind is empty for every kind.
	Kind               EntryKind
	Currency           string
	Mode               Mode
	PaymentID, OrderID string
	Search             string
	listing.Range
}

// ParseEntryFilter reads a filter from a URL query. Without a kind it selects credits.
func ParseEntryFilter(query url.Values, zone *time.Location) (EntryFilter, error) {
	params := listing.NewParams(query, zone)
	filter := EntryFilter{
		Source:    params.Text("source"),
		Kind:      listing.Choice(params, "kind", append(EntryKinds(), AnyEntryKind)),
		Currency:  normalCurrency(params.Text("currency")),
		Mode:      listing.Choice(params, "mode", []Mode{Live, Test}),
		PaymentID: params.Text("payment_id"),
		OrderID:   params.Text("order_id"),
		Search:    params.Text("q"),
		Range:     params.Range(),
	}
	switch filter.Kind {
	case "":
		filter.Kind = EntryCredit
	case AnyEntryKind:
		filter.Kind = ""
	}
	return filter, params.Err()
}

// ListEntries returns a page of entries, newest first.
func ListEntries(ctx context.Context, db postgres.Querier, filter EntryFilter, request listing.Request) (listing.Page[Entry], error) {
	var where listing.Where
	narrow := matchPayment(&where, filter.PaymentID, filter.OrderID, filter.Search)
	if narrow {
		where.Add("payment = ANY (ARRAY(SELECT id FROM payments" + where.Take() + "))")
	}
	where.Equal("source", filter.Source)
	where.Equal("kind", string(filter.Kind))
	where.Equal("currency", filter.Currency)
	filter.Mode.restrict(&where)
	rows, err := postgres.Collect(ctx, db, scanEntry, `
		SELECT id, source, payment_id, order_id, kind, amount, currency, test, booked_at, via, event_key, confirmed,
		       coalesce(run_id, 0), coalesce(mismatch_id, 0), coin, network_fee, overpaid, provider_fee, provider_fee_currency, notifications
		FROM entries, LATERAL (SELECT payment_id, order_id FROM payments WHERE id = entries.payment OFFSET 0) paid`+
		entryFacets.Page(&where, narrow, filter.Range, request), where.Args()...)
	return listing.NewPage(rows, request, func(e Entry) listing.Cursor { return listing.Cursor{Time: e.BookedAt, ID: e.ID} }), err
}

func scanEntry(row pgx.CollectableRow) (e Entry, err error) {
	err = row.Scan(&e.ID, &e.Source, &e.PaymentID, &e.OrderID, &e.Kind, &e.Money.Amount, &e.Money.Currency, &e.Test, &e.BookedAt,
		&e.Via, &e.EventKey, &e.Confirmed, &e.RunID, &e.MismatchID, &e.Coin, &e.NetworkFee, &e.Overpaid,
		&e.ProviderFee.Amount, &e.ProviderFee.Currency, &e.Notifications)
	return e, err
}
