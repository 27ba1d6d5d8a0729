package journal_test

import (
	"net/http"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/payment"
)

func TestEachKindOfMovementHasItsAccount(t *testing.T) {
	b := newBooks(t, inZone("Pacific/Auckland"))
	converted := moved("converted", payment.MovementPayment, "pi_2", "65.00 USD", "2.19", on(11, 3))
	converted.Charged = money("10000 JPY")
	b.readMovements(
		moved("sale", payment.MovementPayment, "pi_1", "100.00 USD", "3.20", on(11, 2)), converted,
		moved("refund", payment.MovementRefund, "pi_1", "-10.00 USD", "-0.30", on(11, 4)),
		moved("dispute", payment.MovementDispute, "pi_1", "-20.00 USD", "15.00", on(11, 5)),
		moved("fee", payment.MovementFee, "", "-2.00 USD", "0.40", on(11, 6)),
		moved("payout", payment.MovementPayout, "po_1", "-50.00 USD", "0.25", on(11, 7)),
		moved("other", payment.MovementOther, "", "7.00 EUR", "0", on(11, 8)),
		moved("nothing", payment.MovementOther, "", "0 USD", "0", on(11, 9)))
	b.readSpan(on(11, 1), on(11, 20), false)
	b.readBalance(on(11, 1), "500.00 USD")
	// Noon UTC is the next day in Auckland.
	b.expectJournal("",
		"11-02 M9 clearing 500, other -500",
		"11-03 M1 clearing 96.8, sales -100, fees 3.2",
		"11-04 M2 clearing 62.81, sales -65, fees 2.19",
		"11-05 M3 clearing -9.7, refunds 10, fees -0.3",
		"11-06 M4 clearing -35, disputes 20, fees 15",
		"11-07 M5 clearing -2.4, fees 2.4",
		"11-08 M6 clearing -50.25, in_transit 50, fees 0.25",
		"11-09 M7 EUR clearing 7, other -7")
	b.expectJournal("from=2025-11-04&to=2025-11-06", "11-04 M2 clearing 62.81, sales -65, fees 2.19", "11-05 M3 clearing -9.7, refunds 10, fees -0.3")
	b.expectJournal("month=2025-11&currency=eur&source=shop", "11-09 M7 EUR clearing 7, other -7")
	b.expectJournal("month=2025-10")
	b.Admin.Get("/exports/journal.csv").Expect(http.StatusOK, "other,Opening balances,,500.00,USD", "Payment pi_2: charged as 10000 JPY")
}

func TestASourceWithoutMovementsIsPostedFromItsEntries(t *testing.T) {
	b := newBooks(t, inZone("Asia/Kathmandu"))
	first, inTests := sale("pi_1", "100.00 USD", on(11, 2)), sale("pi_test", "5.00 USD", on(11, 2))
	lost := first
	inTests.Test, lost.At, lost.Disputes = true, on(11, 6), payment.Disputes{{ID: "dp_1", Money: money("20.00 USD"), Status: payment.DisputeLost}}
	b.shop.Send(first, refunded(first, "re_1", "10.00", on(11, 4)), lost)
	b.acceptLostDisputes()
	b.shop.Send(inTests)
	b.book("coins", "credit", "50.00", "USD", "0.00000750", "BTC", on(11, 7))
	b.book("coins", "credit", "30.00", "USD", "0.30", "USD", on(11, 8))
	b.book("coins", "reversal", "-30.00", "USD", "", "", on(11, 9))
	b.book("coins", "credit", "", "", "0.10", "USD", on(11, 10))
	want := []string{
		"11-02 E1 clearing 100, sales -100", "11-04 E2 clearing -10, refunds 10", "11-06 E3 clearing -20, disputes 20",
		"11-07 E5 clearing 50, sales -50", "11-07 E5F BTC clearing -0.0000075, fees 0.0000075",
		"11-08 E6 clearing 29.7, sales -30, fees 0.3", "11-09 E7 clearing -30, sales 30", "11-10 E8F clearing -0.1, fees 0.1",
	}
	b.expectJournal("", want...)
	expect.NoError(t, b.Reports.Fold(t.Context()))
	b.expectJournal("month=2025-11", want...)
	b.expectJournal("currency=BTC", want[4])
	b.As(auth.RoleFinance).Get("/journal").Expect(http.StatusOK, "Journal for November 2025", "1 entry has no known amount", "coins-1110", "Trial balance, BTC", "Clearing coins")
	b.Admin.Get("/exports/journal.csv?layout=hledger").Expect(http.StatusOK, "; Entries not posted because their amount is unknown: 1")
}

