package bank_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tallyhook/internal/api"
	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/payment"
)

// desk is a server on 20 March 2026, with the source "shop".
type desk struct {
	*apptest.Server
	t testing.TB
}

func newDesk(t testing.TB, options ...apptest.Option) desk {
	d := desk{apptest.Start(t, options...), t}
	d.SetClock(time.Date(2026, 3, 20, 12, 0, 0, 0, time.UTC))
	d.Connect("shop", "stripe", apptest.WithoutKey)
	return d
}

// due is a paid payout in dollars, due on a day of March.
func due(id, amount string, day int, changes ...func(*payment.Payout)) payment.Payout {
	p := apptest.Payout(id, amount, "USD", fmt.Sprintf("2026-03-%02d", day))
	for _, change := range changes {
		change(&p)
	}
	return p
}

func traced(reference string) func(*payment.Payout) {
	return func(p *payment.Payout) { p.Reference = reference }
}

// failing makes a payout fail some days after its arrival date, or before it.
func failing(days int) func(*payment.Payout) {
	return func(p *payment.Payout) {
		p.Status, p.FailedAt = payment.PayoutFailed, p.ArrivalDate.AddDate(0, 0, days)
	}
}

// read stores payouts and reviews them, as a run does.
func (d desk) read(list ...payment.Payout) {
	d.t.Helper()
	d.SavePayouts("shop", list...)
	expect.NoError(d.t, d.Bank.Review(d.t.Context()))
}

// upload sends a statement of lines such as "03-04,100.00,USD,text".
func (d desk) upload(account string, lines ...string) {
	d.t.Helper()
	d.UploadStatement(account, "2026-"+strings.Join(lines, "\n2026-"))
}

// expectMatches compares the matches that stand, each as "payout=text of its line".
func (d desk) expectMatches(want string) {
	d.t.Helper()
	pgtest.Expect(d.t, d.Pool, `
		SELECT coalesce(string_agg(payout_id || '=' || text, ', ' ORDER BY payout_id, returned), '')
		FROM bank_matches JOIN payouts ON payouts.id = payout JOIN bank_lines ON bank_lines.id = line WHERE unmatched_at IS NULL`, want)
}

func (d desk) lineID(text string) int64 {
	return d.Scalar(`SELECT id FROM bank_lines WHERE text = $1`, text)
}

func (d desk) match(payoutID, lineText, fields string) apitest.Reply {
	return d.Admin.Send(http.MethodPost, "/payouts/shop/"+payoutID+"/matches", fmt.Sprintf(`{"line_id":%d%s}`, d.lineID(lineText), fields))
}

// onMatch acts on the latest match of a line.
func (d desk) onMatch(payoutID, lineText, verb, body string) apitest.Reply {
	id := d.Scalar(`SELECT max(id) FROM bank_matches WHERE line = $1`, d.lineID(lineText))
	return d.Admin.Send(http.MethodPost, fmt.Sprintf("/payouts/shop/%s/matches/%d/%s", payoutID, id, verb), body)
}

func (d desk) reset() {
	d.Exec(`TRUNCATE bank_accounts, payouts CASCADE`)
}

