package btcpay

import (
	"slices"
	"testing"

	"tallyhook/internal/dev/providertest"
	"tallyhook/internal/provider"
)

func TestTheDeliveriesOfThisSourcesWebhookAreListed(t *testing.T) {
	const (
		webhooks = "/api/v1/stores/s1/webhooks"
		settled  = `{"deliveryId": "d3", "originalDeliveryId": "d3", "type": "InvoiceSettled"}`
	)
	replies := map[string]string{
		webhooks:                               `[{"id":"w1","url":"https://shop.example/btcpay"},{"id":"w2","url":"https://hooks.example/webhooks/shop"}]`,
		webhooks + "/w2/deliveries":            `[{"id":"d3","timestamp":1699999990},{"id":"pruned","timestamp":1699999980},{"id":"too-old","timestamp":1600000000}]`,
		webhooks + "/w2/deliveries/d3/request": settled,
	}
	list := func() []string {
		return providertest.ListedBodies(t, providertest.Served(t, Definition(), map[string]string{"store_id": "s1"}, providertest.Replies(replies)))
	}
	if got, want := list(), []string{settled, provider.ErrNotFound.Error()}; !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
	delete(replies, webhooks)
	if got, want := list(), []string{provider.ErrCannotList.Error()}; !slices.Equal(got, want) {
		t.Errorf("with a key that may not read webhooks, listed %q, want %q", got, want)
	}
}
