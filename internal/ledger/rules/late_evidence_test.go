package rules

import (
	"strings"
	"testing"
	"time"

	"tallyhook/internal/payment"
)

// story is one payment of 100 USD, paid on 1 January, with a fresh book for each change.
type story struct {
	t          *testing.T
	payments   []*Payment
	mismatches []*Mismatch
	entries    []*Entry
	skipped    []Skipped
}

func date(month time.Month, day int) time.Time {
	return time.Date(2025, month, day, 12, 0, 0, 0, time.UTC)
}

func usd(amount string) payment.Money {
	return payment.Money{Amount: payment.MustAmount(amount), Currency: "USD"}
}

func paidWith(refunded string) payment.Report {
	return payment.Report{PaymentID: "p", State: payment.Paid, Price: usd("100"), PaidAt: date(1, 1), RefundedTotal: payment.MustAmount(refunded)}
}

func refundOf(id, amount string, status payment.RefundStatus, made time.Time) payment.Report {
	return payment.Report{PaymentID: "p", Refunds: payment.Refunds{{ID: id, Money: usd(amount), Status: status, Dates: payment.Dates{CreatedAt: made}}}}
}

func disputeOf(id, amount string, status payment.DisputeStatus, opened time.Time) payment.Report {
	return payment.Report{PaymentID: "p", Disputes: payment.Disputes{{ID: id, Money: usd(amount), Status: status, Dates: payment.Dates{CreatedAt: opened}}}}
}

func (s *story) on(now time.Time, change func(*Book)) {
	b := NewBook(now, Policies{Sources: map[string]Source{"s": {AutoRepair: true}}}, Rows{Payments: s.payments, Mismatches: s.mismatches})
	change(b)
	changes := b.Changes()
	s.payments, s.mismatches, s.entries = append(s.payments, changes.Payments...), append(s.mismatches, changes.Mismatches...), append(s.entries, changes.Entries...)
}

func (s *story) webhook(now time.Time, report payment.Report) {
	s.on(now, func(b *Book) { b.Observe(Observation{Source: "s", Via: ViaWebhook, Report: report}) })
}

// compare holds a record of an earlier date against the books: a file of that period, or an answer of the API read then.
func (s *story) compare(now time.Time, via Via, asOf time.Time, report payment.Report) {
	record := Record{PaymentID: "p", Report: &report, ReadAt: asOf}
	if via == ViaStatement {
		record.ReadAt = now
	}
	s.on(now, func(b *Book) {
		found, err := b.Compare(Comparison{Source: "s", Via: via, Statement: Statement{PeriodEnd: asOf}, Records: []Record{record}})
		if s.skipped = found.Skipped; err != nil {
			s.t.Fatal(err)
		}
	})
}

func (s *story) open() *Mismatch {
	for _, m := range s.mismatches {
		if m.State == Open {
			return m
		}
	}
	return nil
}

func (s *story) approve(now time.Time, kind MismatchKind) {
	s.t.Helper()
	m := s.open()
	if m == nil || m.Kind != kind {
		s.t.Fatalf("the open mismatch is %+v, want one of kind %s", m, kind)
	}
	s.on(now, func(b *Book) {
		proof, err := b.Recheck(b.Decide(m, ViaApproval), Evidence{})
		if err == nil {
			_, err = b.Approve(m, proof, Approval{Actor: "admin"})
		}
		if err != nil {
			s.t.Fatal(err)
		}
	})
}

func (s *story) wantApprovalRefused(now time.Time) {
	s.t.Helper()
	m := s.open()
	if m == nil {
		s.t.Fatal("no mismatch is open")
	}
	s.on(now, func(b *Book) {
		if _, err := b.Recheck(b.Decide(m, ViaApproval), Evidence{}); err == nil || m.State != Open {
			s.t.Errorf("the mismatch is %s and its approval gave %v, want it open and the approval refused", m.State, err)
		}
	})
}

