package statement

import (
	"cmp"
	"strings"

	"tallyhook/internal/payment"
	"tallyhook/internal/reconcile/layout"
	"tallyhook/internal/sheet"
)

// readSale completes the row of a payment.
func (r *Reader) readSale(line *Line) error {
	row := line.Row
	var orderErr, statusErr, refundErr, dateErr error
	line.OrderID, orderErr = readID(row, layout.OrderID)
	line.Status, statusErr = readID(row, layout.Status)
	line.RefundedTotal, refundErr = row.Amount(layout.Refunded)
	line.RefundedAt, dateErr = row.Time(layout.RefundDate)
	if err := cmp.Or(orderErr, statusErr, refundErr, dateErr, readDispute(line)); err != nil {
		return err
	}
	line.RefundedTotal, line.Details, line.Test = line.RefundedTotal.Abs(), readDetails(row), strings.EqualFold(row.Text(layout.Mode), "test")
	meaning := layout.MeansPaid
	if r.format.Has(layout.Status) {
		meaning = r.meaningOf(line.Status)
	}
	if strings.EqualFold(row.Text(layout.Captured), "false") && meaning != layout.MeansUnpaid {
		meaning, line.Status = layout.MeansUnpaid, "uncaptured"
	}
	switch {
	case meaning == "" && line.Status == "":
		return row.Invalid(layout.Status, "must hold the payment's status.")
	case meaning == "":
		return row.Invalid(layout.Status, "is a status whose meaning is not confirmed. Say whether it means paid.")
	case meaning == layout.MeansUnpaid:
		if line.PaymentID == "" {
			line.Kind, line.LeftOut = layout.Other, true
		}
		return nil
	case line.PaymentID == "":
		return row.Invalid(r.idColumn, "must hold the id of a paid payment. If the row is a total, delete it.")
	}
	// Some providers say refunded after a refund of any size, so the amount beside it counts.
	partly := line.RefundedTotal.Sign() > 0 && line.RefundedTotal.Cmp(line.Price.Amount) < 0
	line.State, line.FullyRefunded = payment.Paid, meaning == layout.MeansRefunded && !partly
	return checkMoney(line, "a paid payment")
}

// readDetails leaves out what it cannot use, since no row should fail for a detail.
func readDetails(row sheet.Row) (details payment.Details) {
	for _, detail := range []struct {
		kind   payment.DetailKind
		column string
	}{
		{payment.Email, layout.Email}, {payment.Name, layout.Name}, {payment.Last4, layout.Last4},
		{payment.ChargeID, layout.ChargeID}, {payment.SessionID, layout.SessionID}, {payment.InvoiceID, layout.InvoiceID},
	} {
		if text := row.Text(detail.column); len(text) <= payment.MaxIDBytes {
			details = details.With(detail.kind, text)
		}
	}
	return details
}

// readDispute reads a dispute that stands on its payment's own row. An inquiry takes no money, and is passed over.
func readDispute(line *Line) error {
	row, dispute := line.Row, payment.Dispute{Status: payment.DisputeOpen}
	switch sheet.Key(row.Text(layout.DisputeStatus)) {
	case "won", "disputewon":
		dispute.Status = payment.DisputeWon
	case "lost", "disputelost":
		dispute.Status = payment.DisputeLost
	case "needsresponse", "underreview", "disputed":
	default:
		return nil
	}
	var amountErr, dateErr error
	dispute.Amount, amountErr = row.Amount(layout.DisputeAmount)
	dispute.CreatedAt, dateErr = row.Time(layout.DisputeDate)
	dispute.Amount, dispute.Currency = dispute.Amount.Abs(), line.Price.Currency
	line.AfterSale.Disputes = []payment.Dispute{dispute}
	return cmp.Or(amountErr, dateErr)
}
