//go:build external

package dashboard_test

import (
	"os"
	"path/filepath"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/dev/expect"
)

func TestFinanceUploadsAndRemovesABankStatementInBrowser(t *testing.T) {
	s := apptest.Start(t)
	path := filepath.Join(t.TempDir(), "november.csv")
	expect.NoError(t, os.WriteFile(path, []byte(`Kontoauszug November
Buchungstag;Auftraggeber;Verwendungszweck;Referenz;Wieviel;Saldo;Status
02.11.2026;;Anfangssaldo;;;1.000,00;
03.11.2026;Stripe Payments Europe Ltd;STRIPE po_1QkX2LAbCdEfGh;2026110300417;2.480,15;3.480,15;Gebucht
04.11.2026;Hausverwaltung Müller;Miete November;NONREF;-1.200,00;2.280,15;Gebucht
05.11.2026;Hotel Adler;Kartenzahlung;;-89,00;;Vorgemerkt
`), 0o600))

	browser := browsertest.Start(t, s.URL)
	browser.SignIn(s.User(auth.RoleFinance))
	browser.Go("/bank")
	browser.Follow("Upload a statement")
	browser.Fill("new_account", "Main")
	browser.Upload("file", path)
	browser.Follow("Upload and preview")
	browser.WaitForText("No column was found for the amount")
	browser.Screenshots("bank-columns")
	browser.Fill("amount_column", "Wieviel")
	browser.Fill("currency", "EUR")
	browser.Follow("Update the preview")
	browser.WaitForText("This adds 2 lines to the new account Main.")
	browser.Screenshots("bank-preview")
	browser.Follow("Import the statement")
	browser.WaitForText("2 new lines")
	browser.Follow("Statements")
	browser.Click("Remove")
	browser.Fill("reason", "Wrong account")
	browser.Follow(".confirm button.danger")
	browser.WaitForText("No bank statements yet")
}
