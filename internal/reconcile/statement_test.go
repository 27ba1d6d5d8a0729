package reconcile_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/provider/catalog"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

const statement = `Transaction ID,Order,Created,Amount,Currency,Status,Amount refunded
tx_1,A-1,2026-01-05 09:30:00,1249.50,EUR,Completed,0
tx_2,A-2,2026-01-13 23:59:00,20.00,EUR,Failed,0
tx_3,A-3,2026-01-20 12:00:00,75.25,EUR,Completed,25.00
tx_3,A-3,2026-01-21 08:00:00,-25.00,EUR,Refund,
tx_4,A-4,2026-01-31 18:45:00,9.99,USD,Refunded,9.99
`

const january = "&since=2026-01-01&until=2026-02-01"

func (r rig) upload(query, content string) apitest.Reply {
	r.t.Helper()
	return r.Admin.Send(http.MethodPost, "/reconciliations/statement?source="+query, content)
}

func (r rig) runStatement(query, content string) reconcile.Run {
	r.t.Helper()
	var started struct{ ID int64 }
	r.upload(query, content).Expect(http.StatusAccepted).Decode(&started)
	run := r.await(started.ID)
	equal(r.t, run.Summary(), run.Status, reconcile.Complete)
	return run
}

func thisWeek() string {
	return "&since=" + time.Now().Add(-7*day).Format(time.DateOnly) + "&until=" + time.Now().Add(2*day).Format(time.DateOnly)
}

func TestAStatementServesEveryProviderAndRepairsOnlyByApproval(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	for _, name := range catalog.Names() {
		t.Run(name, func(t *testing.T) {
			r := rig{server, t}
			// The key goes once the webhooks are in, since PayPal's are not credited without it.
			var keyless sources.Spec
			account := r.Connect(name, name, func(spec *sources.Spec) { keyless = *spec })
			heard, unlisted, missed := invoice("1"), invoice("2"), invoice("3")
			account.Send(heard, unlisted)
			apptest.WithoutKey(&keyless)
			apptest.Must(r.Sources.Put(t.Context(), audit.System, name, keyless))(t)
			content := "id,order_id,amount,currency,status\n1,order-1,10,USD,paid\n3,order-3,10,USD,paid\n4,order-4,10,USD,expired\n"

			r.expectFindings(r.runStatement(name+thisWeek(), content), "open not_paid "+account.PaymentID(unlisted), "open missing_credit "+account.PaymentID(missed))
			equal(t, "credits before approval", len(r.credits(name)), 2)
			m := r.Mismatches(mismatches.Filter{Source: name, Kind: rules.MissingCredit})[0]
			r.Admin.Send(http.MethodPost, fmt.Sprintf("/mismatches/%d/approve", m.ID), `{"reason":"It is on the statement."}`).Expect(http.StatusOK)
			equal(t, "the credit", r.Payment(name, account.PaymentID(missed)).Credit.String(), "10 USD")

			r.expectFindings(r.runStatement(name+thisWeek(), content+"2,order-2,10,USD,paid\n"), "cleared not_paid "+account.PaymentID(unlisted))
		})
	}
}

func TestAStatementsSilenceIsCheckedWithTheAPI(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "stripe")
	shop.Send(invoice("listed"), invoice("unlisted"), invoice("gone"))
	shop.Remove("gone")
	shop.Put(invoice("missed"))
	r.putOrder(rules.Order{ID: "marked", Source: "shop", Status: rules.OrderPaid})
	content := "id,order,amount,currency\nlisted,order-listed,12.00,usd\nmissed,order-missed,10.00,usd\n"
	r.expectFindings(r.runStatement("shop"+thisWeek(), content), "open amount listed", "open missing_credit missed", "open not_paid gone", "open not_paid marked")
	equal(t, "credits", len(r.credits("shop")), 3)
}

func TestStatementsAreReadAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("wallet", "merxian")
	workbook := excelize.NewFile()
	for i, line := range strings.Split(statement, "\n") {
		if err := workbook.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), new(strings.Split(line, ","))); err != nil {
			t.Fatal(err)
		}
	}
	for _, content := range []string{
		statement,
		strings.Replace(statement, "EUR", "eur.", 1),
		"\uFEFFJanuary export\r\n\r\n" + strings.NewReplacer(",", ";", ".", ",", "\n", "\r\n").Replace(statement),
		apptest.Must(workbook.WriteToBuffer())(t).String(),
	} {
		run := r.runStatement("wallet&dry_run=true"+january, content)
		r.expectFindings(run, "open missing_credit tx_1", "open missing_credit tx_3", "open missing_credit tx_4")
		equal(t, "the sums", fmt.Sprint(run.Totals[0].Paid, run.Totals[1].Paid), "{2 1324.75} {1 9.99}")
	}
	equal(t, "mismatches after dry runs", len(r.Mismatches(mismatches.Filter{})), 0)
}

func TestAStatementThatCannotBeReadOneWayIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("wallet", "merxian")
	const header = "id,amount,currency,status,date\n"
	for _, c := range []struct{ query, content, cause string }{
		{january, "", "empty"},
		{january, "name,amount\nx,1\n", "payment_id"},
		{january, header + "1,ten,USD,paid,\n", "ten"},
		{january, header + "1,10,USD,cleared,\n", "meaning is not confirmed"},
		{january, header + "1,10,,paid,\n", "has no currency"},
		{january, header + ",10,USD,paid,\n", "id of a paid payment"},
		{january, header + "1,10,USD,paid,\n1,4,USD,refunded,\n", "differs from an earlier row"},
		{january, header + "1,10,USD,paid,01/02/2026\n", "01/02/2026"},
		{january + "&date_order=day_first", header + "1,10,USD,paid,01/02/2026\n", "No row of the statement is in the period"},
		{january + "&tz=Mars", statement, "not a time zone"},
		{"", statement, "period"},
	} {
		r.upload("wallet"+c.query, c.content).Expect(http.StatusUnprocessableEntity, c.cause)
	}
	equal(t, "runs", r.Scalar(`SELECT count(*) FROM runs`), 0)
	r.Client(auth.RoleSupport).Send(http.MethodPost, "/reconciliations/statement?source=wallet"+january, statement).Expect(http.StatusForbidden)
}

func TestAnOldStatementDoesNotUndoALaterPayment(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("wallet", "merxian").Send(apptest.Paid("tx_2", "A-2", "20.00", "EUR"))
	r.runStatement("wallet"+january, statement)
	equal(t, "mismatches", len(r.Mismatches(mismatches.Filter{Kind: rules.NotPaid})), 0)
	equal(t, "state", r.Payment("wallet", "tx_2").State(), payment.Paid)
}

func TestTheWizardConfirmsAndRemembersAFormat(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("wallet", "merxian")
	finance := r.As(auth.RoleFinance)
	upload := func() string {
		content := []byte("No;Tarih;Amount;Durum\n<b>1;01.02.2026 00:30;1.250,50;Ödendi\n2;02.02.2026 10:00;5,00;İptal\n")
		return finance.Upload("/reconciliations/statement", url.Values{"source": {"wallet"}}, "file", "şubat.csv", content).Expect(http.StatusOK).Address
	}
	address := upload()
	finance.Get(address).Expect(http.StatusOK, "cannot be read this way yet").Lacks("Start the run")
	r.As(auth.RoleAdmin).Get(address).Expect(http.StatusOK, "uploaded by someone else")

	form := url.Values{
		"payment_id_column": {"No"}, "date_column": {"Tarih"}, "status_column": {"Durum"}, "currency": {"try"},
		"date_order": {"day_first"}, "tz": {"Europe/Istanbul"},
	}
	finance.Post(address, form).Expect(http.StatusOK, "Ödendi", "İptal", "meaning is not confirmed")
	form["meaning"] = []string{"paid:Ödendi", "unpaid:İptal"}
	finance.Post(address, form).Expect(http.StatusOK, "Paid in TRY 1,250.50", "2026-01-31 21:30:00", "<b>1")
	form["since"], form["until"], form["start"] = []string{"2026-02-15T00:00"}, []string{"2026-03-01T00:00"}, []string{"on"}
	if outside := finance.Post(address, form); !strings.Contains(outside.Body, `<p class="mistake" role="alert">No row of the statement`) {
		t.Errorf("a period without rows is not refused beside its field: %s", outside.Text())
	}
	form["since"] = []string{"2026-02-01T00:00"}
	finance.Post(address, form).Expect(http.StatusOK, "Run 1 of wallet")
	run := r.await(1)
	r.expectFindings(run, "open missing_credit <b>1")
	equal(t, "the period's start", run.Since.UTC().Format(time.DateTime), "2026-01-31 21:00:00")
	finance.Get("/reconciliations/1").Expect(http.StatusOK, "1 to decide", "şubat.csv", "1250.50 TRY",
		"Currency Paid at the provider Left to decide TRY", "choose the fee column, or the net column.")

	finance.Get(upload()).Expect(http.StatusOK, "this source's last statement", "Paid in TRY 1,250.50")
}
