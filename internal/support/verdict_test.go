package support

import (
	"strings"
	"testing"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
)

func money(text string) payment.Money {
	amount, currency, _ := strings.Cut(text, " ")
	return payment.Money{Amount: payment.MustAmount(amount), Currency: currency}
}

type change func(*Case)

// invoice is a payment of 25.00 USD for order A-1.
func invoice(state payment.State, standing rules.Standing, changes ...change) Case {
	p := &rules.Payment{Standing: standing, Facts: payment.Facts{Report: payment.Report{OrderID: "A-1", State: state, Price: money("25.00 USD")}}}
	if standing == rules.Credited || standing == rules.Reversed {
		p.Credit, p.CreditedAt = p.Facts.Price, time.Now()
	}
	return with(Case{Payment: p}, changes...)
}

func with(c Case, changes ...change) Case {
	for _, change := range changes {
		change(&c)
	}
	return c
}

func unpaid(state payment.State, changes ...change) Case {
	return invoice(state, rules.Unpaid, changes...)
}
func credited(changes ...change) Case { return invoice(payment.Paid, rules.Credited, changes...) }
func held(changes ...change) Case     { return invoice(payment.Paid, rules.Held, changes...) }

func facts(edit func(*payment.Facts)) change { return func(c *Case) { edit(&c.Payment.Facts) } }

func coins(due, received string) change {
	return facts(func(f *payment.Facts) {
		f.Coin, f.Due, f.Received = "BTC", payment.MustAmount(due), payment.MustAmount(received)
	})
}

func refund(amount string) change {
	return facts(func(f *payment.Facts) { f.RefundedTotal = payment.MustAmount(amount) })
}

func order(amount string) change {
	return func(c *Case) { c.Order = &rules.Order{ID: "A-1", Money: money(amount)} }
}

func asRenewal(c *Case)    { c.Payment.Facts.Renewal = true }
func asInstalment(c *Case) { c.Payment.Facts.Instalment = true }

func mismatch(kind rules.MismatchKind, state rules.MismatchState, asked string) change {
	return func(c *Case) {
		c.Mismatches = append(c.Mismatches, &rules.Mismatch{
			ID: 7, Kind: kind, State: state, Against: rules.AgainstOrder, Summary: "Order A-1 objects.", Money: money("25.00 USD"),
			Ours: rules.Side{Price: money(asked)}, Theirs: rules.Side{Price: money("25.00 USD")},
		})
	}
}

func told(destination string, status notify.Status) change {
	return func(c *Case) {
		n := notify.Notification{ID: "to-" + destination, Destination: destination, Type: rules.PaymentCredited, Status: status}
		if status == notify.Delivered {
			n.DeliveredAt = new(time.Now())
		}
		c.Notifications = append(c.Notifications, n)
	}
}

func delivery(status deliveries.Status) change {
	return func(c *Case) { c.Deliveries = append(c.Deliveries, deliveries.Delivery{ID: 3, Status: status}) }
}

