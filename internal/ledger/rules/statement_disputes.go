package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// isSameDispute goes by the ids where both sides have one, and otherwise by the amounts where those can be compared.
func isSameDispute(a, b payment.Dispute) bool {
	if a.ID != "" && b.ID != "" {
		return a.ID == b.ID
	}
	return !a.Contradicts(b.Money) || a.InOtherCurrency(b.Money)
}

// statedDisputes folds a statement's rows into disputes: money that was taken and then returned is one that was won, on the day of its return.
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
			if row.Status == payment.DisputeWon {
				stated[i].Dates = row.Dates
			}
		}
	}
	return stated
}

// endedBefore reports whether a dispute's money came back before another began. A day is allowed for a bare date or a wrong zone.
func endedBefore(stated, known payment.Dispute) bool {
	return stated.Status == payment.DisputeWon && stated.ID == "" && !stated.CreatedAt.IsZero() && stated.CreatedAt.Add(24*time.Hour).Before(known.CreatedAt)
}

// mayFollow reports whether a row without an id takes money so long after one of ours began that it may be a further dispute.
func (p *Payment) mayFollow(row, ours payment.Dispute) bool {
	hasRoom := ours.Status == payment.DisputeWon || (ours.Status == payment.DisputeLost && p.lostDisputes().Sum().Add(row.Amount).Cmp(p.Worth().Amount) <= 0)
	return hasRoom && row.ID == "" && row.Status == payment.DisputeOpen && !ours.Date().IsZero() && row.CreatedAt.After(ours.Date().Add(bookingLag))
}

// asRecorded gives disputes one status. A payment keeps one dispute without an id, so several such become one.
func asRecorded(disputes payment.Disputes, status payment.DisputeStatus) (recorded payment.Disputes) {
	for _, dispute := range disputes {
		if i := slices.IndexFunc(recorded, func(kept payment.Dispute) bool { return kept.ID == dispute.ID }); i >= 0 {
			recorded[i].Amount = recorded[i].Amount.Add(dispute.Amount)
			continue
		}
		dispute.Status = status
		recorded = append(recorded, dispute)
	}
	return recorded
}

// lostWith is what the lost disputes would add up to with further ones on record.
func (p *Payment) lostWith(more payment.Disputes) payment.Amount {
	facts, _ := p.Facts.Merge(payment.Report{Disputes: asRecorded(more, payment.DisputeLost)}, payment.Origin{})
	return facts.Disputes.With(payment.DisputeLost).Sum().Or(payment.Zero())
}

// compareDisputeRows raises the money that a statement's disputes have moved and ours have not.
func (b *Book) compareDisputeRows(p *Payment, record Record) {
	if record.AfterSale == nil {
		return
	}
	unlisted := slices.Concat(p.Facts.Disputes, record.Report.Disputes)
	var taken, returned payment.Disputes
	inDoubt := false
	for _, theirs := range statedDisputes(record.AfterSale.Disputes) {
		var ours payment.Dispute
		if i := slices.IndexFunc(unlisted, func(known payment.Dispute) bool { return isSameDispute(known, theirs) && !endedBefore(theirs, known) }); i >= 0 {
			inDoubt = inDoubt || p.mayFollow(theirs, unlisted[i])
			ours, theirs.ID = unlisted[i], unlisted[i].ID
			theirs.Money, theirs.Dates = ours.Money, ours.Dates
			unlisted = slices.Delete(unlisted, i, i+1)
		}
		switch {
		case theirs.Status == payment.DisputeWon && ours.Status == payment.DisputeLost:
			returned = append(returned, theirs)
		case theirs.Status == payment.DisputeWon && ours.Status == payment.DisputeOpen:
			b.skipPayment(p, "The statement shows its dispute as won, and here it is still open. No money differs. Resend the dispute's last webhook, or check the payment with its provider.")
		case theirs.Status == payment.DisputeWon && ours.Status == "":
			inDoubt = inDoubt || slices.ContainsFunc(unlisted.With(payment.DisputeLost), func(lost payment.Dispute) bool {
				return (lost.ID == "" || theirs.ID == "") && !endedBefore(theirs, lost)
			})
		case p.isVoid():
		case theirs.Status != payment.DisputeWon && ours.Status == "", theirs.Status == payment.DisputeLost && ours.Status == payment.DisputeOpen:
			taken = append(taken, theirs)
		}
	}
	if len(taken) > 0 && !p.lostWith(taken).Equal(p.lostWith(nil).Add(taken.Sum())) {
		// An approval could not record them beside ours, unless they are the very rows that ours was made of.
		isTheirSum := func(lost payment.Dispute) bool { return lost.ID == "" && lost.Amount.Equal(taken.Sum()) }
		inDoubt, taken = inDoubt || !slices.ContainsFunc(unlisted.With(payment.DisputeLost), isTheirSum), nil
	}
	if inDoubt {
		b.skipPayment(p, "The statement moves money for a dispute, and without an id it cannot be distinguished from the one on record. Check the payment with its provider.")
	}
	if len(returned) > 0 {
		b.raiseDisputeRows(p, record, MissingCredit, returned, "The statement returns %s for a dispute that is lost here.")
	}
	switch m := b.mismatches[mismatchKey{p.statementSubject(), DisputeLost}]; {
	case len(taken) > 0 && m != nil && m.State == Open && !b.speaksToStatementDispute(p, record):
		b.raised = append(b.raised, m)
		b.skipPayment(p, "The statement has a dispute that is not on record, and a mismatch about another is still open. Decide that one, and upload this statement again.")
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
	m, rows := b.mismatches[mismatchKey{p.statementSubject(), DisputeLost}], payment.Disputes(record.AfterSale.Disputes)
	return m != nil && !slices.ContainsFunc(m.Report.Disputes, func(raised payment.Dispute) bool {
		// One without an id may be the sum of several rows.
		return !slices.ContainsFunc(slices.Concat(rows, asRecorded(rows.With(payment.DisputeOpen), payment.DisputeOpen)), func(row payment.Dispute) bool { return isSameDispute(row, raised) })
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
	report := &payment.Report{PaymentID: p.PaymentID, Disputes: asRecorded(disputes, status)}
	found := record.mismatch(p, kind, "%s", fmt.Sprintf(summary, money))
	found.Subject, found.Money, found.Report, found.Cause = p.statementSubject(), money, report, record.Cause
	found.Theirs.State = "dispute " + string(disputes.Status())
	b.raise(found)
}

// DisputeMayBeOpen reports whether a statement has only shown a dispute's money being taken, which happens long before it is decided.
func (m *Mismatch) DisputeMayBeOpen() bool {
	return m.Kind == DisputeLost && m.Theirs.State == "dispute "+string(payment.DisputeOpen)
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
				return isSameDispute(known, stated) && (ended || m.DisputeMayBeOpen())
			})
		}
		if !slices.ContainsFunc(m.Report.Disputes, isNews) || (kind == DisputeLost && p.isVoid()) {
			b.close(m, Cleared, System, "The dispute is on record now.")
		}
	}
}
