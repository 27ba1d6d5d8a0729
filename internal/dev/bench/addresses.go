package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/audit"
	"tallyhook/internal/bank"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/orders"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/reports"
)

// list is a page with filters. It is timed with none, with each choice of each filter, and with the queries.
type list struct {
	path    string
	filters []listing.Parameter
	// queries give common, rare and absent values for the filters that take text, and the mixes that are hardest to index.
	queries string
}

// Queries that many lists share.
const (
	bySource  = ` source=shop source=donations source=absent `
	byTime    = ` cursor={deep} from={day}&to={nextday} to=2001-01-01 `
	byPayment = ` payment_id={payment} payment_id=absent order_id={order} order_id=absent q={ORDER} q={email} q=absent `
	byPeriod  = ` month={month} from={day}&to={nextday} month={month}&source=shop month={month}&source=donations `
)

func lists() []list {
	return slices.Concat(paymentLists(), moneyLists(), []list{
		{"/reconciliations", listing.Describe(reconcile.ReadFilter), bySource + byTime + `source=shop&status=cancelled`},
		{"/api/v1/alerts", listing.Describe(alerts.ReadFilter), bySource + byTime},
		{"/tasks", nil, `cursor={deep}`},
		{"/audit", listing.Describe(audit.ReadFilter), byTime + `
			user=finance@example.com user=absent@example.com actor=token:shop actor=finance@example.com actor=absent action=order.register
			action=mismatch.dismiss action=absent subject=order+{order} subject=absent actor=token:shop&action=mismatch.dismiss
			user=finance@example.com&action=order.register`},
	})
}

func paymentLists() []list {
	return []list{
		{"/deliveries", listing.Describe(deliveries.ReadFilter), bySource + byTime + byPayment + `
			type=invoice.paid type=invoice.refunded type=absent code=200 code=400&cursor={deep} code=413 id={delivery} received_at={time}
			event_id={event} event_id=absent recovered_by=1 recovered_by=999999 batch_id=1 batch_id=2
			latency_ms=1.6 latency_ms={latency} latency_ms=30 latency_ms=9000 latency_ms=1.6&cursor={deep} latency_ms=1.6&status=failed
			source=donations&decision=repeat&type=invoice.paid source=shop&status=rejected&decision=applied recovered=true&status=failed`},
		{"/payments", listing.Describe(ledger.ReadPaymentFilter), bySource + byTime + byPayment + `
			customer_email={email} customer_email=absent@example.com subscription_id=absent last4={last4} last4={last4}&state=expired
			amount=49.90 amount=1.23 amount=49.90&source=donations q=49.90 paid_from={day}&paid_to={nextday} paid_to=2001-01-01
			paid_from=2001-01-01&amount=1.23 paid_from=2001-01-01&last4={last4} paid_from=2001-01-01&from={day}&to={nextday}`},
		{"/orders", listing.Describe(orders.ReadFilter), bySource + byTime + `q={ORDER} q=absent`},
		{"/notifications", listing.Describe(notify.ReadFilter), bySource + byTime + `
			destination=shop destination=absent type=payment.credited type=payment.reversed q={ORDER} q=absent source=donations&status=failed`},
		{"/mismatches", listing.Describe(mismatches.ReadFilter), bySource + byTime + byPayment + `run=1 run=2`},
		{"/refunds", listing.Describe(ledger.ReadRefundFilter), bySource + byTime + byPayment + `q={refund}`},
		{"/disputes", listing.Describe(ledger.ReadDisputeFilter), bySource + byTime + byPayment},
		{"/credits", listing.Describe(ledger.ReadEntryFilter), bySource + byTime + byPayment + `
			currency=USD currency=EUR adjusts={month} adjusts=2001-01 by=effective&from={day}&to={nextday} kind=all&with=known_amount
			with=network_fee&unit=USDT with=network_fee&unit=BTC with=network_fee&unit=ETH with=network_fee&source=marketplace
			with=network_fee&unit=BTC&by=effective&to={day} with=overpaid&unit=BTC with=overpaid&cursor={deep} with=provider_fee&unit=EUR
			with=provider_fee&source=shop with=network_fee&source=donations movement=payment&source=shop&by=effective&from={day}&to={nextday}`},
	}
}

