package stripe

import (
	"cmp"
	"context"
	"iter"
	"net/url"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

var payoutStatuses = map[string]payment.PayoutStatus{
	"pending": payment.PayoutPending, "in_transit": payment.PayoutPending, "paid": payment.PayoutPaid,
	"failed": payment.PayoutFailed, "canceled": payment.PayoutFailed,
}

func payouts() list[provider.ListedPayout] {
	return list[provider.ListedPayout]{
		// Only its balance transaction says when a payout failed.
		path: "/payouts", noun: "payout", expand: "data.failure_balance_transaction", read: readPayout,
		refused: "Payouts were not read, because the API key is not allowed to read them. Give it the read permission Payouts (payout_read).",
	}
}

func (a *adapter) ListPayouts(ctx context.Context, since, until time.Time) iter.Seq2[provider.Listed[provider.ListedPayout], error] {
	return payouts().between(ctx, a.api, since, until)
}

func (a *adapter) FetchPayout(ctx context.Context, id string) (provider.ListedPayout, error) {
	path := "/payouts/" + remote.Segment(id)
	reply, err := a.api.Get(ctx, path, url.Values{"expand[]": {"failure_balance_transaction"}})
	if remote.IsRefused(remote.OrNotFound(err)) {
		reply, err = a.api.Get(ctx, path, nil)
	}
	if err = remote.OrNotFound(err); remote.IsRefused(err) {
		err = &provider.UnavailableError{Note: payouts().refused}
	}
	if err != nil {
		return provider.ListedPayout{}, err
	}
	if reply.ID("id") != id {
		reply.Fail("It is not about the payout that was asked for.")
	}
	payout, _, err := payouts().readOne(reply)
	return payout, err
}

func readPayout(object payload.Value) (provider.ListedPayout, bool) {
	currency, status := object.Currency("currency"), object.Text("status")
	payout := payment.Payout{
		ID: object.ID("id"), Money: payment.Money{Amount: object.SignedMinor("amount", places(currency)), Currency: currency},
		Status: payoutStatuses[status], CreatedAt: object.Time("created"), ArrivalDate: object.Time("arrival_date").Truncate(24 * time.Hour),
		Reference: object.Text("trace_id.value"), Descriptor: object.Text("statement_descriptor"), Manual: object.Is("automatic", false),
	}
	switch {
	case !payout.Amount.Known() || currency == "" || payout.CreatedAt.IsZero() || payout.ArrivalDate.IsZero():
		object.Fail("The amount, the currency or a date is missing.")
	case payout.Status == "":
		object.Fail("The status %q is not known.", status)
	case payout.Status == payment.PayoutFailed:
		payout.FailedAt = object.Time("failure_balance_transaction.created")
		payout.FailureReason = cmp.Or(object.Text("failure_message"), object.Text("failure_code"))
		if status == "canceled" {
			payout.FailureReason = cmp.Or(payout.FailureReason, "The payout was cancelled.")
		}
	}
	reconciliation := object.Text("reconciliation_status")
	return provider.ListedPayout{Payout: payout, Itemised: !payout.Manual && (reconciliation == "completed" || reconciliation == "")}, true
}
