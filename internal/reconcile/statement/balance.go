package statement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/reconcile/layout"
)

// Extent is which of its period's movements a file holds.
type Extent string

// The extents. A file that may lack any movement has none. Activity is everything but the payouts.
const (
	Everything  Extent = "everything"
	Activity    Extent = "activity"
	PayoutsOnly Extent = "payouts"
)

// Balance is what a whole file says of the provider's balance.
type Balance struct {
	Movements, Payouts int64
	// Fees are what the provider kept, in order of currency.
	Fees []payment.Money
	// Stated are the payouts that have a row, each before its reversal. Implied are those that are only the sum of their lines.
	Stated, Implied []payment.Payout
	// WithAllLines are the ids of the payouts whose every line is in the file.
	WithAllLines []string
	Balances     []StatedBalance
	Holds        Extent
	// Note says in sentences what the file cannot give, and what to do about it.
	Note string
}

// whyNoMovements is empty if the file's rows can be movements.
func (r *Reader) whyNoMovements() string {
	format, known := r.format, r.known
	switch {
	case r.source.HasOnlyTests():
		return "Movements are kept for live accounts, and this source takes only test payments."
	case r.source.MovementLister() != nil && (known.Balance.Lacking != "" || !known.IsKnown()):
		return "An ordinary run reads them from the provider's API."
	case r.source.Definition.AnnouncesMovements:
		return "They come from the provider's webhooks, and this file's rows could duplicate them."
	case known.IsKnown():
		return cmp.Or(known.Balance.Lacking, r.missingColumns())
	case r.source.Provider == "stripe":
		return "The provider has its own ids for movements, so this file's rows could duplicate them. Upload one of its balance files, or give the source an API key."
	case !format.Has(layout.FeeAmount) && !format.Has(layout.Net):
		return "It has no fee or net column. If the provider reports either, choose the fee column (fee_column), or the net column (net_column)."
	case !format.Has(layout.Date):
		return "It has no date column. Pick one (date_column)."
	}
	return ""
}

func (r *Reader) missingColumns() string {
	var missing []string
	for _, either := range r.known.Balance.Needs {
		if !r.format.hasAny(either) {
			missing = append(missing, fmt.Sprintf("%q", slices.Concat(r.known.Columns[either[0]], r.known.Balance.Columns[either[0]])[0]))
		}
	}
	switch len(missing) {
	case 0:
		return ""
	case 1:
		return "Export it again with the column " + missing[0] + "."
	}
	return "Export it again with the columns " + strings.Join(missing, ", ") + "."
}

func (r *movementReader) count(line Line, m *payment.Movement) {
	r.counted.Movements++
	r.moved[m.Kind] = true
	r.tellsOfRefunds = r.tellsOfRefunds || line.RefundedAmount().Sign() > 0
	r.follow(line, m)
	kept := m.Fee
	if m.Kind == payment.MovementFee {
		kept = m.Net().Neg()
	}
	i, found := slices.BinarySearchFunc(r.counted.Fees, m.Currency, func(fees payment.Money, wanted string) int { return cmp.Compare(fees.Currency, wanted) })
	if !found {
		r.counted.Fees = slices.Insert(r.counted.Fees, i, payment.Money{Currency: m.Currency})
	}
	r.counted.Fees[i].Amount = r.counted.Fees[i].Amount.Add(kept)
}

func (r *movementReader) summary() Balance {
	if r.lacking != "" {
		return Balance{Note: "The file gives no fees, payouts or balance. " + r.lacking}
	}
	b := r.counted
	r.listPayouts(&b)
	var notes []string
	if r.unread > 0 {
		notes = append(notes, fmt.Sprintf("%s could not be read as a movement, so the file does not complete any period or payout. The first: %s",
			plural.Count(r.unread, "row", "rows"), r.firstUnread))
	} else if note := r.judge(&b); note != "" {
		notes = append(notes, note)
	}
	if r.payouts.unnamed > 0 {
		notes = append(notes, fmt.Sprintf("The balance counts %s, but the file does not say of which payout. Check the list of payouts against the provider's.",
			plural.Count(r.payouts.unnamed, "more payout or returned payout", "more payouts or returned payouts")))
	}
	b.Note = strings.Join(notes, " ")
	return b
}

// judge decides how much of its period a file holds, all of whose rows were read. It returns why that is not everything.
func (r *movementReader) judge(b *Balance) (note string) {
	const notComplete = "its period's balance is not marked as complete."
	stated, broken := r.statedBalances()
	hasSales, hasPayouts := r.moved[payment.MovementPayment], r.moved[payment.MovementPayout]
	switch {
	case broken != "":
		return broken
	case len(stated) > 0:
		b.Balances, b.Holds = stated, Everything
	case r.known.OnlyPayouts:
		b.Holds = PayoutsOnly
		return "The file holds only payouts. To complete the period's balance, also upload the itemised balance change from activity."
	case r.known.ByPayout && r.known.Balance.OmitsPayouts:
		return "The file covers certain payouts rather than a period. A payout without a row of its own is taken to be the sum of its lines, " +
			"and leaves the balance only once the balance history or the API has been read."
	case r.known.ByPayout:
		return "The file covers only certain payouts, so " + notComplete
	case r.tellsOfRefunds && !r.moved[payment.MovementRefund]:
		return "The file has refunded payments but no row for any refund, so " + notComplete
	case hasSales && hasPayouts:
		b.Holds = Everything
	case hasSales && r.known.Balance.OmitsPayouts:
		b.Holds = Activity
		return "This report leaves payouts out. To complete the period's balance, also upload the itemised payouts of the same balance report, or the balance history."
	case hasSales && len(r.moved) > 1 && r.known.IsKnown():
		b.Holds = Everything
	case hasSales && len(r.moved) > 1:
		return "The file has no payout, so it may not list every movement, and " + notComplete
	default:
		return "The file has only some kinds of row, so it may have been filtered, and " + notComplete
	}
	return ""
}
