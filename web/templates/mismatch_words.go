package templates

import (
	"cmp"
	"net/url"
	"unicode"

	"github.com/a-h/templ"

	"tallyhook/internal/ledger"
	"tallyhook/web/templates/kit"
)

func mismatchKindWords(kind ledger.MismatchKind) string {
	words := map[ledger.MismatchKind]string{
		ledger.MissingCredit: "Paid, not credited", ledger.NotPaid: "Not paid there", ledger.WrongAmount: "Amount differs",
		ledger.WrongCurrency: "Currency differs", ledger.WrongRefund: "Refund total differs", ledger.NeedsReview: "Needs review",
		ledger.Flagged: "Flagged by staff",
	}
	return cmp.Or(words[kind], kit.Humanize(kind))
}

func mismatchKindChoices() (options []kit.Option) {
	for _, kind := range ledger.MismatchKinds() {
		options = append(options, kit.Option{Value: string(kind), Label: mismatchKindWords(kind)})
	}
	return options
}

func mismatchStateTone(m *ledger.Mismatch) kit.Tone {
	return map[ledger.MismatchState]kit.Tone{ledger.Open: kit.Warning, ledger.Repaired: kit.Good, ledger.Approved: kit.Good}[m.State]
}

func mismatchStatusBadge(m *ledger.Mismatch) templ.Component {
	if m.State == ledger.Open && m.FirstApprover != "" {
		return kit.Badge(kit.Waiting, "Approved by 1 of 2")
	}
	return kit.Badge(mismatchStateTone(m), kit.Humanize(m.State))
}

func mismatchFoundBy(m *ledger.Mismatch) string {
	words := map[ledger.Via]string{
		ledger.ViaWebhook: "a webhook", ledger.ViaReplay: "a replay", ledger.ViaOrder: "a change to the order", ledger.ViaRun: "a run",
		ledger.ViaStatement: "a statement file", ledger.ViaCheck: "a check with the provider", ledger.ViaApproval: "an admin's decision",
		ledger.ViaStaff: "staff",
	}
	return cmp.Or(words[m.Via], string(m.Via))
}

// mismatchCauseWords says why no webhook did the work, and what to do about that.
func mismatchCauseWords(cause ledger.Cause) string {
	return map[ledger.Cause]string{
		ledger.NeverArrived: "It never arrived. This server may have been out of reach until the provider gave up, or the provider may have the wrong webhook address.",
		ledger.WasRejected:  "It arrived and was rejected. Look at the delivery: the source's secret may not be the one that the provider signs with.",
		ledger.FailedHere:   "It arrived, but processing it failed here. The delivery names the cause.",
	}[cause]
}

func mismatchDeliveriesAddress(m *ledger.Mismatch) string {
	return kit.Address("/deliveries", url.Values{"source": {m.Source}, "q": {cmp.Or(m.PaymentID, m.OrderID)}})
}

func mismatchComparison(m *ledger.Mismatch) templ.Component {
	ours, theirs := "Our books", "The provider"
	switch {
	case m.Against == ledger.AgainstOrder:
		ours, theirs = "The order", "The payment"
	case m.IsAboutOrder():
		ours = "The order"
	}
	row := func(label string, differs bool, show func(ledger.Side) templ.Component) kit.Compared {
		cell := func(side ledger.Side) templ.Component {
			if side.State == "" {
				return kit.None()
			}
			return show(side)
		}
		return kit.Compared{Label: label, Left: cell(m.Ours), Right: cell(m.Theirs), Differs: differs}
	}
	differs := m.Differences()
	state := func(side ledger.Side) templ.Component { return kit.Text(cmp.Or(mismatchSideState(side), "No record")) }
	rows := []kit.Compared{
		{Label: "State", Left: state(m.Ours), Right: state(m.Theirs), Differs: differs.State},
		row("Order", differs.Order, func(side ledger.Side) templ.Component { return kit.ID(side.OrderID) }),
		row("Amount", differs.Amount, func(side ledger.Side) templ.Component { return kit.Text(cmp.Or(side.Price.Amount.String(), "unknown")) }),
		row("Currency", differs.Currency, func(side ledger.Side) templ.Component { return kit.Text(side.Price.Currency) }),
	}
	if m.Ours.Refunded.Sign() != 0 || m.Theirs.Refunded.Sign() != 0 {
		rows = append(rows, row("Refunded", differs.Refunded, func(side ledger.Side) templ.Component { return kit.Text(side.Refunded.String()) }))
	}
	return kit.Comparison(ours, theirs, rows...)
}

// mismatchSideState leaves underscores alone, since a state may name a payment.
func mismatchSideState(side ledger.Side) string {
	if side.State == "" {
		return ""
	}
	letters := []rune(side.State)
	return string(unicode.ToUpper(letters[0])) + string(letters[1:])
}

// mismatchDismissal says what dismissing will do, as the end of a sentence.
func mismatchDismissal(m *ledger.Mismatch) string {
	switch {
	case m.Kind == ledger.NotPaid && (m.Ours.State == string(ledger.Held) || m.Ours.State == string(ledger.Waiting)):
		return "the payment still counts as paid, and is credited once its order allows."
	case m.Against == ledger.AgainstOrder:
		return "the books stay as they are, and a payment that is held stays uncredited."
	}
	return "the books stay as they are."
}

func mismatchStepMoment(step ledger.Step) kit.Moment {
	moment, known := map[string]kit.Moment{
		"mismatch.approve":        {Title: "Approved by ", Tone: kit.Good},
		"mismatch.first_approval": {Title: "First approval by ", Tone: kit.Waiting},
		"mismatch.dismiss":        {Title: "Dismissed by "},
		"mismatch.reopen":         {Title: "Reopened by ", Tone: kit.Warning},
		"mismatch.recheck":        {Title: "Checked again by ", Icon: kit.IconRefresh},
		"mismatch.note":           {Title: "Note by ", Icon: kit.IconNote},
	}[step.Action]
	if !known {
		moment.Title = step.Action + " by "
	}
	moment.At, moment.Title = step.At, moment.Title+string(step.Actor)
	return moment
}
