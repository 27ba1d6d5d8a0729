package reconcile_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

const (
	stripeHistoryWithPayouts = stripeHistory + ",Transfer,Transfer Date (UTC)"
	stripePayoutReport       = "automatic_payout_id,automatic_payout_effective_at," + stripeItemised
	stripePayoutList         = "payout_id,effective_at,currency,gross,fee,net,reporting_category,balance_transaction_id,payout_expected_arrival_date,payout_status,trace_id"
	paypalWithBalance        = "Date,Time,TimeZone,Type,Status,Currency,Gross,Fee,Net,Transaction ID,Reference Txn ID,Balance"
	adyenWithFees            = "Merchant Account,Psp Reference,Creation Date,TimeZone,Type,Modification Reference,Gross Currency,Gross Debit (GC),Gross Credit (GC)," +
		"Exchange Rate,Net Currency,Net Debit (NC),Net Credit (NC),Commission (NC),Markup (NC),Scheme Fees (NC),Interchange (NC),Batch Number"
	wholeMarch = "03-01 to 04-01"
)

// saved is what a source holds of the provider's side of the money, a line of text for each record.
type saved struct{ movements, payouts, balances, spans []string }

func (r rig) saved(source string) saved {
	r.t.Helper()
	list := func(columns, table, order string) []string {
		return apptest.Must(postgres.Collect(r.t.Context(), r.Pool, pgx.RowTo[string],
			`SELECT concat_ws(' ', `+columns+`) FROM `+table+` WHERE source = $1 ORDER BY `+order, source))(r.t)
	}
	day := func(column string) string { return `to_char(` + column + ` AT TIME ZONE 'UTC', 'MM-DD')` }
	return saved{
		movements: list(`kind, gross, 'less ' || nullif(fee, 0), currency, 'for ' || charged, charged_currency, 'at ' || rate,
			'of ' || nullif(payment_id, ''), 'is ' || nullif(record_id, ''), 'in ' || nullif(payout_id, '')`, "movements", "id"),
		payouts: list(`payout_id, amount, currency, status, to_char(arrival_date, 'MM-DD'), CASE WHEN manual THEN 'manual' END, nullif(reference, ''),
			line_count || ' lines of ' || line_total`, "payouts", "payout_id"),
		balances: list(`amount, currency, `+day("at"), "stated_balances", "currency, at"),
		spans:    list(day("starts_at")+`, 'to', `+day("ends_at"), "movement_spans", "starts_at"),
	}
}

func (r rig) expectSaved(source string, want saved) {
	r.t.Helper()
	text := func(s saved) string {
		return lines(slices.Concat([]string{""}, s.movements, []string{"payouts:"}, s.payouts, []string{"balances:"}, s.balances, []string{"spans:"}, s.spans)...)
	}
	equal(r.t, "saved", text(r.saved(source)), text(want))
}

func (r rig) expectNote(run reconcile.Run, want string) {
	r.t.Helper()
	if (want == "") != (run.MovementNote == "") || !strings.Contains(run.MovementNote, want) {
		r.t.Fatalf("the note is %q, want %q", run.MovementNote, want)
	}
}

type balanceCase struct {
	name, provider, query, content, note string
	want                                 saved
}

// runBalanceCases reads each file at a source of its own: dry, for real, and once more.
func runBalanceCases(t *testing.T, cases []balanceCase) {
	t.Parallel()
	server := apptest.Start(t)
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r, source := rig{server, t}, fmt.Sprint("shop", i)
			if c.provider == "stripe" {
				r.stripeShop(source)
			} else {
				r.Connect(source, "custom", apptest.WithoutKey)
			}
			query := source + march + c.query
			if i == 0 {
				dry := r.runStatement(query+"&dry_run=true", c.content)
				r.expectSaved(source, saved{})
				equal(t, "what a dry run counts", fmt.Sprint(dry.NewMovements, dry.Payouts), fmt.Sprint(len(c.want.movements), len(c.want.payouts)))
			}
			run := r.runStatement(query, c.content)
			r.expectSaved(source, c.want)
			r.expectNote(run, c.note)
			read := len(slices.DeleteFunc(slices.Clone(c.want.movements), func(m string) bool { return strings.HasPrefix(m, "opening") }))
			equal(t, "the counts", fmt.Sprint(run.Movements, run.NewMovements, run.Payouts), fmt.Sprint(read, read, len(c.want.payouts)))
			if read > 0 {
				equal(t, "new movements the second time", r.runStatement(query, c.content).NewMovements, 0)
				r.expectSaved(source, c.want)
			}
		})
	}
}

