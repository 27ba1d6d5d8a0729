package btcpay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

const topUpType = "TopUp"

var invoiceStates = map[string]payment.State{
	"New":        payment.Pending,
	"Processing": payment.Confirming,
	"Settled":    payment.Paid,
	"Expired":    payment.Expired,
	"Invalid":    payment.Failed,
}

// readInvoice gives Due, Received and Overpaid in the invoice's currency, as the API does.
func readInvoice(invoice payload.Value) payment.Report {
	status, additional := invoice.Text("status"), invoice.Text("additionalStatus")
	report := payment.Report{
		PaymentID: invoice.ID("id"), OrderID: invoice.ID("metadata.orderId"), Customer: invoice.Text("metadata.buyerEmail"),
		State: invoiceStates[status], Manual: additional == "Marked", Late: additional == "PaidLate",
		Coin: invoice.Currency("currency"), Due: invoice.Amount("amount"), Received: invoice.SideAmount("paidAmount"),
		Store: invoice.ID("storeId"), CreatedAt: invoice.Time("createdTime"), Details: readBuyer(invoice),
		TopUp: invoice.Text("type") == topUpType, Instalment: isInstalment(invoice),
	}
	if report.Status = statusWith(status, additional); len(report.Status) > payment.MaxIDBytes {
		report.Status = status
	}
	if report.TopUp && report.Due.Sign() == 0 {
		// BTCPay sets a top-up's amount to its first payment, and only if that comes in time.
		report.Due = payment.Amount{}
	}
	report.Price = payment.Money{Amount: report.Due, Currency: report.Coin}
	switch {
	case status == "Expired" && report.Late:
		report.State, report.Review = payment.Paid, lateReview
	case additional == "PaidPartial" && (status == "New" || status == "Expired"):
		report.State = payment.Underpaid
	case additional == "PaidOver" && !report.TopUp && report.Received.Cmp(report.Due) > 0:
		report.Overpaid = report.Received.Sub(report.Due)
	}
	return report
}

// confirmTopUp prices a paid top-up at all that was paid. BTCPay counts unconfirmed coins in that, which the
// payer can still take back, so while there are any it keeps the amount for which the invoice was settled.
func (a *adapter) confirmTopUp(ctx context.Context, store string, report payment.Report) (payment.Report, error) {
	if !report.TopUp || report.State != payment.Paid || report.Received.Cmp(report.Due) <= 0 {
		return report, nil
	}
	unconfirmed, err := a.hasUnconfirmed(ctx, store, report.PaymentID)
	switch {
	case err != nil:
		return payment.Report{}, fmt.Errorf("read the payments of top-up %s: %w", report.PaymentID, err)
	case !unconfirmed:
		report.Price.Amount, report.Due = report.Received, report.Received
	case !report.Due.Known():
		// Only a person accepts such an invoice, and a person must accept a higher price too.
		report.Price.Amount, report.TopUp = report.Received, false
	}
	return report, nil
}

func (a *adapter) hasUnconfirmed(ctx context.Context, store, id string) (bool, error) {
	reply, err := a.api.Get(ctx, invoicePath(store, id)+"/payment-methods", nil)
	// Without the route, the invoice's own figure is all there is.
	if err != nil && remote.RefusedWith(err, http.StatusNotFound) == nil {
		return false, err
	}
	methods, _ := reply.Items()
	return slices.ContainsFunc(methods, func(method payload.Value) bool {
		payments, _ := method.At("payments").Items()
		return slices.ContainsFunc(payments, func(paid payload.Value) bool { return paid.Text("status") == "Processing" })
	}), nil
}

// invoicePath leaves the store out if it is not known.
func invoicePath(store, id string) string {
	if store == "" {
		return "/invoices/" + remote.Segment(id)
	}
	return storePath(store) + "/invoices/" + remote.Segment(id)
}

func (a *adapter) Fetch(ctx context.Context, lookup provider.Lookup) (payment.Report, error) {
	store := cmp.Or(a.storeID, lookup.Store)
	if store == "" {
		return a.fetchAnywhere(ctx, lookup.PaymentID)
	}
	report, err := a.fetchIn(ctx, store, lookup.PaymentID)
	if errors.Is(err, provider.ErrNotFound) && cmp.Or(lookup.Store, store) != store {
		return payment.Report{}, fmt.Errorf("the invoice belongs to store %s, but the source's store id is %s", lookup.Store, store)
	}
	return report, err
}

func (a *adapter) fetchAnywhere(ctx context.Context, id string) (payment.Report, error) {
	report, err := a.get(ctx, "", id)
	refusal := remote.RefusedWith(err, http.StatusNotFound, http.StatusForbidden)
	if refusal == nil || refusal.Code == "invoice-not-found" {
		return report, remote.OrNotFound(err)
	}
	// Older versions have the route only under a store, and only a store's list can explain a 403.
	stores, err := a.stores(ctx)
	if err != nil {
		return payment.Report{}, err
	}
	for _, store := range stores {
		if report, err = a.fetchIn(ctx, store, id); !errors.Is(err, provider.ErrNotFound) {
			break
		}
	}
	return report, err
}

// fetchIn tells apart the two meanings of 403: the key is not allowed to read invoices, or the store has no such invoice.
// The store's list needs the same permission, so if that can be searched, its answer holds.
func (a *adapter) fetchIn(ctx context.Context, store, id string) (payment.Report, error) {
	report, err := a.get(ctx, store, id)
	if refusal := remote.RefusedWith(err, http.StatusForbidden); refusal == nil || !refusal.JSON {
		return report, remote.OrNotFound(err)
	}
	reply, err := a.api.Get(ctx, storePath(store)+"/invoices", url.Values{
		"textSearch": {payload.Original(id)}, "includeArchived": {"true"}, "take": {strconv.Itoa(pageSize)},
	})
	if err != nil {
		return payment.Report{}, err
	}
	invoices, isList := reply.Items()
	if !isList {
		return payment.Report{}, errors.New("the provider refused the invoice, and sent no list when asked for the store's invoices")
	}
	if i := slices.IndexFunc(invoices, func(invoice payload.Value) bool { return invoice.Text("id") == id }); i >= 0 {
		return a.readFetched(ctx, store, id, invoices[i])
	}
	return payment.Report{}, provider.ErrNotFound
}

func (a *adapter) get(ctx context.Context, store, id string) (payment.Report, error) {
	reply, err := a.api.Get(ctx, invoicePath(store, id), nil)
	if err != nil {
		return payment.Report{}, err
	}
	return a.readFetched(ctx, store, id, reply)
}

func (a *adapter) readFetched(ctx context.Context, store, id string, invoice payload.Value) (payment.Report, error) {
	report, err := remote.Fetched(invoice, readInvoice(invoice), id)
	if err != nil {
		return payment.Report{}, err
	}
	return a.confirmTopUp(ctx, cmp.Or(store, report.Store), report)
}
