package dashboard_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/tasks"
)

func TestOrdersByForm(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Connect("main", "mercanpay", apptest.RequiringOrders).Send(apptest.Paid("inv_1", "007", "25.00", "USD"))
	finance := s.As(auth.RoleFinance)
	finance.Get("/orders").Expect(http.StatusOK, "No orders are registered")
	finance.Get("/payments/main/inv_1").Expect(http.StatusOK, "waiting for order 007", "Register the order")

	form := url.Values{"id": {"007"}, "amount": {"30,00"}, "currency": {"usd"}}
	if page := finance.Post("/orders/new", form).Expect(http.StatusUnprocessableEntity, "Write it like 1234.50"); !strings.Contains(page.Body, `value="30,00"`) ||
		!strings.Contains(page.Body, `id="field-amount-notes" class="field-notes"><p class="mistake"`) {
		t.Error("what was typed is lost, or the mistake is not beside it")
	}
	form.Set("amount", "30.00")
	finance.Post("/orders/new", form).Expect(http.StatusOK, "Order 007 was saved, for 30.00 USD")
	s.Settle()
	finance.Get("/orders/007").Expect(http.StatusOK, "Paid 5.00 USD less than the 30.00 USD")

	form.Set("amount", "25.00")
	taken := finance.Post("/orders/new", form).Expect(http.StatusConflict, "already registered", "Amount 30.00 25.00")
	form.Set("etag", finance.Get("/orders/edit?id=007").Hidden("etag").Get("etag"))
	s.Order("007", "31.00", "USD")
	finance.Post("/orders/new", url.Values{"id": {"007"}, "amount": {"1"}, "currency": {"USD"}, "etag": taken.Hidden("etag")["etag"]}).Expect(http.StatusConflict, "31.00")
	stale := finance.Post("/orders/edit?id=007", form).Expect(http.StatusPreconditionFailed, "order 007 has changed since you opened this form", "Amount 31.00 25.00")
	s.Admin.Get("/orders/007").Expect(http.StatusOK, `"amount":"31.00"`)
	form.Set("etag", stale.Hidden("etag").Get("etag"))
	finance.Post("/orders/edit?id=007", form).Expect(http.StatusOK, "for 25.00 USD")
	s.Settle()
	finance.Get("/orders/007").Expect(http.StatusOK, "Credited 25.00 USD")
	finance.Get("/orders?status=paid").Expect(http.StatusOK, "No results")
}

func awaitOrderTask(t *testing.T, s *apptest.Server, page dashboardtest.Page) (task tasks.Task) {
	t.Helper()
	var id int64
	if _, err := fmt.Sscanf(page.Address, "/tasks/%d", &id); err != nil {
		t.Fatalf("%s is not a task: %s", page.Address, page.Text())
	}
	expect.Eventually(t, "the task ends", func() bool {
		task = apptest.Must(tasks.Get(t.Context(), s.Pool, id))(t)
		return task.Finished()
	})
	return task
}

func TestOrdersByUploadPreviewAndConfirm(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Order("same", "1", "USD")
	s.Order("other", "1", "USD")
	finance := s.As(auth.RoleFinance)
	upload := func(file string) dashboardtest.Page {
		return finance.Upload("/orders/import", nil, "file", "march.csv", []byte("order_id,amount,currency,customer\n"+file))
	}
	upload("a,1,USD\nb,x,USD\n").Expect(http.StatusOK, "Row 3")

	const file = "same,1.00,USD\nother,2.50,USD\nfresh,0.1,BTC\n"
	preview := upload(file).Expect(http.StatusOK, "This adds 1 order and changes 1 order.", "Unchanged 1", "3.50 USD", "0.1 BTC")
	s.As(auth.RoleAdmin).Post(preview.Address, nil).Expect(http.StatusOK, "belongs to another user")
	finance.Get("/orders/fresh").Expect(http.StatusNotFound)
	if task := awaitOrderTask(t, s, finance.Post(preview.Address, nil)); !strings.Contains(task.Sentence, "1 new, 1 changed, 1 unchanged") || task.Done != 3 {
		t.Errorf("the task ended as %+v", task)
	}
	finance.Get("/orders/other").Expect(http.StatusOK, "2.50 USD")
	upload(file).Expect(http.StatusOK, "nothing to import")

	var large strings.Builder
	for i := range 2500 {
		fmt.Fprintf(&large, "large-%d,1,USD,%s\n", i, strings.Repeat("c", 450))
	}
	preview = finance.Get(awaitOrderTask(t, s, upload(large.String())).Link).Expect(http.StatusOK, "This adds 2,500 orders")

	// While another transaction holds one of its orders, the import cannot end before it is cancelled.
	blocker := apptest.Must(s.Pool.Begin(t.Context()))(t)
	defer blocker.Rollback(t.Context())
	apptest.Must(blocker.Exec(t.Context(), `
		INSERT INTO orders (order_id, amount, currency, status, source, payment_id, customer, created_at, updated_at, order_term)
		VALUES ('large-2000', 1, 'USD', 'open', '', '', '', now(), now(), 0)`))(t)
	running := finance.Post(preview.Address, nil)
	waiting := `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid' AND query LIKE '%staged%'`
	expect.Eventually(t, "the import is writing", func() bool { return s.Scalar(waiting) == 1 })
	finance.Post(running.Address+"/cancel", nil).Expect(http.StatusOK, "Cancelled")
	if err := blocker.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	// An import waits for the one before it, so this one sees what that left.
	s.Admin.Send(http.MethodPost, "/orders/import", "order_id,amount,currency\nlarge-1,1,USD\n").Expect(http.StatusOK, `"new":1`)
}