func TestStripesFilesGiveMovementsAndPayouts(t *testing.T) {
	runBalanceCases(t, []balanceCase{
		{name: "balance history", provider: "stripe", content: lines(stripeHistoryWithPayouts,
			"txn_9,payout,po_3,9.00,0.00,9.00,eur,2026-03-25 00:00,2026-03-27 00:00,,,,po_3,2026-03-28 00:00",
			"txn_8,payout_failure,po_1,20.00,0.00,20.00,eur,2026-03-23 00:00,2026-03-23 00:00,,,,po_3,2026-03-28 00:00",
			"txn_7,payout,po_1,-20.00,0.00,-20.00,eur,2026-03-19 00:00,2026-03-21 00:00,,,,,",
			"txn_6,stripe_fee,,-0.40,0.00,-0.40,eur,2026-03-18 00:00,,Billing,,,,",
			"txn_5,contribution,,-3.00,0.00,-3.00,eur,2026-03-18 00:00,,,,,tr_connect,",
			"txn_4,adjustment,du_1,-13.80,20.00,-33.80,eur,2026-03-17 00:00,,Chargeback withdrawal for ch_rug,,,,",
			"txn_3,refund,ch_lamp,-9.20,0.00,-9.20,eur,2026-03-16 12:00,,REFUND FOR CHARGE,-10.00,usd,po_1,",
			"txn_2,charge,ch_rug,13.80,0.60,13.20,eur,2026-03-14 10:00,,,15.00,usd,po_1,",
			"txn_1,charge,ch_lamp,36.90,1.30,35.60,eur,2026-03-14 10:00,,,40.00,usd,po_1,",
			"txn_7,payout,po_1,-20.00,0.00,-20.00,eur,2026-03-19 00:00,2026-03-21 00:00,,,,,"),
			want: saved{
				movements: []string{
					"payout 9.00 EUR is po_3", "payout 20.00 EUR is po_1 in po_3", "payout -20.00 EUR is po_1", "fee -0.40 EUR", "other -3.00 EUR",
					"dispute -13.80 less 20.00 EUR of pi_rug is du_1", "refund -9.20 EUR for -10.00 USD of pi_lamp in po_1",
					"payment 13.80 less 0.60 EUR for 15.00 USD of pi_rug in po_1", "payment 36.90 less 1.30 EUR for 40.00 USD of pi_lamp in po_1",
				},
				payouts: []string{"po_1 20.00 EUR failed 03-21", "po_3 -9.00 EUR paid 03-28"}, spans: []string{wholeMarch},
			}},
		{name: "a balance report with its payout", provider: "stripe", content: lines(stripeItemised,
			"txn_1,2026-03-14 10:00:00,usd,60.00,1.30,58.70,charge,ch_lamp,60.00,usd,ch_lamp,pi_lamp",
			"txn_2,2026-03-14 10:00:00,usd,-20.00,0.00,-20.00,partial_capture_reversal,re_rest,-20.00,usd,ch_lamp,pi_lamp",
			"txn_3,2026-03-15 10:00:00,usd,-5.00,0.00,-5.00,refund,re_lamp,-5.00,usd,ch_lamp,pi_lamp",
			"txn_4,2026-03-16 10:00:00,usd,100.00,0.00,100.00,topup,tu_1,,,,",
			"txn_5,2026-03-17 02:00:00,usd,-40.00,0.60,-40.60,payout,po_1,,,,"),
			want: saved{
				movements: []string{
					"payment 60.00 less 1.30 USD of pi_lamp", "payment -20.00 USD of pi_lamp", "refund -5.00 USD of pi_lamp is re_lamp",
					"other 100.00 USD", "payout -40.00 less 0.60 USD is po_1",
				},
				payouts: []string{"po_1 40.00 USD paid 03-17"}, spans: []string{wholeMarch},
			}},
		{name: "a payout report", provider: "stripe", query: "&tz=America/New_York", note: "the sum of its lines", content: lines(stripePayoutReport,
			"po_1,2026-03-17 20:00:00,txn_1,2026-03-14 10:00:00,usd,40.00,1.30,38.70,charge,ch_lamp,,,ch_lamp,",
			"po_1,2026-03-17 20:00:00,txn_2,2026-03-14 10:00:00,usd,-2.00,0.00,-2.00,fee,,,,,"),
			want: saved{
				movements: []string{"payment 40.00 less 1.30 USD of pi_lamp in po_1", "fee -2.00 USD in po_1"},
				payouts:   []string{"po_1 36.70 USD paid 03-18 2 lines of 36.70"},
			}},
		{name: "rows that cannot be read", provider: "stripe", content: lines(stripeItemised,
			"txn_1,2026-03-14 10:00:00,usd,40.00,1.30,38.00,charge,ch_lamp,,,ch_lamp,pi_lamp",
			"txn_2,2026-03-14 10:00:00,usd,15.00,0.70,14.30,charge,ch_rug,,,ch_rug,pi_rug",
			"txn_3,soon,usd,-1.00,0.00,-1.00,fee,,,,,", ",2026-03-15 10:00:00,usd,-1.00,0.00,-1.00,fee,,,,,", "txn_4,2026-03-15 10:00:00,usd,n/a,,,fee,,,,,",
			"txn_2,2026-03-15 10:00:00,usd,-1.00,0.00,-1.00,fee,,,,,", "txn_5,2026-03-17 02:00:00,usd,-9.00,0.00,-9.00,payout,po_1,,,,"),
			note: `5 rows could not be read as a movement, so the file does not complete any period or payout. The first: Row 2, column "net": "38.00" is not the amount of 40.00 less the fee of 1.30.`,
			want: saved{movements: []string{"payment 15.00 less 0.70 USD of pi_rug", "payout -9.00 USD is po_1"}, payouts: []string{"po_1 9.00 USD paid 03-17"}}},
		{name: "a report without ids or fees", provider: "stripe", note: `the columns "balance_transaction_id", "fee".`,
			content: lines("created_utc,currency,gross,reporting_category,source_id", "2026-03-14 10:00:00,usd,40.00,charge,ch_lamp")},
		{name: "the payments export", provider: "stripe", note: "Upload the balance history",
			content: lines(stripePayments+",Fee", "ch_lamp,2026-03-14 10:00:00,40.00,0.00,usd,true,,,,Paid,,,1.30")},
		{name: "a file whose rows the API would add again", provider: "stripe", note: "its own ids for movements",
			content: lines("id,amount,fee,currency,date", "pi_lamp,40.00,1.30,USD,2026-03-14")},
	})
}

