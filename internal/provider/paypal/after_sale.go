package paypal

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

// reversalNote is what PayPal writes to the payer on a reversal. Nothing else in the API tells one from a refund.
const reversalNote = "Payment reversed"

var errMayNotReadDisputes = errors.New("the app is not allowed to read disputes; turn on Customer disputes among its features in PayPal's Apps & Credentials")

// afterSale gathers a paid payment's refunds, reversals and disputes. PayPal lists no refunds by payment,
// so they are found in the payment's order, and by the ids that the books, the search or an event name.
type afterSale struct {
	*adapter
	report *payment.Report
	// known has come from the API before, and stands where the API no longer answers. told is only a claim.
	known payment.Facts
	told  payment.Report

	reversals payment.Refunds
	// lastDisputed is when one of the disputes last changed.
	lastDisputed time.Time
}

func (a *adapter) addAfterSale(ctx context.Context, report *payment.Report, lookup provider.Lookup, ofOrder []payload.Value) error {
	// A new sale needs no more requests, since a dispute has events of its own.
	if lookup.Told.State != "" && report.Status == "COMPLETED" {
		return nil
	}
	s := afterSale{adapter: a, report: report, told: lookup.Told}
	for _, known := range lookup.Known {
		s.known, _ = s.known.Merge(known, payment.Origin{})
	}
	if err := s.readDisputes(ctx); err != nil {
		return err
	}
	if err := s.readRefunds(ctx, ofOrder); err != nil {
		return err
	}
	s.addReversals()
	// The status is the same after a reversal, so it stands for a refund only where nothing else can explain it.
	unexplained := report.Refunds.Sum(payment.RefundStatuses()...).Cmp(report.Price.Amount) < 0
	report.FullyRefunded = report.Status == "REFUNDED" && (s.known.FullyRefunded || unexplained && len(report.Disputes)+len(s.known.Disputes) == 0)
	return nil
}

func (s *afterSale) readDisputes(ctx context.Context) error {
	var ids []string
	for summary, err := range s.listDisputes(ctx, url.Values{"disputed_transaction_id": {payload.Original(s.report.PaymentID)}}) {
		if err != nil && !remote.IsRefused(err) {
			return err
		}
		if err == nil {
			ids = append(ids, summary.Text("dispute_id"))
		}
	}
	for _, dispute := range slices.Concat(s.known.Disputes, s.told.Disputes) {
		ids = append(ids, dispute.ID)
	}
	for _, id := range distinct(ids) {
		reports, err := s.fetchDispute(ctx, id)
		hasID := func(dispute payment.Dispute) bool { return dispute.ID == id }
		switch i := slices.IndexFunc(s.known.Disputes, hasID); {
		case remote.RefusedWith(err, http.StatusUnauthorized, http.StatusForbidden) != nil && slices.ContainsFunc(s.told.Disputes, hasID):
			return errMayNotReadDisputes
		case remote.IsRefused(err) && i >= 0:
			s.report.Disputes = append(s.report.Disputes, s.known.Disputes[i])
		case err != nil && !remote.IsRefused(err):
			return err
		}
		if i := slices.IndexFunc(reports, func(report payment.Report) bool { return report.PaymentID == s.report.PaymentID }); i >= 0 {
			s.report.Disputes = append(s.report.Disputes, reports[i].Disputes...)
			s.lastDisputed = payment.Latest(s.lastDisputed, reports[i].At)
		}
	}
	return nil
}

func (a *adapter) fetchDispute(ctx context.Context, id string) ([]payment.Report, error) {
	reply, err := a.api.Get(ctx, disputesPath+"/"+remote.Segment(id), nil)
	if err != nil {
		return nil, err
	}
	if reply.ID("dispute_id") != id {
		reply.Fail("It is not about the dispute that was asked for.")
	}
	reports := readDispute(reply)
	return reports, remote.Unreadable(reply)
}

// readRefunds sorts the API's refunds into the merchant's and PayPal's reversals. One that is on record as a refund stays one.
func (s *afterSale) readRefunds(ctx context.Context, ofOrder []payload.Value) error {
	refundIDs := idsOf(slices.Concat(s.known.Refunds, s.told.Refunds))
	reversalIDs := slices.Concat(s.known.Details.All(payment.RefundID), s.told.Details.All(payment.RefundID))
	var listedIDs []string
	for _, listed := range ofOrder {
		listedIDs = append(listedIDs, listed.Text("id"))
	}
	for _, id := range distinct(slices.Concat(refundIDs, reversalIDs, listedIDs)) {
		refund, note, err := s.fetchRefund(ctx, id)
		isReversal := slices.Contains(reversalIDs, id) || note == reversalNote
		switch {
		case err != nil:
			return err
		case refund.ID == "":
			continue
		case isReversal && refund.Status == payment.RefundSucceeded:
			// One that is pending may yet fail, and a lost dispute would outlive it.
			s.reversals = append(s.reversals, refund)
		}
		// One that only the order lists, and that was made during a dispute, may be a reversal. Its event or its row in the search will tell.
		isDoubtful := slices.ContainsFunc(s.report.Disputes, func(dispute payment.Dispute) bool { return !refund.CreatedAt.Before(dispute.CreatedAt) })
		if slices.Contains(refundIDs, id) || !isReversal && !isDoubtful {
			s.report.Refunds = append(s.report.Refunds, refund)
		}
	}
	return nil
}

