package export

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"iter"
	"strconv"
	"testing"
	"time"
	_ "time/tzdata"

	"tallyhook/internal/payment"
)

// lastOfNovember is already December in Istanbul.
var lastOfNovember = time.Date(2026, time.November, 30, 21, 30, 0, 0, time.UTC)

func amount(text string) Value { return Amount(payment.MustAmount(text)) }

func stream(count int, row func(i int) Row) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for i := range count {
			if !yield(row(i), nil) {
				return
			}
		}
	}
}

func credits(t testing.TB, rows ...Row) Document {
	t.Helper()
	istanbul, err := time.LoadLocation("Europe/Istanbul")
	if err != nil {
		t.Fatal(err)
	}
	return Document{
		Title: "Credits", Filter: "Source shop, December 2026", Zone: istanbul, Author: "finance@example.com",
		Made: lastOfNovember.AddDate(0, 1, 5),
		Columns: []Column{
			{Name: "time", Title: "Time", Kind: KindTime},
			{Name: "order_id", Title: "Order id", Kind: KindID},
			{Name: "amount", Title: "Amount", Kind: KindAmount, TotalBy: "currency"},
			{Name: "currency", Title: "Currency"},
		},
		Rows: stream(len(rows), func(i int) Row { return rows[i] }),
	}
}

func credit(orderID string, value Value, currency string) Row {
	return Row{Time(lastOfNovember), Text(orderID), value, Text(currency)}
}

// awkwardCredits holds the values that spreadsheets and PDF libraries get wrong.
func awkwardCredits(t testing.TB) Document {
	return credits(t,
		credit("=1+1", amount("-5.00"), "USD"),
		credit("1234567890123456", amount("1.000000000000000001"), "ETH"),
		credit("9007199254740993", amount("1234.50"), "USD"),
		credit("İş — 订单 😀 Заказ {nb}", Amount(payment.Amount{}), "USD"),
		credit("007\x00\xff", amount("0.00000001"), "BTC"),
	)
}

// deliveries is a wide table with long ids.
func deliveries(t testing.TB, count int) Document {
	document := credits(t)
	document.Title = "Deliveries"
	document.Columns = []Column{
		{Name: "time", Title: "Time", Kind: KindTime}, {Name: "source", Title: "Source"}, {Name: "type", Title: "Type"},
		{Name: "event_id", Title: "Event id", Kind: KindID}, {Name: "order_id", Title: "Order id", Kind: KindID},
		{Name: "amount", Title: "Amount", Kind: KindAmount, TotalBy: "currency"}, {Name: "currency", Title: "Currency"},
		{Name: "verified", Title: "Verified", Kind: KindBool}, {Name: "code", Title: "Code", Kind: KindInteger},
		{Name: "latency_ms", Title: "Latency (ms)", Kind: KindInteger}, {Name: "decision", Title: "Decision"}, {Name: "reason", Title: "Reason"},
	}
	document.Rows = stream(count, func(i int) Row {
		hash := sha256.Sum256([]byte(strconv.Itoa(i)))
		return Row{
			Time(lastOfNovember.Add(time.Duration(i) * time.Second)), Text("main-shop"), Text("invoice.confirmed"),
			Text(fmt.Sprintf("evt_%x", hash[:8+12*(i%3)])), Text(fmt.Sprintf("ORD-2026-%07d", i)),
			amount(fmt.Sprintf("%d.%02d", i*37%5000, i%100)), Text([]string{"USD", "EUR", "USDT"}[i%3]),
			Bool(i%7 > 0), Integer(200), Integer(3 + i%40), Text([]string{"applied", "unknown_order"}[i%2]),
			Text([]string{"The payment moved from confirming to paid.", "The source requires orders, and this one is not registered yet."}[i%2]),
		}
	})
	return document
}

func write(t testing.TB, document Document, options Options) []byte {
	t.Helper()
	var out bytes.Buffer
	if _, err := Write(t.Context(), &out, document, options); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}