// wantMonths compares the nets from January on, and expects nothing left to decide.
func (s *story) wantMonths(want ...string) {
	s.t.Helper()
	nets := map[time.Month]payment.Amount{}
	for _, e := range s.entries {
		nets[e.EffectiveAt.Month()] = nets[e.EffectiveAt.Month()].Add(e.Money.Amount)
	}
	for i, net := range want {
		if month := time.Month(i + 1); nets[month].Cmp(payment.MustAmount(net)) != 0 {
			s.t.Errorf("%s has %s, want %s", month, nets[month], net)
		}
	}
	if m := s.open(); m != nil {
		s.t.Errorf("a mismatch is open: %s", m.Summary)
	}
}

func TestALossThatReplacesAnOverturnedOneCountsInItsOwnMonth(t *testing.T) {
	s := &story{t: t}
	s.webhook(date(1, 1), paidWith("0"))
	s.webhook(date(2, 2), disputeOf("first", "25", payment.DisputeLost, date(2, 1)))
	s.approve(date(2, 3), DisputeLost)
	s.webhook(date(3, 2), disputeOf("first", "25", payment.DisputeWon, date(2, 1)))
	s.webhook(date(3, 3), disputeOf("second", "25", payment.DisputeLost, date(3, 1)))
	s.wantMonths("100", "0", "-25")
}

func TestAMissedPaymentWhoseRecordDeniesAKnownRefundRaisesIt(t *testing.T) {
	for _, via := range []Via{ViaStatement, ViaRun} {
		t.Run(string(via), func(t *testing.T) {
			s := &story{t: t}
			s.webhook(date(1, 2), refundOf("a", "25", payment.RefundSucceeded, date(1, 2)))
			if s.compare(date(2, 1), via, date(2, 1), paidWith("0")); via == ViaStatement {
				s.approve(date(2, 2), MissingCredit)
			}
			s.approve(date(2, 3), WrongRefund)
			s.wantMonths("100", "0")
		})
	}
}

func TestARefundSetAsideReturnsWhenAnotherTurnsOutToHaveFailed(t *testing.T) {
	for name, c := range map[string]struct {
		total    string
		failedAt time.Time
		want     []string
	}{
		"the failure explains the lower total": {"10", date(3, 1), []string{"40", "-10", "60"}},
		"the failure came after it":            {"60", date(3, 9), []string{"40", "0", "60"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &story{t: t}
			s.webhook(date(1, 1), paidWith("0"))
			s.webhook(date(1, 2), refundOf("a", "60", payment.RefundSucceeded, date(1, 2)))
			s.webhook(date(2, 2), refundOf("b", "10", payment.RefundSucceeded, date(2, 2)))
			s.compare(date(3, 2), ViaStatement, date(3, 2), paidWith(c.total))
			s.approve(date(3, 3), WrongRefund)
			failure := refundOf("a", "60", payment.RefundFailed, date(1, 2))
			failure.At = c.failedAt
			s.webhook(date(3, 10), failure)
			s.wantMonths(c.want...)
		})
	}
}

func TestAnOldRecordDoesNotBringBackARefundThatFailedSince(t *testing.T) {
	for _, via := range []Via{ViaStatement, ViaRun} {
		t.Run(string(via), func(t *testing.T) {
			s := &story{t: t}
			s.webhook(date(2, 2), refundOf("a", "25", payment.RefundFailed, date(1, 2)))
			if s.compare(date(2, 3), via, date(2, 1), paidWith("25")); via == ViaStatement {
				s.approve(date(2, 4), MissingCredit)
			}
			s.wantMonths("75", "25")
		})
	}
}

func TestAnOldFileWithinALaterRiseOfTheTotalIsNoMismatch(t *testing.T) {
	s := &story{t: t}
	s.webhook(date(1, 1), paidWith("0"))
	s.webhook(date(1, 20), paidWith("70"))
	s.compare(date(2, 1), ViaStatement, date(1, 10), paidWith("30"))
	s.wantMonths("30", "0")
}

