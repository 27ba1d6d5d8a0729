package rules

import (
	"cmp"
	"fmt"
	"slices"

	"tallyhook/internal/payment"
)

// isSameDispute goes by the ids where both sides have one, and otherwise by the amounts where those can be compared.
func isSameDispute(a, b payment.Dispute) bool {
	if a.ID != "" && b.ID != "" {
		return a.ID == b.ID
	}
	return !a.Contradicts(b.Money) || a.InOtherCurrency(b.Money)
}

// statedDisputes folds a statement's rows into disputes: money that was taken and then returned is one that was won.
func statedDisputes(rows []payment.Dispute) payment.Disputes {
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b payment.Dispute) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Status, b.Status))
	})
	var stated payment.Disputes
	for _, row := range rows {
		i := slices.IndexFunc(stated, func(earlier payment.Dispute) bool {
			returns := earlier.Status == payment.DisputeOpen && row.Status == payment.DisputeWon
			return isSameDispute(earlier, row) && (returns || row.ID != "")
		})
		if i < 0 {
			stated = append(stated, row)
		} else {
			stated[i].Status = row.Status
		}
	}
	return stated
}

// compareDisputeRows raises the money that a statement's disputes have moved and ours have not.
func (b *Book) compareDisputeRows(p *Payment, record Record) {
	if record.AfterSale == nil {
		return
	}
	unlisted := slices.Concat(p.Facts.Disputes, record.Report.Disputes)
	var taken, returned payment.Disputes
	for _, theirs := range statedDisputes(record.AfterSale.Disputes) {
		var ours payment.Dispute
		if i := slices.IndexFunc(unlisted, func(known payment.Dispute) bool { return isSameDispute(known, theirs) }); i >= 0 {
			ours, theirs.ID = unlisted[i], unlisted[i].ID
			theirs.Money, theirs.Dates = ours.Money, ours.Dates
			unlisted = slices.Delete(unlisted, i, i+1)
		}
		switch {
		case theirs.Status == payment.DisputeWon && ours.Status == payment.DisputeLost:
			returned = append(returned, theirs)
		case theirs.Status == payment.DisputeWon && ours.Status == payment.DisputeOpen:
			b.skipPayment(p, "The statement shows its dispute as won, and here it is still open. No money differs. Resend the dispute's last webhook, or check the payment with its provider.")
		case p.isVoid():
		case theirs.Status != payment.DisputeWon && ours.Status == "", theirs.Status == payment.DisputeLost && ours.Status == payment.DisputeOpen:
			taken = append(taken, theirs)
		}
	}
	if len(returned) > 0 {
		b.raiseDisputeRows(p, record, MissingCredit, returned, "The statement returns %s for a dispute that is lost here.")
	}
	switch {
	case len(taken.With(payment.DisputeOpen)) > 0:
		b.raiseDisputeRows(p, record, DisputeLost, taken, "The statement takes %s for a dispute that is not on record here, and does not return it. Approve only once the dispute is lost.")
	case len(taken) > 0:
		b.raiseDisputeRows(p, record, DisputeLost, taken, "The statement has a dispute of %s as lost, and it is not lost here.")
	case b.speaksToStatementDispute(p, record):
		b.clearBy(record.basis, p.statementSubject(), DisputeLost)
	}
}

// speaksToStatementDispute reports whether a record has rows on every dispute that an earlier statement raised.
func (b *Book) speaksToStatementDispute(p *Payment, record Record) bool {
	m := b.mismatches[mismatchKey{p.statementSubject(), DisputeLost}]
	return m != nil && !slices.ContainsFunc(m.Report.Disputes, func(raised payment.Dispute) bool {
		return !slices.ContainsFunc(record.AfterSale.Disputes, func(row payment.Dispute) bool { return isSameDispute(row, raised) })
	})
}

// raiseDisputeRows keeps the disputes in the mismatch, as an approval would put them on record.
func (b *Book) raiseDisputeRows(p *Payment, record Record, kind MismatchKind, disputes payment.Disputes, summary string) {
	money := payment.Money{Amount: disputes.Sum(), Currency: cmp.Or(disputes[0].Currency, record.Report.Price.Currency)}
	if !money.Amount.Known() {
		money = record.Report.Price
	}
	status := payment.DisputeLost
	if kind == MissingCredit {
		status = payment.DisputeWon
	}
	report := &payment.Report{PaymentID: p.PaymentID}
	for _, dispute := range disputes {
		// A payment keeps one dispute without an id, so several such become one.
		if i := slices.IndexFunc(report.Disputes, func(kept payment.Dispute) bool { return kept.ID == dispute.ID }); i >= 0 {
			report.Disputes[i].Amount = report.Disputes[i].Amount.Add(dispute.Amount)
			continue
		}
		dispute.Status = status
		report.Disputes = append(report.Disputes, dispute)
	}
	found := record.mismatch(p, kind, "%s", fmt.Sprintf(summary, money))
	found.Subject, found.Money, found.Report, found.Cause = p.statementSubject(), money, report, record.Cause
	found.Theirs.State = "dispute " + string(disputes[0].Status)
	b.raise(found)
}

// followStatementDisputes clears what a statement raised once stronger evidence has told of the same disputes.
func (b *Book) followStatementDisputes(p *Payment) {
	if len(b.mismatches) == 0 {
		return
	}
	for _, kind := range []MismatchKind{DisputeLost, MissingCredit} {
		m := b.mismatches[mismatchKey{p.statementSubject(), kind}]
		if m == nil || m.State != Open {
			continue
		}
		isNews := func(stated payment.Dispute) bool {
			return !slices.ContainsFunc(p.Facts.Disputes, func(known payment.Dispute) bool {
				// Money that was only taken agrees with a dispute that is still open.
				ended := known.Status == stated.Status || known.Status == payment.DisputeWon
				return isSameDispute(known, stated) && (ended || m.Theirs.State == "dispute "+string(payment.DisputeOpen))
			})
		}
		if !slices.ContainsFunc(m.Report.Disputes, isNews) || (kind == DisputeLost && p.isVoid()) {
			b.close(m, Cleared, System, "The dispute is on record now.")
		}
	}
}
