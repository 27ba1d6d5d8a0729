package btcpay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"tallyhook/internal/provider"
	"tallyhook/internal/provider/remote"
)

// maxDeliveries bounds the list of a webhook's deliveries, which has no pages and no dates to filter by.
const maxDeliveries = 50_000

// ListEvents reads the deliveries of each store's webhook. BTCPay records none while a webhook is disabled.
func (a *adapter) ListEvents(ctx context.Context, path string, since, until time.Time) iter.Seq2[[]provider.ListedEvent, error] {
	return func(yield func([]provider.ListedEvent, error) bool) {
		webhooks, err := a.webhooksAt(ctx, path)
		if errors.Is(err, errNoStore) || remote.RefusedWith(err, http.StatusForbidden, http.StatusNotFound) != nil || (err == nil && len(webhooks) == 0) {
			err = provider.ErrCannotList
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for _, webhook := range webhooks {
			if events, err := a.deliveriesOf(ctx, webhook, since, until); !yield(events, err) || err != nil {
				return
			}
		}
	}
}

// webhooksAt returns the API's path of each webhook that posts to path.
func (a *adapter) webhooksAt(ctx context.Context, path string) (webhooks []string, err error) {
	stores, err := a.stores(ctx)
	if err != nil {
		return nil, err
	}
	for _, store := range stores {
		reply, err := a.api.Get(ctx, storePath(store)+"/webhooks", nil)
		if err != nil {
			return nil, err
		}
		for _, webhook := range remote.EndpointsAt(reply, path) {
			webhooks = append(webhooks, storePath(store)+"/webhooks/"+remote.Segment(webhook.ID("id")))
		}
	}
	return webhooks, nil
}

func (a *adapter) deliveriesOf(ctx context.Context, webhook string, since, until time.Time) (events []provider.ListedEvent, err error) {
	reply, err := a.api.Get(ctx, webhook+"/deliveries", url.Values{"count": {strconv.Itoa(maxDeliveries)}})
	if err != nil {
		return nil, err
	}
	listed, isList := reply.Items()
	if !isList {
		reply.Fail("It does not hold the expected list.")
	}
	if len(listed) >= maxDeliveries && !listed[len(listed)-1].Time("timestamp").Before(since) {
		return nil, fmt.Errorf("the webhook has had more than %d deliveries since the window began; choose a later start", maxDeliveries)
	}
	for _, delivery := range listed {
		if at := delivery.Time("timestamp"); at.Before(since.Truncate(time.Second)) || !at.Before(until) {
			continue
		}
		id := delivery.ID("id")
		events = append(events, provider.ListedEvent{ID: id, Body: func(ctx context.Context) ([]byte, error) {
			request, err := a.api.Get(ctx, webhook+"/deliveries/"+remote.Segment(id)+"/request", nil)
			// A body that BTCPay has pruned answers 409.
			if remote.RefusedWith(err, http.StatusConflict, http.StatusNotFound) != nil {
				return nil, provider.ErrNotFound
			}
			return []byte(request.JSON().Raw), err
		}})
	}
	return events, remote.Unreadable(reply)
}
