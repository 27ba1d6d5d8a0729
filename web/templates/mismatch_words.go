package templates

import (
	"cmp"
	"net/url"
	"unicode"

	"github.com/a-h/templ"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/web/templates/kit"
)

func mismatchKindWords(kind rules.MismatchKind) string {
	words := map[rules.MismatchKind]string{
		rules.MissingCredit: "Paid, not credited", rules.NotPaid: "Not paid at the provider", rules.WrongAmount: "Amount differs",
		rules.WrongCurrency: "Currency differs", rules.WrongRefund: "Refund total differs", rules.NeedsReview: "Needs review",
		rules.Flagged: "Flagged by staff", rules.CancelledOrder: "Paid, order cancelled", rules.NotFulfilled: "Paid, not fulfilled",
	}
	return cmp.Or(words[kind], kit.Humanize(kind))
}

// mismatchTitle never calls a double paid twice, which staff might answer with a refund.
func mismatchTitle(m *rules.Mismatch) string {
	if m.IsAboutDoubles() {
		return "One payment, two ids"
	}
	if _, problem := m.Payout(); problem != "" {
		return mismatchPayoutTitle(problem)
	}
	if m.DisputeMayBeOpen() {
		return disputedTitle
	}
	return mismatchKindWords(m.Kind)
}

const disputedTitle = "Disputed"

func mismatchKindChoices() (options []kit.Option) {
	for _, kind := range rules.MismatchKinds() {
		options = append(options, kit.Option{Value: string(kind), Label: mismatchKindWords(kind)})
	}
	return options
}

func mismatchStateTone(m *rules.Mismatch) kit.Tone {
	return map[rules.MismatchState]kit.Tone{rules.Open: kit.Warning, rules.Repaired: kit.Good, rules.Approved: kit.Good}[m.State]
}

func mismatchStatusBadge(m *rules.Mismatch) templ.Component {
	if m.AwaitsSecondDismissal() {
		return kit.Badge(kit.Waiting, "Dismissed by 1 of 2")
	}
	if m.State == rules.Open && m.FirstApprover != "" {
		return kit.Badge(kit.Waiting, "Approved by 1 of 2")
	}
	return kit.Badge(mismatchStateTone(m), kit.Humanize(m.State))
}

func mismatchFoundBy(m *rules.Mismatch) string {
	words := map[rules.Via]string{
		rules.ViaWebhook: "a webhook", rules.ViaReplay: "a replay", rules.ViaOrder: "a change to the order", rules.ViaRun: "a run",
		rules.ViaStatement: "a statement file", rules.ViaCheck: "a check with the provider", rules.ViaApproval: "an admin's decision",
		rules.ViaStaff: "staff", rules.ViaDeadline: "the time limit on fulfilling an order", rules.ViaPayouts: "the review of payouts",
	}
	return cmp.Or(words[m.Via], string(m.Via))
}

// mismatchCauseWords says why no webhook did the work, and what to do about that.
func mismatchCauseWords(cause rules.Cause) string {
	return map[rules.Cause]string{
		rules.NeverArrived: "It never arrived. This server may have been unreachable until the provider gave up, or the provider may have the wrong webhook address.",
		rules.WasRejected:  "It arrived and was rejected. Open the delivery. The source's secret may not be the one that the provider signs with.",
		rules.FailedHere:   "It arrived, but could not be processed. The delivery shows the cause.",
	}[cause]
}

func mismatchDeliveriesAddress(m *rules.Mismatch) string {
	return kit.Address("/deliveries", url.Values{"source": {m.Source}, "q": {cmp.Or(m.PaymentID, m.OrderID)}})
}

func mismatchComparison(m *rules.Mismatch) templ.Component {
	ours, theirs := "The books", "The provider"
	switch {
	case m.Against == rules.AgainstPayout:
		return mismatchPayoutComparison(m)
	case m.Against == rules.AgainstOrder:
		ours, theirs = "The order", "The payment"
	case m.IsAboutOrder():
		ours = "The order"
	}
	row := func(label string, differs bool, show func(rules.Side) templ.Component) kit.Compared {
		cell := func(side rules.Side) templ.Component {
			if side.State == "" {
				return kit.None()
			}
			return show(side)
		}
		return kit.Compared{Label: label, Left: cell(m.Ours), Right: cell(m.Theirs), Differs: differs}
	}
	differs := m.Differences()
	state := func(side rules.Side) templ.Component { return kit.Text(cmp.Or(mismatchSideState(side), "No record")) }
	rows := []kit.Compared{
		{Label: "State", Left: state(m.Ours), Right: state(m.Theirs), Differs: differs.State},
		row("Order", differs.Order, func(side rules.Side) templ.Component { return kit.ID(side.OrderID) }),
		row("Amount", differs.Amount, func(side rules.Side) templ.Component {
			return kit.Text(kit.FormatAmount(side.Price.Amount, side.Price.Currency))
		}),
		row("Currency", differs.Currency, func(side rules.Side) templ.Component { return kit.Text(side.Price.Currency) }),
	}
	if m.DisputeMayBeOpen() {
		rows[0].Right = kit.Text("Disputed, outcome not stated")
	}
	if m.Ours.Refunded.Sign() != 0 || m.Theirs.Refunded.Sign() != 0 {
		rows = append(rows, row("Refunded", differs.Refunded, func(side rules.Side) templ.Component {
			if !side.Refunded.Known() {
				return kit.None()
			}
			return kit.Text(kit.FormatAmount(side.Refunded, side.Price.Currency))
		}))
	}
	return kit.Comparison(ours, theirs, rows...)
}

// mismatchSideState leaves underscores alone, since a state may name a payment.
func mismatchSideState(side rules.Side) string {
	if side.State == "" {
		return ""
	}
	letters := []rune(side.State)
	return string(unicode.ToUpper(letters[0])) + string(letters[1:])
}

func mismatchEvidenceWords(rank rules.Rank) string {
	return map[rules.Rank]string{rules.ByAPI: "The provider's API, read at", rules.ByWebhook: "A webhook received at", rules.ByFile: "A statement file that ends at"}[rank]
}

func mismatchStepMoment(step mismatches.Step) kit.Moment {
	moment, known := map[string]kit.Moment{
		"mismatch.approve":           {Title: "Approved by ", Tone: kit.Good},
		"mismatch.first_approval":    {Title: "First approval by ", Tone: kit.Waiting},
		"mismatch.dismiss":           {Title: "Dismissed by "},
		"mismatch.first_dismissal":   {Title: "First dismissal by ", Tone: kit.Waiting},
		"mismatch.withdraw_approval": {Title: "First approval withdrawn by ", Tone: kit.Warning},
		"mismatch.clear":             {Title: "Cleared by "},
		"mismatch.reopen":            {Title: "Reopened by ", Tone: kit.Warning},
		"mismatch.recheck":           {Title: "Checked again by ", Icon: kit.IconRefresh},
		"mismatch.resend":            {Title: "Resent by ", Icon: kit.IconSend},
		"mismatch.note":              {Title: "Note by ", Icon: kit.IconNote},
	}[step.Action]
	if !known {
		moment.Title = step.Action + " by "
	}
	moment.At, moment.Title = step.At, moment.Title+string(step.Actor)
	return moment
}
