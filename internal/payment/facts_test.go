package payment

import "testing"

func TestMovement(t *testing.T) {
	refunded := func(total string) Report { return Report{RefundedTotal: MustAmount(total)} }
	short := func(received string) Report { return Report{State: Underpaid, Received: MustAmount(received)} }
	for name, c := range map[string]struct {
		first, second Report
		want          Movement
	}{
		"paid after expired":       {Report{State: Expired}, Report{State: Paid}, Forward},
		"failed after paid":        {Report{State: Paid}, Report{State: Failed}, Behind},
		"paid twice":               {Report{State: Paid}, Report{State: Paid}, Level},
		"order id arrives":         {Report{State: Paid}, Report{State: Paid, OrderID: "1"}, Forward},
		"more refunded":            {refunded("2"), refunded("5"), Forward},
		"older refund total":       {refunded("5"), refunded("2"), Behind},
		"topped up, still short":   {short("3"), short("4"), Forward},
		"older partial payment":    {short("4"), short("3"), Behind},
		"dispute opened after won": {Report{Dispute: DisputeWon}, Report{Dispute: DisputeOpen}, Behind},
	} {
		facts, _ := Facts{}.Merge(c.first)
		if _, got := facts.Merge(c.second); got != c.want {
			t.Errorf("%s: movement %d, want %d", name, got, c.want)
		}
	}
}

func TestTheProvidersAnswerReplacesAnyStateButPaid(t *testing.T) {
	failed, _ := Facts{}.Merge(Report{State: Failed})
	if again, _ := failed.MergeCurrent(Report{State: Confirming}); again.State != Confirming {
		t.Errorf("a payment tried again is %s", again.State)
	}
	paid, _ := Facts{}.Merge(Report{State: Paid})
	if after, _ := paid.MergeCurrent(Report{State: Pending}); !after.IsPaid() {
		t.Errorf("a lagging API made a paid payment %s", after.State)
	}
}
