package deliveries

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

var facets = listing.Facets{Table: "deliveries", Columns: []string{"source", "type", "status", "decision", "code"}, Time: "received_at"}

// Blocks finds deliveries by their latency.
func Blocks() listing.Blocks {
	return listing.Blocks{
		Table: "deliveries", Summary: "delivery_blocks", Rows: 32, Values: "ARRAY[latency_us]", Times: map[string]string{"received": "received_at"},
	}
}

// Undecided selects, in a Filter, the deliveries whose event is pending or keeps failing.
const Undecided Decision = "undecided"

// Filter selects deliveries. Range goes by when they were received.
type Filter struct {
	IDs       []int64       `json:"ids,omitempty"`
	Source    string        `json:"source,omitempty"`
	Type      string        `json:"type,omitempty"`
	Status    Status        `json:"status,omitempty"`
	Decision  Decision      `json:"decision,omitempty"`
	Code      int           `json:"code,omitempty"`
	Latency   time.Duration `json:"latency,omitempty"`
	EventID   string        `json:"event_id,omitempty"`
	PaymentID string        `json:"payment_id,omitempty"`
	OrderID   string        `json:"order_id,omitempty"`
	// Search matches an event, payment or order id, customer, e-mail address, transaction hash or address, in any of its listing.Readings.
	Search string `json:"q,omitempty"`
	// Verified leaves out the rejected.
	Verified bool `json:"verified,omitempty"`
	// Recovered selects the events that runs recovered, and RecoveredBy those of one run.
	Recovered   bool  `json:"recovered,omitempty"`
	RecoveredBy int64 `json:"recovered_by,omitempty"`
	// BatchID selects the events that came in one request.
	BatchID int64 `json:"batch_id,omitempty"`
	listing.Range
}

// ReadFilter reads a filter from a URL query.
func ReadFilter(params *listing.Params) Filter {
	filter := Filter{
		Source:    params.Text("source"),
		Type:      params.Text("type"),
		Status:    listing.Choice(params, "status", Statuses()),
		Decision:  listing.Choice(params, "decision", append(Decisions(), Undecided)),
		EventID:   params.Text("event_id"),
		PaymentID: params.Text("payment_id"),
		OrderID:   params.Text("order_id"),
		Search:    params.Text("q"),
		Recovered: listing.Choice(params, "recovered", []string{"true"}) != "",
		Range:     params.Range(),
	}
	filter.RecoveredBy = params.RunID("recovered_by")
	if text := params.Text("batch_id"); text != "" {
		if filter.BatchID, _ = strconv.ParseInt(text, 10, 64); filter.BatchID < 1 {
			params.Fail("batch_id", "batch_id must be the number of a batch's first delivery.")
		}
	}
	if at := params.Time("received_at"); !at.IsZero() {
		filter.Range = listing.Range{From: at, To: at.Add(time.Microsecond)}
	}
	if text := params.Text("code"); text != "" {
		if filter.Code, _ = strconv.Atoi(text); filter.Code < 100 || filter.Code > 599 {
			params.Fail("code", "code must be an HTTP status code, such as 200.")
		}
	}
	if text := params.Text("latency_ms"); text != "" {
		if filter.Latency, _ = time.ParseDuration(text + "ms"); filter.Latency <= 0 {
			params.Fail("latency_ms", "latency_ms must be a number above zero.")
		}
	}
	for _, text := range params.All("id") {
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			params.Fail("id", "id must be the number of a delivery.")
		}
		filter.IDs = append(filter.IDs, id)
	}
	return filter
}

// MayMatchRejected reports whether the filter's status and decision allow a rejected delivery.
func (f Filter) MayMatchRejected() bool {
	return (f.Status == "" || f.Status == Rejected) && (f.Decision == "" || f.Decision.Status() == Rejected)
}

