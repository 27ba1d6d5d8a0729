package reconcile_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/payment"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

// The headings of the known layouts. The rows under them are made up.
const (
	stripePayments  = "id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,Converted Amount,Converted Currency,Refunded date (UTC),Status,Customer Email,Invoice ID"
	stripeHistory   = "id,Type,Source,Amount,Fee,Net,Currency,Created (UTC),Available On (UTC),Description,Customer Facing Amount,Customer Facing Currency"
	stripeItemised  = "balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,source_id,customer_facing_amount,customer_facing_currency,charge_id,payment_intent_id"
	paypalActivity  = "Date,Time,TimeZone,Name,Type,Status,Currency,Gross,Fee,Net,Transaction ID,Reference Txn ID,Invoice Number,Invoice Number"
	btcpayInvoices  = "InvoiceCreatedDate,InvoiceId,InvoiceCurrency,InvoicePrice,InvoiceFullStatus,InvoiceStatus,PaymentId,PaymentCurrency,PaymentAmount,orderId"
	adyenSettlement = "Psp Reference,Merchant Reference,Creation Date,TimeZone,Type,Modification Reference,Gross Currency,Gross Debit (GC),Gross Credit (GC),Net Currency,Net Debit (NC)"
	molliePayments  = "Date,Payment method,Currency,Amount,Status,ID,Description,Consumer name,Settlement reference,Amount refunded"
)

const march = "&since=2026-03-01&until=2026-04-01"

func inMarch(dayOfMonth int) time.Time {
	return time.Date(2026, time.March, dayOfMonth, 10, 0, 0, 0, time.UTC)
}

func lines(rows ...string) string { return strings.Join(rows, "\n") + "\n" }

// at does something with the server's clock at another time.
func (r rig) at(moment time.Time, do func()) {
	r.SetClock(moment)
	do()
	r.SetClock(time.Now())
}

// stripeShop is a source without a key, at which pi_lamp for 40.00 USD and pi_rug for 15.00 USD were credited on 14 March.
func (r rig) stripeShop(name string, changes ...func(*sources.Spec)) *apptest.Provider {
	account := r.Connect(name, "stripe", append(changes, apptest.WithoutKey)...)
	r.at(inMarch(14), func() {
		for thing, cents := range map[string]int{"lamp": 4000, "rug": 1500} {
			account.SendStripeEvent("evt_"+thing, "payment_intent.succeeded", fmt.Sprintf(
				`{"id":"pi_%[1]s","object":"payment_intent","status":"succeeded","amount":%[2]d,"amount_received":%[2]d,"currency":"usd","latest_charge":"ch_%[1]s","created":%[3]d}`,
				thing, cents, inMarch(14).Unix()))
		}
	})
	return account
}

// customShop is the same at a custom source, with the ids LAMP and RUG.
func (r rig) customShop(name string) *apptest.Provider {
	account := r.Connect(name, "custom", apptest.WithoutKey)
	r.at(inMarch(14), func() {
		account.Send(apptest.Paid("LAMP", "", "40.00", "USD"), apptest.Paid("RUG", "", "15.00", "USD"))
	})
	return account
}

