package reconcile_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"tallyhook/internal/dev/apptest"
)

const may = "&since=2026-05-01&until=2026-06-01"

// historyRefund is a row of stripeHistory on ch_lamp, which has no id of the refund.
func historyRefund(date, amount string) string {
	return fmt.Sprintf("txn_%[1]s,refund,ch_lamp,-%[2]s,0.00,-%[2]s,usd,2026-%[1]s 10:00,,,,", date, amount)
}

// adyenRow is a row of adyenSettlement on LAMP.
func adyenRow(date, kind, debit, credit string) string {
	return fmt.Sprintf("LAMP,,2026-%[1]s 11:00:00,CET,%[2]s,M%[1]s,USD,%[3]s,%[4]s,USD,", date, kind, debit, credit)
}

func (r rig) sendRefundedTotal(account *apptest.Provider, at time.Time, cents int) {
	r.at(at, func() {
		account.SendStripeEvent(fmt.Sprint("evt_total", cents), "charge.refunded", fmt.Sprintf(
			`{"id":"ch_lamp","object":"charge","status":"succeeded","paid":true,"captured":true,"amount":4000,"amount_captured":4000,"amount_refunded":%d,"currency":"usd","payment_intent":"pi_lamp"}`, cents))
	})
}

func TestRefundRowsAcrossSeveralFiles(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	missedInMarch := marchBalance(balanceRow("03-16", "refund", "re_1", "-5.00", "lamp"))
	inApril := lines(stripeItemised, balanceRow("04-09", "refund", "re_2", "-5.00", "lamp"))
	t.Run("a later refund of the same amount does not hide a missed one", func(t *testing.T) {
		r := rig{server, t}
		r.sendRefund(r.stripeShop("hidden"), inMarch(40), "re_2", "lamp", 500)
		r.expectFindings(r.runStatement("hidden"+march, missedInMarch), "unchecked pi_lamp")
		r.runStatement("hidden&since=2026-03-01&until=2026-05-01", missedInMarch+balanceRow("04-09", "refund", "re_2", "-5.00", "lamp"))
		r.approveAll("hidden")
		equal(t, "entries", r.afterSale("hidden"), "refund -5.00 04-09, refund -5.00 03-16")
	})
	t.Run("the next month does not clear an open mismatch", func(t *testing.T) {
		r := rig{server, t}
		r.sendRefund(r.stripeShop("kept"), inMarch(40), "re_2", "lamp", 500)
		r.runStatement("kept"+april, inApril+balanceRow("04-20", "refund", "re_3", "-3.00", "lamp"))
		r.expectFindings(r.runStatement("kept"+may, lines(stripeItemised, balanceRow("05-09", "dispute_reversal", "du_1", "1.00", "lamp"))), "open refund pi_lamp")
	})
	t.Run("the next month does not replace an open mismatch", func(t *testing.T) {
		r := rig{server, t}
		r.stripeShop("two")
		r.runStatement("two"+march, missedInMarch)
		r.expectFindings(r.runStatement("two"+april, inApril), "open refund pi_lamp", "unchecked pi_lamp")
		r.approveAll("two")
		r.runStatement("two"+april, inApril)
		r.approveAll("two")
		equal(t, "entries", r.afterSale("two"), "refund -5.00 03-16, refund -5.00 04-09")
	})
	t.Run("the refund's failure clears its open mismatch", func(t *testing.T) {
		r := rig{server, t}
		r.stripeShop("undone")
		r.runStatement("undone"+march, missedInMarch)
		r.expectFindings(r.runStatement("undone"+april, lines(stripeItemised, balanceRow("04-03", "refund_failure", "re_1", "5.00", "lamp"))), "cleared refund pi_lamp")
	})
	t.Run("a running total may include refunds from before the file", func(t *testing.T) {
		r := rig{server, t}
		r.sendRefundedTotal(r.stripeShop("total"), inMarch(40), 800)
		r.expectFindings(r.runStatement("total"+april, inApril), "unchecked pi_lamp")
	})
	t.Run("rows without ids, in files out of order", func(t *testing.T) {
		r := rig{server, t}
		r.stripeShop("backwards")
		r.runStatement("backwards"+may, lines(stripeHistory, historyRefund("05-20", "5.00")))
		r.approveAll("backwards")
		r.expectFindings(r.runStatement("backwards"+april, lines(stripeHistory, historyRefund("04-10", "3.00"))), "unchecked pi_lamp")
	})
	t.Run("rows without ids, on both sides of a month's end", func(t *testing.T) {
		r := rig{server, t}
		r.stripeShop("edge")
		r.runStatement("edge"+april, lines(stripeHistory, historyRefund("04-29", "5.00")))
		r.approveAll("edge")
		r.expectFindings(r.runStatement("edge"+may, lines(stripeHistory, historyRefund("05-02", "3.00"))), "unchecked pi_lamp")
		r.runStatement("edge&since=2026-04-01&until=2026-06-01", lines(stripeHistory, historyRefund("04-29", "5.00"), historyRefund("05-02", "3.00")))
		r.approveAll("edge")
		equal(t, "entries", r.afterSale("edge"), "refund -5.00 04-29, refund -3.00 05-02")
	})
	t.Run("rows without ids, in files that overlap", func(t *testing.T) {
		r := rig{server, t}
		r.stripeShop("overlap")
		r.runStatement("overlap"+april, lines(stripeHistory, historyRefund("04-05", "5.00"), historyRefund("04-25", "5.00")))
		r.approveAll("overlap")
		const period = "overlap&since=2026-04-20&until=2026-05-20"
		file := lines(stripeHistory, historyRefund("04-25", "5.00"), historyRefund("05-10", "5.00"))
		r.expectFindings(r.runStatement(period, file), "open refund pi_lamp")
		r.approveAll("overlap")
		equal(t, "entries", r.afterSale("overlap"), "refund -10.00 04-25, refund -5.00 05-10")
		r.expectFindings(r.runStatement(period, file))
	})
	t.Run("a row that is pasted twice counts once", func(t *testing.T) {
		r := rig{server, t}
		r.customShop("pasted")
		r.runStatement("pasted&parent_id_column=of"+march, "id,of,amount,currency,type\nLAMP,,40,USD,sale\nRUG,,15,USD,sale\nR1,RUG,4,USD,refund\nR1,RUG,4,USD,refund\nR2,RUG,4,USD,refund\n")
		r.approveAll("pasted")
		equal(t, "entries", r.afterSale("pasted"), "refund -8 03-31")
	})
	t.Run("a refund that the file has as pending is not taken back", func(t *testing.T) {
		r := rig{server, t}
		r.sendRefund(r.stripeShop("pending"), inMarch(40), "R1", "lamp", 500)
		r.expectFindings(r.runStatement("pending"+april, lines(paypalActivity,
			"4/19/2026,3:00:00,PDT,Bo,Payment Refund,Pending,USD,-5.00,0.00,-5.00,R1,pi_lamp,,",
			"4/20/2026,3:00:00,PDT,Bo,Website Payment,Denied,USD,9.00,0.00,9.00,X1,,,")))
	})
}

