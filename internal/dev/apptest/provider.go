package apptest

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"

	"tallyhook/internal/audit"
	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/catalog"
	"tallyhook/internal/simulator"
	"tallyhook/internal/sources"
)

// Provider is a simulated account, connected to the server as a source.
type Provider struct {
	*simulator.Simulator
	Name   string
	server *Server
}

// WithoutKey leaves a source with webhooks only.
func WithoutKey(spec *sources.Spec) { spec.APIKey = "" }

// RequiringOrders makes a source's payments wait for their orders.
func RequiringOrders(spec *sources.Spec) { spec.Orders = sources.OrdersRequired }

// Connect adds a source with an API key for a simulated provider on loopback. It has no scheduled runs.
func (s *Server) Connect(name, providerName string, changes ...func(*sources.Spec)) *Provider {
	s.t.Helper()
	definition, found := catalog.Find(providerName)
	if !found {
		s.t.Fatalf("there is no provider %q", providerName)
	}
	account := Must(simulator.New(definition, simulator.Credentials{}))(s.t)
	listener := httptest.NewServer(account)
	s.t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	config, spec := account.Config(listener.URL), sources.NewSpec()
	spec.Provider, spec.Secrets, spec.ReconcileEveryHours = providerName, []string{account.Secret}, 0
	spec.APIKey, spec.APIBaseURL, spec.Settings = config.APIKey, config.APIBaseURL, config.Settings
	for _, change := range changes {
		change(&spec)
	}
	Must(s.Sources.Put(s.t.Context(), audit.System, name, spec))(s.t)
	return &Provider{Simulator: account, Name: name, server: s}
}

// Paid is a report of a paid invoice.
func Paid(paymentID, orderID, amount, currency string) payment.Report {
	return payment.Report{
		PaymentID: paymentID, OrderID: orderID, State: payment.Paid,
		Price: payment.Money{Amount: payment.MustAmount(amount), Currency: currency},
	}
}

// PaidBy is a report of an invoice that a customer paid by card.
func PaidBy(report payment.Report, customer, email, name, last4 string) payment.Report {
	report.Customer = customer
	report.Details = report.Details.With(payment.Email, email).With(payment.Name, name).With(payment.Last4, last4)
	return report
}

// Send changes payments at the provider, delivers their webhooks, and waits until they are processed.
func (p *Provider) Send(reports ...payment.Report) {
	p.server.t.Helper()
	for _, report := range reports {
		report.At = cmp.Or(report.At, p.server.Now())
		p.Deliver(p.Change(report)...)
	}
	p.server.Settle()
}

// Deliver posts webhooks in order, and fails the test unless each is answered 200.
func (p *Provider) Deliver(webhooks ...simulator.Webhook) {
	p.server.t.Helper()
	for _, webhook := range webhooks {
		if code := p.server.Post(p.Name, Must(webhook.Request(p.server.Now()))(p.server.t)); code != http.StatusOK {
			p.server.t.Errorf("a webhook to %s was answered %d", p.Name, code)
		}
	}
}

// Post sends a request to a source's webhook address and returns the status code, or 0 after failing the test.
func (s *Server) Post(source string, webhook provider.Request) int {
	s.t.Helper()
	request := Must(http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.URL+"/webhooks/"+source, bytes.NewReader(webhook.Body)))(s.t)
	if webhook.Header != nil {
		request.Header = webhook.Header.Clone()
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Error(err)
		return 0
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}