// book appends an entry that no simulated provider's webhook can make, with a payment of its own.
func (b books) book(source, kind, amount, currency, fee, feeCurrency string, at time.Time) {
	b.t.Helper()
	b.Exec(`
		WITH paid AS (
			INSERT INTO payments (source, payment_id, facts, standing, credited_currency, credited_at, via, event_key, confirmed, holds_order, version,
			                      first_seen_at, changed_at, order_id, state, test, currency, refunded_amount, payment_term)
			VALUES ($1, $1 || to_char($7::timestamptz, '-MMDD'), '{}', 'credited', $4, $7, 'webhook', '', false, false, 1, $7, $7, '', 'paid', false, $4, 0, 0) RETURNING id)
		INSERT INTO entries (payment, source, kind, amount, currency, test, booked_at, effective_at, via, event_key, confirmed, coin, provider_fee, provider_fee_currency, notifications)
		SELECT id, $1, $2, nullif($3, '')::numeric, $4, false, $7, $7, 'webhook', '', false, '', nullif($5, '')::numeric, $6, 0 FROM paid`,
		source, kind, amount, currency, fee, feeCurrency, at)
}

func TestAMovementTakesThePlaceOfItsOwnEntryAndNoOther(t *testing.T) {
	b := newBooks(t)
	first := sale("pi_1", "100.00 USD", on(11, 2))
	twice := refunded(refunded(first, "re_1", "10.00", on(11, 4)), "re_2", "10.00", on(11, 8))
	b.shop.Send(first, refunded(first, "re_1", "10.00", on(11, 4)), twice, sale("pi_2", "50.00 USD", on(11, 10)))
	b.readMovements(
		moved("second refund", payment.MovementRefund, "pi_1", "-10.00 USD", "0", on(11, 8)),
		moved("failed debit", payment.MovementPayment, "pi_2", "-50.00 USD", "0", on(11, 12)))
	b.expectJournal("", "11-02 E1 clearing 100, sales -100", "11-04 E2 clearing -10, refunds 10", "11-08 M1 clearing -10, refunds 10",
		"11-10 E4 clearing 50, sales -50", "11-12 M2 clearing -50, sales 50")

	b.readMovements(moved("sale", payment.MovementPayment, "pi_1", "100.00 USD", "3.00", on(11, 2)))
	b.readSpan(on(11, 1), on(11, 11), true)
	b.expectJournal("to=2025-11-11", "11-02 M3 clearing 97, sales -100, fees 3", "11-04 E2 clearing -10, refunds 10", "11-08 M1 clearing -10, refunds 10")
}

func TestARefundThatTheBooksSplitIsNotPostedBesideItsMovement(t *testing.T) {
	b := newBooks(t)
	paid := sale("pi_1", "100.00 USD", on(11, 2))
	b.shop.Send(paid)
	// The books get these entries when a running total overtakes word of its refunds.
	for _, amount := range []string{"-20", "-13", "-20"} {
		b.Exec(`INSERT INTO entries OVERRIDING SYSTEM VALUE SELECT (json_populate_record(e, json_build_object('id', (SELECT max(id) + 1 FROM entries), 'kind', 'refund', 'amount', $1::text))).*
			FROM entries e WHERE kind = 'credit'`, amount)
	}
	b.readMovements(moved("b", payment.MovementRefund, "pi_1", "-33.00 USD", "0", on(11, 2)), moved("a", payment.MovementRefund, "pi_1", "-20.00 USD", "0", on(11, 2)))
	b.expectJournal("", "11-02 M1 clearing -33, refunds 33", "11-02 M2 clearing -20, refunds 20", "11-02 E1 clearing 100, sales -100")
}

func TestRefundsThatTheBooksJoinedAreNotPostedBesideTheirMovements(t *testing.T) {
	b := newBooks(t)
	b.book("shop", "refund", "-30.00", "USD", "", "", on(11, 4))
	b.readMovements(moved("a", payment.MovementRefund, "shop-1104", "-10.00 USD", "0", on(11, 4).Add(-time.Hour)), moved("b", payment.MovementRefund, "shop-1104", "-20.00 USD", "0", on(11, 4)))
	b.expectJournal("", "11-04 M1 clearing -10, refunds 10", "11-04 M2 clearing -20, refunds 20")

	// The first of the two that were joined fails before the second is made.
	b.book("shop", "refund", "-10.00", "USD", "", "", on(11, 8))
	b.readMovements(moved("c", payment.MovementRefund, "shop-1108", "-5.00 USD", "0", on(11, 8)), moved("d", payment.MovementRefund, "shop-1108", "5.00 USD", "0", on(11, 8)),
		moved("e", payment.MovementRefund, "shop-1108", "-5.00 USD", "0", on(11, 8)))
	b.expectJournal("from=2025-11-08", "11-08 M3 clearing -5, refunds 5", "11-08 M4 clearing 5, refunds -5", "11-08 M5 clearing -5, refunds 5")
}

