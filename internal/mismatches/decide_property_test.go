package mismatches_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sources"
	"tallyhook/internal/verify"
)

var historyCount = flag.Uint64("histories", 8, "how many seeded histories of events, orders, runs and decisions to check")

// randomHistory is a seeded sequence of everything that can happen to three payments and two orders.
type randomHistory struct {
	desk
	random *rand.Rand
}

func drawOne[T any](h randomHistory, options ...T) T { return options[h.random.IntN(len(options))] }

func (h randomHistory) orderID() string { return h.provider.Name + drawOne(h, "-x", "-y") }

func (h randomHistory) report() payment.Report {
	report := apptest.Paid(drawOne(h, "a", "a", "b", "c"), drawOne(h, h.orderID(), h.orderID(), ""),
		drawOne(h, "10", "10", "10", "8", "2000"), drawOne(h, "USD", "USD", "USD", "EUR"))
	report.State = drawOne(h, payment.Paid, payment.Paid, payment.Paid, payment.Expired)
	return drawOne(h, report, report, report, report, reportRefunded("3", report), reportRefunded("10", report),
		reportDisputed(drawOne(h, payment.DisputeLost, payment.DisputeWon), report))
}

func (h randomHistory) step() {
	report := h.report()
	switch h.random.IntN(14) {
	case 0, 1:
		h.event(report)
	case 2:
		report.Price = drawOne(h, report.Price, payment.Money{}, payment.Money{Amount: report.Price.Amount})
		h.replay(report)
	case 3:
		order := rules.Order{ID: h.orderID(), Money: report.Price, Status: drawOne(h, rules.OrderOpen, rules.OrderPaid)}
		apptest.Must(h.Orders.Put(h.t.Context(), audit.System, order))(h.t)
		h.Settle()
	case 4, 5:
		h.run(report)
	case 6:
		h.statement(report)
	case 7:
		h.provider.Remove(report.PaymentID)
		h.compare(rules.ViaRun, report.PaymentID, nil, h.orderID())
	case 8:
		_, err := h.Decisions.Flag(h.t.Context(), firstAdmin, rules.Key{Source: h.provider.Name, PaymentID: report.PaymentID}, "Look.")
		h.mayBeRefused(err)
	default:
		h.decide()
	}
}

func (h randomHistory) mayBeRefused(err error) {
	h.t.Helper()
	if err != nil && fault.KindOf(err) == fault.Internal {
		h.t.Fatal(err)
	}
}

func (h randomHistory) decide() {
	candidates := slices.DeleteFunc(h.Mismatches(mismatches.Filter{Source: h.provider.Name}), func(m *rules.Mismatch) bool {
		return m.State == rules.Approved || m.State == rules.Repaired
	})
	if len(candidates) == 0 {
		return
	}
	ctx, m := h.t.Context(), drawOne(h, candidates...)
	decision := mismatches.Decision{MismatchID: m.ID, Actor: drawOne(h, firstAdmin, secondAdmin), Reason: "Seen."}
	if m.State != rules.Open {
		apptest.Must(h.Decisions.Reopen(ctx, decision))(h.t)
		return
	}
	if h.random.IntN(6) == 0 {
		_, err := h.Decisions.Dismiss(ctx, decision)
		h.mayBeRefused(err)
		return
	}
	if m.CanLink() {
		decision.OrderID = drawOne(h, "", m.LinkedOrder, h.orderID())
	}
	plan, err := h.Decisions.Preview(ctx, m, decision.OrderID)
	h.mayBeRefused(err)
	decision.Plan = plan.Digest
	result, err := h.Decisions.Approve(ctx, decision)
	h.mayBeRefused(err)
	if err == nil && result.Mismatch.State == rules.Approved && plan.Digest != "" && !slices.Equal(result.Effects, plan.Effects) {
		h.t.Fatalf("showed %q and did %q", plan.Effects, result.Effects)
	}
}

// refunded leaves out the refunds that follow the reversal of a whole payment, for which nothing is left to book.
func refunded(p *rules.Payment) payment.Amount {
	if p.Standing == rules.Reversed && !p.ChargedBack {
		return p.BookedRefund
	}
	return p.Refunded()
}

// check holds each payment's entries against its row.
func (h randomHistory) check() {
	entries := h.Entries(ledger.EntryFilter{Source: h.provider.Name})
	keys := []rules.Key{{Source: h.provider.Name, PaymentID: "a"}, {Source: h.provider.Name, PaymentID: "b"}, {Source: h.provider.Name, PaymentID: "c"}}
	for _, p := range apptest.Must(ledger.FindPayments(h.t.Context(), h.Pool, keys))(h.t) {
		credits, net := 0, map[string]payment.Amount{}
		for _, entry := range entries {
			if entry.Key != p.Key {
				continue
			}
			net[entry.Money.Currency] = net[entry.Money.Currency].Add(entry.Money.Amount)
			if entry.Kind == rules.EntryCredit {
				credits++
			}
		}
		if credits > 1 || (credits == 1) == p.CreditedAt.IsZero() {
			h.t.Fatalf("payment %s is %s with %d credits", p.PaymentID, p.Standing, credits)
		}
		if credits == 1 && !p.Credit.Amount.Known() {
			continue
		}
		if credits == 1 {
			net[p.Credit.Currency] = net[p.Credit.Currency].Sub(p.Credit.Amount.Sub(refunded(p)).Sub(p.Reversed()))
		}
		for currency, gap := range net {
			if gap.Sign() != 0 {
				h.t.Fatalf("payment %s is %s for %s less %s, and its entries are off by %s %s: %s",
					p.PaymentID, p.Standing, p.Credit, p.Refunded(), gap, currency, h.books())
			}
		}
	}
}

func TestAnyHistoryLeavesOneCreditAndEntriesThatAddUp(t *testing.T) {
	t.Parallel()
	s := openDesk(t)
	for seed := range *historyCount {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := newDesk(t, s, fmt.Sprint("shop-", seed), func(spec *sources.Spec) {
				if seed&1 != 0 {
					apptest.WithoutKey(spec)
				}
				if seed&2 != 0 {
					apptest.RequiringOrders(spec)
				}
				if seed&4 != 0 {
					spec.Repair = sources.RepairAuto
				}
			})
			history := randomHistory{d, rand.New(rand.NewPCG(seed, 0))}
			for range 40 {
				before := d.books()
				history.step()
				history.check()
				if !strings.HasPrefix(d.books(), before) {
					t.Fatalf("the books went from %q to %q", before, d.books())
				}
			}
		})
	}
	for _, result := range apptest.Must(verify.Run(t.Context(), s.Pool))(t).Results {
		// These events and runs went straight to the books, so there is no stored evidence to cite.
		if result.Problems > 0 && !strings.Contains(result.Claim, "evidence") {
			t.Errorf("the books do not verify: %+v", result)
		}
	}
}