func TestPayPalsFilesGiveWhatMovedTheBalance(t *testing.T) {
	rows := []string{
		"3/14/2026,3:00:00,PDT,Website Payment,Completed,USD,40.00,-1.50,38.50,LAMP,,138.50",
		"3/14/2026,3:00:00,PDT,Shopping Cart Item,Completed,USD,40.00,,,LAMP,,138.50",
		"3/14/2026,3:00:00,PDT,Payment Hold,Removed,USD,-38.50,0.00,-38.50,LAMP,,100.00",
		"3/15/2026,3:00:00,PDT,Payment Release,Completed,USD,38.50,0.00,38.50,LAMP,,138.50",
		"3/15/2026,4:00:00,PDT,Website Payment,Pending,USD,15.00,-0.70,14.30,SLOW,,138.50",
		"3/15/2026,5:00:00,PDT,Website Payment,Denied,USD,15.00,-0.70,14.30,NO,,138.50",
		"3/15/2026,6:00:00,PDT,General Authorization,Completed,USD,15.00,0.00,15.00,A1,,138.50",
		"3/16/2026,3:00:00,PDT,Payment Refund,Completed,USD,-4.00,0.10,-3.90,R1,LAMP,134.60",
		"3/17/2026,3:00:00,PDT,General Currency Conversion,Completed,USD,-30.00,0.00,-30.00,C1,,104.60",
		"3/17/2026,3:00:00,PDT,General Currency Conversion,Completed,EUR,27.10,0.00,27.10,C2,,27.10",
		"3/18/2026,23:00:00,PDT,General Withdrawal,Completed,USD,-50.00,0.00,-50.00,W1,,54.60",
		"3/20/2026,3:00:00,PDT,Reversal of ACH Withdrawal Transaction,Completed,USD,50.00,0.00,50.00,W2,W1,104.60",
		"3/21/2026,3:00:00,PDT,General Withdrawal,Pending,USD,-60.00,0.00,-60.00,W3,,44.60",
		"3/21/2026,3:00:00,PDT,Dispute Fee,Completed,USD,-15.00,0.00,-15.00,F1,LAMP,29.60",
	}
	movements := []string{
		"payment 40.00 less 1.50 USD of LAMP", "other -38.50 USD", "other 38.50 USD", "refund -4.00 less -0.10 USD of LAMP is R1", "other -30.00 USD", "other 27.10 EUR",
		"payout -50.00 USD is W1", "payout 50.00 USD is W1", "payout -60.00 USD is W3", "fee -15.00 USD of LAMP",
	}
	whole := saved{
		payouts:  []string{"W1 50.00 USD failed 03-18 manual", "W3 60.00 USD pending 03-21 manual"},
		balances: []string{"0.00 EUR 03-17", "27.10 EUR 04-01", "100.00 USD 03-14", "29.60 USD 04-01"}, spans: []string{wholeMarch},
	}
	reversed := func(list []string) []string {
		list = slices.Clone(list)
		slices.Reverse(list)
		return list
	}
	oldestFirst, newestFirst := whole, whole
	oldestFirst.movements, newestFirst.movements = append(slices.Clone(movements), "opening 100.00 USD"), append(reversed(movements), "opening 100.00 USD")
	runBalanceCases(t, []balanceCase{
		{name: "the column that says what moved it", content: lines(paypalWithBalance+",Balance Impact",
			"3/14/2026,3:00:00,PDT,Website Payment,Pending,USD,40.00,-1.50,38.50,LAMP,,,Credit",
			"3/15/2026,3:00:00,PDT,General Hold,Completed,USD,-9.00,0.00,-9.00,H1,,,Memo"),
			note: "may have been filtered", want: saved{movements: movements[:1]}},
		{name: "oldest first", content: paypalWithBalance + "\n" + lines(rows...), want: oldestFirst},
		{name: "newest first", content: paypalWithBalance + "\n" + lines(reversed(rows)...), want: newestFirst},
		{name: "a row is missing", content: lines(paypalWithBalance, rows[0], rows[13]), note: "goes from 100.00 to 29.60 USD, but its rows add up to 23.50",
			want: saved{movements: []string{movements[0], movements[9]}}},
		{name: "a statement in Spanish", content: lines("Fecha,Hora,Zona horaria,Descripción,Divisa,Bruto,Comisión,Neto,Saldo,Id. de transacción",
			`14/03/2026,10:15:00,Europe/Madrid,Venta,USD,"40,00","-1,50","38,50","38,50",LAMP`),
			want: saved{movements: movements[:1], balances: []string{"0.00 USD 03-14", "38.50 USD 04-01"}, spans: []string{wholeMarch}}},
	})
}

