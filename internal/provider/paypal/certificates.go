package paypal

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"tallyhook/internal/platform/panics"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
)

const (
	maxCertificateBytes = 64 << 10
	// maxCertificates is far above PayPal's one or two at a time.
	maxCertificates = 32
	// Anyone can name a certificate, so a source fetches fetchBurst at once and then one a second.
	fetchBurst = 10
	// A request waits fetchWait, which leaves time to store it. The fetch goes on until fetchTimeout, for the provider's next attempt.
	fetchWait    = 1500 * time.Millisecond
	fetchTimeout = 10 * time.Second
)

// certificates fetches and keeps those that a source's webhooks name. A request whose certificate is kept waits for no fetch.
type certificates struct {
	base    *url.URL
	client  *http.Client
	limiter *rate.Limiter

	mu sync.Mutex
	// kept are oldest first. own is that of the adapter's own samples.
	kept []*keptCertificate
	own  *x509.Certificate
}

// keptCertificate is one fetch. Once fetched is closed, it has a certificate or a failure.
type keptCertificate struct {
	url         string
	fetched     chan struct{}
	certificate *x509.Certificate
	failure     *provider.SignatureError
	// verified is set once it has verified a webhook, after which no stranger's request can push it out.
	verified bool
}

func newCertificates(base *url.URL) *certificates {
	return &certificates{
		base: base, limiter: rate.NewLimiter(1, fetchBurst),
		client: &http.Client{Timeout: fetchTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
}

func (c *certificates) find(named string) *keptCertificate {
	if i := slices.IndexFunc(c.kept, func(kept *keptCertificate) bool { return kept.url == named }); i >= 0 {
		return c.kept[i]
	}
	return nil
}

func (c *certificates) fetch(ctx context.Context, named string) {
	if kept := c.start(ctx, named); kept != nil {
		select {
		case <-kept.fetched:
		case <-ctx.Done():
		case <-time.After(fetchWait):
		}
	}
}

// start returns the fetch to wait for, if there is one. Requests for one certificate share it, and one that failed is made again.
func (c *certificates) start(ctx context.Context, named string) *keptCertificate {
	address, allowed := CertificateAddress(named, c.base)
	if !allowed {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.find(named)
	if known != nil && known.failure == nil || !c.limiter.Allow() {
		return known
	}
	c.kept = slices.DeleteFunc(c.kept, func(kept *keptCertificate) bool { return kept == known })
	if len(c.kept) == maxCertificates {
		oldest := max(0, slices.IndexFunc(c.kept, func(kept *keptCertificate) bool { return !kept.verified }))
		c.kept = slices.Delete(c.kept, oldest, oldest+1)
	}
	kept := &keptCertificate{url: named, fetched: make(chan struct{})}
	c.kept = append(c.kept, kept)
	go func() {
		defer close(kept.fetched)
		var certificate *x509.Certificate
		var failure *provider.SignatureError
		// An adapter is given no logger.
		if err := panics.Catch(ctx, slog.Default(), "fetching PayPal's certificate", func() error {
			certificate, failure = c.download(context.WithoutCancel(ctx), address)
			return nil
		}); err != nil {
			failure = unavailable(err.Error())
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		kept.certificate, kept.failure = certificate, failure
	}()
	return kept
}

// download trusts what the address serves: TLS has proved that the host is PayPal's, or else the admin chose it.
func (c *certificates) download(ctx context.Context, address string) (*x509.Certificate, *provider.SignatureError) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, unreachable(err)
	}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxCertificateBytes+1))
	switch {
	case err != nil:
		return nil, unreachable(err)
	case response.StatusCode == http.StatusNotFound:
		return nil, refuse("There is no certificate at the address that the request names.")
	case response.StatusCode/100 == 3:
		return nil, unavailable("its address answered with a redirect, which is not followed")
	case response.StatusCode != http.StatusOK:
		return nil, unavailable("its address answered " + payload.Storable(response.Status))
	case len(body) > maxCertificateBytes:
		return nil, unavailable("its address sent more than 64 KiB")
	}
	// The signer's certificate comes first, before those of its issuers.
	if block, _ := pem.Decode(body); block != nil {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return certificate, nil
		}
	}
	return nil, unavailable("its address sent something else")
}

func unreachable(err error) *provider.SignatureError {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return unavailable("its address could not be reached: " + payload.Storable(err.Error()))
}

func unavailable(cause string) *provider.SignatureError {
	failure := refuse("The signature could not be checked without its certificate: %s. PayPal sends the webhook again, or an admin can re-check it.", cause)
	failure.Unavailable = true
	return failure
}

// key returns the public key of a certificate that is at hand and valid at a time.
func (c *certificates) key(named string, at time.Time) (*rsa.PublicKey, error) {
	certificate, failure := c.atHand(named)
	if failure != nil {
		return nil, failure
	}
	key, isRSA := certificate.PublicKey.(*rsa.PublicKey)
	switch {
	case at.Before(certificate.NotBefore) || at.After(certificate.NotAfter):
		return nil, refuse("The certificate is valid only from %s to %s.", certificate.NotBefore.Format(time.DateOnly), certificate.NotAfter.Format(time.DateOnly))
	case !isRSA:
		return nil, refuse("The certificate holds no RSA key.")
	}
	return key, nil
}

func (c *certificates) atHand(named string) (*x509.Certificate, *provider.SignatureError) {
	_, allowed := CertificateAddress(named, c.base)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch kept := c.find(named); {
	case named == ownCertificateURL && c.own != nil:
		return c.own, nil
	case !allowed:
		return nil, refuse("The %s header names neither one of PayPal's certificates nor one under the source's API base URL, so it was not fetched.", certificateHeader)
	case kept == nil:
		return nil, unavailable("requests have named too many unknown ones at once")
	case kept.certificate == nil && kept.failure == nil:
		return nil, unavailable("its address has not answered yet")
	default:
		return kept.certificate, kept.failure
	}
}

func (c *certificates) noteVerified(named string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept := c.find(named); kept != nil {
		kept.verified = true
	}
}

func (c *certificates) trustOwn(certificate *x509.Certificate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.own = certificate
}
