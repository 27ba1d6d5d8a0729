package ledger

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// EntryFacets reaches the entries of a stretch of time through the indexes that the books have.
func EntryFacets() listing.Facets {
	return listing.Facets{Table: "entries", Columns: []string{"source", "kind", "currency", "test"}}
}

// EntryBlocks finds entries by their fees and overpayments, in any unit or in one.
func EntryBlocks() listing.Blocks {
	var values []string
	for _, trait := range EntryTraits() {
		if unit := trait.unitColumn(); unit != "" {
			for _, wanted := range []string{"''", unit} {
				values = append(values, "CASE WHEN "+trait.hasExtra()+" THEN "+trait.blockValue(wanted)+" END")
			}
		}
	}
	return listing.Blocks{
		Table: "entries", Summary: "entry_blocks", Rows: 128, Values: "ARRAY[" + strings.Join(values, ", ") + "]",
		Times: map[string]string{string(ByBooking): ByBooking.column(), string(ByEffect): ByEffect.column()},
	}
}

// AnyEntryKind is the kind parameter that selects adjustments as well as credits.
const AnyEntryKind rules.EntryKind = "all"

// EntryTrait is what an entry may have beside its kind.
type EntryTrait string

// The traits. An amount without a currency counts as unknown, since it can be added to nothing.
// An entry of UnknownAmount is either StillUnknown, or KnownLater once a correction has booked its payment's amount.
const (
	KnownAmount    EntryTrait = "known_amount"
	UnknownAmount  EntryTrait = "unknown_amount"
	StillUnknown   EntryTrait = "still_unknown"
	KnownLater     EntryTrait = "known_later"
	LateChange     EntryTrait = "late_change"
	HasNetworkFee  EntryTrait = "network_fee"
	HasOverpayment EntryTrait = "overpaid"
	HasProviderFee EntryTrait = "provider_fee"
)

// EntryTraits lists every trait.
func EntryTraits() []EntryTrait {
	return []EntryTrait{KnownAmount, UnknownAmount, StillUnknown, KnownLater, LateChange, HasNetworkFee, HasOverpayment, HasProviderFee}
}

// unitColumn holds the coin or currency of a fee or overpayment. It is empty for the other traits.
func (t EntryTrait) unitColumn() string {
	return map[EntryTrait]string{HasNetworkFee: "coin", HasOverpayment: "coin", HasProviderFee: "provider_fee_currency"}[t]
}

// hasExtra is the condition for a trait that has a unit. Those are named after their columns.
func (t EntryTrait) hasExtra() string { return string(t) + " <> 0 AND " + t.unitColumn() + " <> ''" }

// blockValue is the SQL for what EntryBlocks holds of a trait in a unit. It includes the facet, so
// that a fee which one source has on every entry, and another on none, is as quick to find for both.
func (t EntryTrait) blockValue(unit string) string {
	return "hashtextextended(concat_ws(' ', source, kind, currency, test, '" + string(t) + "', " + unit + "), 0)"
}

// EntryDate is one of an entry's two dates.
type EntryDate string

// The dates.
const (
	ByBooking EntryDate = "booked"
	ByEffect  EntryDate = "effective"
)

// EntryDates lists both dates.
func EntryDates() []EntryDate { return []EntryDate{ByBooking, ByEffect} }

// Of returns that date of an entry.
func (d EntryDate) Of(e rules.Entry) time.Time {
	if d == ByEffect {
		return e.EffectiveAt
	}
	return e.BookedAt
}

func (d EntryDate) column() string {
	if d == ByEffect {
		return EffectiveAt
	}
	return "booked_at"
}

