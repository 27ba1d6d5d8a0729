package alerts_test

import (
	"strings"
	"testing"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
)

func TestATokenInUseIsAnnouncedBeforeItExpires(t *testing.T) {
	const day = 24 * time.Hour
	w := watch(t)
	create := func(name string, days int) string {
		return apptest.Must(w.Accounts.CreateExpiringToken(t.Context(), audit.System, name, auth.RoleOrders, days))(t)
	}
	apptest.Must(w.Accounts.Bearer(t.Context(), create("replaced", 30)))(t)
	apptest.Must(w.Accounts.Bearer(t.Context(), create("forgotten", 90)))(t)
	create("unused", 1)
	w.expectOpen()

	w.wait(17 * day)
	if alert := w.expectOpen(alerts.TokensExpiring)[0]; !strings.HasPrefix(alert.Detail, "1 token that has been used expires within 14 days. The next is replaced, at ") {
		t.Errorf("the alert says %q", alert.Detail)
	}
	apptest.Must(w.Accounts.RevokeToken(t.Context(), audit.System, 1))(t)
	w.expectOpen()
	w.expectEnded(alerts.TokensExpiring, alerts.Fixed, "have been revoked")

	w.wait(60 * day)
	first := w.expectOpen(alerts.TokensExpiring)[0]
	w.wait(11 * day)
	if again := w.expectOpen(alerts.TokensExpiring)[0]; !again.ToldAt.After(first.ToldAt) {
		t.Error("nobody was reminded two days before the expiry")
	}
	w.wait(3 * day)
	w.expectOpen()
	w.expectEnded(alerts.TokensExpiring, alerts.Closed, "1 token has expired")
}
