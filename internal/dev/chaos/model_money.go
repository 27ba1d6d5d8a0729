package chaos

import (
	"maps"
	"math/big"
)

// tariff is what a provider that publishes its balance charges. The zero tariff belongs to one that does not.
type tariff struct {
	perThousand         cents
	perSale, perDispute cents
}

// fees is what the provider takes for a paid sale. No refund returns any of it, and neither does a dispute that is won.
func (s sale) fees() cents {
	return (s.price*s.tariff.perThousand+500)/1000 + s.tariff.perSale + s.tariff.perDispute*cents(len(s.claims(dispute)))
}

func (c cents) exact() *big.Rat { return big.NewRat(int64(c), 100) }

// expectMoney works out from the plan each column of the balances, and each role of the journal with debits positive.
func expectMoney(sales []sale) (balances, journal figures) {
	columns, roles := map[figure]cents{}, map[figure]cents{}
	for _, s := range sales {
		post := func(debit, credit string, amount cents) {
			roles[figure{s.source, s.currency, debit}] += amount
			roles[figure{s.source, s.currency, credit}] -= amount
		}
		move := func(column, role string, amount cents) {
			post("clearing", role, amount)
			if s.tariff != (tariff{}) {
				columns[figure{s.source, s.currency, column}] += amount
				columns[figure{s.source, s.currency, "closing"}] += amount
			}
		}
		if s.paid() {
			move("payments", "sales", s.price)
			move("refunds", "refunds", -s.sum(refund, succeeded))
			// The provider holds back a disputed amount from the start, although the books reverse only what is lost.
			move("disputes", "disputes", -s.sum(dispute, open, lost))
			move("fees", "fees", -s.fees())
		}
		if s.payout.status != failed {
			move("payouts", "in_transit", -s.payout.amount)
		}
		if s.payout.status == arrived {
			post("bank", "in_transit", s.payout.amount)
		}
	}
	return exactly(columns), exactly(roles)
}

func exactly(sums map[figure]cents) figures {
	all := figures{}
	for f, sum := range sums {
		all[f] = sum.exact()
	}
	return all
}

// checkMoney holds the balances and the journal against the plan, and both against what the providers hold.
func (v Violations) checkMoney(sales []sale, a accounting) {
	balances, journal := expectMoney(sales)
	v.checkFigures(RightBalances, "the balance", a.balances, balances)
	v.checkFigures(RightJournal, "the journal", a.journal, journal)
	for transaction, left := range a.unbalanced {
		v.add(BalancedJournal, "%s leaves %s", transaction, decimal(left))
	}
	for closing, held := range a.held {
		clearing := figure{closing.source, closing.currency, "clearing"}
		if a.balances.get(closing).Cmp(held) != 0 || a.journal.get(clearing).Cmp(held) != 0 {
			v.add(ProviderBalance, "%s holds %s %s, its balance closes at %s, and its clearing account at %s",
				closing.source, decimal(held), closing.currency, decimal(a.balances.get(closing)), decimal(a.journal.get(clearing)))
		}
	}
	for _, closing := range a.differing {
		v.add(ProviderBalance, "%s is said to differ from the provider's", closing)
	}
}

// checkFigures also finds a figure that only one side has.
func (v Violations) checkFigures(promise Invariant, where string, got, want figures) {
	either := figures{}
	maps.Copy(either, got)
	maps.Copy(either, want)
	for f := range either {
		if got.get(f).Cmp(want.get(f)) == 0 {
			continue
		}
		broken := promise
		if f.name == "fees" {
			broken = RightFees
		}
		v.add(broken, "%s should be %s, and is %s in %s", f, decimal(want.get(f)), decimal(got.get(f)), where)
	}
}

func decimal(amount *big.Rat) string {
	places, _ := amount.FloatPrec()
	return amount.FloatString(max(places, 2))
}
