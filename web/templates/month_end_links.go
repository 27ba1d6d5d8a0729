package templates

import (
	"context"
	"slices"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reports"
	"tallyhook/internal/sources"
	"tallyhook/web/templates/kit"
)

// MonthEndAddress is the month-end page, for one source or, if that is empty, for all.
func MonthEndAddress(month reports.Month, source string) string {
	return kit.Address(monthEndPath, reportValues("month", string(month), "source", source))
}

func balanceFormAddress(month reports.Month, source, currency string) string {
	return kit.Address(monthEndPath+"/"+string(month)+"/balance", reportValues("source", source, "currency", currency))
}

func movementRows(span listing.Range, source string, pairs ...string) string {
	return kit.Address("/movements", reportValues(append(pairs, "source", source, "from", reportInstant(span.From), "to", reportInstant(span.To))...))
}

func balanceFigures(span listing.Range, b, now reports.Balance) []figure {
	rows := func(span listing.Range, pairs ...string) string {
		return movementRows(span, b.Source, append(pairs, "currency", b.Currency)...)
	}
	ofKind := func(kind payment.MovementKind) string { return rows(span, "kind", string(kind)) }
	opening := rows(listing.Range{To: span.From})
	if b.BroughtForward {
		opening = rows(span, "kind", string(payment.MovementOpening), "with", string(payouts.OnTime))
	}
	b = b.Shown()
	of := func(amount, present payment.Amount, rows string) figure {
		return figure{amount, b.Currency, rows}.while(present)
	}
	return []figure{
		of(b.Opening, now.Opening, opening), of(b.Payments, now.Payments, ofKind(payment.MovementPayment)),
		of(b.Refunds, now.Refunds, ofKind(payment.MovementRefund)), of(b.Disputes, now.Disputes, ofKind(payment.MovementDispute)),
		of(b.Fees, now.Fees, rows(span, "with", string(payouts.WithFee))), of(b.Other, now.Other, rows(span, "with", string(payouts.InOther))),
		of(b.Payouts, now.Payouts, ofKind(payment.MovementPayout)), of(b.Closing, now.Closing, rows(listing.Range{To: span.To})),
	}
}

// bookFigures are our books, the provider, the timing and the difference. No list adds up to those of a source that is compared by its sales total.
func bookFigures(report reports.Report, t reports.BookTotal) (ours, provider, timing, difference figure) {
	now := report.Now.Books(t)
	of := func(amount, present payment.Amount, rows string) figure {
		if t.BySales {
			rows = ""
		}
		return figure{amount, t.Currency, rows}.while(present)
	}
	return of(t.Ours, now.Ours, bookEntryRows(report.Range, t)), of(t.Provider, now.Provider, bookProviderRows(report.Range, t)),
		of(t.Timing, now.Timing, bookDifferenceRows(report.Month, t, reports.TimingPart)),
		of(t.Difference, now.Difference, bookDifferenceRows(report.Month, t, reports.UnexplainedPart))
}

// payoutFigures are what was paid out, at the bank, explained and not matched. A list of payouts has their own amounts, and not those of their bank lines.
func payoutFigures(month reports.Month, t, now reports.PayoutTotal) []figure {
	paid := func(amount payment.Amount, matched string) figure {
		return figure{amount, t.Currency, duePayoutRows(month, t.Source, t.Currency, payment.PayoutPaid, matched)}
	}
	return []figure{
		paid(t.Paid, "").while(now.Paid), paid(t.Received, "true").while(now.Paid.Sub(now.Unmatched)),
		{amount: t.Explained, currency: t.Currency}, paid(t.Unmatched, "false").while(now.Unmatched),
	}
}

func bookEntryRows(span listing.Range, t reports.BookTotal) string {
	return kit.Address("/credits", reportEntries(span, t.Source, "currency", t.Currency, "movement", string(t.Kind), "with", string(ledger.KnownAmount)))
}

func bookProviderRows(span listing.Range, t reports.BookTotal, pairs ...string) string {
	return movementRows(span, t.Source, append(pairs, "charged_currency", t.Currency, "kind", string(t.Kind), "with", string(payouts.OnTime))...)
}