// ParseExactFilter reads the filter of bulk work, where a misspelt parameter must not select everything.
func ParseExactFilter(query url.Values, zone *time.Location) (Filter, error) {
	known := []string{"id", "source", "type", "status", "decision", "code", "event_id", "payment_id", "order_id", "q", "from", "to", "received_at", "latency_ms", "recovered", "recovered_by", "batch_id"}
	if err := listing.RequireKnown(query, known...); err != nil {
		return Filter{}, err
	}
	return listing.Parse(query, zone, ReadFilter)
}

// restrict adds the conditions for the rows of one request.
func (f Filter) restrict(where *listing.Where, request listing.Request) (narrow bool) {
	where.Equal("source", f.Source)
	where.Equal("type", f.Type)
	where.Equal("status", string(f.Status))
	if f.Decision == Undecided {
		where.Add("decision = ''")
	} else {
		where.Equal("decision", string(f.Decision))
	}
	if f.Verified {
		where.Add("status <> 'rejected'")
	}
	if f.Code != 0 {
		where.Add("code = ?", f.Code)
	}
	if f.Latency != 0 {
		where.Add("latency_us = ?::bigint", f.Latency.Microseconds())
	}
	if f.Recovered {
		where.Add("recovered_by IS NOT NULL")
	}
	if f.RecoveredBy != 0 {
		where.Add("recovered_by = ?", f.RecoveredBy)
	}
	if f.BatchID != 0 {
		where.Add("batch_id = ?", f.BatchID)
	}
	if len(f.IDs) > 0 {
		where.Add("id = ANY (?)", f.IDs)
	}
	where.Equal("event_id", f.EventID)
	where.Equal("payment_id", f.PaymentID)
	where.Equal("order_id", f.OrderID)
	terms := listing.Terms(f.EventID, f.PaymentID, f.OrderID)
	for _, term := range terms {
		where.Add("id = ANY (ARRAY(" + withTerms(where.Arg([]int64{term})+"::bigint[]") + "))")
	}
	if f.Search != "" {
		where.Add("id = ANY (ARRAY(" + withTerms(where.Arg(listing.SearchTerms(f.Search))+"::bigint[]") + "))")
	}
	narrow = f.Search != "" || len(terms)+len(f.IDs) > 0 || f.Recovered || f.RecoveredBy != 0 || f.BatchID != 0
	if f.Latency == 0 || narrow {
		return narrow
	}
	Blocks().Narrow(where, "ARRAY["+where.Arg(LatencyMicroseconds(f.Latency))+"::integer]", "received", f.Range, request)
	return true
}

// List returns a page of deliveries, newest first.
func List(ctx context.Context, db postgres.Querier, filter Filter, request listing.Request) (listing.Page[Delivery], error) {
	var where listing.Where
	narrow := filter.restrict(&where, request)
	query := `SELECT ` + deliveryColumns + ` FROM deliveries` + facets.Page(&where, narrow, filter.Range, request)
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[Delivery], query, where.Args()...)
	return listing.NewPage(rows, request, Delivery.position), err
}

func (d Delivery) position() listing.Cursor { return listing.Cursor{Time: d.ReceivedAt, ID: d.ID} }

// Count returns how many deliveries match, up to limit.
func Count(ctx context.Context, db postgres.Querier, filter Filter, limit int) (count int64, err error) {
	var where listing.Where
	narrow := filter.restrict(&where, listing.Request{Limit: limit})
	query := facets.Count(&where, narrow, filter.Range, limit)
	err = db.QueryRow(ctx, query, where.Args()...).Scan(&count)
	return count, err
}

// Choices are the values that occur in the history, for a filter's menus.
type Choices struct {
	Sources, Types []string
	Codes          []int
}

// FindChoices returns the values in order.
func FindChoices(ctx context.Context, db postgres.Querier) (Choices, error) {
	return postgres.Row[Choices](ctx, db, facets.With()+`
		SELECT array_agg(DISTINCT source) AS sources, array_agg(DISTINCT type) FILTER (WHERE type <> '') AS types, array_agg(DISTINCT code) FILTER (WHERE code <> 0) AS codes
		FROM facets`)
}
