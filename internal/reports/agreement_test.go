package reports_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
)

func pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

// randomMoment falls from late August to late November 2026, and mostly on or next to the edge of a bucket.
func randomMoment(random *rand.Rand) time.Time {
	moment := at("2026-08-28T00:00:00Z").Add(time.Duration(random.Int64N(90*24*3600)) * time.Second)
	return moment.Truncate(pick(random, time.Second, 15*time.Minute, time.Hour, 24*time.Hour)).Add(pick(random, 0, -time.Microsecond))
}

func randomEntries(random *rand.Rand, count int) (entries []entry) {
	for range count {
		e := entry{
			at: randomMoment(random), source: pick(random, "shop", "eu"), currency: pick(random, "USD", "USD", "JPY", "ETH", ""),
			kind:   pick(random, "credit", "credit", "credit", "refund", "reversal", "correction", "reinstatement"),
			amount: decimal.New(random.Int64N(1e7), pick[int32](random, 0, -2, -18)).String(), test: random.IntN(10) == 0,
		}
		switch {
		case random.IntN(15) == 0:
			e.amount = ""
		case e.kind == "refund" || e.kind == "reversal":
			e.amount = "-" + e.amount
		case e.kind == "credit":
			e.fee = pick(random, "", "0", "0.5")
		}
		entries = append(entries, e)
	}
	return entries
}

func number(text string) decimal.Decimal {
	value, _ := decimal.NewFromString(strings.ReplaceAll(text, ",", "")) // An empty cell adds nothing.
	return value
}

// nets is a sum for each currency. It prints in order, without trailing zeros.
type nets map[string]decimal.Decimal

func (n nets) add(currency, amount string) {
	if currency != "" && amount != "" {
		n[currency] = n[currency].Add(number(amount))
	}
}

// The zones have a quarter-hour offset, a half-hour change of the clocks, and a day without a midnight.
func TestPageExportsAndRowsAgree(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 2026))
	first := apptest.Start(t)
	entries := randomEntries(random, 1200)
	book(first, entries[:500]...)
	apptest.Must(0, first.Reports.Fold(t.Context()))(t)
	book(first, entries[500:900]...)
	apptest.Must(0, first.Reports.Fold(t.Context()))(t)
	email, password := first.User(auth.RoleFinance)
	first.Stop()

	for i, name := range []string{"Asia/Kathmandu", "Australia/Lord_Howe", "America/Santiago"} {
		s, zone := first.Another(inZone(name)), apptest.Must(time.LoadLocation(name))(t)
		visitor := dashboardtest.NewVisitor(t, s.URL)
		visitor.SignIn(email, password)
		booked := entries[:1000+100*i]
		book(s, booked[len(booked)-100:]...) // These are not folded yet.
		for round := range 2 {
			month := time.Month(9 + random.IntN(3))
			from, to := time.Date(2026, month, 1, 0, 0, 0, 0, zone), time.Date(2026, month+1, 1, 0, 0, 0, 0, zone)
			query := url.Values{"month": {from.Format("2006-01")}}
			if round%2 == 1 {
				from = randomMoment(random)
				to = from.Add(time.Duration(1+random.Int64N(150*24*60)) * time.Minute)
				query = url.Values{"from": {from.Format(time.RFC3339Nano)}, "to": {to.Format(time.RFC3339Nano)}}
			}
			source := pick(random, "", "shop")
			query.Set("source", source)
			checkAgreement(t, s, visitor, query.Encode(), slices.DeleteFunc(slices.Clone(booked), func(e entry) bool {
				return e.test || e.at.Before(from) || !e.at.Before(to) || (source != "" && e.source != source)
			}))
		}
		s.Stop()
	}
}

func checkAgreement(t *testing.T, s *apptest.Server, visitor *dashboardtest.Visitor, query string, entries []entry) {
	t.Helper()
	expected, unknown := nets{}, int64(0)
	for _, e := range entries {
		if expected.add(e.currency, e.amount); e.amount == "" || e.currency == "" {
			unknown++
		}
	}
	found := map[string]nets{"API": {}, "days": {}, "page": {}, "report.csv": {}, "rows": {}, "summary sheet": {}}
	r := getReport(s, query)
	want(t, "unknown amounts in "+query, r.UnknownPayments+r.UnknownChanges, unknown)
	for _, total := range r.Currencies {
		found["API"].add(total.Currency, total.Net.String())
	}
	for _, day := range r.Series {
		for _, total := range day.Currencies {
			found["days"].add(total.Currency, total.Net.String())
		}
	}
	for _, row := range getCSV(t, s, "report.csv?"+query) {
		found["report.csv"].add(row["currency"], row["net"])
	}
	all := url.Values{"from": {r.From}, "to": {r.To}, "source": {apptest.Must(url.ParseQuery(query))(t).Get("source")}, "kind": {"all"}, "mode": {"live"}}.Encode()
	rows := getCSV(t, s, "credits.csv?"+all)
	want(t, "rows of "+query, len(rows), len(entries))
	for _, row := range rows {
		found["rows"].add(row["currency"], row["amount"])
	}
	for _, line := range getSheet(t, s, "credits.xlsx?summary=true&"+all, "Summary") {
		if _, isTotal := expected[append(line, "")[0]]; isTotal {
			found["summary sheet"].add(line[0], line[2])
		}
	}
	for _, link := range links(visitor.Get("/reports?"+query).Expect(http.StatusOK).Body, "/credits?") {
		filter := apptest.Must(url.Parse(link[0]))(t).Query()
		if filter.Get("kind") == "all" && filter.Get("with") == "known_amount" {
			found["page"].add(filter.Get("currency"), link[1])
		}
		checkFigure(t, link[1], filter, getCSV(t, s, "credits.csv?"+filter.Encode()))
	}
	for where, sums := range found {
		want(t, fmt.Sprint(where, " of ", query, " in ", s.Zone), fmt.Sprint(sums), fmt.Sprint(expected))
	}
}

// checkFigure wants a figure on the page to be the number or the sum of the rows that it opens.
func checkFigure(t *testing.T, shown string, filter url.Values, rows []record) {
	t.Helper()
	column, sum := "amount", decimal.Zero
	if filter.Get("with") == "network_fee" {
		column = "network_fee"
	}
	for _, row := range rows {
		sum = sum.Add(number(row[column]))
	}
	if figure := strings.Fields(shown)[0]; figure != strconv.Itoa(len(rows)) && !number(figure).Equal(sum) {
		t.Errorf("%q opens %d rows that add up to %s: %s", shown, len(rows), sum, filter.Encode())
	}
}