func TestAPayoutIsMatchedByItselfOnlyWithoutDoubt(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	const trace = "091000019876543"
	for name, test := range map[string]struct {
		payouts []payment.Payout
		lines   []string
		want    string
	}{
		"the edges of the window": {
			[]payment.Payout{due("a", "1", 9), due("b", "2", 9), due("c", "3", 9), due("d", "4", 9)},
			[]string{"03-06,1.00,USD,early", "03-14,2.00,USD,late", "03-05,3.00,USD,too early", "03-15,4.00,USD,too late"}, "a=early, b=late",
		},
		"another currency, sign or amount": {[]payment.Payout{due("a", "100", 9)}, []string{"03-09,100.00,EUR,x", "03-09,-100.00,USD,y", "03-09,99.99,USD,z"}, ""},
		"money that the provider collects": {[]payment.Payout{due("a", "-40", 9)}, []string{"03-09,40.00,USD,in", "03-09,-40.00,USD,out"}, "a=out"},
		"two lines":                        {[]payment.Payout{due("a", "100", 9)}, []string{"03-09,100.00,USD,STRIPE", "03-10,100.00,USD,Transfer"}, ""},
		"two payouts":                      {[]payment.Payout{due("a", "100", 9), due("b", "100", 10)}, []string{"03-09,100.00,USD,STRIPE"}, ""},
		"equal payouts a week apart":       {[]payment.Payout{due("a", "100", 2), due("b", "100", 9)}, []string{"03-03,100.00,USD,x", "03-09,100.00,USD,y"}, "a=x, b=y"},
		"a reference, and then the rest": {
			[]payment.Payout{due("a", "100", 9), due("b", "100", 9, traced(trace))},
			[]string{"03-09,100.00,USD,STRIPE", "03-09,100.00,USD,TRACE#" + trace}, "a=STRIPE, b=TRACE#" + trace,
		},
		"the id as a bank writes it, at any date": {[]payment.Payout{due("po_1NxYz8Ab", "100", 9)}, []string{"01-02,100.00,USD,/PO 1NXYZ8AB/"}, "po_1NxYz8Ab=/PO 1NXYZ8AB/"},
		"part of a longer word":                   {[]payment.Payout{due("po_1NxYz8Ab", "100", 1)}, []string{"03-19,100.00,USD,po_1NxYz8Abc"}, ""},
		"short and common references": {
			[]payment.Payout{due("a", "1", 1, traced("1042")), due("b", "2", 1, traced("NOTPROVIDED")), due("c", "3", 1, traced("20260301")),
				due("d", "4", 1, traced(trace)), due("e", "5", 1, traced(trace)), due("f", "6", 1, traced("000000000000"))},
			[]string{"03-19,1.00,USD,STRIPE 1042", "03-19,2.00,USD,NOTPROVIDED", "03-19,3.00,USD,20260301", "03-19,4.00,USD," + trace, "03-19,6.00,USD,000000000000"}, "",
		},
		"a reference on two lines":        {[]payment.Payout{due("a", "100", 9, traced(trace))}, []string{"03-09,100.00,USD," + trace, "03-19,100.00,USD," + trace}, ""},
		"a reference with another amount": {[]payment.Payout{due("a", "100", 9, traced(trace))}, []string{"03-09,85.00,USD," + trace, "03-09,100.00,USD,Customer"}, ""},
		"a fee under the same reference":  {[]payment.Payout{due("a", "100", 9, traced(trace))}, []string{"03-09,-15.00,USD," + trace, "03-09,100.00,USD,x"}, "a=x"},
		"the line of another payout":      {[]payment.Payout{due("a", "100", 9, traced(trace)), due("b", "85", 9)}, []string{"03-09,85.00,USD," + trace}, ""},
		"failed before it was paid":       {[]payment.Payout{due("a", "100", 9, failing(-1), traced(trace))}, []string{"03-09,100.00,USD," + trace}, ""},
		"failed after it arrived":         {[]payment.Payout{due("a", "100", 9, failing(2))}, []string{"03-09,100.00,USD,in", "03-11,-100.00,USD,out"}, "a=in"},
		"failed and replaced":             {[]payment.Payout{due("a", "100", 9, failing(0)), due("b", "100", 12)}, []string{"03-12,100.00,USD,x"}, "b=x"},
	} {
		t.Run(name, func(t *testing.T) {
			d := desk{d.Server, t}
			d.reset()
			d.read(test.payouts...)
			d.upload("main", test.lines...)
			d.expectMatches(test.want)
			d.reset()
			d.upload("main", test.lines...)
			d.read(test.payouts...)
			d.read(test.payouts...)
			d.expectMatches(test.want)
		})
	}
}