// EntryFilter selects entries.
type EntryFilter struct {
	Source string
	// Kind is empty for every kind.
	Kind     rules.EntryKind
	Currency string
	Mode     Mode
	With     EntryTrait
	// Unit is the coin or currency of the fee or overpayment that With asks for.
	Unit string
	// Movement selects the entries that the month-end page sets beside movements of that kind. That leaves out adjustments, and connected accounts' money.
	Movement payment.MovementKind
	// Adjusts is a closed month whose late changes are wanted.
	Adjusts            string
	PaymentID, OrderID string
	Search             string
	// By is the date that Range and the order go by. Empty means ByBooking.
	By EntryDate
	listing.Range
}

// ReadEntryFilter reads a filter from a URL query. Without a kind it selects credits.
func ReadEntryFilter(params *listing.Params) EntryFilter {
	filter := EntryFilter{
		Source:    params.Text("source"),
		Kind:      listing.Choice(params, "kind", append(rules.EntryKinds(), AnyEntryKind)),
		Currency:  payment.NormalCurrency(params.Text("currency")),
		Mode:      listing.Choice(params, "mode", []Mode{Live, Test}),
		With:      listing.Choice(params, "with", EntryTraits()),
		Movement:  listing.Choice(params, "movement", ComparedKinds()),
		Adjusts:   params.Text("adjusts"),
		PaymentID: params.Text("payment_id"),
		OrderID:   params.Text("order_id"),
		Search:    params.Text("q"),
		By:        listing.Choice(params, "by", EntryDates()),
		Range:     params.Range(),
	}
	if unit := params.Text("unit"); filter.With.unitColumn() != "" {
		filter.Unit = payment.NormalCurrency(unit)
	}
	switch {
	case filter.Kind == AnyEntryKind:
		filter.Kind = ""
	case filter.Kind == "" && !filter.wantsLate() && filter.Movement == "":
		filter.Kind = rules.EntryCredit
	}
	return filter
}

func (f EntryFilter) wantsLate() bool { return f.With == LateChange || f.Adjusts != "" }

func (f EntryFilter) wantsUnknown() bool {
	return f.With == UnknownAmount || f.With == StillUnknown || f.With == KnownLater
}

// HasLaterAmount is the condition that a later correction, which meets the condition also, states the amount of the payment of a row of entries.
func HasLaterAmount(also string) string {
	return `EXISTS (SELECT FROM (SELECT * FROM entries later WHERE later.payment = entries.payment OFFSET 0) later
		WHERE later.id > entries.id AND kind = 'correction' AND amount IS NOT NULL AND currency <> '' AND (` + also + `))`
}

// matching returns a query for the date and id of the entries that match, or at least of those that request asks for. tail ends each index scan.
func (f EntryFilter) matching(where *listing.Where, request listing.Request, tail func() string) string {
	narrow := matchPayment(where, f.PaymentID, f.OrderID, f.Search)
	if narrow {
		where.Add(takePayments(where))
	}
	where.Equal("source", f.Source)
	where.Equal("kind", string(f.Kind))
	where.Equal("currency", f.Currency)
	f.Mode.restrict(where)
	if f.Movement != "" {
		where.Add("kind = ANY (?)", EntryKindsOf(f.Movement))
	}
	if f.With == KnownAmount {
		where.Add("currency <> ''")
	}
	scan := "SELECT " + f.By.column() + " AS date, id FROM entries %s"
	var facets, blockValues string
	switch {
	case narrow || f.wantsLate() || f.wantsUnknown():
	case f.With.unitColumn() != "":
		blockValues = "ARRAY(" + EntryFacets().With() + " SELECT " + f.With.blockValue(where.Arg(f.Unit)+"::text") + " FROM facets" + where.SQL() + ")"
	default:
		facets = EntryFacets().With() + " SELECT hit.* FROM (SELECT * FROM facets" + where.Take() + " OFFSET 0) facets, LATERAL "
		scan = "(" + scan + ") hit"
		where.Add(EntryFacets().Same())
	}
	f.restrictTrait(where)
	if f.Movement != "" {
		where.Add("adjusts IS NULL AND NOT connected AND "+MovementKind+" = ?", f.Movement)
	}
	if blockValues != "" {
		EntryBlocks().Narrow(where, blockValues, string(cmp.Or(f.By, ByBooking)), f.Range, request)
	}
	if f.wantsLate() {
		f.narrowToLate(where, request)
	}
	where.Within(f.By.column(), f.Range)
	return facets + fmt.Sprintf(scan, tail())
}

