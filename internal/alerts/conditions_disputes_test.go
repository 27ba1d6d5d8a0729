package alerts_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/payment"
)

func TestAnOpenDisputeIsToldWithItsDeadlineAndAgainBeforeIt(t *testing.T) {
	w := watch(t)
	account, sale, trial := w.Connect("shop", "stripe"), apptest.Paid("pi_1", "A-1", "10.00", "USD"), apptest.Paid("pi_2", "A-2", "10.00", "USD")
	due := w.Now().UTC().Add(10 * 24 * time.Hour)
	sale.Disputes = payment.Disputes{{Status: payment.DisputeOpen, DueAt: due}}
	trial.Disputes, trial.Test = sale.Disputes, true
	account.Send(sale, trial)

	alert := w.expectOpen(alerts.Disputes)[0]
	if want := "1 dispute is open. Respond in the provider's dashboard. The next deadline is " + due.Format(time.DateOnly); !strings.HasPrefix(alert.Detail, want) {
		t.Errorf("the alert says %q", alert.Detail)
	}
	w.expectRows(alert, 1)
	daysUntold := func() int64 {
		w.expectOpen(alerts.Disputes)
		return w.Scalar(`SELECT extract(day FROM $1 - told_at) FROM alerts`, w.Now())
	}
	if w.wait(6 * 24 * time.Hour); daysUntold() != 6 {
		t.Error("people were told again with nothing new")
	}
	if w.wait(2 * 24 * time.Hour); daysUntold() != 0 {
		t.Error("nobody was reminded two days before the deadline")
	}
	support := w.As(auth.RoleSupport)
	support.Get("/disputes").Expect(http.StatusOK).Lacks("The deadline has passed")
	w.wait(3 * 24 * time.Hour)
	if late := w.expectOpen(alerts.Disputes)[0]; late.Detail != "1 dispute is open. The deadline has passed for 1 dispute." {
		t.Errorf("after the deadline the alert says %q", late.Detail)
	}
	support.Get("/disputes").Expect(http.StatusOK, "The deadline has passed")

	sale.Disputes = payment.Disputes{{Status: payment.DisputeWon}}
	account.Send(sale)
	w.expectOpen()
	w.expectEnded(alerts.Disputes, alerts.Fixed, "won or lost")
}
