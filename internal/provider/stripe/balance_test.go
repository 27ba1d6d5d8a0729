package stripe

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/providertest"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/standin"
)

func words(values ...any) string { return strings.Join(strings.Fields(fmt.Sprintln(values...)), " ") }

func TestBalanceTransactionsAreReadByTheirCategory(t *testing.T) {
	const euros = `"exchange_rate":1.2,"source":{"id":"ch_1","object":"charge","payment_intent":"pi_1","currency":"eur","amount":1000,"amount_captured":600}`
	for fields, want := range map[string]string{
		`"type":"payment","amount":1000,"fee":59,"net":941,"source":"py_1"`:                     "payment 10.00 0.59 [py_1]",
		`"type":"adjustment","amount":-1000,"fee":1500,"source":"du_1"`:                         "dispute -10.00 15.00 [] du_1",
		`"type":"adjustment","amount":500,"source":null`:                                        "other 5.00 0.00 []",
		`"type":"adjustment","reporting_category":"dispute_reversal","amount":1000,"fee":-1500`: "dispute 10.00 -15.00 []",
		`"type":"stripe_fee","reporting_category":"novel","amount":-1`:                          "other -0.01 0.00 []",
		`"reporting_category":"payout_reversal","amount":900,"source":{"id":"po_1"}`:            "payout 9.00 0.00 [] po_1",
		`"reporting_category":"charge","amount":1200,` + euros:                                  "payment 12.00 0.00 pi_1 [ch_1] 10.00 EUR 1.2",
		`"reporting_category":"charge","amount":720,` + euros:                                   "payment 7.20 0.00 pi_1 [ch_1] 6.00 EUR 1.2",
		`"reporting_category":"charge","amount":1,"balance_type":"issuing"`:                     "left out",
		`"reporting_category":"charge","amount":1000,"fee":59,"net":1000`:                       "the net is not the amount less the fee",
		`"reporting_category":"charge","amount":10.5`:                                           "has a fraction",
		`"reporting_category":"charge"`:                                                         `is missing (balance transaction "txn_1")`,
		`"reporting_category":"charge","amount":1,"source":{"id":"ch_1","livemode":false}`:      "test account",
		`"type":"refund","reporting_category":"partial_capture_reversal","amount":-480,"exchange_rate":1.2,` +
			`"source":{"id":"re_1","object":"refund","charge":"ch_1","currency":"eur","amount":400}`: "payment -4.80 0.00 [ch_1] -4.00 EUR 1.2",
		`"reporting_category":"refund","currency":"jpy","amount":-1500,"exchange_rate":1.5,` +
			`"source":{"id":"re_1","object":"refund","payment_intent":"pi_1","currency":"usd","amount":1000}`: "refund -1500 0 pi_1 [] re_1 -10.00 USD 150",
	} {
		// Of two fields with one name, the first counts.
		m, wanted, err := transactions().readOne(payload.Read([]byte(`{` + fields + `,"id":"txn_1","created":1700000000,"currency":"usd","fee":0}`)))
		got := words(m.Kind, m.Gross, m.Fee, m.PaymentID, m.OtherIDs, m.RecordID, m.Charged.Amount, m.Charged.Currency, m.Rate)
		if !wanted {
			got = "left out"
		}
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v; want %q", fields, got, err, want)
		}
	}
}

func TestAPayoutIsItemisedOnlyOnceStripeHasReconciledIt(t *testing.T) {
	for fields, want := range map[string]string{
		`"status":"in_transit","reconciliation_status":"in_progress"`: "pending false",
		`"status":"paid","reconciliation_status":"completed"`:         "paid true",
		`"status":"paid"`:                   "paid true",
		`"status":"paid","automatic":false`: "paid false",
		`"status":"canceled","reconciliation_status":"not_applicable"`:             "failed false The payout was cancelled.",
		`"status":"failed","failure_code":"account_closed","failure_message":null`: "failed true account_closed",
	} {
		p, _, err := payouts().readOne(payload.Read([]byte(`{` + fields + `,"id":"po_1","amount":-500,"currency":"usd","created":1700000000,"arrival_date":1700100000}`)))
		if got := words(p.Status, p.Itemised, p.FailureReason); err != nil || got != want || words(p.Money, p.ArrivalDate) != "-5.00 USD 2023-11-16 00:00:00 +0000 UTC" {
			t.Errorf("%s: got %+v, %v; want %q", fields, p, err, want)
		}
	}
}

func TestAnEarlierBalanceIsWorkedOutOnlyFromAStillOne(t *testing.T) {
	at := providertest.Now()
	for _, c := range []struct {
		name string
		// linesSince are there at the start, and one more comes just before each of the first busyReads of the balance.
		linesSince, busyReads int
		// newerBy is how much later than those the first lines are dated, so that they stay at the top of the list.
		newerBy time.Duration
		want    string
	}{
		{"lines that come below the newest", 1, 1, time.Second, "[0.00 EUR 70.00 USD]"},
		{"a quiet account", 150, 0, 0, "[0.00 EUR 70.00 USD]"},
		{"lines that come while it is read", 1, 3, 0, "[0.00 EUR 70.00 USD]"},
		{"lines that never stop", 1, 1000, 0, "[]"},
		{"too many lines since", 100*maxPagesSince + 1, 0, 0, "[]"},
	} {
		var account standin.Account
		var lines, reads int
		add := func(created time.Time, currency string) {
			lines++
			account.Balance.Add(standin.Line{ID: fmt.Sprintf("txn_%05d", lines), Created: created, AvailableOn: time.Now().Add(time.Hour), Gross: 2100, Fee: 100, Currency: currency})
		}
		account.Balance.Start("USD", 5000)
		add(at.Add(-time.Second), "USD")
		for range c.linesSince {
			add(at.Add(c.newerBy), "EUR")
		}
		api := simulatedAPI(&account)
		a := providertest.Served(t, Definition(), nil, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v1/balance" && reads < c.busyReads {
				reads++
				add(at, "USD")
			}
			api.ServeHTTP(w, r)
		})
		balance, err := a.(*adapter).FetchBalance(t.Context(), at)
		expect.NoError(t, err)
		if got := fmt.Sprint(balance.Held); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
