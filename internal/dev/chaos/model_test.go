package chaos

import (
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"tallyhook/internal/payment"
)

type trial struct {
	sales []sale
	seen  observed
	kept  books
}

var (
	refundedSale, expiredSale = key{"stripe", "pay_1"}, key{"stripe", "pay_2"}
	sentTwice                 = body{source: "stripe"}
)

func soundTrial() *trial {
	return &trial{
		sales: []sale{
			{key: refundedSale, price: 1250, currency: "USD", totalsOnly: true, steps: append([]step{{state: payment.Expired}}, refundOf(1, 305).through(succeeded)...)},
			{key: expiredSale, price: 700, currency: "USD", steps: []step{{state: payment.Expired}}},
		},
		seen: observed{
			acknowledged: map[body]int{sentTwice: 2},
			notices:      map[key][]notice{refundedSale: {{"msg_1", "12.5", "USD", true}}},
			news:         map[key]news{refundedSale: {map[string]bool{"payment.refunded": true}, view{2, true, "", "3.05", "0", "0"}}},
			codes:        map[int]int{0: 1, 200: 2, 503: 4}, peakMB: 60,
		},
		kept: books{
			// A delivery may be stored although its answer was lost.
			stored: map[body]int{sentTwice: 3},
			lists:  map[key][]listed{refundedSale: {{refund, "", succeeded, "3.05", "USD"}}},
			entries: map[key][]entry{refundedSale: {
				{"credit", "12.500", "USD", "run"}, {"refund", "-1", "USD", "webhook"}, {"refund", "-2.05", "USD", "webhook"},
			}},
		},
	}
}

func (t *trial) book(payment key, line entry) {
	t.kept.entries[payment] = append(t.kept.entries[payment], line)
}

func TestTheModelNamesWhatIsBroken(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*trial)
		want  []Invariant
	}{
		"nothing":            {func(*trial) {}, nil},
		"one of two stored":  {func(t *trial) { t.kept.stored[sentTwice] = 1 }, []Invariant{Stored}},
		"stored elsewhere":   {func(t *trial) { t.kept.stored = map[body]int{{source: "qvard"}: 2} }, []Invariant{Stored}},
		"never credited":     {func(t *trial) { t.kept.entries, t.seen.notices = nil, nil }, []Invariant{CreditedOnce}},
		"told, not credited": {func(t *trial) { t.kept.entries = nil }, []Invariant{CreditedOnce, ShopHeard}},
		"credited twice":     {func(t *trial) { t.book(refundedSale, t.kept.entries[refundedSale][0]) }, []Invariant{CreditedOnce}},
		"another price":      {func(t *trial) { t.sales[0].price++ }, []Invariant{RightAmount}},
		"another currency":   {func(t *trial) { t.sales[0].currency = "EUR" }, []Invariant{RightAmount, Listed}},
		"another total":      {func(t *trial) { t.kept.lists[refundedSale][0].amount = "3" }, []Invariant{Listed}},
		"a last digit": {
			func(t *trial) { t.kept.entries[refundedSale][0].amount = "12.500000000000000001" }, []Invariant{RightAmount, ShopHeard},
		},
		"no amount":      {func(t *trial) { t.kept.entries[refundedSale][0].amount = "" }, []Invariant{RightAmount, ShopHeard}},
		"a refund twice": {func(t *trial) { t.book(refundedSale, t.kept.entries[refundedSale][1]) }, []Invariant{RightAmount}},
		"a reversal":     {func(t *trial) { t.book(refundedSale, entry{"reversal", "-9.45", "USD", "approval"}) }, []Invariant{RightAmount}},
		"unpaid credited": {
			func(t *trial) { t.book(expiredSale, entry{"credit", "7", "USD", "run"}) }, []Invariant{NothingUnpaid, ShopHeard},
		},
		"invented payment": {
			func(t *trial) { t.book(key{"qvard", "pay_1"}, entry{"credit", "7", "USD", "run"}) }, []Invariant{NothingUnpaid, ShopHeard},
		},
		"without its order": {func(t *trial) { t.sales[0].orderID = "order_1" }, []Invariant{HasItsOrder}},
		"shop not told":     {func(t *trial) { t.seen.notices = nil }, []Invariant{ShopHeard}},
		"shop refused":      {func(t *trial) { t.seen.notices[refundedSale][0].accepted = false }, []Invariant{ShopHeard}},
		"shop misled":       {func(t *trial) { t.seen.notices[refundedSale][0].amount = "125" }, []Invariant{ShopHeard}},
		"bad signature":     {func(t *trial) { t.seen.badSignatures++ }, []Invariant{ShopHeard}},
		"open mismatch":     {func(t *trial) { t.kept.openMismatches = []string{"not_paid"} }, []Invariant{NoMismatch}},
		"verify fails":      {func(t *trial) { t.kept.verifyFailure = "exit status 1" }, []Invariant{Verified}},
		"a server died":     {func(t *trial) { t.seen.breakdowns = []string{"server A ended"} }, []Invariant{Recovers}},
		"a 500":             {func(t *trial) { t.seen.codes[500] = 1 }, []Invariant{OnlyTwoCodes}},
		"a large server":    {func(t *trial) { t.seen.peakMB = 201 }, []Invariant{BoundedMemory}},
	} {
		t.Run(name, func(t *testing.T) {
			spoilt := soundTrial()
			test.spoil(spoilt)
			found := check(spoilt.sales, spoilt.seen, spoilt.kept)
			if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, slices.Sorted(slices.Values(test.want))) {
				t.Errorf("got %q, want %q", found, test.want)
			}
		})
	}
}

