package reports_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/image/font/gofont/gomono"

	"tallyhook/internal/api"
	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/export"
)

const awkwardText = "İş — 订单 😀 Заказ"

// awkwardBooks is a shop in Istanbul that was paid at 21:30 UTC on 30 November, under ids that spreadsheets spoil.
func awkwardBooks(t *testing.T) (s *apptest.Server, run string) {
	s = apptest.Start(t, inZone("Europe/Istanbul"))
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	s.Admin.Send(http.MethodPut, "/destinations/app", `{"url": "`+receiver.URL+`", "secret": "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"}`)
	shop, coins := s.Connect("shop", "stripe"), s.Connect("coins", "cryptomerchant", apptest.WithoutKey)
	s.SetClock(at("2026-11-30T20:30:00Z"))
	shop.Send(apptest.Paid("pi_november", "<script>alert(1)</script>", "80", "JPY"))
	s.SetClock(at("2026-11-30T21:30:00Z"))
	formula := apptest.Paid("pi_formula", "=1+1", "20.00", "USD")
	shop.Send(formula, refunded(formula, "5.00"))
	shop.Send(apptest.Paid("pi_text", awkwardText, "1234.50", "USD"))
	coins.Send(apptest.Paid("9007199254740993", "1234567890123456", "1.000000000000000001", "ETH"))
	s.Order("short", "50.00", "USD")
	shop.Send(apptest.Paid("pi_short", "short", "45.00", "USD"))
	shop.Change(apptest.Paid("pi_missed", "missed", "12.00", "EUR"))
	s.SetClock(at("2027-01-02T09:00:00Z"))
	return s, reconcileOver(t, s, "shop", at("2026-11-01T00:00:00Z"))
}

const december = "kind=all&from=2026-12-01&to=2027-01-01"

func TestAwkwardValuesAndTheEdgeOfAMonth(t *testing.T) {
	t.Parallel()
	s, _ := awkwardBooks(t)
	finance := s.As(auth.RoleFinance)
	finance.Get("/reports?month=2026-11").Expect(http.StatusOK, "JPY 1 80", "Europe/Istanbul").Lacks("USD")
	finance.Get("/reports?month=2026-12").Expect(http.StatusOK, "USD 2 1,254.50 -5.00 0.00 1,249.50", "ETH 1 1.000000000000000001").Lacks("JPY")
	finance.Get("/credits?"+december).Expect(http.StatusOK, "2026-12-01 00:30:", "=1+1", "1.000000000000000001 ETH").Lacks("pi_november")
	if page := finance.Get("/credits").Expect(http.StatusOK, "<script>alert(1)</script>"); strings.Contains(page.Body, "<script>alert") {
		t.Error("an order id became markup")
	}

	rows := getCSV(t, s, "credits.csv?"+december)
	want(t, "order ids", valuesOf(rows, "order_id"), "1234567890123456 "+awkwardText+" '=1+1 '=1+1")
	want(t, "amounts", valuesOf(rows, "amount"), "1.000000000000000001 1234.50 -5.00 20.00")
	want(t, "time", regexp.MustCompile(`^2026-12-01T00:3.:..\+03:00$`).MatchString(rows[0]["credited_at"]), true)
	want(t, "the page's file", finance.Get("/exports/credits.csv?"+december).Body, s.Admin.Get("/exports/credits.csv?"+december).Body)
	s.Admin.Get("/exports/credits.csv?separator=semicolon&"+december).Expect(http.StatusOK, ";refund;-5,00;USD;")
	s.Admin.Get("/exports/credits.csv?separator=semicolon&decimal=point&"+december).Expect(http.StatusOK, ";refund;-5.00;USD;")
	want(t, "December in UTC", len(getCSV(t, s, "credits.csv?tz=UTC&"+december)), 0)
	want(t, "November in UTC", valuesOf(getCSV(t, s, "report.csv?tz=UTC&month=2026-11"), "currency"), "ETH JPY USD")

	sheet := records(getSheet(t, s, "credits.xlsx?"+december, "Data"))
	want(t, "order ids in XLSX", valuesOf(sheet, "Order id"), "1234567890123456 "+awkwardText+" =1+1 =1+1")
	want(t, "payment id in XLSX", sheet[0]["Payment id"], "9007199254740993")
}