func TestDisputeRowsAcrossSeveralFiles(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	first, reversed, second := adyenRow("04-03", "Chargeback", "40.00", ""), adyenRow("04-20", "ChargebackReversed", "", "40.00"), adyenRow("05-15", "SecondChargeback", "40.00", "")
	t.Run("a second chargeback is not undone by the reversal of the first", func(t *testing.T) {
		r := rig{server, t}
		r.customShop("again")
		file := lines(adyenSettlement, first, reversed, second)
		r.expectFindings(r.runStatement("again", file), "open dispute_lost LAMP")
		r.approveAll("again")
		r.expectFindings(r.runStatement("again", file))
		r.expectFindings(r.runStatement("again", lines(adyenSettlement, reversed)))
		equal(t, "entries", r.afterSale("again"), "reversal -40.00 05-15")
	})
	t.Run("a second chargeback is not taken for the first, which was won", func(t *testing.T) {
		r := rig{server, t}
		r.customShop("won")
		for _, row := range []string{first, reversed} {
			r.runStatement("won", lines(adyenSettlement, row))
			r.approveAll("won")
		}
		r.expectFindings(r.runStatement("won", lines(adyenSettlement, first, reversed)))
		r.expectFindings(r.runStatement("won", lines(adyenSettlement, second)), "unchecked LAMP")
	})
	t.Run("several without ids", func(t *testing.T) {
		r := rig{server, t}
		r.customShop("several")
		file := lines(adyenSettlement, adyenRow("04-03", "Chargeback", "10.00", ""), adyenRow("04-05", "Chargeback", "6.00", ""))
		r.runStatement("several", file)
		r.approveAll("several")
		equal(t, "entries", r.afterSale("several"), "reversal -16.00 04-03")
		r.expectFindings(r.runStatement("several", file))
		for _, row := range []string{
			adyenRow("05-03", "Chargeback", "20.00", ""), adyenRow("05-04", "Chargeback", "16.00", ""), adyenRow("05-05", "ChargebackReversed", "", "6.00"),
		} {
			r.expectFindings(r.runStatement("several", lines(adyenSettlement, row)), "unchecked LAMP")
		}
	})
	t.Run("the next month does not replace an open mismatch", func(t *testing.T) {
		r := rig{server, t}
		r.stripeShop("two")
		r.runStatement("two"+march, marchBalance(balanceRow("03-20", "dispute", "du_1", "-12.00", "lamp")))
		file := lines(stripeItemised, balanceRow("04-10", "dispute", "du_2", "-7.00", "lamp"))
		r.expectFindings(r.runStatement("two"+april, file), "open dispute_lost pi_lamp", "unchecked pi_lamp")
		r.approveAll("two")
		r.runStatement("two"+april, file)
		r.approveAll("two")
		equal(t, "entries", r.afterSale("two"), "reversal -12.00 03-20, reversal -7.00 04-10")
	})
	t.Run("a payment's row that is pasted twice has one dispute", func(t *testing.T) {
		r := rig{server, t}
		r.stripeShop("pasted")
		const lamp = "ch_lamp,2026-03-14 10:00:00,40.00,0.00,usd,true,,,,Paid,,,12.00,"
		r.runStatement("pasted"+march, lines(stripePayments+",Disputed Amount,Dispute Status",
			lamp+"lost", "ch_rug,2026-03-14 10:00:00,15.00,0.00,usd,true,,,,Paid,,,,", lamp+"under_review"))
		r.approveAll("pasted")
		equal(t, "taken back", r.Payment("pasted", "pi_lamp").Reversed().String(), "12.00")
	})
}

func TestChargesThatNoWebhookNamedStopARunThatEndsBeforeTheyWerePaid(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("shop", "stripe", apptest.WithoutKey).SendStripeEvent("evt_1", "payment_intent.succeeded", fmt.Sprintf(
		`{"id":"pi_lamp","object":"payment_intent","status":"succeeded","amount":4000,"amount_received":4000,"currency":"usd","created":%d}`, inMarch(14).Unix()))
	r.upload("shop", lines(stripePayments, "ch_lamp,2026-03-14 10:00:00,40.00,0.00,usd,true,,,,Paid,,")).Expect(http.StatusUnprocessableEntity, "pi_lamp")
}

func TestACaptureInAnotherPayoutIsNoDifference(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.customShop("shop")
	r.expectFindings(r.runStatement("shop", lines(adyenSettlement, adyenRow("04-02", "Settled", "", "10.00"))), "unchecked LAMP")
	r.expectFindings(r.runStatement("shop", lines(adyenSettlement, adyenRow("04-02", "Settled", "", "45.00"))), "open amount LAMP")
}
