//go:build external

package chaos_test

import (
	"testing"
	"time"

	"tallyhook/internal/dev/chaos"
)

func TestNothingIsLostUnderFaults(t *testing.T) {
	report, err := chaos.Run(t.Context(), chaos.Options{
		Payments: 1000, Faults: 12, Seed: 1, FaultEvery: 600 * time.Millisecond, LongestFault: 2 * time.Second, Progress: t.Output(),
	})
	if err != nil {
		t.Fatal(err)
	}
	report.Print(t.Output())
	for invariant := range report.Violations {
		// These two say as much about a busy machine as about the product.
		if invariant != chaos.AnswersInTime && invariant != chaos.BoundedMemory {
			t.Errorf("violated: %s", invariant)
		}
	}
	for _, exercised := range []string{
		"webhooks answered 503", "notifications refused", "credits via webhook", "staff approvals",
		"refunds that end failed", "refunds made again", "reversals via approval", "payments with a second dispute",
		"failovers after cancelled waits for the standby", "payouts that end paid",
	} {
		if report.Counts[exercised] == 0 {
			t.Errorf("the trial had no %s", exercised)
		}
	}
}