func TestPayPalsMonthsAgreeOneAfterAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("shop", "custom", apptest.WithoutKey)
	sale := "3/14/2026,3:00:00,PDT,Website Payment,Completed,USD,40.00,-1.50,38.50,LAMP,,138.50"
	r.runStatement("shop"+march, lines(paypalWithBalance, sale))
	r.runStatement("shop&since=2026-04-01&until=2026-05-01", lines(paypalWithBalance, "4/14/2026,3:00:00,PDT,General Withdrawal,Completed,USD,-130.00,0.00,-130.00,W1,,8.50"))
	r.Admin.Get("/balances?month=2026-03").Expect(http.StatusOK, `"opening":"100.00"`, `"fees":"-1.50"`, `"closing":"138.50"`, `"status":"agreed"`)
	r.Admin.Get("/balances?month=2026-04").Expect(http.StatusOK, `"opening":"138.50"`, `"payouts":"-130.00"`, `"closing":"8.50"`, `"status":"agreed"`)
}

func TestAdyensBatchIsItsPayout(t *testing.T) {
	batch := lines(adyenWithFees,
		"Web,LAMP,2026-03-14 11:00:00,CET,Settled,M1,USD,,40.00,0.92,EUR,,36.30,,0.20,0.05,0.25,9",
		"Web,RUG,2026-03-14 11:00:00,CET,Settled,M2,EUR,,15.00,1,EUR,,14.70,0.30,,,,9",
		"Web,VASE,2026-03-14 11:00:00,CET,SettledExternallyWithInfo,M3,EUR,,70.00,1,EUR,0.10,,0.10,,,,9",
		"Web,RUG,2026-03-16 11:00:00,CET,Refunded,M4,EUR,6.00,,1,EUR,6.00,,,,,,9",
		"Web,,2026-03-20 00:30:00,CET,Balancetransfer,From batch 8,,,,,EUR,4.00,,,,,,9",
		"Web,,2026-03-20 00:30:00,CET,Fee,Transaction fees,,,,,EUR,0.20,,,,,,9",
		"Web,,2026-03-20 00:30:00,CET,Fee,Transaction fees,,,,,EUR,0.20,,,,,,9",
		"Web,,2026-03-20 00:30:00,CET,MerchantPayout,Batch 9,,,,,EUR,40.50,,,,,,9")
	want := saved{
		movements: []string{
			"payment 36.80 less 0.50 EUR for 40.00 USD at 0.92 of LAMP in Web-9-EUR", "payment 15.00 less 0.30 EUR of RUG in Web-9-EUR", "fee -0.10 EUR of VASE in Web-9-EUR",
			"refund -6.00 EUR of RUG is M4 in Web-9-EUR", "other -4.00 EUR in Web-9-EUR", "fee -0.20 EUR in Web-9-EUR", "fee -0.20 EUR in Web-9-EUR", "payout -40.50 EUR is Web-9-EUR",
		},
		payouts: []string{"Web-9-EUR 40.50 EUR paid 03-20 7 lines of 40.50"},
	}
	runBalanceCases(t, []balanceCase{
		{name: "a batch", content: batch, want: want, note: "certain payouts"},
		{name: "pasted twice", content: batch + batch, want: want, note: "certain payouts"},
		{name: "a returned payout is a line of a later one", note: "1 more payout or returned payout", content: lines(adyenWithFees,
			"Web,,2026-03-24 00:30:00,CET,BankInstructionReturned,Returned,,,,,EUR,,40.50,,,,,10",
			"Web,,2026-03-25 00:30:00,CET,MerchantPayout,Batch 10,,,,,EUR,40.00,,,,,,10"),
			want: saved{
				movements: []string{"payout 40.50 EUR in Web-10-EUR", "payout -40.00 EUR is Web-10-EUR"},
				payouts:   []string{"Web-10-EUR 40.00 EUR paid 03-25 1 lines of 40.50"},
			}},
	})
}

