package stripe

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/remote"
)

const (
	// maxPagesSince bounds the lines that are taken off today's balance to get an earlier one.
	maxPagesSince = 50
	// maxBalanceReads is how often the balance is asked for while new lines keep coming.
	maxBalanceReads = 5
	// listingDelay is how far below the newest line a new one is looked for. Lines of one second have no order, and one may be listed late.
	listingDelay = time.Minute
)

// CheckLive asks for a PaymentIntent if the key is not allowed to read the balance. Balance transactions do not state their mode.
func (a *adapter) CheckLive(ctx context.Context) error {
	reply, err := a.api.Get(ctx, "/balance", nil)
	if remote.IsRefused(err) {
		reply, err = a.api.Get(ctx, "/payment_intents", url.Values{"limit": {"1"}})
	}
	switch {
	case remote.IsRefused(err):
		return nil
	case err == nil && (reply.Is("livemode", false) || reply.Is("data.0.livemode", false)):
		return provider.ErrTestAccount
	}
	return err
}

// FetchBalance works back from the current balance, which is the only one that Stripe states. A line that is made
// while the balance is being read may or may not be in it, so a reading counts only if no line has come since before it.
func (a *adapter) FetchBalance(ctx context.Context, at time.Time) (provider.Balance, error) {
	later := laterLines{since: at, net: map[string]payment.Amount{}, counted: map[string]bool{}}
	var held map[string]payment.Amount
	for reads := 0; ; reads++ {
		before := len(later.counted)
		whole, err := later.catchUp(ctx, a.api)
		if err != nil || !whole {
			return provider.Balance{}, err
		}
		if held != nil && len(later.counted) == before {
			break
		}
		if reads == maxBalanceReads {
			return provider.Balance{}, nil
		}
		if held, err = a.currentBalance(ctx); err != nil {
			return provider.Balance{}, err
		}
	}
	for currency, net := range later.net {
		held[currency] = held[currency].Sub(net)
	}
	var balance provider.Balance
	for _, currency := range slices.Sorted(maps.Keys(held)) {
		balance.Held = append(balance.Held, payment.Money{Amount: held[currency], Currency: currency})
	}
	return balance, nil
}

func (a *adapter) currentBalance(ctx context.Context) (map[string]payment.Amount, error) {
	reply, err := a.api.Get(ctx, "/balance", nil)
	switch {
	case remote.IsRefused(err):
		return nil, &provider.UnavailableError{
			Note: "Stripe's own balance was not read, because the API key is not allowed to read it. Give it the read permission Balance (balance_read).",
		}
	case err != nil:
		return nil, err
	case reply.Is("livemode", false):
		return nil, provider.ErrTestAccount
	}
	held := map[string]payment.Amount{}
	for _, part := range []string{"available", "pending"} {
		funds, isList := reply.At(part).Items()
		if !isList {
			reply.Fail("It does not say what is %s.", part)
		}
		for _, fund := range funds {
			currency := fund.Currency("currency")
			amount := fund.SignedMinor("amount", places(currency))
			if currency == "" || !amount.Known() {
				reply.Fail("A balance has no amount or no currency.")
			}
			held[currency] = held[currency].Add(amount)
		}
	}
	if err := remote.Unreadable(reply); err != nil {
		return nil, &provider.UnavailableError{Note: fmt.Sprintf("Stripe's own balance is not known, because %v.", err)}
	}
	return held, nil
}

// laterLines adds up, by currency, the balance transactions made since a time.
type laterLines struct {
	since time.Time
	net   map[string]payment.Amount
	// counted holds their ids, and newest the time of the latest.
	counted map[string]bool
	newest  time.Time
}

// catchUp counts the lines that are new. whole is false if they are too many, or one cannot be read.
func (l *laterLines) catchUp(ctx context.Context, api *remote.Client) (whole bool, err error) {
	lines := transactions()
	lines.expand = ""
	filter := url.Values{"created[gte]": {strconv.FormatInt(l.since.Unix(), 10)}}
	settled, pages := l.newest.Add(-listingDelay), 0
	for page, err := range lines.pages(ctx, api, filter, l.since, time.Time{}) {
		if err != nil || len(page.Unreadable) > 0 {
			return false, err
		}
		if pages++; pages > maxPagesSince {
			return false, nil
		}
		for _, line := range page.Items {
			if line.OccurredAt.Before(settled) {
				return true, nil
			}
			if line.OccurredAt.After(l.newest) {
				l.newest = line.OccurredAt
			}
			if !l.counted[line.ID] {
				l.counted[line.ID], l.net[line.Currency] = true, l.net[line.Currency].Add(line.Net())
			}
		}
	}
	return true, nil
}
