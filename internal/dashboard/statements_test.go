package dashboard_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/reconcile"
	"tallyhook/web/templates"
)

func TestWhatAStatementLeavesInDoubtIsNotApprovedInBulk(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.SetClock(time.Date(2026, time.March, 14, 10, 0, 0, 0, time.UTC))
	s.Connect("shop", "custom", apptest.WithoutKey).Send(apptest.Paid("LAMP", "", "40.00", "USD"), apptest.Paid("RUG", "", "15.00", "USD"))
	s.SetClock(time.Now())
	var run struct{ ID int64 }
	s.Admin.Send(http.MethodPost, "/reconciliations/statement?source=shop&since=2026-03-01&until=2026-04-01", `id,type,amount,currency,date
LAMP,payment,40.00,USD,2026-03-14 10:00:00
LAMP,dispute,-40.00,USD,2026-03-20 10:00:00
RUG-BY-ANOTHER-ID,payment,15.00,USD,2026-03-14 10:00:00
`).Expect(http.StatusAccepted).Decode(&run)
	expect.Eventually(t, "the run ends", func() bool { return apptest.Must(reconcile.Get(t.Context(), s.Pool, run.ID))(t).Finished() })

	admin := s.As(auth.RoleAdmin)
	admin.Get(templates.RunAddress(run.ID)).Expect(http.StatusOK, "Disputed").Lacks("Dispute lost")
	dispute := s.Mismatches(mismatches.Filter{Kind: rules.DisputeLost})[0]
	admin.Get(templates.MismatchAddress(dispute.ID)).Expect(http.StatusOK, ": Disputed", "outcome not stated", "may still be open").Lacks("Dispute lost")
	twin := s.Mismatches(mismatches.Filter{Kind: rules.MissingCredit})[0]
	admin.Get(templates.MismatchAddress(twin.ID)).Expect(http.StatusOK, "may already be credited").Lacks("It never arrived")

	form := url.Values{"verb": {"approve"}}
	for _, m := range s.Mismatches(mismatches.Filter{}) {
		form.Add("selected", fmt.Sprint(m.ID))
	}
	admin.Post("/mismatches/review", form).
		Expect(http.StatusOK, "There is nothing to approve", "2 mismatches are left out", "may list it under another id", "may still be open")
}