func TestAnyFileWithFeesAndDatesGivesMovements(t *testing.T) {
	want := saved{
		movements: []string{
			"payment 40.00 less 1.50 USD of LAMP", "refund -4.00 USD of LAMP", "refund -4.00 USD of LAMP", "fee -2.00 USD", "payout -28.50 USD is OUT1",
		},
		payouts: []string{"OUT1 28.50 USD paid 03-20"}, spans: []string{wholeMarch},
	}
	runBalanceCases(t, []balanceCase{
		{name: "with signs", want: want, content: lines("id,type,status,amount,fee,currency,date",
			"LAMP,sale,paid,40.00,-1.50,USD,2026-03-14", "RUG,sale,failed,15.00,,USD,2026-03-14", "LAMP,refund,,-4.00,,USD,2026-03-15", "LAMP,refund,,-4.00,,USD,2026-03-15",
			",fee,,-2.00,,USD,2026-03-16", "OUT1,payout,paid,-28.50,,USD,2026-03-20")},
		{name: "without signs, and picked", query: "&net_column=Kept", want: want, content: lines("id,type,amount,Kept,currency,date",
			"LAMP,sale,40.00,38.50,USD,2026-03-14", "LAMP,refund,4.00,4.00,USD,2026-03-15", "LAMP,refund,4.00,4.00,USD,2026-03-15",
			",fee,2.00,2.00,USD,2026-03-16", "OUT1,payout,28.50,28.50,USD,2026-03-20")},
		{name: "a sale without its fee", note: `Row 3, column "fee": the empty cell`, want: saved{movements: want.movements[:1]},
			content: lines("id,amount,fee,currency,date", "LAMP,40.00,1.50,USD,2026-03-14", "RUG,15.00,,USD,2026-03-14")},
		{name: "a refund without a row", note: "no row for any refund", want: saved{movements: []string{want.movements[0], want.movements[4]}, payouts: want.payouts},
			content: lines("id,type,amount,fee,refunded,currency,date", "LAMP,sale,40.00,1.50,4.00,USD,2026-03-14", "OUT1,payout,-28.50,,,USD,2026-03-20")},
		{name: "a fee in another currency", note: "fee_column", content: lines("id,amount,Fee (BTC),currency,date", "LAMP,40.00,0.0001,USD,2026-03-14")},
		{name: "two columns called fee", note: "fee_column", content: lines("id,amount,fee,fee,currency,date", "LAMP,40.00,1.00,0.50,USD,2026-03-14")},
		{name: "no dates", note: "date_column", content: lines("id,amount,fee,currency", "LAMP,40.00,1.50,USD")},
	})
}

