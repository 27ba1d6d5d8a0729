package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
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
	// refunds is set where the provider tells the amount of a partial refund, and totalsOnly where it tells just their running total.
	refunds, totalsOnly bool
	// setbacks is set where it also tells of refunds that fail, and of disputes with their amounts.
	setbacks bool
	tariff   tariff
	// afterRelease is set where the release lacks the provider.
	afterRelease bool
}

func accounts() []account {
	return []account{
		{name: "stripe", provider: "stripe", share: 4, keyed: true, refunds: true, setbacks: true, tariff: tariff{perThousand: 29, perSale: 30, perDispute: 1500}},
		{name: "paypal", provider: "paypal", share: 1, keyed: true, refunds: true, tariff: tariff{perThousand: 30}, afterRelease: true},
		{name: "crypto", provider: "cryptomerchant", share: 1, keyed: true, needsOrders: true, refunds: true, totalsOnly: true},
		{name: "mercan", provider: "mercanpay", share: 3, keyed: true, reviewed: true},
		{name: "btcpay", provider: "btcpay", share: 2, keyed: true},
		{name: "nowpay", provider: "nowpayments", share: 2, keyed: true},
		{name: "crypto-keyless", provider: "cryptomerchant", share: 4, refunds: true, totalsOnly: true},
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

// sale is the truth about one payment, fixed by the seed before anything is sent.
type sale struct {
	key
	orderID  string
	price    cents
	currency string
	steps    []step
	// totalsOnly and tariff are its account's.
	totalsOnly bool
	tariff     tariff
	payout     payout
	// ordered is what the shop registers as the order's amount; zero registers nothing.
	ordered cents
	// orderLate has the shop register the order only after the last step.
	orderLate bool
	// namedByOrder has the provider report no order id, and the order name the payment.
	namedByOrder bool
	// cancelledFirst has the shop cancel the order before the first step, and restore it after the last.
	cancelledFirst bool
	// duringRelease is set if the release may be the one that handles it.
	duringRelease bool
	// luck seeds what befalls the sale's webhooks.
	luck uint64
}

// planSales keeps the first duringRelease sales to what the release supports.
func planSales(random *rand.Rand, count, duringRelease int) []sale {
	var all []account
	for _, at := range accounts() {
		all = append(all, slices.Repeat([]account{at}, at.share)...)
	}
	sales := make([]sale, count)
	for i := range sales {
		at, current := pick(random, all), i >= duringRelease
		for at.afterRelease && !current {
			at = pick(random, all)
		}
		at.setbacks = at.setbacks && current
		// The order has the payment's id, as it must at Qvard.
		id := fmt.Sprintf("pay_%08x%06d", random.Uint32(), i)
		s := sale{
			key: key{at.name, id}, orderID: id, price: cents(100 + random.IntN(100_000)),
			currency: pick(random, []string{"USD", "EUR", "GBP"}), duringRelease: !current, luck: random.Uint64(),
		}
		s.steps, s.totalsOnly, s.tariff = planSteps(random, s.price, at), at.totalsOnly, at.tariff
		if current && at.name == payingSource && chance(random, payoutPercent) {
			s.payout = planPayout(random)
		}
		s.namedByOrder = current && at.provider == "stripe" && chance(random, 20)
		if at.needsOrders || s.namedByOrder || chance(random, 5) {
			s.ordered, s.orderLate, s.cancelledFirst = s.price, chance(random, 30), current && chance(random, 10)
			if at.provider != "qvard" && chance(random, 10) {
				s.ordered += 50 // Held until staff approve it, and then worth its price.
			}
		}
		sales[i] = s
	}
	return sales
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func chance(random *rand.Rand, percent int) bool { return random.IntN(100) < percent }

func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(most)))
}

// stream returns one of many independent sequences of a seed.
func stream(seed, number uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, number)) }
