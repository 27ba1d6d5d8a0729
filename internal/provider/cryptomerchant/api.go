package cryptomerchant

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/remote"
)

// maxDepositPages bounds the search for one deposit, since there is no route for it.
const maxDepositPages = 50

func (a *adapter) Fetch(ctx context.Context, lookup provider.Lookup) (payment.Report, error) {
	if lookup.Kind == payment.Deposit {
		return a.findDeposit(ctx, lookup.PaymentID)
	}
	reply, err := a.api.Get(ctx, "/invoices/"+remote.Segment(lookup.PaymentID), nil)
	if err == nil {
		return remote.Fetched(reply, a.readInvoice(reply), lookup.PaymentID)
	}
	if err = remote.OrNotFound(err); lookup.Kind != "" || !errors.Is(err, provider.ErrNotFound) {
		return payment.Report{}, err
	}
	report, err := a.findDeposit(ctx, lookup.PaymentID)
	return report, remote.OrNotFound(err)
}

func (a *adapter) findDeposit(ctx context.Context, id string) (payment.Report, error) {
	pages := 0
	for deposits, err := range a.deposits(ctx, time.Time{}, time.Time{}) {
		if err != nil {
			return payment.Report{}, err
		}
		for _, deposit := range deposits {
			if deposit.PaymentID == id {
				return deposit, nil
			}
		}
		if pages++; pages == maxDepositPages {
			return payment.Report{}, fmt.Errorf("%w: it is not among the newest 5,000 deposits, so only a run over its time can confirm it", provider.ErrOutOfReach)
		}
	}
	return payment.Report{}, provider.ErrNotFound
}

func (a *adapter) List(ctx context.Context, since, until time.Time) remote.Pages {
	invoices := remote.Walk(since, until, func(cursor string) (remote.Page, error) {
		return a.api.CursorPage(ctx, "/invoices", url.Values{"status": {"paid"}}, cursor, a.readInvoice)
	})
	return remote.Chain(invoices, a.deposits(ctx, since, until))
}

func (a *adapter) deposits(ctx context.Context, since, until time.Time) remote.Pages {
	return remote.Walk(since, until, func(cursor string) (remote.Page, error) {
		return a.api.CursorPage(ctx, "/deposits", url.Values{"status": {"confirmed"}}, cursor, a.readDeposit)
	})
}
