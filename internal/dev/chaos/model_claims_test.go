package chaos

import (
	"maps"
	"slices"
	"testing"

	"tallyhook/internal/payment"
)

var troubledSale = key{"stripe", "p"}

// troubledTrial pays 100, refunds 50 twice because the first fails, wins a dispute of 50, and loses one of 20.
func troubledTrial() *trial {
	heard := newRecord()
	heard.told(troubledSale, notice{"msg_1", "100", "USD", true})
	heard.updated(troubledSale, "payment.disputed", view{7, true, lost, "50", "20", "20"}, true)
	heard.updated(troubledSale, "payment.refund_failed", view{3, true, "", "0", "0", "0"}, true)
	heard.updated(troubledSale, "payment.refunded", view{4, true, "", "50", "0", "0"}, true)
	return &trial{
		sales: []sale{{key: troubledSale, price: 10000, currency: "USD", steps: slices.Concat(
			[]step{{state: payment.Paid}}, refundOf(1, 5000).through(succeeded, failed), refundOf(2, 5000).through(pending, succeeded),
			disputeOf(1, 5000).through(open, won), disputeOf(2, 2000).through(open, lost),
		)}},
		seen: heard.observed,
		kept: books{
			entries: map[key][]entry{troubledSale: {
				{"credit", "100", "USD", "webhook"}, {"refund", "-50", "USD", "webhook"}, {"refund", "50", "USD", "run"},
				{"refund", "-50", "USD", "run"}, {"reversal", "-20", "USD", "approval"},
			}},
			lists: map[key][]listed{troubledSale: {
				{refund, "refund_p_1", failed, "50", "USD"}, {refund, "refund_p_2", succeeded, "50", "USD"},
				{dispute, "dispute_p_1", won, "50", "USD"}, {dispute, "dispute_p_2", lost, "20", "USD"},
			}},
		},
	}
}

func TestTheModelFollowsRefundsAndDisputes(t *testing.T) {
	lastHeard := func(said view) func(*trial) {
		return func(t *trial) { t.seen.news[troubledSale] = news{t.seen.news[troubledSale].types, said} }
	}
	for name, test := range map[string]struct {
		spoil func(*trial)
		want  []Invariant
	}{
		"nothing":                {func(*trial) {}, nil},
		"a failed refund kept":   {func(t *trial) { t.kept.entries[troubledSale][2].amount = "0" }, []Invariant{RightAmount}},
		"a part takes all":       {func(t *trial) { t.kept.entries[troubledSale][4].amount = "-50" }, []Invariant{RightAmount}},
		"a loss as a refund":     {func(t *trial) { t.kept.entries[troubledSale][4].kind = "refund" }, []Invariant{RightAmount}},
		"a stray entry":          {func(t *trial) { t.book(troubledSale, entry{"correction", "1", "USD", "run"}) }, []Invariant{RightAmount}},
		"a failure not listed":   {func(t *trial) { t.kept.lists[troubledSale][0].status = succeeded }, []Invariant{Listed}},
		"another disputed sum":   {func(t *trial) { t.kept.lists[troubledSale][3].amount = "100" }, []Invariant{Listed}},
		"a row missing":          {func(t *trial) { t.kept.lists[troubledSale] = t.kept.lists[troubledSale][1:] }, []Invariant{Listed}},
		"a row too many":         {func(t *trial) { t.kept.lists[troubledSale] = append(t.kept.lists[troubledSale], listed{}) }, []Invariant{Listed}},
		"rows of no payment":     {func(t *trial) { t.kept.lists[key{}] = t.kept.lists[troubledSale] }, []Invariant{Listed}},
		"a failure not accepted": {func(t *trial) { t.seen.news[troubledSale].types["payment.refund_failed"] = false }, []Invariant{ShopUpToDate}},
		"a part called reversed": {func(t *trial) { t.seen.news[troubledSale].types["payment.reversed"] = false }, []Invariant{ShopUpToDate}},
		"told of both refunds":   {lastHeard(view{8, true, lost, "100", "20", "20"}), []Invariant{ShopUpToDate}},
		"not told of approval":   {lastHeard(view{6, true, lost, "50", "20", "0"}), []Invariant{ShopUpToDate}},
		"told it is still open":  {lastHeard(view{8, true, open, "50", "20", "20"}), []Invariant{ShopUpToDate}},
		"told it counts no more": {lastHeard(view{8, false, lost, "50", "20", "20"}), []Invariant{ShopUpToDate}},
	} {
		t.Run(name, func(t *testing.T) {
			spoilt := troubledTrial()
			test.spoil(spoilt)
			found := check(spoilt.sales, spoilt.seen, spoilt.kept)
			if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", found, test.want)
			}
		})
	}
}

func TestThePlanHasEverySetbackAndNoneTakesMoreThanWasPaid(t *testing.T) {
	sales := planSales(stream(1, salesStream), 5000, 0)
	for _, s := range sales {
		if s.net() < s.sum(dispute, open) {
			t.Errorf("%s claims more than its price of %s: %v", s.key, s.price, s.steps)
		}
	}
	counts := newReport(sales, newRecord().observed, books{}, accounting{}).Counts
	for _, planned := range []string{
		"refunds that end failed", "refunds made again", "disputes that end open", "disputes that end won", "disputes that end lost",
		"payments with a second dispute", "payments that disputes leave nothing of",
		"payouts that end paid", "payouts that end pending", "payouts that end failed",
	} {
		if counts[planned] == 0 {
			t.Errorf("the plan has no %s", planned)
		}
	}
	if !slices.ContainsFunc(sales, func(s sale) bool { return s.sum(dispute, lost) > 0 && s.net() > 0 }) {
		t.Error("the plan has no partial loss")
	}
}