func TestTheHalvesOfStripesBalanceReportCompleteEachOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	activity := lines(stripeItemised, "txn_1,2026-03-14 10:00:00,usd,40.00,1.30,38.70,charge,ch_lamp,,,ch_lamp,pi_lamp", "txn_2,2026-03-14 10:00:00,usd,15.00,0.70,14.30,charge,ch_rug,,,ch_rug,pi_rug")
	want := saved{
		movements: []string{"payout -50.00 USD is po_1", "payment 40.00 less 1.30 USD of pi_lamp", "payment 15.00 less 0.70 USD of pi_rug"},
		payouts:   []string{"po_1 50.00 USD pending 03-19 TRACE1"}, spans: []string{wholeMarch},
	}
	for source, amount := range map[string]string{"positive": "50.00", "negative": "-50.00"} {
		r.stripeShop(source)
		run := r.runStatement(source+"&since=2026-02-01&until=2026-04-01",
			lines(stripePayoutList, fmt.Sprintf("po_1,2026-03-18 00:00:00,usd,%[1]s,0.00,%[1]s,payout,txn_3,2026-03-19 00:00:00,in_transit,TRACE1", amount)))
		r.expectFindings(run)
		r.expectNote(run, "holds only payouts")
		equal(t, "spans", len(r.saved(source).spans), 0)
		equal(t, "periods whose payments count as checked", len(apptest.Must(reconcile.Coverage(t.Context(), r.Pool, source, listing.Range{}))(t)), 0)
		r.expectNote(r.runStatement(source+march, activity), "")
		r.expectSaved(source, want)
	}

	// The payout keeps the amount of its own row, so that the lines which fall short of it show.
	r.runStatement("positive"+march, lines(stripePayoutReport, "po_1,2026-03-19,txn_1,2026-03-14 10:00:00,usd,40.00,1.30,38.70,charge,ch_lamp,,,ch_lamp,"))
	equal(t, "the payout", r.saved("positive").payouts[0], "po_1 50.00 USD pending 03-19 TRACE1 1 lines of 38.70")
	for _, status := range []string{"paid", "pending"} {
		r.runStatement("positive"+march, lines(stripePayoutList, "po_1,2026-03-18 00:00:00,usd,50.00,0.00,50.00,payout,txn_3,2026-03-19 00:00:00,"+status+","))
		equal(t, "after a file that says "+status, r.saved("positive").payouts[0], "po_1 50.00 USD paid 03-19 TRACE1 1 lines of 38.70")
	}
}

