package orders

import (
	"cmp"
	"slices"
	"strings"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/sheet"
)

// Meaning is what a status in a file makes of its order. It is empty while nobody has said.
type Meaning string

// The meanings.
const (
	MeansOpen      = Meaning(rules.OrderOpen)
	MeansPaid      = Meaning(rules.OrderPaid)
	MeansFulfilled = Meaning(rules.OrderFulfilled)
	MeansCancelled = Meaning(rules.OrderCancelled)
	// MeansLeftOut is an order that is counted and not imported.
	MeansLeftOut Meaning = "left_out"
)

// Meanings lists every meaning.
func Meanings() []Meaning {
	return []Meaning{MeansOpen, MeansPaid, MeansFulfilled, MeansCancelled, MeansLeftOut}
}

// Field is the name of the query parameter that gives a status this meaning.
func (m Meaning) Field() string { return string(m) + "_status" }

// FileStatus is a status as a file spells it.
type FileStatus struct {
	Text    string  `json:"text"`
	Meaning Meaning `json:"meaning"`
}

// maxStatuses tells a shop's own statuses from a column that means something else.
const maxStatuses = 50

var statusSeparators = strings.NewReplacer(" ", "", "-", "", "_", "")

// statusKey is the same for "wc-on-hold", "on_hold" and "On hold".
func statusKey(text string) string {
	return statusSeparators.Replace(strings.TrimPrefix(string(normalStatus(text)), "wc-"))
}

// noProvider holds the statusKey of each way to pay that Shopify and WooCommerce offer without a payment provider.
var noProvider = []string{
	"cod", "cashondelivery", "cashondelivery(cod)", "cash", "bacs", "directbanktransfer", "bankdeposit",
	"cheque", "checkpayments", "moneyorder", "manual", "giftcard",
}

// meaning looks up the row's status. One that is not known does not end the reading, so that a person is asked about all of them at once.
func (r *orderReader) meaning(row sheet.Row) (Meaning, error) {
	text := row.Text(columnStatus)
	key := statusKey(text)
	if meaning, seen := r.meanings[key]; seen || key == "" {
		return meaning, nil
	}
	if len(r.meanings) == maxStatuses {
		r.Statuses = nil
		return "", row.Invalid(columnStatus, "follows %d other values, which is too many for a status. Pick another column, or none (status_column).", maxStatuses)
	}
	meaning := cmp.Or(r.Format.Statuses[key], r.layout.statuses[key])
	if meaning == "" && slices.Contains(rules.OrderStatuses(), rules.OrderStatus(key)) {
		meaning = Meaning(key)
	}
	if meaning == "" && r.unknownStatus == nil {
		r.unknownStatus = row.Invalid(columnStatus, "is not a known status. Say whether it means open, paid, fulfilled or cancelled (such as paid_status), or leave its rows out (left_out_status).")
	}
	r.meanings[key], r.Statuses = meaning, append(r.Statuses, FileStatus{text, meaning})
	return meaning, nil
}

// status is empty when the row states none.
func (r *orderReader) status(row sheet.Row, meaning Meaning, order rules.Order) rules.OrderStatus {
	status := rules.OrderStatus(meaning)
	switch {
	case meaning == MeansLeftOut:
	case row.Text(columnCancelled) != "":
		return rules.OrderCancelled
	case !status.IsPaid():
	case r.layout.known() && order.Amount.Sign() == 0, slices.Contains(noProvider, statusKey(row.Text(columnMethod))):
		// Marked paid, it would have every run look for a payment that no provider took.
		if order.ID != r.lastWithoutProvider {
			r.withoutProvider, r.lastWithoutProvider = r.withoutProvider+1, order.ID
		}
		return ""
	case statusKey(row.Text(columnFulfilment)) == string(rules.OrderFulfilled):
		return rules.OrderFulfilled
	}
	return status
}
