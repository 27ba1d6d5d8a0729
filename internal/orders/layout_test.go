package orders_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/xuri/excelize/v2"

	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
)

const shopifyHeader = "Name,Email,Financial Status,Fulfillment Status,Currency,Subtotal,Total,Lineitem name,Cancelled at,Payment Method,Id,Source,Payment ID\n"

func importWith(s *apptest.Server, query, file string) apitest.Reply {
	return s.Admin.Send(http.MethodPost, "/orders/import?"+query, file)
}

func wantStatuses(s *apptest.Server, statuses map[string]string) {
	for id, status := range statuses {
		s.Admin.Get("/orders/"+url.PathEscape(id)).Expect(http.StatusOK, `"status":"`+status+`","source":"","payment_id":""`)
	}
}

func TestShopsExportsAreReadAsTheyAre(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop := s.Connect("web", "mercanpay")

	// The line item of #71 stands apart from its order, as after sorting.
	const shopify = shopifyHeader + `#71,una@example.com,paid,fulfilled,EUR,30.00,34.50,Lamp,,Stripe,9001,web,r71.1
#72,,paid,partial,EUR,8.00,8.00,Bulb,,Stripe,9002,web,r72.1
#71,una@example.com,,,,,,Shade,,,,,
#73,,pending,fulfilled,EUR,1.00,1.00,Plug,,Stripe,9003,pos,
#74,,paid,unfulfilled,EUR,1.00,1.00,Plug,2026-03-02 09:00:00 +0100,Stripe,9004,web,
#75,,refunded,fulfilled,EUR,1.00,1.00,Plug,,Stripe,9005,web,
#76,,partially_refunded,fulfilled,EUR,1.00,1.00,Plug,,Stripe,9006,web,
#77,,authorized,unfulfilled,EUR,1.00,1.00,Plug,,Stripe,9007,web,
#78,,paid,fulfilled,EUR,1.00,1.00,Plug,,Cash on Delivery (COD),9008,web,
#79,,paid,fulfilled,EUR,1.00,0.00,Plug,,,9009,web,
`
	shop.Send(apptest.Paid("p72", "#72", "8.00", "EUR"))
	importWith(s, "dry_run=true", shopify).Expect(http.StatusOK, `"paid_without_payment":2`)
	importOrders(s, shopify).Expect(http.StatusOK, `"rows":10,"new":9,"changed":0,"unchanged":0,"repeated":0,"line_items":1`, `"amount":"48.50"`,
		`"layout":"shopify"`, `"order_id":"Name"`, `"ignored_columns":["Subtotal","Lineitem name","Id","Source","Payment ID"]`, `"paid_without_provider":2`)
	wantStatuses(s, map[string]string{
		"#71": "fulfilled", "#72": "paid", "#73": "open", "#74": "cancelled", "#75": "cancelled", "#76": "fulfilled", "#77": "open", "#78": "open", "#79": "open",
	})
	s.Admin.Get("/orders/%2371").Expect(http.StatusOK, `"amount":"34.50"`, `"customer":"una@example.com"`)
	importOrders(s, shopifyHeader+"#80,,paid,,EUR,1.00,1.00,Plug,,,,,\n#81,,,,,,,Shade,,,,,\n").Expect(http.StatusUnprocessableEntity, "Row 3", "has no amount")

	const woo = `order_id,order_number,status,order_total,order_currency,payment_method,transaction_id,customer_id
1,W-1,wc-completed,5.00,USD,stripe,ch_1,7
2,W-2,processing,6.00,USD,stripe,ch_2,0
3,W-3,wc-on-hold,1.00,USD,bacs,,0
4,W-4,failed,1.00,USD,stripe,,0
5,W-5,refunded,1.00,USD,stripe,,0
6,W-6,wc-cancelled,1.00,USD,stripe,,0
7,W-7,checkout-draft,1.00,USD,,,0
8,W-8,processing,1.00,USD,cod,,0
9,W-9,wc-shipped,1.00,USD,stripe,,0
`
	importOrders(s, woo).Expect(http.StatusUnprocessableEntity, "Row 10", "wc-shipped", "paid_status")
	importWith(s, "fulfilled_status=Shipped", woo).Expect(http.StatusOK, `"new":8`, `"left_out":1`, `"layout":"woocommerce"`, `["order_id","transaction_id"]`)
	wantStatuses(s, map[string]string{"W-1": "fulfilled", "W-2": "paid", "W-3": "open", "W-4": "open", "W-5": "cancelled", "W-6": "cancelled", "W-8": "open", "W-9": "fulfilled"})
	s.Admin.Get("/orders/W-2").Expect(http.StatusOK, `"customer":""`)
	s.Admin.Get("/orders/W-7").Expect(http.StatusNotFound)
	importOrders(s, "order_id,order_number_formatted,order_number,order_total,order_currency,billing_email\n10,,,1.00,USD,al@example.com\n").Expect(http.StatusOK)
	s.Admin.Get("/orders/10").Expect(http.StatusOK, `"customer":"al@example.com"`)

	// Had the shops' ids of these payments been taken for ours, each would be held as a second payment.
	shop.Send(apptest.Paid("p71", "#71", "34.50", "EUR"), apptest.Paid("pi_1", "W-1", "5.00", "USD"))
	s.Settle()
	if open := s.Mismatches(mismatches.Filter{State: rules.Open}); len(open) != 0 || len(s.Credits()) != 3 {
		t.Errorf("%d credits, and the mismatches %+v", len(s.Credits()), open)
	}

	const advanced = `"Order Number","Order Status","Email (Billing)","Order Total Amount (- Refund)","Order Total Amount","Item Name"
501,Completed,bo@example.com,7.00,9.00,Mug
501,Completed,bo@example.com,7.00,9.00,Spoon
502,"Pending payment",,3.00,3.00,Mug
,,,,,Spoon
`
	importOrders(s, advanced).Expect(http.StatusUnprocessableEntity, "give the currency")
	importWith(s, "currency=gbp", advanced).Expect(http.StatusOK, `"repeated":0,"line_items":2`, `{"orders":2,"amount":"12.00","currency":"GBP"}`, "woocommerce_advanced_export")
	wantStatuses(s, map[string]string{"501": "fulfilled", "502": "open"})

	const analytics = "Date,Order #,Status,Customer type,Items sold,Net Sales\n2026-03-02,601,completed,new,1,4.00\n"
	importWith(s, "currency=USD", analytics).Expect(http.StatusUnprocessableEntity, "leave out tax and shipping")
	importWith(s, "currency=USD&amount_column=Net+Sales", analytics).Expect(http.StatusOK, `"new":1`)
}