func TestAnUploadIsKeptWhileItsColumnsAndStatusesArePicked(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	finance := s.As(auth.RoleFinance)
	upload := func(file string) dashboardtest.Page {
		return finance.Upload("/orders/import", nil, "file", "shop.csv", []byte(file))
	}
	upload("Name,Financial Status,Currency,Total,Lineitem name,Source\n#5,paid,EUR,9.00,Lamp,web\n#5,,,,Shade,\n").
		Expect(http.StatusOK, "Recognised as Shopify's order export", "This adds 1 order", "Line-item rows 1", "2 columns are ignored: Lineitem name, Source", "No payment here for 1 order")
	upload("order_id,amount,currency,source\na,1,USD,web\n").Expect(http.StatusOK, "1 column is ignored: source")

	page := upload("Ref,Net,Gross,Stage\nk-1,10.00,12.00,sent\nk-2,5.00,6.00,quote\n").Expect(http.StatusOK, "Pick the one that holds it.").Lacks("rename", "_column")
	finance.Post(page.Address, nil).Expect(http.StatusOK, "Pick the one")
	page = finance.Post(page.Address+"/revise", url.Values{"order_id_column": {"Ref"}, "amount_column": {"Gross"}, "status_column": {"Stage"}, "currency": {"EUR"}}).
		Expect(http.StatusOK, `"sent" is not a known status`, "quote Choose…")
	gross := finance.Post(page.Address+"/revise", url.Values{"meaning": {"fulfilled:sent", "left_out:quote"}}).Expect(http.StatusOK, "12.00 EUR", "Rows left out 1")
	finance.Post(gross.Address+"/revise", url.Values{"amount_column": {"Net"}}).Expect(http.StatusOK, "10.00 EUR")
	for _, changed := range []url.Values{{"amount_column": {"Net"}}, {"meaning": {"open:quote"}}, {"currency": {"USD"}}} {
		finance.Post(gross.Address, changed).Expect(http.StatusOK, "Nothing was imported, because you changed")
	}
	// Each preview imports what it showed, whatever was tried after it.
	awaitOrderTask(t, s, finance.Post(gross.Address, nil))
	s.Admin.Get("/orders/k-1").Expect(http.StatusOK, `"amount":"12.00","currency":"EUR","status":"fulfilled"`)
	s.Admin.Get("/orders/k-2").Expect(http.StatusNotFound)
	s.Order("k-1", "13.00", "EUR")
	finance.Post(gross.Address, nil).Expect(http.StatusOK, "This was already confirmed")
	finance.Get(gross.Address).Expect(http.StatusOK, "cannot be used again").Lacks("This adds")
	again := finance.Post(gross.Address+"/revise", nil).Expect(http.StatusOK, "This changes 1 order.", "1 order was changed after you uploaded this file")
	// The count of changed orders stays the same.
	s.Order("k-1", "13.00", "USD")
	finance.Post(again.Address, nil).Expect(http.StatusOK, "have changed since the file was previewed", "This changes 1 order.")
	s.Admin.Get("/orders/k-1").Expect(http.StatusOK, `"amount":"13.00"`)

	large := "Ref,amount,currency,note\n" + strings.Repeat("big,1,USD,"+strings.Repeat("n", 1000)+"\n", 1100)
	page = finance.Get(awaitOrderTask(t, s, upload(large)).Link).Expect(http.StatusOK, "Pick the one")
	revised := awaitOrderTask(t, s, finance.Post(page.Address+"/revise", url.Values{"order_id_column": {"Ref"}}))
	finance.Get(revised.Link).Expect(http.StatusOK, "This adds 1 order", "Repeated rows 1,099")
	// A large file is checked by its import.
	s.Order("big", "2", "USD")
	refused := awaitOrderTask(t, s, finance.Post(revised.Link, nil))
	if !strings.HasPrefix(refused.Sentence, "Nothing was imported") {
		t.Errorf("the task ended as %+v", refused)
	}
	s.Admin.Get("/orders/big").Expect(http.StatusOK, `"amount":"2"`)
	finance.Get(refused.Link).Expect(http.StatusOK, "1 order was changed after you uploaded this file")
	awaitOrderTask(t, s, finance.Post(refused.Link, nil))
	s.Admin.Get("/orders/big").Expect(http.StatusOK, `"amount":"1"`)
}