func moneyLists() []list {
	// The other parameters of a journal choose an export's file, and filter nothing.
	journal := slices.DeleteFunc(listing.Describe(reports.ReadJournalQuery), func(p listing.Parameter) bool {
		return p.Name == "layout" || p.Name == "part" || p.Name == "version"
	})
	return []list{
		{"/movements", listing.Describe(payouts.ReadMovementFilter), bySource + byTime + `
			currency=USD currency=EUR charged_currency=USD charged_currency=EUR charged_currency=JPY payout_id={payout} payout_id=absent
			q={payment} q=absent with=fee&source=shop with=fee&kind=refund payout_id={payout}&kind=dispute`},
		{"/payouts", listing.Describe(payouts.ReadFilter), bySource + byTime + `
			currency=USD currency=EUR q={payout} q=absent arrival_from={day}&arrival_to={nextday}`},
		{"/bank", listing.Describe(bank.ReadLineFilter), byTime + `
			account=main account=absent currency=USD currency=EUR q=supplier q=payout q=12.34 q=absent statement=1 statement=999`},
		{"/bank/statements", listing.Describe(bank.ReadStatementFilter), `account=main account=absent`},
		{"/reports", listing.Describe(reports.ReadQuery), byPeriod + `from=2020-01-01&to={day}`},
		{"/month-end", nil, `month={month} month={month}&source=shop month={month}&source=donations`},
		{"/journal", journal, byPeriod + `month={month}&currency=USD month={month}&currency=EUR`},
		{"/exports", nil, `month={month}&source=shop`},
	}
}

// otherPages are the pages that are not lists.
const otherPages = `
	/ /?range=30d /sources /destinations /alerts
	/search?q={email} /search?q={last4} /search?q=49.90 /search?q={ORDER} /search?q={event} /search?q={payout} /search?q=absent
	/deliveries/{delivery} /payments/{source}/{payment} /mismatches/1 /reconciliations/1 /audit/1 /payouts/{source}/{payout}
	/month-end/{month}/differences?source=shop&currency=USD&kind=payment`

// addresses fails if one of the list's filters would go untimed.
func (l list) addresses() ([]string, error) {
	addresses := []string{l.path}
	for _, filter := range l.filters {
		for _, choice := range filter.Choices {
			addresses = append(addresses, l.path+"?"+filter.Name+"="+choice)
		}
	}
	for query := range strings.FieldsSeq(l.queries) {
		addresses = append(addresses, l.path+"?"+query)
	}
	for _, filter := range l.filters {
		if !strings.Contains(strings.ReplaceAll(strings.Join(addresses, " "), "?", "&"), "&"+filter.Name+"=") {
			return nil, fmt.Errorf("no query of %s uses its filter %s", l.path, filter.Name)
		}
	}
	return addresses, nil
}

// pageAddresses are the pages to time. Each request fills the {placeholders} from a different random payment.
func pageAddresses() ([]string, error) {
	all := strings.Fields(otherPages)
	for _, l := range lists() {
		addresses, err := l.addresses()
		if err != nil {
			return nil, err
		}
		all = append(all, addresses...)
	}
	return all, nil
}

func (h history) fillIn(address string, n int) string {
	p, at := h.payment(n), h.timeOf(n)
	return strings.NewReplacer(
		"{deep}", listing.Cursor{Time: at}.String(), "{month}", at.Format("2006-01"), "{time}", p.at,
		"{day}", at.Format(time.DateOnly), "{nextday}", at.AddDate(0, 0, 1).Format(time.DateOnly),
		"{email}", p.email(), "{last4}", p.last4(), "{refund}", h.payment(n-n%50+2).refundID(), "{payout}", p.payoutID(),
		"{source}", p.source, "{payment}", p.id, "{order}", p.orderID, "{ORDER}", strings.ToUpper(p.orderID),
		"{event}", storedEventID(2*n), "{delivery}", fmt.Sprint(2*n), "{latency}", fmt.Sprint(float64(storedLatency(2*n))/1000),
	).Replace(address)
}