func TestKnownLayoutsAreReadWithNoQuestions(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	rig{server, t}.stripeShop("stripe")
	rig{server, t}.customShop("custom")
	for _, c := range []struct {
		name, source, layout, content string
		findings                      []string
		// paid is the file's sum of sales, and leftOut what the run left out.
		paid, leftOut string
	}{
		{name: "payments by their charges, beside invoice ids", source: "stripe", layout: "stripe_payments", paid: "55.00", leftOut: "1 other row", content: lines(stripePayments,
			"ch_lamp,2026-03-14 10:00:00,40.00,0.00,usd,true,36.90,eur,,Paid,ana@example.test,in_1",
			"ch_rug,2026-03-14 10:00:00,15.00,0.00,usd,true,13.80,eur,,Paid,,in_2",
			"ch_held,2026-03-15 08:00:00,70.00,0.00,usd,false,,,,Paid,,",
			",2026-03-15 09:00:00,12.00,,usd,,,,,requires_payment_method,,")},
		{name: "payments with attempts, a refund and a missed sale", source: "stripe", layout: "stripe_payments", paid: "64.00", content: lines(stripePayments+",PaymentIntent ID",
			"ch_lamp,2026-03-14 10:00:00,40.00,10.00,usd,true,,,2026-03-16 12:00:00,Refunded,,,pi_lamp",
			"ch_rug,2026-03-14 10:00:00,15.00,0.00,usd,true,,,,Paid,,,pi_rug",
			"ch_try,2026-03-14 09:58:00,15.00,0.00,usd,false,,,,Failed,,,pi_rug",
			"ch_vase,2026-03-15 08:00:00,9.00,0.00,usd,true,,,,Paid,,,pi_vase"),
			findings: []string{"open refund pi_lamp", "open missing_credit pi_vase"}},
		{name: "balance history", source: "stripe", layout: "stripe_balance_history", paid: "55.00", leftOut: "1 fee, 1 payout, 1 other row", content: lines(stripeHistory,
			"txn_6,payout,po_1,-20.00,0.00,-20.00,eur,2026-03-19 00:00,,,,",
			"txn_7,stripe_fee,,-0.40,0.00,-0.40,eur,2026-03-18 00:00,,Billing,,",
			"txn_5,adjustment,,3.00,0.00,3.00,eur,2026-03-18 00:00,,Goodwill,,",
			"txn_4,adjustment,du_1,-13.80,20.00,-33.80,eur,2026-03-17 00:00,,Chargeback withdrawal for ch_rug,,",
			"txn_3,refund,ch_lamp,-9.20,0.00,-9.20,eur,2026-03-16 12:00,,REFUND FOR CHARGE,-10.00,usd",
			"txn_2,charge,ch_rug,13.80,0.60,13.20,eur,2026-03-14 10:00,,,15.00,usd",
			"txn_1,charge,ch_lamp,36.90,1.30,35.60,eur,2026-03-14 10:00,,,40.00,usd"),
			findings: []string{"open refund pi_lamp", "open dispute_lost pi_rug"}},
		{name: "a balance report with a partial capture and a failed debit", source: "stripe", layout: "stripe_balance_report", paid: "55.00", leftOut: "1 hold or release, 1 top-up",
			content: lines(stripeItemised,
				"txn_1,2026-03-14 10:00:00,usd,60.00,1.30,58.70,charge,ch_lamp,60.00,usd,ch_lamp,pi_lamp",
				"txn_2,2026-03-14 10:00:00,usd,-20.00,0.00,-20.00,partial_capture_reversal,re_rest,-20.00,usd,ch_lamp,pi_lamp",
				"txn_3,2026-03-14 10:00:00,eur,13.80,0.60,13.20,charge,ch_rug,15.00,usd,ch_rug,pi_rug",
				"txn_3,2026-03-14 10:00:00,eur,13.80,0.60,13.20,charge,ch_rug,15.00,usd,ch_rug,pi_rug",
				"txn_4,2026-03-15 10:00:00,usd,80.00,0.00,80.00,charge,py_debit,80.00,usd,py_debit,pi_debit",
				"txn_5,2026-03-18 10:00:00,usd,-80.00,0.00,-80.00,charge_failure,pyr_1,-80.00,usd,py_debit,pi_debit",
				"txn_6,2026-03-18 10:00:00,usd,500.00,0.00,500.00,topup,tu_1,,,,",
				"txn_7,2026-03-18 10:00:00,usd,-5.00,0.00,-5.00,risk_reserved_funds,,,,,")},
		{name: "a payout report lacks what other payouts carried", source: "stripe", layout: "stripe_payout_report", paid: "40.00", content: lines("automatic_payout_id,"+stripeItemised,
			"po_1,txn_1,2026-03-14 11:00:00,usd,40.00,1.30,38.70,charge,ch_lamp,,,ch_lamp,"),
			findings: []string{"unchecked pi_rug"}},
		{name: "a report without the customer's currency", source: "stripe", layout: "stripe_balance_report", content: lines(
			"created_utc,currency,gross,reporting_category,source_id",
			"2026-03-14 10:00:00,usd,40.00,charge,ch_lamp", "2026-03-14 11:00:00,eur,13.80,charge,ch_rug", "2026-03-15 10:00:00,usd,-1.00,refund,re_new"),
			paid: "40.00", findings: []string{"unchecked pi_rug", "unchecked re_new"}},
		{name: "PayPal's activity", source: "custom", layout: "paypal_activity", paid: "55.00", leftOut: "2 holds or releases, 2 conversions, 1 top-up, 3 other rows", content: lines(paypalActivity,
			"3/14/2026,3:00:00,PDT,Ana,Express Checkout Payment,Completed,USD,40.00,-1.50,38.50,LAMP,B-77,,",
			"3/14/2026,3:00:00,PDT,Ana,Shopping Cart Item,Completed,USD,40.00,,,LAMP,,,",
			"3/14/2026,3:00:00,PDT,Bo,Website Payment,Partially Refunded,USD,15.00,-0.70,14.30,RUG,,,",
			"3/14/2026,3:00:00,PDT,,Payment Hold,Completed,USD,-14.30,0.00,-14.30,H1,RUG,,",
			"3/15/2026,3:00:00,PDT,,Payment Release,Completed,USD,14.30,0.00,14.30,H2,RUG,,",
			"3/16/2026,3:00:00,PDT,Bo,Payment Refund,Completed,USD,-4.00,0.10,-3.90,R1,RUG,,",
			"3/17/2026,3:00:00,PDT,,General Currency Conversion,Completed,USD,-30.00,0.00,-30.00,C1,,,",
			"3/17/2026,3:00:00,PDT,,General Currency Conversion,Completed,EUR,27.10,0.00,27.10,C2,,,",
			"3/18/2026,3:00:00,PDT,,Bank Deposit to PP Account,Pending,USD,90.00,0.00,90.00,D1,,,",
			"3/18/2026,3:00:00,PDT,A supplier,Express Checkout Payment,Completed,USD,-90.00,0.00,-90.00,S1,,,",
			"3/19/2026,3:00:00,PDT,A supplier,Payment Refund,Completed,USD,90.00,0.00,90.00,S2,S1,,"),
			findings: []string{"open refund RUG"}},
		{name: "PayPal's statement in German", source: "custom", layout: "paypal_statement", paid: "55.00", leftOut: "1 payout", content: lines(
			"Datum;Uhrzeit;Zeitzone;Beschreibung;Währung;Brutto ;Entgelt ;Netto;Transaktionscode;Zugehöriger Transaktionscode",
			"14.03.2026;11:00:00;Europe/Berlin;Website-Zahlung;USD;40,00;-1,50;38,50;LAMP;",
			"14.03.2026;11:00:00;Europe/Berlin;Handyzahlung;USD;15,00;-0,70;14,30;RUG;",
			"15.03.2026;08:00:00;Europe/Berlin;Allgemeine Abbuchung;USD;-52,80;0,00;-52,80;W1;")},
		{name: "BTCPay Server's invoices", source: "custom", layout: "btcpay_invoices", paid: "55.00", content: lines(btcpayInvoices,
			"2026-03-14 10:00:00,LAMP,USD,40.00,Settled (paid over),Settled,aa-0,BTC,0.0003,",
			"2026-03-14 10:00:00,LAMP,,,,,bb-1,BTC,0.0002,",
			"2026-03-14 10:00:00,RUG,USD,15.00,Expired (paid late),Expired,cc-0,BTC,0.00015,",
			"2026-03-15 10:00:00,SHORT,USD,30.00,Expired (paid partial),Expired,dd-0,BTC,0.0001,",
			"2026-03-15 11:00:00,SLOW,USD,30.00,paid,paid,ee-0,BTC,0.0003,")},
		{name: "Adyen's settlement, with two captures", source: "custom", layout: "adyen_settlement_details", paid: "55.00", leftOut: "1 fee, 1 payout", content: lines(adyenSettlement,
			"LAMP,,2026-03-14 11:00:00,CET,Settled,M1,USD,,30.00,EUR,",
			"LAMP,,2026-03-15 11:00:00,CET,Settled,M2,USD,,10.00,EUR,",
			"RUG,,2026-03-14 11:00:00,CET,Settled,M3,USD,,15.00,EUR,",
			"RUG,,2026-03-16 11:00:00,CET,Refunded,M4,USD,6.00,,EUR,5.50",
			"LAMP,,2026-03-17 11:00:00,CET,Chargeback,M5,USD,40.00,,EUR,44.00",
			"LAMP,,2026-03-19 11:00:00,CET,ChargebackReversed,M6,USD,,40.00,EUR,",
			",,2026-03-20 01:00:00,CET,Fee,Transaction fees,,,,EUR,0.40",
			",,2026-03-20 01:00:00,CET,MerchantPayout,Batch 9,,,,EUR,40.00"),
			findings: []string{"open refund RUG"}},
		{name: "Mollie's payments", source: "custom", layout: "mollie_payments", paid: "55.00", leftOut: "1 fee, 1 hold or release", content: lines(molliePayments,
			"2026-03-14 10:00:00,ideal,USD,40.00,paidout,LAMP,Lamp,Ana,1.2603.01,",
			"2026-03-14 11:00:00,creditcard,USD,15.00,refunded,RUG,Rug,Bo,1.2603.01,5.00",
			"2026-03-15 10:00:00,,USD,20.00,expired,tr_gone,Vase,,,",
			",,USD,-0.80,,,Withheld fees MOL-1,,1.2603.01,",
			"2026-03-16 10:00:00,rollingreserve,USD,-2.00,,,Reserve,,1.2603.01,"),
			findings: []string{"open refund RUG"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := rig{server, t}
			for _, period := range []string{march, ""} {
				run := r.runStatement(c.source+"&dry_run=true"+period, c.content)
				r.expectFindings(run, c.findings...)
				equal(t, "left out", run.LeftOutByKind.String(), c.leftOut)
				equal(t, "paid", paidIn(run, "USD"), c.paid)
				r.Admin.Get(fmt.Sprint("/reconciliations/", run.ID)).Expect(http.StatusOK, `"layout":"`+c.layout+`"`)
			}
		})
	}
}