// fetchRefund returns a zero refund if the payment has none with this id.
func (s *afterSale) fetchRefund(ctx context.Context, id string) (refund payment.Refund, note string, err error) {
	reply, err := s.getOptional(ctx, refundsPath, id)
	if err == nil && !reply.IsObject() {
		reply, err = s.getOptional(ctx, saleRefundsPath, id)
	}
	switch i := slices.Index(idsOf(s.known.Refunds), id); {
	case err != nil:
		return refund, "", err
	case reply.IsObject():
	case i >= 0:
		return s.known.Refunds[i], "", nil
	case slices.Contains(idsOf(s.told.Refunds), id) && s.report.Status == "PARTIALLY_REFUNDED":
		// The status of a full refund speaks for itself.
		refund, err = s.searchRefund(ctx, s.report.PaymentID, id)
		return refund, "", err
	default:
		return refund, "", nil
	}
	refund, paymentID := readRefund(reply)
	if refund.ID != id || !refund.Amount.Known() {
		reply.Fail("It is not about the refund that was asked for, or has no amount.")
	}
	// One that names no payment is believed only of a payment that has been refunded.
	if paymentID != s.report.PaymentID && (paymentID != "" || s.report.Status == "COMPLETED") {
		refund = payment.Refund{}
	}
	return refund, reply.Text("note_to_payer"), remote.Unreadable(reply)
}

// addReversals tells of PayPal's reversals as one lost dispute, which is the payment's own dispute wherever it has one for that money.
func (s *afterSale) addReversals() {
	lost, reversed := s.reversed()
	if !reversed {
		return
	}
	s.report.Details = s.report.Details.With(payment.RefundID, idsOf(s.reversals)...)
	disputes := s.report.Disputes
	open := slices.IndexFunc(disputes, func(dispute payment.Dispute) bool { return dispute.Status == payment.DisputeOpen })
	switch {
	case len(disputes) == 0:
		s.report.Disputes = payment.Disputes{lost}
	case open >= 0 && len(disputes) == 1:
		disputes[open].Status, disputes[open].Money, disputes[open].SettledAt = payment.DisputeLost, lost.Money, lost.SettledAt
	case disputes.Status() == payment.DisputeWon && !s.lastDisputed.IsZero():
		// A reversal after every dispute was won is other money, and without an id it would pass for one of them.
		for _, reversal := range s.reversals {
			if reversal.CreatedAt.After(s.lastDisputed) {
				s.report.Disputes = append(s.report.Disputes, payment.Dispute{
					ID: reversal.ID, Money: reversal.Money, Status: payment.DisputeLost, Dates: reversal.Dates, SettledAt: reversal.CreatedAt,
				})
			}
		}
	}
}

// reversed adds up the reversals. Where the API has none by id, the payment's status or the search's row may still prove one.
func (s *afterSale) reversed() (lost payment.Dispute, reversed bool) {
	isUnnamed := func(dispute payment.Dispute) bool { return dispute.ID == "" }
	lost.Status = payment.DisputeLost
	for _, reversal := range s.reversals {
		lost.Amount, lost.Currency = lost.Amount.Add(reversal.Amount), reversal.Currency
		if lost.CreatedAt.IsZero() || reversal.CreatedAt.Before(lost.CreatedAt) {
			lost.CreatedAt = reversal.CreatedAt
		}
		lost.SettledAt = payment.Latest(lost.SettledAt, reversal.CreatedAt)
	}
	switch i := slices.IndexFunc(s.known.Disputes, isUnnamed); {
	case len(s.reversals) > 0:
	case i >= 0 && !s.known.Disputes[i].SettledAt.IsZero():
		return s.known.Disputes[i], true
	case s.report.Status == "REVERSED", s.report.Status == "REFUNDED" && slices.ContainsFunc(s.told.Disputes, isUnnamed):
		lost.Money = s.report.Price
	default:
		return lost, false
	}
	lost.SettledAt = cmp.Or(lost.SettledAt, s.report.CreatedAt, s.told.At)
	return lost, true
}

func idsOf(refunds payment.Refunds) []string {
	ids := make([]string, len(refunds))
	for i, refund := range refunds {
		ids[i] = refund.ID
	}
	return ids
}

// distinct returns the ids in order, without repeats or blanks.
func distinct(ids []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool { return id == "" })
}
