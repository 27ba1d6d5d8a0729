package orders_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/sources"
	"tallyhook/internal/support"
)

// shop is a merchant with one Stripe account. Several can share a server, since its name is part of each id.
type shop struct {
	*apptest.Server
	account *apptest.Provider
	spec    *sources.Spec
	desk    *support.Service
	t       *testing.T
}

func newShop(t *testing.T, s *apptest.Server, name string, changes ...func(*sources.Spec)) shop {
	t.Helper()
	spec := new(sources.Spec)
	account := s.Connect(name, "stripe", append(changes, func(final *sources.Spec) { *spec = *final })...)
	return shop{s, account, spec, support.New(s.Pool, s.Sources, s.Ledger, s.Notes, s.Now), t}
}

// order is a registration in US dollars.
type order struct {
	Amount    string `json:"amount"`
	Currency  string `json:"currency"`
	Status    string `json:"status,omitempty"`
	Source    string `json:"source,omitempty"`
	PaymentID string `json:"payment_id,omitempty"`
}

func (s shop) put(id string, o order) {
	s.t.Helper()
	o.Currency = "USD"
	s.Admin.Send(http.MethodPut, "/orders/"+url.PathEscape(id), string(apptest.Must(json.Marshal(o))(s.t))).Expect(http.StatusOK)
	s.Settle()
}

// naming is an open order that names a payment of the account.
func (s shop) naming(paymentID, amount string) order {
	return order{Amount: amount, Source: s.account.Name, PaymentID: paymentID}
}

func paid(paymentID, orderID, amount string) payment.Report {
	return apptest.Paid(paymentID, orderID, amount, "USD")
}

func withRefund(sale payment.Report, id, amount string, status payment.RefundStatus) payment.Report {
	sale.Refunds = payment.Refunds{{ID: id, Money: payment.Money{Amount: payment.MustAmount(amount), Currency: "USD"}, Status: status}}
	return sale
}

func (s shop) open(paymentID string) []*rules.Mismatch {
	s.t.Helper()
	return s.Mismatches(mismatches.Filter{Source: s.account.Name, PaymentID: paymentID, State: rules.Open})
}

// state writes a payment's standing, its order id and its open mismatches, as in "held A-1 amount".
func (s shop) state(paymentID string) string {
	s.t.Helper()
	var kinds []string
	for _, m := range s.open(paymentID) {
		kinds = append(kinds, string(m.Kind))
	}
	slices.Sort(kinds)
	p := s.Payment(s.account.Name, paymentID)
	return strings.Join(strings.Fields(fmt.Sprintln(p.Standing, p.Facts.OrderID, strings.Join(kinds, " "))), " ")
}

func (s shop) want(paymentID, state string) {
	s.t.Helper()
	if got := s.state(paymentID); got != state {
		s.t.Fatalf("at %s, %s is %q, want %q", s.account.Name, paymentID, got, state)
	}
}

func (s shop) await(paymentID, state string) {
	s.t.Helper()
	expect.Eventually(s.t, paymentID+" is "+state, func() bool { return s.state(paymentID) == state })
}

func (s shop) wantVerdict(paymentID string, finding support.Finding, saying string) {
	s.t.Helper()
	verdict := apptest.Must(s.desk.History(s.t.Context(), rules.Key{Source: s.account.Name, PaymentID: paymentID}))(s.t).Verdict()
	if verdict.Finding != finding || !strings.Contains(verdict.Sentence+" "+verdict.NextStep, saying) {
		s.t.Errorf("the verdict on %s is %+v, want %s saying %q", paymentID, verdict, finding, saying)
	}
}

// address is that of the payment's only open mismatch, in the API and the dashboard alike.
func (s shop) address(paymentID string) string {
	s.t.Helper()
	open := s.open(paymentID)
	if len(open) != 1 {
		s.t.Fatalf("%s has %d open mismatches, want 1", paymentID, len(open))
	}
	return fmt.Sprint("/mismatches/", open[0].ID)
}

func (s shop) check(paymentID string) {
	s.t.Helper()
	s.Admin.Send(http.MethodPost, "/payments/"+s.account.Name+"/"+paymentID+"/check", "").Expect(http.StatusOK)
}

func (s shop) run() {
	s.t.Helper()
	var run struct {
		ID     int64
		Status string
	}
	s.Admin.Send(http.MethodPost, "/reconciliations", fmt.Sprintf(`{"source":%q}`, s.account.Name)).Expect(http.StatusAccepted).Decode(&run)
	expect.Eventually(s.t, "the run is complete", func() bool {
		s.Admin.Get(fmt.Sprint("/reconciliations/", run.ID)).Decode(&run)
		return run.Status == "complete"
	})
}