// narrowToLate replaces where's conditions with the ids of a page of late entries that meet them.
// It sorts late_entries, which has both dates, and looks up only as many entries as the page needs.
func (f EntryFilter) narrowToLate(where *listing.Where, request listing.Request) {
	where.Add("id = late.entry")
	fits := "SELECT FROM entries" + where.Take() + " OFFSET 0"
	where.Equal("month", f.Adjusts)
	where.Within(f.By.column(), f.Range)
	where.After(f.By.column(), "entry", request.After)
	where.Add(fmt.Sprintf(`id = ANY (ARRAY(
		SELECT entry FROM (SELECT entry, %s AS date FROM late_entries %s ORDER BY date DESC, entry DESC OFFSET 0) late
		WHERE EXISTS (%s) ORDER BY date DESC, entry DESC LIMIT %d))`, f.By.column(), where.Take(), fits, request.Size()+1))
}

func (f EntryFilter) restrictTrait(where *listing.Where) {
	if f.wantsUnknown() {
		where.Add("amount IS NULL OR currency = ''")
	}
	switch f.With {
	case KnownAmount:
		where.Add("amount IS NOT NULL")
	case StillUnknown:
		where.Add("NOT " + HasLaterAmount("true"))
	case KnownLater:
		where.Add(HasLaterAmount("true"))
	case HasNetworkFee, HasOverpayment, HasProviderFee:
		where.Add(f.With.hasExtra())
		where.Equal(f.With.unitColumn(), f.Unit)
	default:
	}
}

// ListEntries returns a page of entries, newest first.
func ListEntries(ctx context.Context, db postgres.Querier, filter EntryFilter, request listing.Request) (listing.Page[rules.Entry], error) {
	var where listing.Where
	matching := filter.matching(&where, request, func() string { return where.Paged(filter.By.column(), "id", request) })
	rows, err := postgres.Collect(ctx, db, scanEntry, selectEntries+fmt.Sprintf(`
		WHERE id = ANY (ARRAY(SELECT id FROM (%s) matching ORDER BY date DESC, id DESC LIMIT %d))
		ORDER BY %s DESC, id DESC`, matching, request.Size()+1, filter.By.column()), where.Args()...)
	return listing.NewPage(rows, request, func(e rules.Entry) listing.Cursor { return listing.Cursor{Time: filter.By.Of(e), ID: e.ID} }), err
}

// CountEntries returns how many entries match, up to limit.
func CountEntries(ctx context.Context, db postgres.Querier, filter EntryFilter, limit int) (count int64, err error) {
	var where listing.Where
	matching := filter.matching(&where, listing.Request{Limit: limit}, func() string { return where.SQL() + " OFFSET 0" })
	err = db.QueryRow(ctx, fmt.Sprintf(`SELECT count(*) FROM (SELECT FROM (%s) matching LIMIT %d) counted`, matching, limit), where.Args()...).Scan(&count)
	return count, err
}

// EntryChoices are the values that occur in the books, for a filter's menus.
type EntryChoices struct {
	Sources, Currencies []string
}

// FindEntryChoices returns the values in order.
func FindEntryChoices(ctx context.Context, db postgres.Querier) (EntryChoices, error) {
	return postgres.Row[EntryChoices](ctx, db, EntryFacets().With()+`
		SELECT array_agg(DISTINCT source) AS sources, array_agg(DISTINCT currency) FILTER (WHERE currency <> '') AS currencies FROM facets`,
		postgres.FreshPlan)
}