func TestAFileCannotSetTheRefundedTotalOnceARefundHasFailedSince(t *testing.T) {
	s := &story{t: t}
	s.webhook(date(1, 1), paidWith("0"))
	s.webhook(date(1, 2), refundOf("a", "60", payment.RefundSucceeded, date(1, 2)))
	if s.compare(date(2, 1), ViaStatement, date(2, 1), paidWith("70")); s.open() == nil {
		t.Fatal("the file's higher total raised no mismatch")
	}
	s.webhook(date(2, 2), refundOf("a", "60", payment.RefundFailed, date(1, 2)))
	s.wantApprovalRefused(date(2, 3))

	s.compare(date(2, 4), ViaStatement, date(2, 4), paidWith("10"))
	s.approve(date(2, 5), WrongRefund)
	s.wantMonths("40", "50")

	if s.compare(date(2, 6), ViaStatement, date(2, 1), paidWith("75")); len(s.skipped) != 1 {
		t.Errorf("an old file named %+v as not checked, want the payment", s.skipped)
	}
	s.wantMonths("40", "50")
}

func TestALaterRefundDoesNotHideOneThatWasMissed(t *testing.T) {
	s := &story{t: t}
	s.webhook(date(1, 1), paidWith("0"))
	s.compare(date(2, 1), ViaStatement, date(2, 1), paidWith("10"))
	s.webhook(date(2, 2), refundOf("later", "20", payment.RefundSucceeded, date(2, 2)))
	s.wantApprovalRefused(date(2, 3))

	s.webhook(date(2, 4), refundOf("missed", "10", payment.RefundSucceeded, date(1, 5)))
	s.wantMonths("90", "-20")
}

func TestAnEventThatChangesAnOpenMismatchSaysSo(t *testing.T) {
	s := &story{t: t}
	for day, price := range []string{"100", "110", "120"} {
		report := paidWith("0")
		report.Price = usd(price)
		s.on(date(1, 1+day), func(b *Book) {
			if reason := b.Observe(Observation{Source: "s", Via: ViaWebhook, Report: report}).Reason; !strings.Contains(reason, price) {
				t.Errorf("the event with a price of %s was explained as %q", price, reason)
			}
		})
	}
}

func TestAPaymentCountsWhenItsEventSaysThatTheMoneyArrived(t *testing.T) {
	s, debited, arrived := &story{t: t}, paidWith("0"), paidWith("0")
	arrived.PaidAt = date(2, 3)
	s.on(date(2, 3), func(b *Book) {
		b.Observe(Observation{Source: "s", Via: ViaWebhook, Report: arrived, Current: &debited, AskedAt: date(2, 3)})
		_, _ = b.Compare(Comparison{Source: "s", Via: ViaRun, Records: []Record{{PaymentID: "p", Report: &debited, ReadAt: date(2, 3)}}})
		if sales := b.Changes().Sales; len(sales) != 1 || !sales[0].PaidOn.Equal(arrived.PaidAt) {
			t.Errorf("the provider's sales are %+v", sales)
		}
	})
	s.wantMonths("0", "100")
}

func TestADisputeThatTheAPIDoesNotDescribeIsNamedAsNotChecked(t *testing.T) {
	s, disputed := &story{t: t}, paidWith("0")
	disputed.Disputes = payment.Disputes{{Status: payment.DisputeOpen}}
	s.webhook(date(1, 1), paidWith("0"))
	if s.compare(date(2, 1), ViaRun, date(2, 1), disputed); len(s.skipped) != 1 {
		t.Errorf("the run named %+v, want the payment", s.skipped)
	}
	s.webhook(date(2, 2), disputeOf("d", "25", payment.DisputeWon, date(1, 20)))
	if s.compare(date(2, 3), ViaRun, date(2, 3), disputed); len(s.skipped) != 0 {
		t.Errorf("the run named %+v, although the dispute has ended", s.skipped)
	}
}