func bookDifferenceRows(month reports.Month, t reports.BookTotal, part reports.DifferencePart) string {
	if t.Kind != payment.MovementDispute {
		part = ""
	}
	return kit.Address(monthEndPath+"/"+string(month)+"/differences", reportValues("source", t.Source, "currency", t.Currency, "kind", string(t.Kind), "part", string(part)))
}

func openMismatchRows(source string) string {
	return kit.Address(mismatchesPath, reportValues("state", string(rules.Open), "source", source))
}

func duePayoutRows(month reports.Month, source, currency string, status payment.PayoutStatus, matched string) string {
	first, next := month.Dates()
	return kit.Address("/payouts", reportValues("source", source, "currency", currency, "arrival_from", first, "arrival_to", next, "status", string(status), "matched", matched))
}

// remedy leads to where a problem on the checklist is put right. It is zero if that is nowhere, or on the same page.
func remedy(ctx context.Context, report reports.Report, set *sources.Set, kind reports.StepKind, problem reports.Problem) kit.Link {
	// Nothing changes a closed month's checklist, but its payouts can still be matched and its differences looked into.
	if report.Closing != nil && kind != reports.StepPayouts && (problem.Total == nil || problem.Total.BySales) {
		return kit.Link{}
	}
	var today string
	if report.IsFrozen() {
		today = " as of today"
	}
	switch kind {
	case reports.StepEarlier:
		return kit.Link{Label: "Open " + problem.Month.Name(), URL: MonthEndAddress(problem.Month, "")}
	case reports.StepRuns, reports.StepMovements:
		return readAgain(ctx, report, set.Find(problem.Source), kind == reports.StepMovements)
	case reports.StepMismatches:
		if problem.Source == "" {
			return kit.Link{Label: "Review all open mismatches", URL: openMismatchRows("")}
		}
		return kit.Link{Label: "Review", URL: openMismatchRows(problem.Source)}
	case reports.StepBalances:
		if slices.ContainsFunc(report.MonthEnd.Balances, func(b reports.Balance) bool {
			return b.Source == problem.Source && b.Currency == problem.Currency && takesBalance(report, b)
		}) {
			return kit.Link{Label: "Enter the balance", URL: balanceFormAddress(report.Month, problem.Source, problem.Currency)}
		}
		return readAgain(ctx, report, set.Find(problem.Source), true)
	case reports.StepPayouts:
		switch problem.PayoutStatus {
		case payment.PayoutPaid:
			return kit.Link{Label: "See the payouts" + today, URL: duePayoutRows(report.Month, problem.Source, problem.Currency, payment.PayoutPaid, "false")}
		case payment.PayoutPending, payment.PayoutFailed:
			return kit.Link{Label: "See the payouts" + today, URL: duePayoutRows(report.Month, problem.Source, problem.Currency, problem.PayoutStatus, "")}
		}
		return readAgain(ctx, report, set.Find(problem.Source), true)
	case reports.StepBooks:
		if problem.Total != nil && problem.Total.BySales {
			return kit.Link{Label: "Review the open mismatches", URL: openMismatchRows(problem.Total.Source)}
		}
		if problem.Total != nil {
			return kit.Link{Label: "See the difference" + today, URL: bookDifferenceRows(report.Month, *problem.Total, reports.UnexplainedPart)}
		}
	case reports.StepEnded:
	}
	return kit.Link{}
}

// takesBalance reports whether a person's figure would confirm a balance, or correct one that a person entered.
func takesBalance(report reports.Report, b reports.Balance) bool {
	entered := b.Confirmation != nil && b.Confirmation.StatedBy != payouts.StatedByAPI
	return report.Closing == nil && (b.Status == reports.BalanceUnconfirmed || (entered && b.Status != reports.BalancePartial && b.Status != reports.BalanceUnread))
}

// readAgain offers a run from the start of the month where the provider's API has what is missing, and else a statement.
func readAgain(ctx context.Context, report reports.Report, source *sources.Source, forMovements bool) kit.Link {
	switch {
	case source == nil:
		return kit.Link{}
	case source.Lister() != nil && (!forMovements || source.BalanceFetcher() != nil):
		return kit.Link{Label: "Start a run", URL: kit.Address("/reconciliations/new", reportValues("source", source.Name, "since", reportInstant(report.From)))}
	case kit.Can(ctx, auth.ImportFiles):
		return kit.Link{Label: "Upload a statement", URL: StatementUploadAddress(source.Name, false)}
	}
	return kit.Link{}
}
