package bench

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"tallyhook/internal/platform/listing"
)

const historySpan = 365 * 24 * time.Hour

var historySources = []string{"shop", "marketplace", "subscriptions", "donations"}

// history is a year of made-up traffic. Each payment has two deliveries, a credit and a notification.
// One in five has a registered order, one in 50 a refund, one in 1,000 a dispute and one in 2,000 a mismatch.
type history struct {
	deliveries int
	end        time.Time
}

// storedPayment is the nth payment of a history, counting from 1.
type storedPayment struct {
	n                   int
	source, id, orderID string
	at                  string
}

func scatter(n int) uint64 { return rand.NewPCG(uint64(n), 1).Uint64() }

func storedEventID(delivery int) string { return fmt.Sprintf("evt_%016x", scatter(-delivery)) }

func (h history) payments() int { return h.deliveries / 2 }

func (h history) timeOf(payment int) time.Time {
	return h.end.Add(-historySpan / time.Duration(h.payments()) * time.Duration(h.payments()-payment)).UTC()
}

func (h history) payment(n int) storedPayment {
	// The sources get 90%, 9%, 0.99% and 0.01% of the payments.
	source := historySources[0]
	for i, every := range []int{10, 100, 10_000} {
		if n%every == 0 {
			source = historySources[i+1]
		}
	}
	id := paymentID(scatter(n))
	return storedPayment{n: n, source: source, id: id, orderID: orderOf(id), at: h.timeOf(n).Format(time.RFC3339Nano)}
}

func (p storedPayment) email() string { return fmt.Sprintf("customer%d@example.com", p.n/3) }

func (p storedPayment) last4() string { return fmt.Sprintf("%04d", scatter(p.n/3)%10_000) }

func (p storedPayment) refunded() bool { return p.n%50 == 2 }

func (p storedPayment) refundID() string { return "re" + strings.TrimPrefix(p.id, "inv") }

// dispute is the status of the payment's dispute, or empty.
func (p storedPayment) dispute() string {
	switch {
	case p.n%20_000 == 4:
		return "open"
	case p.n%1000 == 4:
		return "won"
	}
	return ""
}

// afterSale is the end of the payment's facts as the release wrote them, and its refunded amount.
func (p storedPayment) afterSale() (facts, refunded string) {
	switch {
	case p.refunded():
		return `,"refunds":{"` + p.refundID() + `":"10.00"}`, "10.00"
	case p.dispute() != "":
		return `,"dispute":"` + p.dispute() + `"`, "0"
	}
	return "", "0"
}

// extras are a credit's coin, network fee, overpayment, provider fee and that fee's currency.
func (p storedPayment) extras() string {
	switch {
	case p.source == "marketplace":
		return `|\N|\N|1.75|USD`
	case p.n%5000 == 5:
		return `BTC|0.00001|\N|\N|`
	case p.n%2000 == 6:
		return `USDT|0.50|1.20|\N|`
	}
	return `USDT|0.50|\N|\N|`
}

// storedLatency is in microseconds. It is log-normal, with a median of 3 ms and a 99th percentile of 19.
func storedLatency(delivery int) int {
	return int(3000 * math.Exp(0.8*rand.New(rand.NewPCG(uint64(delivery), 2)).NormFloat64()))
}

// storedDelivery is one of a payment's two deliveries.
type storedDelivery struct {
	id                                   int
	eventID, eventType, status, decision string
	code                                 int
}

func (p storedPayment) deliveries() [2]storedDelivery {
	paid := storedDelivery{2 * p.n, storedEventID(2 * p.n), "invoice.paid", "processed", "applied", 200}
	other := storedDelivery{2*p.n - 1, storedEventID(2*p.n - 1), "invoice.confirming", "processed", "applied", 200}
	switch {
	case p.n%50_000 == 7:
		other.eventType, other.status, other.decision = "invoice.refunded", "failed", "malformed"
	case p.n%500 == 3:
		other.eventType, other.status, other.decision, other.code = "invoice.paid", "rejected", "bad_signature", 400
	case p.n%7 == 0:
		other.eventID, other.eventType, other.decision = paid.eventID, "invoice.paid", "repeat"
	case p.n%11 == 0:
		other.decision = "stale"
	case p.n%13 == 0:
		other.eventType = "invoice.underpaid"
	}
	return [2]storedDelivery{other, paid}
}

// table is how to write one table's share of a payment, in COPY's text format.
type table struct {
	name, columns string
	write         func(io.Writer, storedPayment)
}

func row(w io.Writer, format string, args ...any) {
	// The writer keeps its first error for the flush.
	_, _ = fmt.Fprintf(w, strings.ReplaceAll(format, "|", "\t")+"\n", args...)
}

func perDelivery(write func(io.Writer, storedPayment, storedDelivery)) func(io.Writer, storedPayment) {
	return func(w io.Writer, p storedPayment) {
		for _, d := range p.deliveries() {
			write(w, p, d)
		}
	}
}

func every(n int, write func(io.Writer, storedPayment)) func(io.Writer, storedPayment) {
	return func(w io.Writer, p storedPayment) {
		if p.n%n == 1 {
			write(w, p)
		}
	}
}

// releaseTables are written in the release's columns, which every later schema accepts too.
func releaseTables(withPaidAt bool) []table {
	return append(deliveryTables(), bookTables(withPaidAt)...)
}

