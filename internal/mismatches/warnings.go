package mismatches

import (
	"context"
	"fmt"
	"strings"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/fault"
)

// Warning names a payment in the books that a missing credit may repeat under another id.
type Warning struct {
	*rules.Payment
	// Sentence is for people.
	Sentence string
}

// Warnings returns what an admin should look at before approving a mismatch.
func (s *Service) Warnings(ctx context.Context, m *rules.Mismatch) ([]Warning, error) {
	lookalikes, err := ledger.Lookalikes(ctx, s.pool, m)
	warnings := make([]Warning, len(lookalikes))
	for i, p := range lookalikes {
		warnings[i] = Warning{p, fmt.Sprintf("Payment %s is %s here for the same %s, and may be this one under another id.", p.PaymentID, p.Standing, p.Worth())}
	}
	return warnings, err
}

func sentencesOf(warnings []Warning) (sentences []string) {
	for _, warning := range warnings {
		sentences = append(sentences, warning.Sentence)
	}
	return sentences
}

// checkWarnings fails if there is a warning that the decision must stop at.
func (d Decision) checkWarnings(warnings []Warning) error {
	if !d.StopAtWarning || len(warnings) == 0 {
		return nil
	}
	return fault.New(fault.Conflict, "Nothing was approved. %s To approve it, open this mismatch and tick that it is a different payment.", strings.Join(sentencesOf(warnings), " "))
}