func TestLaterEvidenceOverrulesAnAutomaticMatch(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.upload("main", "03-09,100.00,USD,for po_second_2")
	d.read(due("po_first_1", "100", 9))
	d.expectMatches("po_first_1=for po_second_2")
	d.read(due("po_second_2", "100", 9))
	d.expectMatches("po_second_2=for po_second_2")

	d.upload("main", "03-10,100.00,USD,Customer")
	d.expectMatches("po_first_1=Customer, po_second_2=for po_second_2")
	d.upload("main", "03-11,100.00,USD,for po_first_1")
	d.expectMatches("po_first_1=for po_first_1, po_second_2=for po_second_2")

	d.read(due("po_first_1", "90", 9))
	d.expectMatches("po_second_2=for po_second_2")
	pgtest.Expect(t, d.Pool, `SELECT string_agg(DISTINCT actor, '') || count(*) FROM audit_entries WHERE action LIKE 'payout.%'`, "system7")
}

func TestAPersonMatchesExplainsAndUnmatches(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.read(due("po_short_1", "1000.00", 9), due("b", "70.00", 9))
	d.upload("main", "03-09,985.00,USD,short", "03-18,1000.00,USD,late", "03-12,500.00,USD,po_short_1", "03-09,920.00,EUR,euros", "03-09,70.00,USD,other", "03-09,-1000.00,USD,out", "03-09,300.00,USD,unrelated")
	const path = "/payouts/shop/po_short_1/matches"
	want := `["contains the payout's reference, 500.00 USD short, 3 days later","15.00 USD short, perhaps a bank fee, on the expected day","same amount, 9 days later"]`
	if got := gjson.Get(d.Client(auth.RoleFinance).Get(path).Expect(http.StatusOK).Body, "candidates.#.reason").Raw; got != want {
		t.Errorf("the candidates are %s", got)
	}
	d.Admin.Get(path+"?q=UNREL").Expect(http.StatusOK, `"difference":"-700.00"`)
	d.Admin.Get(path+"?q=70").Expect(http.StatusOK, "already matched to payout b")
	d.Admin.Get(path+"?q=2026-03-18").Expect(http.StatusOK, `"text":"late"`)
	support := d.Client(auth.RoleSupport)
	support.Get(path).Expect(http.StatusForbidden)
	support.Send(http.MethodPost, path, `{"line_id":1}`).Expect(http.StatusForbidden)

	const fee = `,"explanation":"Wire fee."`
	d.match("po_short_1", "short", "").Expect(http.StatusUnprocessableEntity, "15.00 USD, so an explanation is required")
	d.match("po_short_1", "euros", fee).Expect(http.StatusUnprocessableEntity, "no exchange rate")
	d.match("po_short_1", "out", fee).Expect(http.StatusUnprocessableEntity, "is not a deposit")
	d.match("po_short_1", "out", `,"returned":true`).Expect(http.StatusConflict, "Only a failed payout")
	d.match("po_short_1", "other", fee).Expect(http.StatusConflict, "already matched to payout b")
	d.match("po_short_1", "short", fee+`,"payout_amount":"990"`).Expect(http.StatusConflict, "now 1000.00 USD")
	d.match("po_short_1", "short", `,"explanation":"`+strings.Repeat("x", 1001)+`"`).Expect(http.StatusUnprocessableEntity, "the limit is 1000")
	d.Admin.Send(http.MethodPost, path, `{"line_id":999}`).Expect(http.StatusUnprocessableEntity, "no bank line 999")
	for range 2 {
		var reply api.PayoutMatches
		if d.match("po_short_1", "short", fee).Expect(http.StatusOK, `"difference":"-15.00"`).Decode(&reply); len(reply.Matches) != 1 {
			t.Fatalf("the matches are %+v", reply.Matches)
		}
	}
	support.Get("/payouts?matched=true").Expect(http.StatusOK, `"payout_id":"po_short_1"`, `"matched":true`)
	d.match("po_short_1", "late", "").Expect(http.StatusConflict, "already matched by token:")

	d.onMatch("po_short_1", "short", "explain", `{"explanation":" "}`).Expect(http.StatusUnprocessableEntity, "required")
	d.onMatch("po_short_1", "short", "explain", `{"explanation":"Correspondent fee.","previous_explanation":"Wire fee."}`).Expect(http.StatusOK, "Correspondent fee.")
	d.onMatch("po_short_1", "short", "explain", `{"explanation":"Other.","previous_explanation":"Wire fee."}`).Expect(http.StatusConflict, "It is now: Correspondent fee.")
	d.onMatch("b", "short", "unmatch", "").Expect(http.StatusNotFound)

	d.onMatch("b", "other", "unmatch", `{"reason":"A customer's transfer."}`).Expect(http.StatusOK, "unmatched before")
	d.onMatch("b", "other", "unmatch", "").Expect(http.StatusConflict, "already unmatched")
	d.read(due("b", "70.00", 9))
	d.expectMatches("po_short_1=short")
	d.match("b", "other", "").Expect(http.StatusOK)
	d.expectMatches("b=other, po_short_1=short")
	pgtest.Expect(t, d.Pool, `SELECT string_agg(action || ':' || reason, ' ' ORDER BY id) FROM audit_entries WHERE action LIKE 'payout.%' AND actor <> 'system'`,
		"payout.match:Wire fee. payout.explain:Correspondent fee. payout.unmatch:A customer's transfer. payout.match:")
}

