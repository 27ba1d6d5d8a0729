package layout

// Kind is what a row of a statement is.
type Kind string

// The kinds. Uncollected takes back part or all of a payment that was listed, and was then not captured or failed.
const (
	Payment         Kind = "payment"
	Refund          Kind = "refund"
	FailedRefund    Kind = "failed_refund"
	Dispute         Kind = "dispute"
	DisputeReversal Kind = "dispute_reversal"
	Uncollected     Kind = "uncollected"
	Fee             Kind = "fee"
	Payout          Kind = "payout"
	Hold            Kind = "hold"
	Conversion      Kind = "conversion"
	TopUp           Kind = "top_up"
	Other           Kind = "other"
)

// Kinds lists every kind, those that a run compares first.
func Kinds() []Kind {
	return []Kind{Payment, Refund, FailedRefund, Dispute, DisputeReversal, Uncollected, Fee, Payout, Hold, Conversion, TopUp, Other}
}

// IsCompared reports whether rows of the kind belong to a payment, and so are held against the books.
func (k Kind) IsCompared() bool { return k.Direction() != 0 }

// Direction is 1 for a compared kind whose money comes in, -1 for one whose money leaves, and 0 for the others.
func (k Kind) Direction() int {
	switch k {
	case Payment, FailedRefund, DisputeReversal:
		return 1
	case Refund, Dispute, Uncollected:
		return -1
	default:
		return 0
	}
}

var kindNouns = map[Kind][2]string{
	Payment: {"payment", "payments"}, Refund: {"refund", "refunds"}, FailedRefund: {"failed refund", "failed refunds"},
	Dispute: {"dispute", "disputes"}, DisputeReversal: {"dispute reversal", "dispute reversals"},
	Uncollected: {"uncollected amount", "uncollected amounts"}, Fee: {"fee", "fees"}, Payout: {"payout", "payouts"},
	Hold: {"hold or release", "holds or releases"}, Conversion: {"conversion", "conversions"}, TopUp: {"top-up", "top-ups"},
	Other: {"other row", "other rows"},
}

// Nouns are the kind's name for one row, and for several.
func (k Kind) Nouns() (one, many string) { return kindNouns[k][0], kindNouns[k][1] }

var usualTypes = map[Kind]Words{
	Payment:         {"payment", "sale", "charge", "capture", "purchase"},
	Refund:          {"refund", "refunded", "partial refund"},
	FailedRefund:    {"refund failure", "failed refund", "refund reversal"},
	Dispute:         {"dispute", "chargeback", "charged back"},
	DisputeReversal: {"dispute reversal", "chargeback reversal", "chargeback reversed", "dispute won"},
	Fee:             {"fee", "fees", "commission"},
	Payout:          {"payout", "withdrawal"},
	Hold:            {"hold", "release", "reserve"},
	Conversion:      {"conversion", "currency conversion", "exchange"},
	TopUp:           {"top-up"},
}

// KindOf returns the kind that a value of the type column stands for, or nothing if the word is not known.
func (l Layout) KindOf(value string) Kind { return lookUp(value, l.Types, usualTypes) }

// Meaning is what a status says of a payment.
type Meaning string

// The meanings.
const (
	MeansPaid     Meaning = "paid"
	MeansRefunded Meaning = "refunded"
	MeansUnpaid   Meaning = "unpaid"
)

var usualStatuses = map[Meaning]Words{
	MeansPaid:     {"paid", "overpaid", "succeeded", "success", "successful", "completed", "complete", "settled", "finished", "captured", "partially refunded"},
	MeansRefunded: {"refunded"},
	MeansUnpaid: {
		"new", "created", "open", "unpaid", "pending", "wait", "waiting", "confirming", "processing", "sending", "expired", "failed",
		"declined", "rejected", "invalid", "dropped", "canceled", "cancelled", "underpaid", "partial", "partially paid",
	},
}

// MeaningOf returns what a status means, or nothing if the word is not known.
func (l Layout) MeaningOf(status string) Meaning { return lookUp(status, l.Statuses, usualStatuses) }

// lookUp prefers a layout's own words to the usual ones.
func lookUp[T ~string](value string, own, usual map[T]Words) T {
	for _, vocabulary := range []map[T]Words{own, usual} {
		for meant, words := range vocabulary {
			if words.Has(value) {
				return meant
			}
		}
	}
	return ""
}
