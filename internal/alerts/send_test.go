package alerts_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/postgres"
)

func (w watched) expectQueued(want int64) {
	w.t.Helper()
	if got := w.Scalar(`SELECT count(*) FROM river_job WHERE kind = 'alert_send'`); got != want {
		w.t.Errorf("%d messages were queued, want %d", got, want)
	}
}

func bothChannels(t *testing.T) (slack, letters *inbox, option apptest.Option) {
	slack, url := startSlack(t)
	letters, address := startSMTP(t, nil, false)
	return slack, letters, func(config *app.Config, _ *app.Environment) {
		config.AlertSlackURL, config.AlertSMTPURL = url, "smtp://"+smtpAccount+address+"?tls=off"
		config.AlertEmailFrom, config.AlertEmailTo = "Tallyhook <tallyhook@example.com>", []string{"ops@example.com", "finance@example.com"}
	}
}

func TestEachChannelIsToldOnceAcrossCopiesAndRefusals(t *testing.T) {
	slack, letters, channels := bothChannels(t)
	public := func(config *app.Config, _ *app.Environment) { config.PublicURL = "https://pay.example.com" }
	w := watch(t, channels, public)
	copies := []*apptest.Server{w.Server, w.Another(channels, public)}
	evaluateEverywhere := func(want string) {
		var evaluations sync.WaitGroup
		for i := range 6 {
			evaluations.Go(func() {
				if err := copies[i%2].Alerts.Evaluate(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		evaluations.Wait()
		expect.Eventually(t, "both channels have "+want, func() bool { return len(slack.holding(want)) == 1 && len(letters.holding(want)) == 1 })
	}
	slack.refuse(1)
	letters.refuse(1)
	w.forge("nobody", 5)
	evaluateEverywhere("Alert: Deliveries are arriving")
	w.Admin.Get("/alerts?state=open").Expect(http.StatusOK, `"kind":"unknown_source"`, `"resolved_at":null`, `"outcome":null`)
	w.wait(16 * time.Minute)
	evaluateEverywhere("Closed: Deliveries are arriving")
	w.expectQueued(4)

	const link = "https://pay.example.com/deliveries?decision=unknown_source"
	if len(slack.holding(link)) != 2 || len(letters.holding(link)) != 2 || len(letters.holding("ops@example.com finance@example.com")) != 2 {
		t.Errorf("Slack has %q, and the mail server %q", slack.holding(""), letters.holding(""))
	}
	w.Admin.Get("/alerts?state=open").Expect(http.StatusOK, `"data":[]`)
	w.Admin.Get("/alerts?state=resolved&kind=unknown_source").Expect(http.StatusOK, link, `"outcome":"closed"`, "5 deliveries remain rejected")
	w.Admin.Get("/alerts?kind=fire").Expect(http.StatusUnprocessableEntity, "kind must be one of")
}

func TestThePageShowsAlertsAndTestsTheChannels(t *testing.T) {
	slack, letters, channels := bothChannels(t)
	w := watch(t)
	admin := w.As(auth.RoleAdmin)
	admin.Get("/alerts").Expect(http.StatusOK, "No open alerts", "--alert-slack-url", "No past alerts").Lacks("Send a test")
	admin.Post("/alerts/test", nil).Expect(http.StatusOK, "No channel is set up")
	w.forge("nobody", 5)
	w.expectOpen(alerts.UnknownSource)
	admin.Get("/alerts").Expect(http.StatusOK, "5 deliveries named an unknown source").Lacks("No open alerts")

	told := w.Another(channels)
	told.As(auth.RoleSupport).Get("/alerts").Expect(http.StatusOK, "Not tried yet", "ops@example.com").Lacks("Send a test", "very-secret", "p@ss")
	admin = told.As(auth.RoleAdmin)
	slack.refuse(1)
	admin.Post("/alerts/test", nil).Expect(http.StatusOK, "The test did not reach Slack: the webhook answered 503", "Failing", "Working")
	admin.Post("/alerts/test", nil).Expect(http.StatusOK, "Every channel accepted the test").Lacks("Failing")
	if len(slack.holding("Test alert")) != 1 || len(letters.holding("Test alert")) != 2 {
		t.Errorf("Slack has %q, and the mail server %q", slack.holding(""), letters.holding(""))
	}
	admin.Get("/audit").Expect(http.StatusOK, "alert.test")
}

func TestUnusableSettingsAreRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*app.Config){
		"--alert-slack-url":      func(c *app.Config) { c.AlertSlackURL = "hooks.example.com/x" },
		"must look like":         func(c *app.Config) { c.AlertEmailTo = []string{"ops@example.com"} },
		"at least one recipient": func(c *app.Config) { c.AlertSMTPURL = "smtp://127.0.0.1" },
		"address is not valid": func(c *app.Config) {
			c.AlertSMTPURL, c.AlertEmailFrom, c.AlertEmailTo = "smtp://127.0.0.1", "me", []string{"you"}
		},
		"--alert-run-length":     func(c *app.Config) { c.AlertRunLength = 0 },
		"--metrics-token":        func(c *app.Config) { c.MetricsToken = "short" },
		"--keep-deliveries-days": func(c *app.Config) { c.KeepDeliveriesDays = -1 },
	} {
		config := apptest.Must(app.DefaultConfig())(t)
		change(&config)
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want a refusal with %q, got %v", want, err)
		}
	}
}

func TestAMessageWhoseServerDiedIsSentWithinMinutes(t *testing.T) {
	slack, url := startSlack(t)
	w := watch(t)
	w.forge("nobody", 5)
	alert := w.expectOpen(alerts.UnknownSource)[0]
	w.Stop()
	pool := apptest.Must(postgres.Open(t.Context(), w.DatabaseURL, 1))(t)
	defer pool.Close()
	apptest.Must(pool.Exec(t.Context(), `
		INSERT INTO river_job (kind, queue, args, state, attempt, max_attempts, attempted_at) VALUES
			('alert_send', 'alerts', jsonb_build_object('alert', $1::bigint, 'change', 'opened', 'channel', 'Slack'), 'running', 1, 13, now() - interval '3 minutes'),
			('task', 'tasks', '{"task_id": 0}', 'running', 1, 1, now() - interval '3 minutes')`, alert.ID))(t)
	next := w.Another(func(config *app.Config, _ *app.Environment) { config.AlertSlackURL = url })
	expect.Eventually(t, "Slack is told", func() bool { return len(slack.holding("Alert: Deliveries are arriving")) == 1 })
	if running := next.Scalar(`SELECT count(*) FROM river_job WHERE kind = 'task' AND state = 'running'`); running != 1 {
		t.Error("a long task was taken for stuck")
	}
}