func TestAClosedMonthKeepsItsEntriesWhenTheirMovementsComeLate(t *testing.T) {
	b := newBooks(t)
	b.shop.Send(sale("pi_1", "100.00 USD", on(10, 2)), sale("pi_2", "50.00 USD", on(10, 3)), sale("pi_3", "20.00 USD", on(10, 4)))
	b.readMovements(moved("3", payment.MovementPayment, "pi_3", "20.00 USD", "1.00", on(10, 4)), moved("2", payment.MovementPayment, "", "50.00 USD", "2.00", on(10, 3)))
	b.closeMonth("2025-10")
	october := []string{"10-02 E1 clearing 100, sales -100", "10-03 M2 clearing 48, sales -50, fees 2", "10-03 E2 clearing 50, sales -50", "10-04 M1 clearing 19, sales -20, fees 1"}
	b.expectJournal("month=2025-10", october...)

	// A payment that was missed, the movement of another, and the payment that a stored movement belongs to.
	b.shop.Send(sale("pi_4", "8.00 USD", on(10, 5)))
	b.readMovements(moved("1", payment.MovementPayment, "pi_1", "100.00 USD", "3.00", on(10, 2)), moved("2", payment.MovementPayment, "pi_2", "50.00 USD", "2.00", on(10, 3)))
	late := []string{"11-25 M3 2025-10 clearing 97, sales -100, fees 3", "11-25 E1R 2025-10 clearing -100, sales 100", "11-25 E2R 2025-10 clearing -50, sales 50"}
	b.expectJournal("month=2025-10", october...)
	b.expectJournal("month=2025-11", append([]string{"11-25 E4 2025-10 clearing 8, sales -8"}, late...)...)

	// The adjustment takes effect in November, but having read November says nothing about it.
	b.SetClock(on(12, 5))
	b.readSpan(on(11, 1), on(12, 4), false)
	b.closeMonth("2025-11")
	b.readMovements(moved("4", payment.MovementPayment, "", "8.00 USD", "0.50", on(10, 5)))
	b.readSpan(on(10, 1), on(11, 1), false)
	b.expectJournal("month=2025-10", october...)
	b.expectJournal("month=2025-11", append([]string{"11-25 E4 2025-10 clearing 8, sales -8"}, late...)...)
	b.expectJournal("month=2025-12", "12-05 M4 2025-10 clearing 7.5, sales -8, fees 0.5", "12-05 E4R 2025-11 clearing -8, sales 8")
	b.expectSame("all dates", sums(b.export(""), "role"), map[string]string{"clearing": "171.5", "sales": "-178", "fees": "6.5"})
}

func TestAnAdjustmentIsNotPostedBesideItsMovement(t *testing.T) {
	b := newBooks(t)
	b.readMovements(moved("1", payment.MovementPayment, "", "100.00 USD", "3.00", on(10, 2)), moved("2", payment.MovementRefund, "", "-10.00 USD", "0", on(10, 4)))
	b.readSpan(on(10, 1), on(10, 20), false)
	b.closeMonth("2025-10")
	missed := sale("pi_1", "100.00 USD", on(10, 2))
	first := refunded(missed, "re_1", "10.00", on(10, 4))
	b.shop.Send(missed, first, refunded(first, "re_2", "5.00", on(10, 25)))
	b.expectJournal("", "10-02 M1 clearing 97, sales -100, fees 3", "10-04 M2 clearing -10, refunds 10", "11-25 E3 2025-10 clearing -5, refunds 5")
}

func TestTheOpeningBalanceReplacesWhatEntriesPutOnClearing(t *testing.T) {
	b := newBooks(t)
	b.shop.Send(sale("pi_1", "100.00 USD", on(9, 2)), sale("pi_2", "50.00 USD", on(9, 20)))
	b.readSpan(on(10, 1), on(11, 20), false)
	b.expectJournal("", "09-02 E1 clearing 100, sales -100", "09-20 E2 clearing 50, sales -50")
	b.readBalance(on(11, 20), "48.00 USD")
	october := []string{"10-01 T clearing -150, other 150", "10-01 M1 clearing 48, other -48"}
	b.expectJournal("month=2025-10", october...)

	// September is still open, and changes. October does not, and clearing still ends at the provider's balance.
	b.closeMonth("2025-10")
	b.shop.Send(sale("pi_0", "7.00 USD", on(9, 1)))
	b.SetClock(on(11, 26))
	b.readMovements(moved("2", payment.MovementPayment, "pi_2", "50.00 USD", "2.00", on(9, 20)))
	b.readSpan(on(9, 10), on(10, 1), false)
	b.expectJournal("month=2025-10", october...)
	b.expectFormsAgree("month=2025-11", b.export("month=2025-11"))
	b.expectSame("all dates", sums(b.export(""), "role"), map[string]string{"clearing": "48", "sales": "-157", "fees": "2", "other": "107"})
}

