package dashboard_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
)

// bankConfirmation is what the import button of a preview sends, with the settings in its address.
func bankConfirmation(t *testing.T, preview dashboardtest.Page) url.Values {
	t.Helper()
	form := apptest.Must(url.Parse(preview.Address))(t).Query()
	form.Set("shown", html.UnescapeString(regexp.MustCompile(`name="shown" value="([^"]*)"`).FindStringSubmatch(preview.Body)[1]))
	form.Set("import", "on")
	return form
}

func TestABankStatementByUploadPreviewAndConfirm(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	finance := s.As(auth.RoleFinance)
	const confirm = "/bank/upload/confirm"
	upload := func(account, file string) dashboardtest.Page {
		return finance.Upload("/bank/upload", url.Values{"new_account": {account}}, "file", "november.csv", []byte(file))
	}
	finance.Get("/bank").Expect(http.StatusOK, "No bank statements yet")
	if page := upload("Main", "%PDF-1.7").Expect(http.StatusOK, "This is a PDF"); !strings.Contains(page.Body, `value="Main"`) {
		t.Error("the account's name is lost")
	}

	preview := upload("Main", "Date,Details,Sum\n03/11/2026,<b>Ida Berg</b>,250.00\n04/11/2026,Rent,-90.00\n").Expect(http.StatusOK, "No column was found for the amount").Lacks("amount_column", "Import the statement")
	preview = finance.Get(preview.Address+"&amount_column=Sum&date_order=day_first").Expect(http.StatusOK, "has no currency")
	preview = finance.Get(preview.Address+"&currency=eur").Expect(http.StatusOK, "This adds 2 lines to the new account Main", "250.00 EUR", "2026-11-03 to 2026-11-04", "read as EUR")
	s.As(auth.RoleAdmin).Get(preview.Address).Expect(http.StatusOK, "uploaded by another user").Lacks("Ida Berg")

	changed := bankConfirmation(t, preview)
	changed.Set("date_order", "month_first")
	finance.Post(confirm, changed).Expect(http.StatusConflict, "Nothing was imported", "2026-03-11")
	if marked := finance.Get(preview.Address + "&last_day=2026-11-03").Mistakes(); !slices.Equal(marked, []string{"last_day"}) {
		t.Errorf("a last day before the last line marks %v", marked)
	}
	finance.Post(confirm, bankConfirmation(t, preview)).Expect(http.StatusOK, "imported, with 2 new lines.", "<b>Ida Berg</b>", "2026-11-03 to 2026-11-04")
	finance.Get(preview.Address).Expect(http.StatusOK, "was already imported into Main").Lacks("Import the statement")

	// The column, the date order and the currency now need no answer.
	preview = upload("main", "Date,Details,Sum\n07/11/2026,Tax,-5.00\n").Expect(http.StatusOK, "This adds 1 line to Main", "2026-11-07", "the account's earlier statements")
	finance.Post(confirm, bankConfirmation(t, preview)).Expect(http.StatusOK, "1 new line", "1 gap")
	finance.Get("/bank?q=ida+b").Expect(http.StatusOK, "250.00 EUR").Lacks("Rent")
	finance.Get("/bank?q=90").Expect(http.StatusOK, "Rent").Lacks("Ida")
	finance.Get("/bank?from=2026-11-04&to=2026-11-07").Expect(http.StatusOK, "Rent").Lacks("Ida", "Tax")
	finance.Get("/bank?matched=true").Expect(http.StatusOK, "No results")

	support := s.As(auth.RoleSupport)
	for _, path := range []string{"/bank", "/bank/statements", "/bank/upload", preview.Address} {
		support.Get(path).Expect(http.StatusForbidden)
	}
	support.Post("/bank/statements/1/remove", nil).Expect(http.StatusForbidden)
	support.Get("/search?q=Rent").Lacks("90.00")

	finance.Get("/bank/statements").Expect(http.StatusOK, "with 2 lines that no other statement has")
	finance.Post("/bank/statements/1/remove", url.Values{"shown": {"1/0"}}).Expect(http.StatusOK, "Nothing was removed")
	finance.Post("/bank/statements/1/remove", url.Values{"shown": {"2/0"}}).Expect(http.StatusOK, "november.csv was removed, with 2 lines")
	finance.Post("/bank/statements/1/remove", url.Values{"shown": {"2/0"}}).Expect(http.StatusOK, "removed already")
	finance.Get("/bank").Expect(http.StatusOK, "Tax").Lacks("Rent")

	// Another upload takes one of the lines that this preview counted.
	const wages = "Date,Details,Sum\n09/11/2026,Wages,-70.00\n"
	preview = upload("Main", wages+"10/11/2026,Postage,-3.00\n").Expect(http.StatusOK, "This adds 2 lines to Main")
	finance.Post(confirm, bankConfirmation(t, upload("Main", wages))).Expect(http.StatusOK, "1 new line")
	stale := bankConfirmation(t, preview)
	finance.Post(confirm, stale).Expect(http.StatusConflict, "the account's lines have changed", "This adds 1 line to Main")
	finance.Get("/bank").Lacks("Postage")
	finance.Post(confirm, bankConfirmation(t, finance.Get(preview.Address))).Expect(http.StatusOK, "1 new line. 1 line was imported earlier.", "Postage")
	finance.Post(confirm, stale).Expect(http.StatusOK, "already imported, so nothing was added")
}
