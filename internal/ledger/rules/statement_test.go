package rules

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/payment"
)

// upload holds the refunds of a period against the books, and approves what it finds if asked to.
func (s *story) upload(now time.Time, file Statement, refunds payment.Refunds, withIDs, approve bool) {
	record := Record{PaymentID: "p", ReadAt: now, AfterSale: &AfterSale{}}
	if !date(1, 1).Before(file.PeriodStart) {
		record.Report = &payment.Report{PaymentID: "p", State: payment.Paid, Price: usd("100")}
	}
	for _, refund := range refunds {
		if !withIDs {
			refund.ID = ""
		}
		if !refund.CreatedAt.Before(file.PeriodStart) && refund.CreatedAt.Before(file.PeriodEnd) {
			record.AfterSale.Refunds = append(record.AfterSale.Refunds, refund)
		}
	}
	s.on(now, func(b *Book) {
		found, err := b.Compare(Comparison{Source: "s", Via: ViaStatement, Statement: file, Records: []Record{record}})
		if s.skipped = found.Skipped; err != nil {
			s.t.Fatal(err)
		}
	})
	if m := s.open(); approve && m != nil {
		s.on(now, func(b *Book) {
			// An approval may be refused, which books nothing.
			if proof, err := b.Recheck(b.Decide(m, ViaApproval), Evidence{}); err == nil {
				if _, err := b.Approve(m, proof, Approval{Actor: "admin"}); err != nil {
					s.t.Fatal(err)
				}
			}
		})
	}
}

func TestTrueFilesAndWebhooksInAnyOrderBookEachRefundOnce(t *testing.T) {
	t.Parallel()
	// These tell rare stories: a row between two refunds of its amount, and a row that is older than a refund on record.
	seeds := []uint64{6430, 11200, 4321, 5343}
	for seed := range uint64(300) {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		random, s, now := rand.New(rand.NewPCG(seed, 0)), &story{t: t}, date(8, 1)
		s.webhook(date(1, 1), paidWith("0"))
		var refunds payment.Refunds
		var events []payment.Report
		total, made, byTotals := payment.Zero(), date(1, 1), random.IntN(2) == 0
		for i := range 1 + random.IntN(4) {
			made = made.AddDate(0, 0, 1+random.IntN(35))
			event := refundOf(fmt.Sprint("re_", i), fmt.Sprint(1+random.IntN(3)), payment.RefundSucceeded, made)
			refunds, total = append(refunds, event.Refunds...), total.Add(event.Refunds[0].Amount)
			if byTotals {
				event = payment.Report{PaymentID: "p", RefundedTotal: total, At: made}
			}
			events = append(events, event)
		}
		steps := []string{encoded(refunds)}
		for range 6 {
			now = now.Add(time.Hour)
			before := s.payments[0].BookedRefund
			if i := random.IntN(3 * len(events)); i < len(events) {
				s.webhook(now, events[i])
				steps = append(steps, fmt.Sprint("webhook ", i, " as a total: ", byTotals))
			} else {
				start, withIDs, approve := date(1, 1).AddDate(0, 0, 15*random.IntN(9)), random.IntN(2) == 0, random.IntN(3) > 0
				file := Statement{PeriodStart: start, PeriodEnd: start.AddDate(0, 0, 15+15*random.IntN(4)), ListsRefunds: random.IntN(2) == 0}
				s.upload(now, file, refunds, withIDs, approve)
				steps = append(steps, fmt.Sprintf("%+v, ids %t, approved %t", file, withIDs, approve))
			}
			if booked := s.payments[0].BookedRefund; booked.Cmp(total) > 0 || booked.Cmp(before) < 0 {
				t.Errorf("seed %d: %s is booked after %s, of %s in all:\n%s", seed, booked, before, total, strings.Join(steps, "\n"))
				break
			}
		}
		s.upload(now.Add(time.Hour), Statement{PeriodStart: date(1, 1), PeriodEnd: date(7, 30), ListsRefunds: true}, refunds, true, true)
		if booked := s.payments[0].BookedRefund; booked.Cmp(total) != 0 || s.open() != nil {
			t.Errorf("seed %d: a file of every refund leaves %s booked, of %s in all:\n%s", seed, booked, total, strings.Join(steps, "\n"))
		}
	}
}
