package reports

import (
	"context"
	"crypto/sha256"
	"fmt"

	"tallyhook/internal/platform/fault"
)

// Fingerprint stands for what a person signs by closing a month: its totals, and the open items of its checklist.
func (r Report) Fingerprint() string {
	text := fmt.Appendln(nil, r.UnknownPayments)
	for _, total := range r.Currencies {
		text = fmt.Appendln(text, total.Currency, total.Payments, total.Net.Decimal())
	}
	for _, problem := range Problems(r.Checklist()) {
		text = fmt.Appendln(text, problem.Sentence)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// CheckUnchanged refuses the close of a month whose Fingerprint is no longer the one that a page showed. An empty one is not checked.
func (s *Service) CheckUnchanged(ctx context.Context, month Month, shown string) error {
	if shown == "" {
		return nil
	}
	report, err := s.MonthEnd(ctx, month, "")
	if err == nil && report.CanClose() && report.Fingerprint() != shown {
		return fault.New(fault.Conflict, "%s was not closed, because its totals or its checklist have changed since you opened the page. Review them and try again.", month.Name())
	}
	return err
}