func TestEveryDatasetHoldsTheRowsOfItsList(t *testing.T) {
	t.Parallel()
	s, run := awkwardBooks(t)
	for _, list := range []struct{ name, key, filter string }{
		{"deliveries", "event_id", "source=shop"}, {"deliveries", "event_id", "order_id=short"}, {"notifications", "id", "type=payment.credited"},
		{"payments", "payment_id", "standing=credited"}, {"credits", "payment_id", "currency=usd"}, {"credits", "payment_id", "q=PI_TEXT"},
		{"mismatches", "payment_id", "state=open"}, {"mismatches", "payment_id", ""},
	} {
		var listed struct{ Data []map[string]any }
		s.Admin.Get("/" + list.name + "?" + list.filter).Expect(http.StatusOK).Decode(&listed)
		var keys []string
		for _, row := range listed.Data {
			keys = append(keys, row[list.key].(string))
		}
		want(t, list.name+" has rows", len(keys) > 0, true)
		want(t, list.name+"?"+list.filter, valuesOf(getCSV(t, s, list.name+".csv?limit=1&"+list.filter), list.key), strings.Join(keys, " "))
		query := apptest.Must(url.ParseQuery(list.filter))(t)
		prepared := apptest.Must(s.Reports.PrepareExport(auth.Principal{Role: auth.RoleAdmin}, list.name+".pdf", query))(t)
		want(t, "count of "+list.name+"?"+list.filter, apptest.Must(s.Reports.CountRows(t.Context(), prepared))(t), len(keys))
	}
	want(t, "exports on record", len(getCSV(t, s, "audit.csv?action=export.create")), 8)
	want(t, "findings", strings.Contains(valuesOf(getCSV(t, s, "run.csv?run="+run), "payment_id"), "pi_missed"), true)
	summary := getSheet(t, s, "deliveries.xlsx?source=shop&colour=red&from=2026-12-01", "Summary")
	for _, line := range summary {
		if len(line) > 1 && line[0] == "Filter" {
			want(t, "filter", line[1], "Source: shop; received from 2026-12-01 00:00:00")
			return
		}
	}
	t.Errorf("no filter in %v", summary)
}

func TestWhoMayExportWhat(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	for role, allowed := range map[auth.Role]string{
		auth.RoleOrders: "", auth.RoleSupport: "deliveries", auth.RoleFinance: "deliveries notifications payments credits mismatches report",
	} {
		client := s.Client(role)
		for _, dataset := range strings.Fields("deliveries notifications payments credits mismatches report audit") {
			status := http.StatusForbidden
			if strings.Contains(allowed, dataset) {
				status = http.StatusOK
			}
			client.Get("/exports/" + dataset + ".pdf").Expect(status)
		}
	}
	support := s.As(auth.RoleSupport)
	support.Get("/exports").Expect(http.StatusOK, "Every webhook request").Lacks("Every entry", "Who did what")
	support.Get("/exports/credits.csv").Expect(http.StatusForbidden)
	support.Post("/exports/credits.csv", nil).Expect(http.StatusForbidden)

	s.Admin.Get("/exports/users.csv").Expect(http.StatusNotFound, "audit, credits")
	s.Admin.Get("/exports/run.csv?run=7").Expect(http.StatusNotFound, "no run 7")
	for file, message := range map[string]string{
		"credits.doc": "csv, xlsx or pdf", "credits.csv?tz=Mars": "tz must", "credits.csv?separator=tab": "separator must",
		"credits.csv?from=soon": "from must", "run.csv": "run must",
	} {
		reply := s.Admin.Get("/exports/"+file).Expect(http.StatusUnprocessableEntity, message)
		want(t, "a refusal's disposition", reply.Header.Get("Content-Disposition"), "")
	}
}

// pausedWriter lets a test act between an export's first bytes and its last.
type pausedWriter struct {
	strings.Builder
	pause func()
}

func (w *pausedWriter) Write(data []byte) (int, error) {
	w.pause()
	return w.Builder.Write(data)
}

func writeExport(t *testing.T, s *apptest.Server, file string, pause func()) (string, error) {
	prepared, err := s.Reports.PrepareExport(auth.Principal{Role: auth.RoleAdmin}, file, nil)
	out := &pausedWriter{pause: sync.OnceFunc(pause)}
	if err == nil {
		err = s.Reports.WriteExport(t.Context(), audit.System, prepared, out)
	}
	return out.String(), err
}

func TestAnExportIsOneSnapshot(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	bookMany(s, 2500)
	body := apptest.Must(writeExport(t, s, "credits.csv", func() { bookMany(s, 100) }))(t)
	want(t, "rows", len(readCSV(t, body)), 2500)
}

func TestAFailureBreaksTheDownload(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	bookMany(s, 2500)
	s.Exec(`UPDATE payments SET facts = '[]' WHERE id = 1`) // The oldest, and so the last, cannot be read.
	request := apptest.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+api.Prefix+"/exports/payments.csv", nil))(t)
	request.Header.Set("Authorization", "Bearer "+apptest.AdminToken)
	response := apptest.Must(http.DefaultClient.Do(request))(t)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err == nil || len(body) == 0 {
		t.Errorf("read %d bytes, with the error %v", len(body), err)
	}
	s.Admin.Get("/exports/payments.xlsx").Expect(http.StatusInternalServerError)
	s.Admin.Get("/exports/payments.pdf").Expect(http.StatusInternalServerError)
	want(t, "exports on record", s.Scalar(`SELECT count(*) FROM audit_entries WHERE action = 'export.create'`), 3)
}

