package deliveries_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger/rules"
)

func TestHistoryPagesAndFilters(t *testing.T) {
	t.Parallel()
	// Every delivery has the same time, so only the id can order them.
	now := time.Now().Truncate(time.Second)
	server := apptest.Start(t, func(_ *app.Config, environment *app.Environment) { environment.Now = func() time.Time { return now } })
	in := newInbox(t, server, "shop", "")
	in.send(invoice("E1", "confirming", "p1", "Заказ-1", ""), invoice("E2", "paid", "p1", "Заказ-1", `,"tx_hash":"0xAB"`), invoice("E2", "paid", "p1", "Заказ-1", ""))
	in.expectCode(http.StatusBadRequest, signed("forged", now, invoice("E3", "paid", "p2", "o2", `,"customer":"Buyer@example.com"`)))
	newInbox(t, server, "other", "").send(invoice("E1", "expired", "p3", "", ""))

	at := func(offset time.Duration) string { return url.QueryEscape(now.Add(offset).Format(time.RFC3339)) }
	for query, want := range map[string][]int64{
		"":                                 {5, 4, 3, 2, 1},
		"source=shop&type=invoice.paid":    {4, 3, 2},
		"status=rejected":                  {4},
		"code=200&decision=applied":        {5, 2, 1},
		"decision=held":                    nil,
		"id=3":                             {3},
		"event_id=E1":                      {5, 1},
		"event_id=e1":                      nil,
		"order_id=o2":                      {4},
		"q=" + url.QueryEscape(" зАКАЗ-1"): {3, 2, 1},
		"q=0xab":                           {2},
		"q=buyer@EXAMPLE.com":              {4},
		"source=other&from=" + at(0):       {5},
		"to=" + at(0):                      nil,
	} {
		var got []int64
		for cursor := new(""); cursor != nil; {
			var page struct {
				Data       []struct{ ID int64 }
				NextCursor *string `json:"next_cursor"`
			}
			server.Admin.Get("/deliveries?limit=2&cursor=" + *cursor + "&" + query).Expect(http.StatusOK).Decode(&page)
			for _, row := range page.Data {
				got = append(got, row.ID)
			}
			cursor = page.NextCursor
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s lists %v, want %v", query, got, want)
		}
	}
	for _, query := range []string{"limit=1001", "cursor=x", "status=lost", "code=ok", "from=yesterday", "q=%00"} {
		server.Admin.Get("/deliveries?" + query).Expect(http.StatusUnprocessableEntity)
	}
	causes := apptest.Must(deliveries.Causes(t.Context(), server.Pool, "shop", []string{"p2", "p3"}))(t)
	if want := (map[string]rules.Cause{"p2": rules.WasRejected, "p3": rules.NeverArrived}); fmt.Sprint(causes) != fmt.Sprint(want) {
		t.Errorf("causes %v, want %v", causes, want)
	}
}
