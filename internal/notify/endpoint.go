package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"tallyhook/internal/sources"
)

// endpoint is where to send, and how to sign.
type endpoint struct {
	url     string
	headers Headers
	// signers make the standard signature.
	signers []*standardwebhooks.Webhook
	// sources and secret make the provider's. sources is nil for the standard one.
	sources *sources.Set
	secret  string
}

func (s *Service) endpointOf(ctx context.Context, destination Destination) (*endpoint, error) {
	secrets, err := s.openSecrets(destination)
	if err != nil {
		return nil, err
	}
	target := &endpoint{url: destination.URL}
	if target.headers, err = s.openHeaders(destination); err != nil {
		return nil, err
	}
	if destination.Signature == ProviderSignature {
		target.secret = string(secrets[0])
		target.sources, err = s.sources.Current(ctx)
		return target, err
	}
	for _, secret := range secrets {
		signer, err := standardwebhooks.NewWebhook(string(secret))
		if err != nil {
			return nil, fmt.Errorf("destination %s: %w", destination.Name, err)
		}
		target.signers = append(target.signers, signer)
	}
	return target, nil
}

func (e *endpoint) newRequest(ctx context.Context, notification outgoing, at time.Time) (*http.Request, error) {
	sign := e.signStandard
	if e.sources != nil {
		sign = e.signAsProvider
	}
	signed, err := sign(notification, at)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(notification.Body))
	if err != nil {
		return nil, err
	}
	header := request.Header
	header.Set("User-Agent", "Tallyhook")
	// A nil key is not sent, but lets net/http retry when the app has just closed an idle connection.
	header["Idempotency-Key"] = nil
	maps.Copy(header, signed)
	for name, value := range e.headers {
		header.Set(name, value)
	}
	if notification.Forwarded {
		header.Set("Tallyhook-Source", url.PathEscape(notification.Source))
		header.Set("Tallyhook-Event-Type", url.PathEscape(notification.Type))
		header.Set("Tallyhook-Event-Id", url.PathEscape(notification.EventID))
	}
	return request, nil
}

func (e *endpoint) signStandard(notification outgoing, at time.Time) (header http.Header, err error) {
	signatures := make([]string, len(e.signers))
	for i, signer := range e.signers {
		if signatures[i], err = signer.Sign(notification.ID, at, notification.Body); err != nil {
			return nil, err
		}
	}
	header = http.Header{"Content-Type": {"application/json"}}
	if notification.Forwarded && !json.Valid(notification.Body) {
		header.Set("Content-Type", "application/octet-stream")
	}
	header.Set(standardwebhooks.HeaderWebhookID, notification.ID)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(at.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return header, nil
}