func TestOfManyWhoMatchAtOnceOneWins(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	other := desk{d.Another(), t}
	d.read(due("a", "100", 9), due("b", "100", 9), due("c", "100", 9), due("d", "100", 9))
	d.upload("main", "03-09,100.00,USD,x")
	var group sync.WaitGroup
	statuses := make([]int, 4)
	for i, id := range []string{"a", "b", "c", "d"} {
		server := []desk{d, other}[i%2]
		group.Go(func() { statuses[i] = server.match(id, "x", "").Status })
		group.Go(func() {
			if err := server.Bank.Review(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := fmt.Sprint(statuses); strings.Count(got, "200") != 1 || strings.Count(got, "409") != 3 {
		t.Errorf("the answers were %s", got)
	}
	pgtest.Expect(t, d.Pool, `SELECT count(*) || ' ' || (SELECT count(*) FROM mismatches WHERE state = 'open') FROM bank_matches`, "1 0")
}

func TestAMatchTakesEffectOnItsLinesDayUnlessThatMonthIsClosed(t *testing.T) {
	t.Parallel()
	d := newDesk(t, func(config *app.Config, _ *app.Environment) { config.TimeZone = "Asia/Tokyo" })
	february := func(id, amount string) payment.Payout { return apptest.Payout(id, amount, "USD", "2026-02-10") }
	d.read(february("po_early_1", "10"))
	d.upload("main", "02-10,10.00,USD,x", "02-10,20.00,USD,y")
	d.Admin.Send(http.MethodPost, "/periods/2026-02/close", "{}").Expect(http.StatusOK)
	d.read(february("po_late_2", "20"))
	// Not even a reference moves a match of a closed month.
	d.upload("main", "02-11,10.00,USD,po_early_1")
	d.expectMatches("po_early_1=x, po_late_2=y")
	d.onMatch("po_early_1", "x", "explain", `{"explanation":"New words."}`).Expect(http.StatusConflict, "closed month 2026-02")
	pgtest.Expect(t, d.Pool, `SELECT string_agg(to_char(effective_at AT TIME ZONE 'UTC', 'MM-DD HH24'), ', ' ORDER BY id) FROM bank_matches`, "02-09 15, 03-20 12")
}
