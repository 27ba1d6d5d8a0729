package bank_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/bank"
	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/listing"
)

func TestAFileWithoutACurrencyTakesThatOfThePayouts(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	const file = "Date,Description,Amount\n2026-03-09,Stripe,100.00\n2026-03-10,Rent,-40.00\n"
	post := func(account string) apitest.Reply {
		return d.Admin.Send(http.MethodPost, "/bank-statements?account="+account, file)
	}
	post("main").Expect(http.StatusUnprocessableEntity, "Enter the currency")
	d.read(due("po_1", "100", 9))
	post("main").Expect(http.StatusOK, "read as USD, which is taken from the payouts", `"payouts_matched":1`)
	d.Admin.Get("/bank-lines?matched=true").Expect(http.StatusOK, `"text":"Stripe","matched":true,"source":"shop","payout_id":"po_1"`)
	expectListed(t, d.Server, "matched=false", "03-10 -40.00 |Rent")
	d.As(auth.RoleFinance).Get("/bank?matched=true").Expect(http.StatusOK, "po_1")

	var page struct {
		NextCursor string `json:"next_cursor"`
	}
	d.Admin.Get("/bank-lines?limit=1").Decode(&page)
	expectListed(t, d.Server, "cursor="+page.NextCursor, "03-09 100.00 |Stripe")
	expectListed(t, d.Server, "from=2026-03-10&tz=Pacific/Auckland", "03-10 -40.00 |Rent")

	d.read(apptest.Payout("po_2", "5", "EUR", "2026-03-09"))
	post("other").Expect(http.StatusUnprocessableEntity, "Enter the currency")
	importStatement(d.Server, "account=euros", plainHeader+"2026-03-01,1,EUR,,x")
	d.Admin.Send(http.MethodPost, "/bank-statements?account=euros", "Date,Amount ($)\n2026-03-02,1").Expect(http.StatusUnprocessableEntity, "Enter the currency")
	post("main").Expect(http.StatusOK, "the account's earlier statements", `"known":2`)
}

func TestRemovingAStatementKeepsWhatOthersOrAClosedMonthHold(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.read(due("a", "100", 9), due("b", "200", 12))
	const first, second = "2026-03-09,100.00,USD,,first\n", "2026-03-12,200.00,USD,,second\n"
	upload := func(account, rows string) int64 {
		return importStatement(d.Server, "account="+account, plainHeader+rows).StatementIDs[0]
	}
	remove := func(id int64) apitest.Reply {
		return d.Admin.Send(http.MethodDelete, fmt.Sprint("/bank-statements/", id, "?reason=Mistake"), "")
	}

	remove(upload("typo", first)).Expect(http.StatusOK)
	pgtest.Expect(t, d.Pool, `SELECT count(*)::text FROM bank_accounts`, "0")
	d.Admin.Get("/payouts?matched=true").Expect(http.StatusOK, `"data":[]`)

	both, one := upload("main", first+second), upload("main", first)
	var effects []string
	for _, s := range apptest.Must(bank.ListStatements(t.Context(), d.Pool, "", listing.Request{}))(t).Rows {
		effects = append(effects, fmt.Sprint(s.Lines, " ", s.RemovalEffect()))
	}
	if got := strings.Join(effects, ", "); got != "1 0/0, 2 1/1" {
		t.Errorf("the statements' lines, own lines and own matches are %s", got)
	}
	remove(both).Expect(http.StatusOK)
	remove(both).Expect(http.StatusNotFound)
	d.expectMatches("a=first")
	d.As(auth.RoleAdmin).Get("/audit?action=bank_statement.remove").Expect(http.StatusOK, "bank account main", "Mistake")

	copied := upload("main", first+"2026-03-13,-1.00,USD,,fee\n")
	d.SetClock(time.Date(2026, 4, 10, 12, 0, 0, 0, time.UTC))
	d.Admin.Send(http.MethodPost, "/periods/2026-03/close", "{}").Expect(http.StatusOK)
	remove(copied).Expect(http.StatusOK)
	remove(one).Expect(http.StatusConflict, "closed month 2026-03")
	d.expectMatches("a=first")
}
