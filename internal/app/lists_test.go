package app_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
)

func TestAListGoesByTheZoneThatItIsGiven(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.SetClock(time.Date(2026, 11, 30, 21, 30, 0, 0, time.UTC))
	s.Connect("main", "mercanpay").Send(apptest.Paid("inv_1", "A-1", "20.00", "USD"))
	s.Admin.Get("/credits?from=2026-12-01").Expect(http.StatusOK, `"data":[]`)
	s.Admin.Get("/credits?from=2026-12-01&tz=Europe/Istanbul").Expect(http.StatusOK, `"inv_1"`)
	s.Admin.Get("/credits?tz=Istanbul").Expect(http.StatusUnprocessableEntity, "tz must be")

	latency := s.History(deliveries.Filter{})[0].Latency
	s.Admin.Get(fmt.Sprint("/deliveries?latency_ms=", float64(latency.Microseconds())/1000)).Expect(http.StatusOK, `"A-1"`)
	s.Admin.Get("/deliveries?latency_ms=99999").Expect(http.StatusOK, `"data":[]`)
}

func TestACreditSaysWhatHasBecomeOfIt(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Connect("main", "qvard", apptest.WithoutKey).Send(apptest.Paid("p", "A-1", "7", "EUR"))
	s.Order("A-1", "7", "EUR")
	s.Admin.Get("/credits").Expect(http.StatusOK, `"amount":null`, `"standing":"credited"`, `"current_amount":"7"`, `"current_currency":"EUR"`)
}
