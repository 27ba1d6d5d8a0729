package chaos

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// The troubled sale pays 3.20 and two dispute fees of 15.00, and is followed by a payout of 10.00 that arrives.
const troubledJournal = `role,debit,credit,currency,transaction_id,source
clearing,96.80,,USD,M1,stripe
sales,,100,USD,M1,stripe
fees,3.2,,USD,M1,stripe
clearing,,50,USD,M2,stripe
refunds,50,,USD,M2,stripe
clearing,,50,USD,M3,stripe
disputes,20,,USD,M3,stripe
fees,30,,USD,M3,stripe
clearing,,10,USD,M4,stripe
in_transit,10,,USD,M4,stripe
bank,10,,USD,B1,stripe
in_transit,,10,USD,B1,stripe
`

func TestTheModelFollowsTheMoney(t *testing.T) {
	type evidence struct {
		row     balanceRow
		journal string
		held    cents
	}
	post := func(before, after string) func(*evidence) {
		return func(e *evidence) { e.journal = strings.Replace(e.journal, before, after, 1) }
	}
	for name, test := range map[string]struct {
		spoil func(*evidence)
		want  []Invariant
	}{
		"nothing":                  {func(*evidence) {}, nil},
		"a dispute's fee left out": {func(e *evidence) { e.row.Fees = "-18.20" }, []Invariant{RightFees}},
		"a won dispute kept":       {func(e *evidence) { e.row.Disputes = "-70" }, []Invariant{RightBalances}},
		"an invented opening":      {func(e *evidence) { e.row.Opening = "0.001" }, []Invariant{RightBalances}},
		"another closing":          {func(e *evidence) { e.row.Closing = "0" }, []Invariant{RightBalances, ProviderBalance}},
		"the provider holds more":  {func(e *evidence) { e.held++ }, []Invariant{ProviderBalance}},
		"a false alarm":            {func(e *evidence) { e.row.Status = "differs" }, []Invariant{ProviderBalance}},
		"a refund as a dispute":    {post("refunds,50", "disputes,50"), []Invariant{RightJournal}},
		"a posting gone astray":    {post("USD,B1", "USD,B2"), []Invariant{BalancedJournal}},
		"a cent off clearing":      {post("96.80", "96.79"), []Invariant{BalancedJournal, RightJournal, ProviderBalance}},
	} {
		t.Run(name, func(t *testing.T) {
			sales := troubledTrial().sales
			sales[0].tariff, sales[0].payout = accounts()[0].tariff, payout{1000, arrived}
			e := evidence{balanceRow{"stripe", "USD", "agreed", "0", "100", "-50", "-20", "-33.20", "0", "-10", "-13.20"}, troubledJournal, -1320}
			test.spoil(&e)
			money, found := accounting{held: figures{{"stripe", "USD", "closing"}: e.held.exact()}}, Violations{}
			if err := money.addBalances([]balanceRow{e.row}); err != nil {
				t.Fatal(err)
			}
			if err := money.addJournal([]byte(e.journal)); err != nil {
				t.Fatal(err)
			}
			found.checkMoney(sales, money)
			if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, slices.Sorted(slices.Values(test.want))) {
				t.Errorf("got %q, want %q", found, test.want)
			}
		})
	}
}

func TestPartsShareOutEverythingAndKeepEveryBreach(t *testing.T) {
	var payments, faults int
	total := Report{Violations: Violations{}, Counts: map[string]int{}}
	for i, part := range (Parts{Count: 3, Upgrades: 1}).of(Options{Payments: 1000, Faults: 14, Seed: 7}) {
		if payments, faults = payments+part.Payments, faults+part.Faults; part.Seed != uint64(7+i) || part.Upgrade != (i == 0) {
			t.Errorf("part %d is %+v", i, part)
		}
		total.add(part.label, Report{Violations: Violations{Stored: {"lost"}}, Counts: map[string]int{"credits": 2}, PeakMB: float64(90 - i)})
	}
	if payments != 1000 || faults != 14 || total.Counts["credits"] != 6 || total.PeakMB != 90 ||
		!slices.Equal(total.Violations[Stored], []string{"seed 7: lost", "seed 8: lost", "seed 9: lost"}) {
		t.Errorf("%d payments and %d faults gave %+v", payments, faults, total)
	}
}

func TestTheReleaseMeetsOnlyWhatItSupports(t *testing.T) {
	for _, s := range planSales(stream(1, salesStream), 2000, 1000)[:1000] {
		if s.source == "paypal" || s.namedByOrder || s.cancelledFirst || s.payout.amount > 0 || s.sum(refund, failed)+s.sum(dispute) > 0 {
			t.Fatalf("the release would meet %+v", s)
		}
	}
	var failovers []int
	for i, f := range planFaults(stream(1, faultsStream), 120, 36, time.Second) {
		if strings.Contains(f.name, "promoted") {
			failovers = append(failovers, i)
		}
	}
	if len(failovers) != 10 || failovers[0] < 36 {
		t.Errorf("the failovers are the faults %v", failovers)
	}
}
