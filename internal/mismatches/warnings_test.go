package mismatches_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
)

func paidAt(id, amount string, at time.Time) payment.Report {
	report := paidUSD(id, "", amount)
	report.PaidAt = at
	return report
}

// missing opens a missing credit from a statement's row, and returns it with its address.
func (d desk) missing(row payment.Report) (*rules.Mismatch, string) {
	d.statement(row)
	m := d.Mismatches(mismatches.Filter{Source: d.provider.Name, PaymentID: row.PaymentID})[0]
	return m, fmt.Sprint("/mismatches/", m.ID)
}

func TestWhichCreditsAMissingCreditIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := openDesk(t)
	d, other := newDesk(t, s, "shop", apptest.WithoutKey), newDesk(t, s, "other", apptest.WithoutKey)
	midnight := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -9)
	sold := midnight.Add(14*time.Hour + 7*time.Minute + 31*time.Second)
	unknown := func(credit payment.Report) { d.replay(credit) }
	listed := func(credit payment.Report) { d.replay(credit); d.statement(credit) }
	leftOut := func(credit payment.Report) { d.replay(credit); d.compare(rules.ViaStatement, credit.PaymentID, nil) }

	for i, test := range []struct {
		name   string
		credit func(payment.Report)
		row    time.Time
		warned bool
	}{
		{"the same moment", unknown, sold, true},
		{"begun some minutes before", unknown, sold.Add(-6 * time.Minute), true},
		{"in a wrong zone", unknown, sold.Add(-5*time.Hour - 30*time.Minute), true},
		{"only the date", unknown, midnight, true},
		{"the time of its webhook", unknown, time.Now(), true},
		{"another sale that day", unknown, sold.Add(3*time.Hour + 14*time.Minute), false},
		{"the day before", unknown, midnight.AddDate(0, 0, -1), false},
		{"listed under its own id", listed, sold, false},
		{"confirmed by the API", func(credit payment.Report) { d.replay(credit); d.run(credit) }, sold, false},
		{"approved from the same file", func(credit payment.Report) { m, _ := d.missing(credit); d.approve(firstAdmin, m, "") }, sold, false},
		{"at another source", func(credit payment.Report) { other.replay(credit) }, sold, false},
		{"in another currency", func(credit payment.Report) { credit.Price.Currency = "EUR"; leftOut(credit) }, sold, false},
		{"left out, at any hour", leftOut, sold.Add(3*time.Hour + 14*time.Minute), true},
		{"left out, with a date from another zone", leftOut, midnight.AddDate(0, 0, 1), true},
		{"left out, with no date", leftOut, time.Time{}, true},
		{"left out, days apart", leftOut, sold.AddDate(0, 0, 4), false},
	} {
		amount, id := fmt.Sprint(20+i), fmt.Sprint("sale-", i)
		test.credit(paidAt(id, amount, sold))
		_, address := d.missing(paidAt(fmt.Sprint("row-", i), amount, test.row))
		want := `"warnings":[]`
		if test.warned {
			want = `"payment_id":"` + id + `"`
		}
		if got := d.Admin.Get(address + "/preview").Expect(http.StatusOK).Body; !strings.Contains(got, want) {
			t.Errorf("%s: the preview lacks %s: %s", test.name, want, got)
		}
	}

	// The API's ids are those of the webhooks, so only a credit from a file can be the same payment.
	d.replay(paidAt("by-webhook", "7", sold))
	fromFile, _ := d.missing(paidAt("by-file", "7", midnight))
	d.approve(firstAdmin, fromFile, "")
	d.run(paidAt("by-api", "7", sold))
	warnings := d.approve(firstAdmin, d.Mismatches(mismatches.Filter{PaymentID: "by-api"})[0], "").Warnings
	if len(warnings) != 1 || warnings[0].PaymentID != "by-file" {
		t.Errorf("the warnings are %+v", warnings)
	}
}

func TestAWarningStopsOnlyThoseWhoHaveNotSeenIt(t *testing.T) {
	t.Parallel()
	d := newDesk(t, openDesk(t), "shop", apptest.WithoutKey)
	admin, sold := d.As(auth.RoleAdmin), time.Now().AddDate(0, 0, -2)
	d.replay(paidAt("inv_vase", "18", sold))
	first, page := d.missing(paidAt("row-1", "18", sold))
	_, api := d.missing(paidAt("row-2", "18", sold))
	plain, _ := d.missing(paidAt("row-3", "19", sold))

	review := admin.Get("/mismatches/approve-all").
		Expect(http.StatusOK, "Approve 1 mismatch?", "2 mismatches are left out", "inv_vase")
	admin.Post("/mismatches/bulk", url.Values{
		"verb": {"approve"}, "reason": {"Seen."}, "shown": {fmt.Sprint(first.ID), fmt.Sprint(plain.ID)}, "confirmation": review.Hidden("confirmation")["confirmation"],
	})
	expect.Eventually(t, "the bulk approval ends", func() bool { return d.Scalar(`SELECT count(*) FROM mismatch_outcomes`) == 2 })
	d.wantBooks("credit 18 USD, credit 19 USD")

	admin.Get(page).Expect(http.StatusOK, "It may already be credited under another id", "inv_vase")
	admin.Post(page+"/approve", url.Values{"reason": {"Seen twice."}}).Expect(http.StatusConflict, "Nothing was approved", "Seen twice.")
	admin.Post(page+"/approve", url.Values{"reason": {"Two vases."}, "different": {"on"}}).Expect(http.StatusOK, "Approved.")
	d.Admin.Send(http.MethodPost, api+"/approve", `{"reason":"Three vases."}`).Expect(http.StatusOK, `"state":"approved"`, `"payment_id":"inv_vase"`)
	d.wantBooks("credit 18 USD, credit 19 USD, credit 18 USD, credit 18 USD")
	if logged := d.Scalar(`SELECT count(*) FROM audit_entries WHERE action = 'mismatch.approve' AND before::text LIKE '%inv_vase%'`); logged != 2 {
		t.Errorf("%d approvals are logged with their warning", logged)
	}
}
