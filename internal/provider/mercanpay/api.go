package mercanpay

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

const pageSize = 100

func (a *adapter) readCurrent(invoice payload.Value) payment.Report {
	return a.readInvoice(invoice, invoice.ID("status"))
}

func (a *adapter) Fetch(ctx context.Context, lookup provider.Lookup) (payment.Report, error) {
	reply, err := a.api.Get(ctx, "/invoices/"+remote.Segment(lookup.PaymentID), nil)
	if err != nil {
		return payment.Report{}, remote.OrNotFound(err)
	}
	return remote.Fetched(reply, a.readCurrent(reply), lookup.PaymentID)
}

// List reads paid invoices first: one that is overpaid meanwhile is then met in the second list.
func (a *adapter) List(ctx context.Context, since, until time.Time) remote.Pages {
	withStatus := func(status string) remote.Pages {
		return func(yield func([]payment.Report, error) bool) {
			list := invoiceList{adapter: a, status: status}
			remote.Walk(since, until, func(cursor string) (remote.Page, error) {
				if cursor == "" {
					cursor = until.UTC().Truncate(time.Second).Add(time.Second).Format(time.RFC3339)
				}
				return list.read(ctx, cursor)
			})(yield)
		}
	}
	return remote.Chain(withStatus("paid"), withStatus("overpaid"))
}

// invoiceList pages by creation time. Following next_before would skip the
// invoices that share the last one's time, so each page starts just after it.
type invoiceList struct {
	*adapter
	status string
	// longest is the most invoices that a page has held.
	longest int
	// reached is the time of the last invoice of the previous page.
	reached time.Time
}

func (l *invoiceList) read(ctx context.Context, before string) (remote.Page, error) {
	reports, next, err := l.get(ctx, before)
	if err != nil || next == "" || len(reports) == 0 {
		return remote.Page{Reports: reports, Next: next}, err
	}
	l.longest = max(l.longest, len(reports))
	first, last := reports[0].CreatedAt, reports[len(reports)-1].CreatedAt
	switch {
	case last.IsZero():
		return remote.Page{}, errors.New("the provider's list holds an invoice with no creation time, so it cannot be paged")
	case !last.Equal(l.reached):
		l.reached = last
		return remote.Page{Reports: reports, Next: justAfter(reports)}, nil
	case len(reports) < l.longest || len(reports) == 1:
		// The page had room for more, so the tie is whole.
		return l.readPast(ctx, reports, next)
	case first.Equal(last):
		return remote.Page{}, fmt.Errorf("at least %d invoices were created at %s, which fills a page, so the provider's list cannot be read whole",
			len(reports), last.Format(time.RFC3339Nano))
	}
	return remote.Page{}, remote.ErrRepeating
}

// readPast adds the page after a short one that still had a cursor. That page should be empty.
func (l *invoiceList) readPast(ctx context.Context, reports []payment.Report, before string) (remote.Page, error) {
	older, next, err := l.get(ctx, before)
	switch {
	case err != nil:
		return remote.Page{}, err
	case len(older) > 0:
		return remote.Page{}, errors.New("the provider's list repeats or cuts its pages short, so it cannot be read whole")
	case next != "":
		return remote.Page{}, remote.ErrEmptyPage
	}
	return remote.Page{Reports: reports}, nil
}

func (l *invoiceList) get(ctx context.Context, before string) (reports []payment.Report, next string, err error) {
	reply, err := l.api.Get(ctx, "/invoices", url.Values{"status": {l.status}, "limit": {strconv.Itoa(pageSize)}, "before": {before}})
	if err != nil {
		return nil, "", err
	}
	reports, err = remote.ReadItems(reply.At("data"), l.readCurrent)
	if next = reply.Text("next_before"); next == "" && reply.Is("has_more", true) {
		next = before
	}
	return reports, next, err
}

// justAfter is the last invoice's time plus one step of the precision that the
// page shows. The provider may keep finer times than it shows.
func justAfter(reports []payment.Report) string {
	step, layout := time.Second, "2006-01-02T15:04:05"
	for _, report := range reports {
		for time.Duration(report.CreatedAt.Nanosecond())%step != 0 {
			if step == time.Second {
				layout += "."
			}
			step, layout = step/1000, layout+"000"
		}
	}
	return reports[len(reports)-1].CreatedAt.Add(step).Format(layout + "Z")
}