func deliveryTables() []table {
	return []table{
		{"deliveries", "id, received_at, source, type, status, decision, code, secret, latency_us, size, reason, event_id, payment_id, order_id, reported_state, terms",
			perDelivery(func(w io.Writer, p storedPayment, d storedDelivery) {
				row(w, "%d|%s|%s|%s|%s|%s|%d|1|%d|860|Credited 49.90 USD.|%s|%s|%s|paid|{%d,%d,%d}", d.id, p.at, p.source, d.eventType, d.status,
					d.decision, d.code, storedLatency(d.id), d.eventID, p.id, p.orderID, listing.Term(d.eventID), listing.Term(p.id), listing.Term(p.orderID))
			})},
		{"delivery_requests", "delivery_id, remote_addr, headers, body", perDelivery(func(w io.Writer, p storedPayment, d storedDelivery) {
			row(w, `%d|127.0.0.1:50000|Content-Type: application/json\nCm-Signature: t=1767225600,v1=%064d\n|%s`, d.id, 0, eventBody(d.eventID, d.eventType, p.id))
		})},
		{"delivery_terms", "term, delivery_id", perDelivery(func(w io.Writer, p storedPayment, d storedDelivery) {
			for _, term := range listing.Terms(d.eventID, p.id, p.orderID) {
				row(w, "%d|%d", term, d.id)
			}
		})},
		{"events", "delivery_id, key, source", perDelivery(func(w io.Writer, p storedPayment, d storedDelivery) {
			if d.decision == "applied" || d.decision == "stale" {
				row(w, "%d|%s|%s", d.id, d.eventID, p.source)
			}
		})},
	}
}

// paymentTable can add the one column that an upgrade would fill in.
func paymentTable(withPaidAt bool) table {
	columns := `id, source, payment_id, facts, standing, credited_amount, credited_currency, credited_at, via, event_key, confirmed, holds_order,
		version, first_seen_at, changed_at, order_id, state, test, amount, currency, refunded_amount, booked_refund, created_at, payment_term, order_term`
	format := `%d|%s|%s|{"payment_id":"%[3]s","order_id":"%[4]s","state":"paid","status":"paid","price":{"amount":"49.90","currency":"USD"},` +
		`"coin":"USDT","due":"50.40","received":"50.40","network_fee":"0.50"%[9]s}|credited|49.90|USD|%[5]s|webhook|%[6]s|f|t|1|%[5]s|%[5]s|%[4]s|paid|f|` +
		`49.90|USD|%[10]s|%[10]s|%[5]s|%[7]d|%[8]d`
	if withPaidAt {
		columns, format = columns+", paid_at", format+"|%[5]s"
	}
	return table{"payments", columns, func(w io.Writer, p storedPayment) {
		facts, refunded := p.afterSale()
		row(w, format, p.n, p.source, p.id, p.orderID, p.at, storedEventID(2*p.n), listing.Term(p.id), listing.Term(p.orderID), facts, refunded)
	}}
}

func bookTables(withPaidAt bool) []table {
	return []table{
		paymentTable(withPaidAt),
		{"entries", `payment, source, kind, amount, currency, test, booked_at, via, event_key, confirmed, notifications,
			coin, network_fee, overpaid, provider_fee, provider_fee_currency`,
			func(w io.Writer, p storedPayment) {
				row(w, "%d|%s|credit|49.90|USD|f|%s|webhook|%s|f|1|"+p.extras(), p.n, p.source, p.at, storedEventID(2*p.n))
				if p.refunded() {
					row(w, `%d|%s|refund|-10.00|USD|f|%s|webhook||f|0||\N|\N|\N|`, p.n, p.source, p.at)
				}
			}},
		{"notifications", "id, created_at, destination, source, type, payment_id, order_id, event_id, payment_term, order_term, forwarded, status, next_attempt_at, attempts, url, code",
			func(w io.Writer, p storedPayment) {
				status := "delivered"
				if p.n%20_000 == 1 {
					status = "failed"
				}
				row(w, `msg_%016x|%s|shop|%s|payment.credited|%s|%s||%d|%d|f|%s|\N|1|http://127.0.0.1:1/shop|200`,
					p.n, p.at, p.source, p.id, p.orderID, listing.Term(p.id), listing.Term(p.orderID), status)
			}},
		{"orders", "order_id, amount, currency, status, source, payment_id, customer, created_at, updated_at, order_term", every(5, func(w io.Writer, p storedPayment) {
			row(w, "%s|49.90|USD|paid||||%s|%[2]s|%d", p.orderID, p.at, listing.Term(p.orderID))
		})},
		{"audit_entries", "at, actor, action, subject, reason", every(5, func(w io.Writer, p storedPayment) {
			row(w, "%s|token:shop|order.register|order %s|", p.at, p.orderID)
		})},
		{"mismatches", `kind, subject, against, state, source, payment_id, order_id, summary, amount, currency, ours, theirs, fingerprint, cause, via,
			opened_at, closed_by, reason, first_approver, payment_term, order_term`, every(2000, func(w io.Writer, p storedPayment) {
			row(w, "flagged|payment/staff/%s/%s|staff|open|%[1]s|%[2]s|%[3]s|Flagged.|49.90|USD|{}|{}|||staff|%[4]s||||%[5]d|%[6]d",
				p.source, p.id, p.orderID, p.at, listing.Term(p.id), listing.Term(p.orderID))
		})},
	}
}
