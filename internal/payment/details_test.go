package payment

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDetailsAreTheSameInAnyOrder(t *testing.T) {
	reports := []Report{
		{State: Paid, Details: Details{}.With(Email, "ida@example.com").With(Last4, "4242")},
		{Details: Details{}.With(Email, "accounts@example.com", "ida@example.com").Ranked(Incidental)},
	}
	for i := range 2 * MaxDetailsOfKind {
		reports = append(reports, Report{State: Failed, Details: Details{}.With(Last4, fmt.Sprintf("%04d", i), "4242").Ranked(Attempted)})
	}
	var first Details
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		random.Shuffle(len(reports), func(i, j int) { reports[i], reports[j] = reports[j], reports[i] })
		var facts Facts
		for _, report := range reports {
			facts, _ = facts.Merge(report, Origin{})
		}
		if first == nil {
			first = facts.Details
		}
		if !slices.Equal(facts.Details, first) {
			t.Fatalf("one order gives %v, and another %v", first, facts.Details)
		}
	}
	if first.Best(Email) != "ida@example.com" || first.Best(Last4) != "4242" || len(first.All(Email)) != 2 || len(first.All(Last4)) != MaxDetailsOfKind {
		t.Errorf("the details are %v", first)
	}
}

func TestNoReportBringsAnErasedPayerBack(t *testing.T) {
	report := Report{Customer: "cus", State: Paid, Details: Details{}.With(Email, "ida@example.com").With(Name, "Ida").With(Last4, "4242").With(ChargeID, "ch")}
	facts, _ := Facts{Erased: true}.Merge(report, Origin{})
	if facts.Customer != "" || !slices.Equal(facts.Details, Details{{Kind: ChargeID, Value: "ch"}}) || len(report.Details) != 4 {
		t.Errorf("the facts hold %q and %v, and the report %v", facts.Customer, facts.Details, report.Details)
	}
}