func TestVerdict(t *testing.T) {
	shopKnows := told("shop", notify.Delivered)
	forwarded := func(c *Case) { c.Notifications[0].Forwarded, c.Notifications[0].Type = true, "invoice.paid" }
	for name, c := range map[string]struct {
		Case
		finding  Finding
		sentence string
	}{
		"nothing":                {Case{}, NotOnRecord, "No payment with this id"},
		"only rejected":          {with(Case{}, delivery(deliveries.Rejected)), WebhookRejected, "no proof of payment"},
		"rejected, then genuine": {unpaid(payment.Expired, delivery(deliveries.Rejected), delivery(deliveries.Processed)), Expired, "without being paid"},
		"news not yet processed": {unpaid(payment.Confirming, delivery(deliveries.Pending)), Processing, "still being processed"},
		"news that failed":       {unpaid(payment.Pending, delivery(deliveries.Failed), delivery(deliveries.Processed)), WebhookFailed, "could not be processed"},
		"pending":                {unpaid(payment.Pending), NotPaidYet, "not reported it as paid"},
		"confirming":             {unpaid(payment.Confirming), Confirming, "on its way"},
		"underpaid":              {unpaid(payment.Underpaid, coins("0.00040", "0.00025")), Underpaid, "by 0.00015 BTC: only 0.00025 BTC"},
		"underpaid, no figures":  {unpaid(payment.Underpaid), Underpaid, "not said by how much"},
		"another coin":           {unpaid(payment.Underpaid, coins("2", "1"), facts(func(f *payment.Facts) { f.RequestedCoin = "ETH" })), WrongCoin, "1 BTC arrived instead of ETH"},
		"expired part-paid":      {unpaid(payment.Expired, coins("2", "1")), Expired, "after 1 BTC had arrived"},
		"failed":                 {unpaid(payment.Failed), Failed, "failed at the provider"},
		"cancelled":              {unpaid(payment.Cancelled), Cancelled, "Cancelled"},
		"repair under review":    {with(Case{}, mismatch(rules.MissingCredit, rules.Open, "0")), AwaitingApproval, "paid, for 25.00 USD"},
		"repair dismissed":       {with(Case{}, mismatch(rules.MissingCredit, rules.Dismissed, "0")), NotCredited, "decided not to credit"},
		"waiting":                {invoice(payment.Paid, rules.Waiting), WaitingForOrder, "waiting for order A-1"},
		"waiting, no order id":   {invoice(payment.Paid, rules.Waiting, facts(func(f *payment.Facts) { f.OrderID = "" })), WaitingForOrder, "names no order"},
		"held short":             {held(mismatch(rules.WrongAmount, rules.Open, "30.00 USD")), Held, "5.00 USD less than the 30.00 USD"},
		"held over":              {held(mismatch(rules.WrongAmount, rules.Open, "24.99 USD")), Held, "0.01 USD more"},
		"held instalment":        {held(asInstalment, mismatch(rules.WrongAmount, rules.Open, "90.00 USD")), Held, "held: order A-1 objects."},
		"renewal, untold":        {credited(asRenewal, order("25.00 USD"), func(c *Case) { c.Order.Status = rules.OrderFulfilled }), Credited, "no notification"},
		"held currency":          {held(mismatch(rules.WrongCurrency, rules.Open, "25.00 EUR")), WrongCoin, "25.00 USD instead of 25.00 EUR"},
		"held twice":             {held(mismatch(rules.PaidTwice, rules.Open, "25.00 USD")), Held, "held: order A-1 objects."},
		"held, dismissed":        {held(mismatch(rules.PaidTwice, rules.Dismissed, "0")), NotCredited, "decided not to credit"},
		"held, then refunded":    {held(mismatch(rules.PaidTwice, rules.Open, "0"), refund("25")), Refunded, "25 USD went back"},
		"done":                   {credited(shopKnows), Done, "Credited 25.00 USD, and the shop has been notified."},
		"done, despite noise":    {credited(shopKnows, delivery(deliveries.Rejected), mismatch(rules.Flagged, rules.Open, "0")), Done, "has been notified"},
		"amount unknown":         {credited(shopKnows, func(c *Case) { c.Payment.Credit = payment.Money{} }), Done, "an unknown amount"},
		"no destination":         {credited(), Credited, "no notification"},
		"one of two untold":      {credited(told("crm", notify.Failed), shopKnows), ShopNotTold, "destination crm has not been notified yet"},
		"told the second time":   {credited(told("shop", notify.Failed), shopKnows), Done, "has been notified"},
		"forwarded, untold":      {credited(told("shop", notify.Pending), forwarded), ShopNotTold, "not been notified yet"},
		"late":                   {credited(shopKnows, facts(func(f *payment.Facts) { f.Expired = true })), PaidLate, "Paid late and credited 25.00 USD"},
		"order disagrees later":  {credited(shopKnows, mismatch(rules.WrongAmount, rules.Open, "30 USD")), InQuestion, "order A-1 objects."},
		"disputed":               {credited(facts(func(f *payment.Facts) { f.Disputes = payment.Disputes{{Status: payment.DisputeOpen}} })), Disputed, "disputes it"},
		"partly refunded":        {credited(shopKnows, refund("5.00")), PartlyRefunded, "of which 5.00 USD was refunded"},
		"partly lost":            {credited(shopKnows, func(c *Case) { c.Payment.BookedDispute = payment.MustAmount("5.00") }), PartlyReversed, "5.00 USD lost in a dispute"},
		"refunded":               {credited(shopKnows, refund("25.00")), Refunded, "in full"},
		"reversed":               {invoice(payment.Paid, rules.Reversed, shopKnows), Reversed, "25.00 USD was reversed"},
	} {
		if got := c.Verdict(); got.Finding != c.finding || !strings.Contains(got.Sentence, c.sentence) || got.NextStep == "" {
			t.Errorf("%s: got %+v, want %s with %q", name, got, c.finding, c.sentence)
		}
	}
}

