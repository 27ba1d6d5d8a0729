package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

type sendCommand struct {
	URL       string            `arg:"" help:"The source's webhook URL, such as http://127.0.0.1:8080/webhooks/shop."`
	Provider  string            `required:"" placeholder:"NAME" help:"The source's provider, such as stripe."`
	Secret    string            `required:"" placeholder:"TEXT" help:"One of the source's webhook secrets."`
	Setting   map[string]string `placeholder:"NAME=VALUE" mapsep:"none" help:"One of the source's provider settings. May be repeated."`
	State     payment.State     `default:"paid" enum:"pending,confirming,failed,expired,underpaid,cancelled,paid" help:"The state that the event reports. A paid sample is credited like any payment."`
	Ping      bool              `help:"Send an event that changes no payment."`
	Amount    string            `default:"25.00" help:"The price."`
	Currency  string            `default:"USD" help:"The price's currency or coin."`
	OrderID   string            `placeholder:"ID" help:"Generated if not given."`
	PaymentID string            `placeholder:"ID" help:"Generated if not given."`
	EventID   string            `placeholder:"ID" help:"Generated if not given. Give the same one twice to see a repeat."`
	Curl      bool              `help:"Print a curl command and send nothing."`
}

func (c *sendCommand) Run(ctx context.Context) error {
	webhook, err := c.sample()
	if err != nil {
		return err
	}
	if c.Curl {
		fmt.Println(curlCommand(c.URL, webhook))
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(webhook.Body))
	if err != nil {
		return err
	}
	request.Header = webhook.Header
	fmt.Printf("%s\n", webhook.Body)
	// Providers do not follow redirects, so a set-up that needs one must fail here too.
	return exchange(&http.Client{
		Timeout:       10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, request)
}

func (c *sendCommand) sample() (provider.Request, error) {
	amount, err := payment.ParseAmount(c.Amount)
	if err != nil {
		return provider.Request{}, fmt.Errorf("--amount: %w", err)
	}
	spec := sources.NewSpec()
	spec.Provider, spec.Secrets, spec.Settings = c.Provider, []string{c.Secret}, c.Setting
	source, err := sources.Build("sample", spec)
	if err != nil {
		return provider.Request{}, err
	}
	if _, certified := source.Adapter.(provider.CertificateFetcher); certified {
		return provider.Request{}, fmt.Errorf(`%s signs with a key that only it has, so no server would accept a sample; use "Send a test" on the source's page`, source.Definition.Title)
	}
	suffix := strings.ToLower(rand.Text()[:10])
	return source.Sample(provider.Sample{
		EventID: cmp.Or(c.EventID, "evt_sample_"+suffix), Ping: c.Ping,
		Report: payment.Report{
			PaymentID: cmp.Or(c.PaymentID, "pay_sample_"+suffix), OrderID: cmp.Or(c.OrderID, "order_sample_"+suffix), State: c.State,
			Price: payment.Money{Amount: amount, Currency: strings.ToUpper(c.Currency)}, Test: true, CreatedAt: time.Now(),
		},
	}, time.Now())
}

func curlCommand(url string, webhook provider.Request) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	lines := []string{"curl -i " + quote(url)}
	for _, name := range slices.Sorted(maps.Keys(webhook.Header)) {
		lines = append(lines, "-H "+quote(name+": "+webhook.Header.Get(name)))
	}
	return strings.Join(append(lines, "--data-binary "+quote(string(webhook.Body))), " \\\n  ")
}

// exchange sends a request, and fails unless the answer is exactly 200.
func exchange(client *http.Client, request *http.Request) error {
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		answer, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return fmt.Errorf("the server answered %s: %s", response.Status, bytes.TrimSpace(answer))
	}
	fmt.Println("The server answered", response.Status)
	return nil
}