func TestAMatchMovesAPayoutToTheBank(t *testing.T) {
	b := newBooks(t)
	for i, id := range []string{"po_short", "po_over", "po_failed"} {
		b.readPayout(id, "100.00 USD", payment.PayoutPaid, on(11, 1+i))
		b.readMovements(moved(id, payment.MovementPayout, id, "-100.00 USD", "0", on(11, 1+i)))
	}
	b.match("po_short", "95.00", on(11, 4))
	b.match("po_over", "101.00", on(11, 5))
	b.match("po_failed", "99.00", on(11, 6))
	b.readPayout("po_failed", "100.00 USD", payment.PayoutFailed, on(11, 3))
	b.readMovements(moved("back", payment.MovementPayout, "po_failed", "100.00 USD", "0", on(11, 8)))
	b.match("po_failed", "-99.00", on(11, 9))
	b.expectJournal("from=2025-11-04",
		"11-04 B1 bank 95, in_transit -100, fees 5", "11-05 B2 bank 101, in_transit -100, other -1", "11-06 B3 bank 99, in_transit -100, fees 1",
		"11-08 M4 clearing 100, in_transit -100", "11-09 B4 bank -99, in_transit 100, fees -1")
	// Xero's own bank feed takes the 196 that arrived out of transit.
	b.expectSame("Xero", sums(b.export("layout=xero"), "Description"),
		map[string]string{"Clearing shop": "-200", "Payouts in transit": "196", "Payment fees": "5", "Other provider activity": "-1"})
	b.unmatch("po_over")
	b.expectJournal("from=2025-11-05&to=2025-11-06")
}

func TestAClosedMonthKeepsAMatchAndThePayoutThatItStoodInFor(t *testing.T) {
	b := newBooks(t)
	b.readPayout("po_1", "100.00 USD", payment.PayoutPaid, on(10, 1))
	b.match("po_1", "95.00", on(10, 3))
	october := []string{"10-03 B1P clearing -100, in_transit 100", "10-03 B1 bank 95, in_transit -100, fees 5"}
	b.expectJournal("", october...)
	b.closeMonth("2025-10")
	b.readMovements(moved("1", payment.MovementPayout, "po_1", "-100.00 USD", "0", on(10, 1)))
	b.SetClock(on(11, 26))
	b.unmatch("po_1")
	b.expectJournal("month=2025-10", october...)
	b.expectJournal("month=2025-11", "11-25 M1 2025-10 clearing -100, in_transit 100", "11-25 B1PR 2025-10 clearing 100, in_transit -100",
		"11-26 B1R 2025-10 bank -95, in_transit 100, fees -5")
}

func TestAPayoutInASpanThatWasReadNeedsNoStandIn(t *testing.T) {
	b := newBooks(t)
	b.readPayout("po_1", "100.00 USD", payment.PayoutPaid, on(11, 2))
	b.readMovements(moved("unnamed", payment.MovementPayout, "", "-100.00 USD", "0", on(11, 2)))
	b.readSpan(on(11, 1), on(11, 3), false)
	b.match("po_1", "100.00", on(11, 4))
	b.expectJournal("", "11-02 M1 clearing -100, in_transit 100", "11-04 B1 bank 100, in_transit -100")
}

func TestOnlyFinanceAndAdminsSeeTheJournal(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	support := s.As(auth.RoleSupport)
	for _, path := range []string{"/journal", "/journal/files?layout=xero", "/journal/settings", "/exports/journal.csv"} {
		support.Get(path).Expect(http.StatusForbidden)
	}
	support.Post("/journal/settings", nil).Expect(http.StatusForbidden)
	token := s.Client(auth.RoleSupport)
	token.Get("/exports/journal.csv?layout=hledger").Expect(http.StatusForbidden)
	token.Get("/journal/settings").Expect(http.StatusForbidden)
	token.Send(http.MethodPut, "/journal/settings", "{}").Expect(http.StatusForbidden)
	s.As(auth.RoleFinance).Get("/journal").Expect(http.StatusOK, "No postings in this period")
}