func TestTheNextStepNamesWhatItActsOn(t *testing.T) {
	if got := credited(told("crm", notify.Failed), told("shop", notify.Pending)).Verdict(); got.NotificationID != "to-crm" {
		t.Errorf("the failed notification is not the one to resend: %+v", got)
	}
	if got := held(mismatch(rules.PaidTwice, rules.Open, "0")).Verdict(); got.MismatchID != 7 {
		t.Errorf("the mismatch is not named: %+v", got)
	}
	if got := unpaid(payment.Pending, func(c *Case) { c.Uncheckable = "No API." }).Verdict(); strings.Contains(got.NextStep, "check with") {
		t.Errorf("a check is advised where none is possible: %+v", got)
	}
}

func TestFigures(t *testing.T) {
	const unknown = "an unknown amount"
	fee := facts(func(f *payment.Facts) { f.NetworkFee = payment.MustAmount("0.1") })
	for name, c := range map[string]struct {
		Case
		asked, received, difference string
	}{
		"a card":                 {credited(), "25.00 USD", "25.00 USD", "0.00 USD"},
		"not paid":               {unpaid(payment.Pending), "25.00 USD", unknown, unknown},
		"marked paid by hand":    {credited(facts(func(f *payment.Facts) { f.Manual = true })), "25.00 USD", unknown, unknown},
		"no price":               {credited(facts(func(f *payment.Facts) { f.Price = payment.Money{} })), unknown, unknown, unknown},
		"overpaid":               {credited(coins("1.1", "1.100000000000000001"), fee), "25.00 USD", "1.100000000000000001 BTC", "0.000000000000000001 BTC"},
		"less than the order":    {held(order("30.00 USD"), coins("1", "1")), "30.00 USD", "1 BTC", "-5.00 USD"},
		"an instalment":          {credited(asInstalment, order("90.00 USD")), "25.00 USD", "25.00 USD", "0.00 USD"},
		"a dearer renewal":       {credited(asRenewal, order("20.00 USD")), "25.00 USD", "25.00 USD", "0.00 USD"},
		"a renewal's own order":  {held(asRenewal, order("20.00 USD"), mismatch(rules.WrongAmount, rules.Open, "20.00 USD")), "20.00 USD", "25.00 USD", "5.00 USD"},
		"another currency":       {held(order("25.00 EUR"), coins("1", "1")), "25.00 EUR", "1 BTC", unknown},
		"an order in the coin":   {credited(order("1 BTC"), coins("1.1", "1.1"), fee), "1 BTC", "1.1 BTC", "0.0 BTC"},
		"a deposit has no price": {credited(facts(func(f *payment.Facts) { f.Kind = payment.Deposit })), unknown, "25.00 USD", unknown},
	} {
		if got := c.Figures(); got.Expected.String() != c.asked || got.Received.String() != c.received || got.Difference.String() != c.difference {
			t.Errorf("%s: asked %s, received %s, difference %s", name, got.Expected, got.Received, got.Difference)
		}
	}
}
