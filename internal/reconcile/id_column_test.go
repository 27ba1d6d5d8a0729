package reconcile_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/payment"
)

func TestTheIDColumnIsChosenByItsValues(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stripeShop("stripe")
	r.expectFindings(r.runStatement("stripe"+march, "Invoice ID,Ref,Amount,Currency\nin_1,ch_lamp,40,USD\nin_2,ch_rug,15,USD\n"))

	// This source knows Stripe's payments by their charges.
	byCharge := r.Connect("custom", "custom", apptest.WithoutKey)
	r.at(inMarch(14), func() {
		byCharge.Send(apptest.Paid("ch_lamp", "", "40.00", "USD"), apptest.Paid("ch_rug", "", "15.00", "USD"))
	})
	r.expectFindings(r.runStatement("custom"+march, marchBalance(balanceRow("03-15", "charge", "ch_vase", "9.00", "vase"))), "open missing_credit ch_vase")

	// A row's number is no id, although payments have such ids.
	r.Connect("numbered", "custom", apptest.WithoutKey).Send(apptest.Paid("1", "", "40.00", "USD"), apptest.Paid("2", "", "15.00", "USD"))
	r.expectFindings(r.runStatement("numbered"+march, "Row,id,Amount,Currency\n1,901,7,USD\n2,902,8,USD\n"), "open missing_credit 901", "open missing_credit 902")
}

func TestAStatementThatHardlyMatchesIsStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.customShop("shop")
	const twoIDs = "Invoice,Ref,Amount,Currency\nin_1,LAMP,40,USD\nin_2,RUG,15,USD\n"
	const strange = "id,Amount,Currency\nin_1,37,EUR\nin_2,14,EUR\n"
	r.upload("shop&payment_id_column=Invoice"+march, twoIDs).Expect(http.StatusUnprocessableEntity, `\"Invoice\" matches 0 of the 2 rows`, `\"Ref\" looks right`)
	r.upload("shop"+march, strange).Expect(http.StatusUnprocessableEntity, "No other column", "accept_unmatched")
	r.upload("shop"+march, "id,Amount,Currency\nin_1,40,USD\n").Expect(http.StatusUnprocessableEntity, "No other column")
	equal(t, "runs", r.Scalar(`SELECT count(*) FROM runs`), 0)

	const dry = "shop&dry_run=true"
	equal(t, "accepted", r.runStatement(dry+"&accept_unmatched=true"+march, strange).Open, 4)
	equal(t, "in a period without credits", r.runStatement(dry+april, strange).Open, 2)
	outage := "id,Amount,Currency\n"
	for i := range 700 {
		outage += fmt.Sprintf("lost_%d,5,USD\n", i)
	}
	equal(t, "when every credit is in the file", r.runStatement(dry+march, outage+"LAMP,40,USD\nRUG,15,USD\n").Open, 700)

	finance := r.As(auth.RoleFinance)
	address := finance.Upload("/reconciliations/statement", url.Values{"source": {"shop"}}, "file", "march.csv", []byte(twoIDs)).Expect(http.StatusOK).Lacks("Hardly any").Address
	form := url.Values{"payment_id_column": {"Invoice"}, "since": {"2026-03-01T00:00"}, "until": {"2026-04-01T00:00"}, "dry_run": {"on"}}
	finance.Post(address, form).Expect(http.StatusUnprocessableEntity, "Hardly any row matches", `"Ref" looks right`)
	form.Set("accept_unmatched", "on")
	run := finance.Post(address, form).Expect(http.StatusOK, "Run 4 of shop").Address

	r.await(4)
	finance.Get(run).Expect(http.StatusOK, "Run it for real")
	r.Exec(`UPDATE files SET expires_at = now()`)
	finance.Get(run).Expect(http.StatusOK, "Upload the file again").Lacks("Run it for real")
}