func TestExportsTakeTurns(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, func(config *app.Config, _ *app.Environment) { config.ExportWait = time.Second })
	shop := s.Connect("shop", "stripe")
	apptest.Must(writeExport(t, s, "credits.pdf", func() {
		s.Admin.Get("/exports/payments.pdf").Expect(http.StatusServiceUnavailable, "busy with other exports")
		apptest.Must(writeExport(t, s, "credits.csv", func() {
			s.Admin.Get("/exports/credits.csv").Expect(http.StatusServiceUnavailable, "busy with other exports")
			shop.Send(apptest.Paid("pi_1", "order-1", "5.00", "USD"))
			want(t, "payments in the report", getReport(s, "").In("USD").Payments, 1)
		}))(t)
	}))(t)
	s.Admin.Get("/exports/payments.pdf").Expect(http.StatusOK, "%PDF")
}

func TestALargeExportRunsInTheBackground(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	bookMany(s, export.MaxPDFRows+1)
	finance := s.As(auth.RoleFinance)
	s.Admin.Get("/exports/credits.pdf").Expect(http.StatusRequestEntityTooLarge, "at most 50,000 rows", "CSV or XLSX", "summary=true")
	finance.Get("/exports/credits.pdf?source=shop").Expect(http.StatusRequestEntityTooLarge, "Excel", "CSV", "PDF summary only")
	finance.Post("/exports/credits.pdf", nil).Expect(http.StatusRequestEntityTooLarge)
	finance.Get("/exports/credits.csv?source=shop").Expect(http.StatusOK, "runs in the background", "Source: shop")

	task := finance.Post("/exports/credits.csv?source=shop", nil).Expect(http.StatusOK, "CSV export of Credits: shop")
	var done dashboardtest.Page
	expect.Eventually(t, "the file is ready", func() bool {
		time.Sleep(100 * time.Millisecond)
		done = finance.Get(task.Address)
		return strings.Contains(done.Text(), "is ready")
	})
	link := regexp.MustCompile(`/exports/files/\w+`).FindString(done.Body)
	want(t, "rows", len(readCSV(t, finance.Get(link).Expect(http.StatusOK).Body)), export.MaxPDFRows+1)
	finance.Get("/exports").Expect(http.StatusOK, "50,001", "Download")
	s.As(auth.RoleSupport).Get(link).Expect(http.StatusForbidden, "Only the user who made this export")
	want(t, "an admin's download", s.As(auth.RoleAdmin).Get(link).Status, http.StatusOK)
	want(t, "downloads on record", s.Scalar(`SELECT count(*) FROM audit_entries WHERE action = 'export.download'`), 2)
	s.Exec(`UPDATE users SET role = 'support' WHERE role = 'finance'`)
	finance.Get(link).Expect(http.StatusForbidden, "may not use reports")

	s.Admin.Get(task.Address).Expect(http.StatusOK, "is ready", `"expired":false`)
	s.Exec(`UPDATE users SET role = 'finance' WHERE email LIKE 'finance@%'`)
	for _, expire := range []string{`UPDATE files SET expires_at = now()`, `DELETE FROM files`} {
		s.Exec(expire)
		finance.Get(task.Address).Expect(http.StatusOK, "Expired", "The result has expired").Lacks("is ready", "Download")
		finance.Get("/tasks").Expect(http.StatusOK, "Expired").Lacks("is ready")
		finance.Get("/exports").Expect(http.StatusOK).Lacks("50,001")
		s.Admin.Get(task.Address).Expect(http.StatusOK, `"status":"done"`, "The result has expired", `"link":""`, `"expired":true`)
	}
}

func TestThePDFFontSettingTakesEffect(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "mono.ttf")
	apptest.Must(0, os.WriteFile(path, gomono.TTF, 0o600))(t)
	plain := apptest.Start(t)
	mono := plain.Another(func(config *app.Config, _ *app.Environment) { config.PDFFont = path })
	fonts := func(s *apptest.Server) string {
		return strings.Join(regexp.MustCompile(`/FontBBox \[.*?\]`).FindAllString(s.Admin.Get("/exports/credits.pdf").Expect(http.StatusOK).Body, -1), " ")
	}
	want(t, "the fonts differ", fonts(plain) != fonts(mono), true)

	apptest.Must(0, os.WriteFile(path, []byte("not a font"), 0o600))(t)
	if _, err := app.New(t.Context(), mono.Config, mono.Environment); err == nil || !strings.Contains(err.Error(), "--pdf-font") {
		t.Errorf("a bad font gave %v", err)
	}
}