func TestColumnsAndStatusesOfAnyFileCanBePicked(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Connect("main", "mercanpay")
	workbook := excelize.NewFile()
	apptest.Must(workbook.NewSheet("April"))(t)
	for name, rows := range map[string][][]string{"Sheet1": {{"order_id", "amount", "currency"}, {"a", "1", "USD"}}, "April": {{"Order", "Total", "Coin"}, {"b", "2", "BTC"}}} {
		for i, cell := range []string{"A1", "A2"} {
			if err := workbook.SetSheetRow(name, cell, &rows[i]); err != nil {
				t.Fatal(err)
			}
		}
	}
	const foreign = "Order,Total,Currency,Source,Payment ID\na,1,USD,newsletter,x9\n"
	for _, c := range []struct{ file, refusal, query, want string }{
		{"Ref,Betrag,Währung,Notiz\na,2,EUR,x\n", "Pick the one", "order_id_column=ref&amount_column=Betrag&currency_column=W%C3%A4hrung", `"ignored_columns":["Notiz"]`},
		{"id,total,price,currency\na,3,2,USD\n", "amount_column", "amount_column=total", `"amount":"3"`},
		{"id,Total,Total,currency\na,3,4,USD\n", "Total (2 of 2)", "amount_column=Total+(2+of+2)", `"amount":"4"`},
		{"id,total,currency,status\na,1,USD,sent\nb,1,USD,quote\n", "sent", "paid_status=sent&left_out_status=quote", `"new":1,"changed":0,"unchanged":0,"repeated":0,"left_out":1`},
		{"id,total,currency,status\na,1,USD,sent\n", "sent", "status_column=", `"ignored_columns":["status"]`},
		{ordersHeader + "a,1,kite\n", "not a known currency", "coins=wisp,kite", `"currency":"KITE"`},
		{apptest.Must(workbook.WriteToBuffer())(t).String(), "both have the columns", "worksheet=April", `"order_id":"b"`},
		{foreign, "", "", `"ignored_columns":["Source","Payment ID"]`},
		{foreign, "", "source_column=Source", `"source":"newsletter","payment_id":"x9"`},
		{"Order,Total,Currency,Source,Payment ID\na,1,USD,Main,x9\n", "", "", `"source":"main","payment_id":"x9"`},
		{"order_id,amount,currency,source\na,1,USD,coming\n", "", "", `"unknown_sources":["coming"]`},
		{"order_id,amount,currency,status,payment_method\na,0,USD,paid,cash\n", "", "", `"status":"paid"`},
	} {
		if c.refusal != "" {
			importOrders(s, c.file).Expect(http.StatusUnprocessableEntity, c.refusal)
		}
		importWith(s, "dry_run=true&"+c.query, c.file).Expect(http.StatusOK, c.want)
	}
	importWith(s, "currency=euro", "id,total\na,1\n").Expect(http.StatusUnprocessableEntity, "not a known currency")
	importWith(s, "currency=USD", "id,total\na,€1\n").Expect(http.StatusUnprocessableEntity, "Row 2", "is in €")
	s.Admin.Send(http.MethodPut, "/orders/a", `{"amount":"5","currency":"points"}`).Expect(http.StatusOK)
}
