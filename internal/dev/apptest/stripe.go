package apptest

import (
	"fmt"
	"net/http"

	"github.com/stripe/stripe-go/v85/webhook"

	"tallyhook/internal/provider"
)

// SendStripeEvent delivers a Stripe event about an object, given as JSON, and waits until it is processed.
func (p *Provider) SendStripeEvent(id, eventType, object string) {
	p.server.t.Helper()
	body := fmt.Appendf(nil, `{"id":%q,"type":%q,"livemode":true,"created":%d,"data":{"object":%s}}`, id, eventType, p.server.Now().Unix(), object)
	signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: body, Secret: p.Secret, Timestamp: p.server.Now()})
	if code := p.server.Post(p.Name, provider.Request{Header: http.Header{"Stripe-Signature": {signed.Header}}, Body: body}); code != http.StatusOK {
		p.server.t.Errorf("a webhook to %s was answered %d", p.Name, code)
	}
	p.server.Settle()
}
