package paddle

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

const (
	day = 24 * time.Hour
	// sendingDelay is how long after creating a payout, on the 1st, Paddle may take to send it.
	sendingDelay = 14 * day
	// eventRetention is how long Paddle keeps events, which are all that it publishes of payouts.
	eventRetention = 90 * day
)

var payoutStatuses = map[string]payment.PayoutStatus{"unpaid": payment.PayoutPending, "paid": payment.PayoutPaid}

func payoutEventTypes() []string { return []string{"payout.created", "payout.paid"} }

// readPayout takes a whole event, since a payout has no dates of its own.
func readPayout(event payload.Value) payment.Payout {
	data, at := event.At("data"), event.Time("occurred_at")
	currency := data.Currency("currency_code")
	payout := payment.Payout{
		ID: data.ID("id"), Money: payment.Money{Amount: data.Minor("amount", places(currency)), Currency: currency},
		Status: payoutStatuses[data.Text("status")], CreatedAt: at, Reference: data.Text("remittance_reference"),
	}
	switch {
	case payout.ID == "" || !payout.Amount.Known() || currency == "" || at.IsZero():
		event.Fail("The payout's id, amount, currency or time is missing.")
	case payout.Status == "":
		event.Fail("The payout's status is missing or not known.")
	case payout.Status == payment.PayoutPending:
		at = at.Add(sendingDelay)
	}
	payout.ArrivalDate = nextWorkingDay(at)
	return payout
}

func nextWorkingDay(at time.Time) time.Time {
	date := at.Truncate(day).Add(day)
	for date.Weekday() == time.Saturday || date.Weekday() == time.Sunday {
		date = date.Add(day)
	}
	return date
}

// ListPayouts yields one page, since Paddle pays out once a month.
func (a *adapter) ListPayouts(ctx context.Context, since, until time.Time) iter.Seq2[provider.Listed[provider.ListedPayout], error] {
	return func(yield func(provider.Listed[provider.ListedPayout], error) bool) {
		yield(a.readPayouts(ctx, since, until))
	}
}

func (a *adapter) readPayouts(ctx context.Context, since, until time.Time) (page provider.Listed[provider.ListedPayout], err error) {
	if time.Since(since) > eventRetention {
		page.Note = "Paddle keeps payouts for 90 days, so earlier ones are known only if their webhooks came."
	}
	for events, err := range a.events(ctx, payoutEventTypes(), since, until) {
		if remote.IsRefused(err) {
			err = &provider.UnavailableError{Note: "Payouts are known only from their webhooks, because the API key is not allowed to read events. Give it the permission notification.read."}
		}
		if err != nil {
			return page, err
		}
		for _, event := range events {
			payout := readPayout(event)
			if err := remote.UnreadableItem(event, "event", event.Text("event_id")); err != nil {
				page.Unreadable = append(page.Unreadable, err)
			} else if i := slices.IndexFunc(page.Items, func(p provider.ListedPayout) bool { return p.ID == payout.ID }); i >= 0 {
				// The later event came first, and says how the payout stands.
				page.Items[i].CreatedAt, page.Items[i].Reference = payout.CreatedAt, cmp.Or(page.Items[i].Reference, payout.Reference)
			} else {
				page.Items = append(page.Items, provider.ListedPayout{Payout: payout, Announced: true})
			}
		}
	}
	return page, nil
}

// FetchPayout searches the events that Paddle still has, since no route returns a payout.
func (a *adapter) FetchPayout(ctx context.Context, id string) (provider.ListedPayout, error) {
	page, err := a.readPayouts(ctx, time.Time{}, time.Time{})
	if i := slices.IndexFunc(page.Items, func(p provider.ListedPayout) bool { return p.ID == id }); err == nil && i >= 0 {
		return page.Items[i], nil
	}
	return provider.ListedPayout{}, cmp.Or(err, provider.ErrNotFound)
}

// ListPayoutLines always fails, and no payout of Paddle's is marked as itemised.
func (*adapter) ListPayoutLines(context.Context, string) iter.Seq2[provider.Listed[payment.Movement], error] {
	return func(yield func(provider.Listed[payment.Movement], error) bool) {
		yield(provider.Listed[payment.Movement]{}, &provider.UnavailableError{Note: "Paddle's API does not say which sales a payout carried."})
	}
}
