package stripe

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"net/url"
	"slices"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

// headStart is how long before its PaymentIntent a Checkout Session can have been made.
// A subscription's invoice is made about an hour before.
const headStart = 24 * time.Hour

// companions reads the list of sessions, or of invoices, in step with the list of intents,
// both newest first. That costs a request per hundred instead of one per payment.
type companions struct {
	next func() ([]payment.Report, error, bool)
	stop func()
	// byID is keyed by the id of the intent, or of the invoice where there is no intent.
	byID map[string]payment.Report
	// free are the sessions of the window that are payments themselves.
	free []payment.Report
	// reached is the creation time of the oldest object read.
	reached time.Time
	err     error
}

func (a *adapter) listSessions(ctx context.Context, since, until time.Time) (list *companions) {
	list = a.listCompanions(ctx, "/checkout/sessions", nil, since, until, func(object payload.Value) ([]string, payment.Report) {
		session := a.readSession(object)
		if session.State != payment.Paid {
			return []string{cmp.Or(session.PaymentID, session.Details.Best(payment.InvoiceID))}, session
		}
		if session.Test = object.Is("livemode", false); !session.CreatedAt.Before(since.Truncate(time.Second)) && session.CreatedAt.Before(until) {
			list.free = append(list.free, session)
		}
		return nil, session
	})
	return list
}

func (a *adapter) listInvoices(ctx context.Context, since, until time.Time) *companions {
	return a.listCompanions(ctx, "/invoices", url.Values{"expand[]": {"data.payments"}}, since, until, func(invoice payload.Value) ([]string, payment.Report) {
		if intents := invoiceIntents(invoice); len(intents) > 0 {
			return intents, a.readInvoice(invoice)
		}
		return []string{invoice.Text("id")}, a.readInvoice(invoice)
	})
}

// listCompanions asks for nothing until the first call of find.
func (a *adapter) listCompanions(ctx context.Context, path string, extra url.Values, since, until time.Time, read func(payload.Value) ([]string, payment.Report)) *companions {
	since = since.Add(-headStart)
	list, filter := &companions{byID: map[string]payment.Report{}}, createdBetween(since, until)
	maps.Copy(filter, extra)
	note := func(object payload.Value) payment.Report {
		ids, found := read(object)
		found.CreatedAt = object.Time("created")
		for _, id := range ids {
			if id != "" {
				list.byID[id] = found
			}
		}
		return placeInList(object)
	}
	list.next, list.stop = iter.Pull2(remote.Walk(since, until, func(cursor string) (remote.Page, error) {
		return a.api.CursorPage(ctx, path, filter, cursor, note)
	}))
	return list
}

// find returns the companion of an intent that was made at a time. It is zero if there is none, or the key is not allowed to read them.
func (c *companions) find(id string, created time.Time) (payment.Report, error) {
	defer delete(c.byID, id)
	for {
		found, known := c.byID[id]
		if known || !c.reached.IsZero() && c.reached.Before(created.Add(-headStart)) {
			return found, nil
		}
		if !c.readPage() {
			return payment.Report{}, c.err
		}
		// The intents still to come are older, so a long list need not keep what is much newer.
		maps.DeleteFunc(c.byID, func(other string, passed payment.Report) bool {
			return other != id && !created.IsZero() && passed.CreatedAt.After(created.Add(headStart))
		})
	}
}

// readPage reports whether there was one more.
func (c *companions) readPage() bool {
	page, err, more := c.next()
	switch {
	case !more:
	case err == nil:
		c.reached = page[len(page)-1].CreatedAt
	case !remote.IsRefused(err):
		c.err = err
	}
	return more
}

// listFree reads the sessions to their end, and yields those that had nothing to pay, each with what its invoice knows.
func (c *companions) listFree(invoices *companions) remote.Pages {
	return func(yield func([]payment.Report, error) bool) {
		for more := true; more; more = c.readPage() {
			for page := range slices.Chunk(c.free, 100) {
				if err := addInvoices(page, invoices); err != nil {
					yield(nil, err)
					return
				}
				if !yield(page, nil) {
					return
				}
			}
			c.free = nil
			clear(c.byID)
		}
		if c.err != nil {
			yield(nil, c.err)
		}
	}
}

func addInvoices(sessions []payment.Report, invoices *companions) error {
	for i, session := range sessions {
		if id := session.Details.Best(payment.InvoiceID); id != "" {
			invoice, err := invoices.find(id, session.CreatedAt)
			if err != nil {
				return err
			}
			sessions[i] = joined(session, invoice)
		}
	}
	return nil
}

// complete adds to a paid intent what its session or its invoice knows. Without them it could be credited to no order, or
// be taken for a second payment of its subscription's, so a list that fails is an error.
func complete(report *payment.Report, sessions, invoices *companions) error {
	if report.State != payment.Paid {
		return nil
	}
	session, err := sessions.find(report.PaymentID, report.CreatedAt)
	// Only a customer is sent an invoice, and a session has already named its own.
	if err != nil || report.Customer == "" || len(session.Details) > 0 {
		*report = joined(*report, session)
		return err
	}
	invoice, err := invoices.find(report.PaymentID, report.CreatedAt)
	if err != nil || len(invoice.Details) == 0 {
		return err
	}
	if !invoice.Renewal {
		session, err = sessions.find(invoice.Details.Best(payment.InvoiceID), report.CreatedAt)
	}
	*report = joined(*report, invoice.WithDetailsOf(session))
	return err
}
