package demo

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reports"
)

const (
	// closeAfter is how long finance takes to close a month.
	closeAfter = 2 * day
	// closedWithin leaves time for the close and for what follows it. A month that ended since then is still open.
	closedWithin = 2 * closeAfter
)

// planMonthEnds closes the months of a history, and the last one with a payment missing.
// That month is closed even if it ended before the history starts, so that there always is an adjustment to see.
// A quiet month comes before it and before the history.
func (w *World) planMonthEnds(start, end time.Time) {
	zone, pause := w.server.Zone, min(day, end.Sub(start)/4)
	year, month, _ := end.Add(-closedWithin).In(zone).Date()
	lastEnd := listing.StartOfDay(year, month, 1, zone)
	first := lastEnd.AddDate(0, -2, 0)
	for first.AddDate(0, 1, 0).Add(closeAfter).After(start) {
		first = first.AddDate(0, -1, 0)
	}
	w.planQuietStart(first, start)
	w.planBanking(first, end, lastEnd.AddDate(0, -1, 7))
	for monthEnd := lastEnd.AddDate(0, -1, 0); monthEnd.After(first); monthEnd = monthEnd.AddDate(0, -1, 0) {
		w.closeAt(monthEnd.Add(closeAfter), monthEnd)
	}
	closing := lastEnd.Add(closeAfter)
	if closing.Before(start.Add(pause)) {
		closing = start.Add(pause)
	}

	// Its webhook is lost, and its source leaves repairs to an admin, who gets to it only after the close.
	paidAt := lastEnd.Add(-3 * time.Hour)
	w.schedule(paidAt, func(context.Context) error {
		s := w.newSale(paidAt, w.account("mercanpay"), "249.00")
		s.paid.At = paidAt
		s.account.Put(s.paid)
		w.approveAt(closing.Add(pause), s, "Paid on the last evening of the month, and its webhook never came. Confirmed in the provider's portal.")
		return nil
	})
	w.closeAt(closing, lastEnd)
}

// closeAt has finance close the month that ends at monthEnd. Only runs over all of it give the providers' totals.
func (w *World) closeAt(at, monthEnd time.Time) {
	monthStart := monthEnd.AddDate(0, -1, 0)
	month := reports.MonthOf(monthEnd.Add(-day), w.server.Zone)
	w.schedule(at, func(ctx context.Context) error {
		if err := cmp.Or(w.reconcileAllSince(ctx, monthStart), w.uploadBankStatement(ctx)); err != nil {
			return err
		}
		if _, err := w.server.Reports.Close(ctx, finance, month, ""); err != nil {
			return fmt.Errorf("close %s: %w", month, err)
		}
		return nil
	})
}