func TestMappingsAreRememberedByTheirHeadings(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("shop", "custom", apptest.WithoutKey)
	const dry = "shop&dry_run=true" + march
	const plain, other = "Nr,Summe,Currency,Note\nA,10,USD,x\n", "Kod,Tutar,Currency\nB,10,USD\n"
	run := r.runStatement(dry+"&payment_id_column=Nr&amount_column=Summe", plain)
	equal(t, "the note", run.Notes()[0], "With no status column, every row counted as paid. These columns were not read: Note.")

	const withStatus = "Nr,Summe,Currency,Note,Status\nA,10,USD,x,paid\nF,500,USD,x,failed\n"
	r.As(auth.RoleFinance).Upload("/reconciliations/statement", url.Values{"source": {"shop"}}, "file", "a.csv", []byte(withStatus)).
		Expect(http.StatusOK, "has new columns", "Paid in USD 10.00 ")
	r.expectFindings(r.runStatement(dry, withStatus), "open missing_credit A")

	r.runStatement(dry+"&payment_id_column=Kod&amount_column=Tutar", other)
	r.expectFindings(r.runStatement(dry, "NOTE;currency;nr;summe\nx;USD;C;10\n"), "open missing_credit C")
	r.expectFindings(r.runStatement(dry, other), "open missing_credit B")

	// The first release kept one mapping for a source, and no headings.
	r.Exec(`DELETE FROM statement_mappings`)
	r.Exec(`UPDATE statement_formats SET format = '{"mapping":{"payment_id":"Nr","amount":"Summe","currency":"Currency"},"time_zone":"UTC"}'`)
	r.expectFindings(r.runStatement(dry, withStatus), "open missing_credit A")
}

func TestTheSuggestedPeriodFollowsTheDateFormat(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("shop", "custom", apptest.WithoutKey)
	finance := r.As(auth.RoleFinance)
	address := finance.Upload("/reconciliations/statement", url.Values{"source": {"shop"}}, "file", "a.csv", []byte("Nr,Amount,Currency,Date\nA,10,USD,03.04.2026\n")).
		Expect(http.StatusOK, `No column was found for "Payment id". Pick the one`).Lacks("rename").Address
	period := func(form url.Values, status int) string {
		t.Helper()
		body := finance.Post(address, form).Expect(status).Body
		var values []string
		for _, match := range periodField.FindAllStringSubmatch(body, -1) {
			values = append(values, match[1])
		}
		return strings.Join(values, " ")
	}
	form := url.Values{"payment_id_column": {"Nr"}, "tz": {"UTC"}}
	equal(t, "day first", period(form, http.StatusOK), "2026-04-03T00:00 2026-04-04T00:00")
	for _, prefix := range []string{"", "suggested_"} {
		form.Set(prefix+"since", "2026-04-03T00:00")
		form.Set(prefix+"until", "2026-04-04T00:00")
	}
	form.Set("date_order", "month_first")
	equal(t, "month first", period(form, http.StatusOK), "2026-03-04T00:00 2026-03-05T00:00")
	form.Set("start", "on")
	equal(t, "started without a look", period(form, http.StatusConflict), "2026-03-04T00:00 2026-03-05T00:00")
	form.Del("start")
	form.Set("since", "2026-02-01T00:00")
	equal(t, "with a typed start", period(form, http.StatusOK), "2026-02-01T00:00 2026-03-05T00:00")
}

var periodField = regexp.MustCompile(`type="datetime-local"[^>]* value="([^"]*)"`)

func TestARunCreditsAPaymentOpenedUnderItsChargeByItsOwnID(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	sale := invoice("pi_old", aged(30*day))
	sale.Details = sale.Details.With(payment.ChargeID, "ch_old")
	r.Connect("shop", "stripe").Put(sale)
	r.expectFindings(r.runStatement("shop", lines(stripePayments, "ch_old,"+sale.CreatedAt.UTC().Format(time.DateTime)+",10.00,0.00,usd,true,,,,Paid,,")), "open missing_credit ch_old")
	r.expectFindings(r.complete("shop"), "repaired missing_credit pi_old", "cleared missing_credit ch_old")
	equal(t, "credits", len(r.credits("shop")), 1)
}