func paidIn(run reconcile.Run, currency string) string {
	var sum payment.Amount
	for _, total := range run.Totals {
		if total.Currency == currency {
			sum = total.Paid.Amount
		}
	}
	return sum.String()
}

func TestAKnownLayoutThatCannotBeUsedSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stripeShop("shop", liveFor(day))
	r.upload("shop", lines("balance_transaction_id,created,currency,gross,reporting_category", "txn_1,2026-03-14 10:00:00,usd,40.00,charge")).
		Expect(http.StatusUnprocessableEntity, "Stripe's itemised balance report", "payment_intent_id")

	windfall := lines(paypalActivity, "3/14/2026,3:00:00,CST,,Windfall,Completed,USD,40.00,0.00,40.00,X1,,,")
	r.upload("shop", windfall).Expect(http.StatusUnprocessableEntity, "Windfall", "payment_type")
	r.upload("shop&payment_type=windfall", windfall).Expect(http.StatusUnprocessableEntity, "CST", "Choose the zone")
	run := r.runStatement("shop&payment_type=windfall&tz=Asia/Shanghai", windfall)
	equal(t, "the end of the period", run.Until.UTC().Format(time.DateTime), "2026-03-13 19:00:01")

	byCharge := lines(stripePayments, "ch_old,2026-01-14 10:00:00,40.00,0.00,usd,true,,,,Paid,,")
	r.Admin.Send(http.MethodPost, "/reconciliations/history/statement?source=shop", byCharge).Expect(http.StatusUnprocessableEntity, "only by their charges")
}