func TestMovementsComeWithHistoryAndWithFormatsOfAnEarlierRelease(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("shop", "stripe", apptest.WithoutKey, liveFor(day))
	content := lines(stripeItemised, "txn_1,2026-03-14 10:00:00,usd,40.00,1.30,38.70,charge,ch_old,,,ch_old,pi_old")
	r.runStatement("shop&dry_run=true", content)
	apptest.Must(r.Pool.Exec(t.Context(), `UPDATE statement_mappings SET format = format::jsonb #- '{mapping,fee}' #- '{mapping,net}'`))(t)

	var started struct{ ID int64 }
	r.Admin.Send(http.MethodPost, "/reconciliations/history/statement?source=shop", content).Expect(http.StatusAccepted).Decode(&started)
	run := r.await(started.ID)
	equal(t, "imported", run.Imported, 1)
	r.expectNote(run, "leaves payouts out")
	r.expectSaved("shop", saved{movements: []string{"payment 40.00 less 1.30 USD of pi_old"}})

	r.Connect("sandbox", "stripe", apptest.WithoutKey, func(spec *sources.Spec) { spec.Mode = sources.TestOnly })
	r.expectNote(r.runStatement("sandbox", content), "only test payments")
	r.expectSaved("sandbox", saved{})
}

func TestThePreviewSaysWhatAFileBrings(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stripeShop("shop")
	finance := r.As(auth.RoleFinance)
	content := lines(stripeItemised, "txn_1,2026-03-14 10:00:00,usd,40.00,1.30,38.70,charge,ch_lamp,,,ch_lamp,pi_lamp",
		"txn_2,2026-03-14 10:00:00,eur,13.80,0.60,13.20,charge,ch_rug,15.00,usd,ch_rug,pi_rug",
		"txn_3,2026-03-15 10:00:00,usd,-2.00,0.00,-2.00,fee,,,,,", "txn_4,2026-03-17 02:00:00,usd,-9.00,0.00,-9.00,payout,po_1,,,,")
	finance.Upload("/reconciliations/statement", url.Values{"source": {"shop"}}, "file", "march.csv", []byte(content)).
		Expect(http.StatusOK, "Movements 4 With 1 payout", "Fees in EUR 0.60", "Fees in USD 3.30", "40.00 USD 1.30 USD Paid").Lacks("left out")
	finance.Upload("/reconciliations/statement", url.Values{"source": {"shop"}}, "file", "march.csv", []byte(strings.Replace(content, "balance_transaction_id", "row", 1))).
		Expect(http.StatusOK, "gives no fees, payouts or balance", "balance_transaction_id", "Start the run").Lacks("Fees in")
	r.expectSaved("shop", saved{})
}
