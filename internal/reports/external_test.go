//go:build external

package reports_test

import (
	"cmp"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/export"
	"tallyhook/internal/payment"
)

// download saves an export, beside the screenshots if those are kept.
func download(t *testing.T, s *apptest.Server, file string) string {
	t.Helper()
	name, _, _ := strings.Cut(file, "?")
	path := filepath.Join(cmp.Or(os.Getenv("TALLYHOOK_SCREENSHOTS"), t.TempDir()), name)
	apptest.Must(0, os.WriteFile(path, []byte(s.Admin.Get("/exports/"+file).Expect(http.StatusOK).Body), 0o600))(t)
	return path
}

func TestOtherProgramsReadTheExports(t *testing.T) {
	t.Parallel()
	s, run := awkwardBooks(t)
	s.Admin.Send(http.MethodPost, "/periods/2026-12/close", `{"signer": "Muhasebe Müdürü"}`).Expect(http.StatusOK)
	for file, parts := range map[string][]string{
		"credits.pdf?" + december:    {"Europe/Istanbul", "Rows 4", "USD 3 1,249.50", "2026-12-01 00:3", "=1+1 refund -5.00 USD", "İş — [U+8BA2][U+5355]", "[U+1F600] Заказ", "The CSV and Excel files hold the text itself", "1.000000000000000001", "Page 1 of 1"},
		"report.pdf?month=2026-12":   {"Report for December 2026", "Muhasebe Müdürü", "USD 2 1,254.50 -5.00 0.00 1,249.50", "2026-12-01 USD 2", "31 of 31"},
		"payments.pdf":               {"9007199254740993", "<script>alert(1)</script>"},
		"deliveries.pdf?source=shop": {"Source: shop", "applied"},
		"notifications.pdf":          {"payment.credited"},
		"mismatches.pdf?state=open":  {"State: open", "pi_short"},
		"audit.pdf":                  {"period.close"},
		"run.pdf?run=" + run:         {"Reconciliation run " + run, "pi_missed", "12.00"},
	} {
		wantParts(t, apptest.Must(exec.CommandContext(t.Context(), "pdftotext", "-layout", download(t, s, file), "-").Output())(t), parts...)
	}

	// Each sheet becomes a CSV file of cells as shown, with quotation marks around text but not around numbers or dates.
	const filter = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,true,true,true,false,false,-1"
	folder := t.TempDir()
	apptest.Must(exec.CommandContext(t.Context(), "soffice", "-env:UserInstallation=file://"+t.TempDir(), "--headless", "--convert-to", filter, "--outdir", folder,
		download(t, s, "credits.xlsx?"+december), download(t, s, "report.xlsx?month=2026-12")).Output())(t)
	for sheet, parts := range map[string][]string{
		"credits-Data":    {`,2026-12-01 00:3`, `"=1+1","refund",-5.00,"USD"`, `"9007199254740993","1234567890123456","credit","1.000000000000000001"`, awkwardText},
		"credits-Summary": {"Europe/Istanbul", `"Rows",4`, `"USD",3,"1,249.50"`},
		"report-Summary":  {"Muhasebe Müdürü", `"USD",2,"1,254.50",-5.00,0.00,"1,249.50"`},
	} {
		wantParts(t, apptest.Must(os.ReadFile(filepath.Join(folder, sheet+".csv")))(t), parts...)
	}
}

func TestReportsInBrowser(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, inZone("Europe/Istanbul"))
	shop := s.Connect("cards", "stripe")
	s.SetClock(at("2026-10-20T12:00:00Z"))
	paid := apptest.Paid("pi_1", "order-1", "100.00", "EUR")
	shop.Send(paid)
	s.SetClock(at("2026-11-03T12:00:00Z"))
	closeMonth(s, "2026-10")
	paid.RefundedTotal = payment.MustAmount("40.00")
	shop.Send(paid)
	bookMany(s, export.MaxPDFRows+1)
	book(s, entry{at: at("2026-11-09T10:00:00Z"), source: "shop", kind: "credit"},
		entry{at: at("2026-11-09T10:00:00Z"), source: "shop", kind: "refund", amount: "-4200.00", currency: "USD"})
	s.SetClock(at("2026-12-03T12:00:00Z"))
	reconcileOver(t, s, "cards", at("2026-10-01T00:00:00Z"))

	browser := browsertest.Start(t, s.URL)
	browser.SignIn(s.User(auth.RoleFinance))
	browser.Go("/reports?month=2026-11")
	browser.Screenshots("report")
	browser.Click("Close November 2026")
	browser.Fill("signer", "Head of Finance")
	browser.Screenshot("report-close", browsertest.Desktop, browsertest.Light)
	browser.Follow("#close-month .primary")
	browser.WaitForText("November 2026 is closed")
	browser.Follow("Verify")
	browser.WaitForText("November 2026 is intact")
	browser.Screenshot("report-closed", browsertest.Desktop, browsertest.Light)
	browser.Follow("-40.00")
	browser.WaitForText("Adjusts October 2026")
	browser.Follow("Filter")
	browser.WaitForText("Adjusts October 2026")
	browser.Screenshots("credits")

	browser.Go("/credits")
	browser.Click("Export")
	browser.Follow("PDF")
	browser.Screenshot("export-too-long", browsertest.Desktop, browsertest.Light)
	browser.Follow("PDF summary only")
	browser.WaitForText("-summary.pdf is ready")
	browser.Go("/exports?month=2026-11")
	browser.WaitForText("Download")
	browser.Screenshots("exports")
}