func TestARetryIsOneNoticeUnlessItsIDChanges(t *testing.T) {
	sound, heard := soundTrial(), newRecord()
	heard.news = sound.seen.news
	for _, accepted := range []bool{false, true, false} {
		heard.told(refundedSale, notice{"msg_1", "12.50", "USD", accepted})
	}
	if found := check(sound.sales, heard.observed, sound.kept); len(found) > 0 {
		t.Errorf("retries under one id gave %q", found)
	}
	heard.told(refundedSale, notice{"msg_2", "12.50", "USD", false})
	if found := check(sound.sales, heard.observed, sound.kept); len(found) != 1 || len(found[OneID]) != 1 {
		t.Errorf("a second id gave %q", found)
	}
}

func TestOnlyA200IsAPromiseAndThreeSecondsAreTheLimit(t *testing.T) {
	heard := newRecord()
	heard.answered("stripe", []byte("{}"), 503, 3*time.Second)
	if found := check(nil, heard.observed, books{}); len(found) > 0 {
		t.Errorf("a 503 in time gave %q", found)
	}
	heard.answered("stripe", []byte("{}"), 200, 3001*time.Millisecond)
	if found := check(nil, heard.observed, books{}); len(found[Stored]) != 1 || len(found[AnswersInTime]) != 1 {
		t.Errorf("a late 200 with nothing stored gave %q", found)
	}
}

func TestTheSeedFixesThePlan(t *testing.T) {
	plan := func(seed uint64) []sale { return planSales(stream(seed, salesStream), 200, 0) }
	if !reflect.DeepEqual(plan(1), plan(1)) || reflect.DeepEqual(plan(1), plan(2)) {
		t.Error("the sales do not follow from the seed")
	}
	kinds := map[string]bool{}
	for _, f := range planFaults(stream(1, faultsStream), 12, 0, time.Second) {
		kinds[f.name] = true
	}
	if len(kinds) != 11 {
		t.Errorf("twelve faults are of the kinds %v, not of all eleven", kinds)
	}
}

// The edits quote the product's source, and would otherwise go stale unnoticed.
func TestEveryInvariantHasASabotageThatApplies(t *testing.T) {
	for _, invariant := range invariants() {
		if !slices.ContainsFunc(sabotages(), func(s sabotage) bool { return s.breaks == invariant }) {
			t.Errorf("nothing breaks %q", invariant)
		}
	}
	for _, s := range sabotages() {
		if _, err := s.overlay(t.Context(), t.TempDir()); err != nil {
			t.Error(err)
		}
	}
}
