package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// account is one source of the run.
type account struct {
	name, provider string
	// share is its part of the payments, out of twenty.
	share int
	// keyed sources have an API key, so a run can find what their webhooks never told.
	keyed bool
	// needsOrders and reviewed are the policies orders: required and repair: review.
	needsOrders, reviewed bool
	// refunds is set where the provider tells the amount of a partial refund.
	refunds bool
}

func accounts() []account {
	return []account{
		{name: "stripe", provider: "stripe", share: 4, keyed: true, refunds: true},
		{name: "crypto", provider: "cryptomerchant", share: 1, keyed: true, needsOrders: true, refunds: true},
		{name: "mercan", provider: "mercanpay", share: 3, keyed: true, reviewed: true},
		{name: "btcpay", provider: "btcpay", share: 2, keyed: true},
		{name: "nowpay", provider: "nowpayments", share: 2, keyed: true},
		{name: "crypto-keyless", provider: "cryptomerchant", share: 4, refunds: true},
		{name: "merxian", provider: "merxian", share: 3, refunds: true},
		// Qvard's webhooks name no amount, so the order must.
		{name: "qvard", provider: "qvard", share: 1, needsOrders: true},
	}
}

// cents is an amount in the model, which shares no arithmetic with the product.
type cents int64

func (c cents) String() string { return fmt.Sprintf("%d.%02d", c/100, c%100) }

// key names a payment.
type key struct{ source, paymentID string }

func (k key) String() string { return k.source + "/" + k.paymentID }

// step is a payment as its provider holds it for a while.
type step struct {
	state    payment.State
	refunded cents
}

// sale is the truth about one payment, fixed by the seed before anything is sent.
type sale struct {
	key
	orderID  string
	price    cents
	currency string
	steps    []step
	// ordered is what the shop registers as the order's amount; zero registers nothing.
	ordered cents
	// orderLate has the shop register the order only after the last step.
	orderLate bool
	// luck seeds what befalls the sale's webhooks.
	luck uint64
}

func (s sale) outcome() step { return s.steps[len(s.steps)-1] }

func (s sale) paid() bool { return s.outcome().state == payment.Paid }

func planSales(random *rand.Rand, count int) []sale {
	var all []account
	for _, at := range accounts() {
		all = append(all, slices.Repeat([]account{at}, at.share)...)
	}
	sales := make([]sale, count)
	for i := range sales {
		at := pick(random, all)
		// The order has the payment's id, as it must at Qvard.
		id := fmt.Sprintf("pay_%08x%06d", random.Uint32(), i)
		s := sale{
			key: key{at.name, id}, orderID: id, price: cents(100 + random.IntN(100_000)),
			currency: pick(random, []string{"USD", "EUR", "GBP"}), luck: random.Uint64(),
		}
		s.steps = planSteps(random, s.price, at.refunds)
		if at.needsOrders || chance(random, 5) {
			s.ordered, s.orderLate = s.price, chance(random, 30)
			if at.provider != "qvard" && chance(random, 10) {
				s.ordered += 50 // Held until staff approve it, and then worth its price.
			}
		}
		sales[i] = s
	}
	return sales
}

func planSteps(random *rand.Rand, price cents, refunds bool) []step {
	paid := step{state: payment.Paid}
	switch n := random.IntN(100); {
	case n < 4:
		return []step{{state: payment.Confirming}}
	case n < 8:
		return []step{{state: payment.Confirming}, {state: payment.Failed}}
	case n < 15:
		return []step{{state: payment.Expired}}
	case n < 20:
		return []step{{state: payment.Expired}, paid}
	case n < 40:
		return []step{{state: payment.Confirming}, paid}
	case n < 48 && refunds:
		return []step{paid, {payment.Paid, price / 4}}
	case n < 55 && refunds:
		return []step{paid, {payment.Paid, price / 5}, {payment.Paid, price / 2}}
	}
	return []step{paid}
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func chance(random *rand.Rand, percent int) bool { return random.IntN(100) < percent }

func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(most)))
}

// stream returns one of many independent sequences of a seed.
func stream(seed, number uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, number)) }
