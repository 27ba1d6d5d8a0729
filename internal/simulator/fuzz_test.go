package simulator_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"tallyhook/internal/dev/providertest"
	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/catalog"
)

// fuzzRigs returns a rig for each provider, and calls seed with each one's webhooks.
func fuzzRigs(f *testing.F, seed func(index uint8, r rig, request provider.Request)) []rig {
	var rigs []rig
	for index, definition := range catalog.All() {
		r := newRig(f, definition)
		report := paid("pay_1")
		report.FullyRefunded, report.Disputes = true, payment.Disputes{{Status: payment.DisputeLost}}
		for _, webhook := range r.Change(report) {
			seed(uint8(index), r, r.sample(f, webhook.Sample))
		}
		rigs = append(rigs, r)
	}
	return rigs
}

func (r rig) signatureHeader() string {
	names := r.adapter.SignatureHeaders()
	return names[max(0, slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "Sig") }))]
}

func FuzzVerify(f *testing.F) {
	rigs := fuzzRigs(f, func(index uint8, r rig, request provider.Request) {
		f.Add(index, request.Header.Get(r.signatureHeader()), "1700000000", request.Body)
	})
	f.Fuzz(func(t *testing.T, index uint8, signature, otherHeaders string, body []byte) {
		r := rigs[int(index)%len(rigs)]
		adapter, request := r.adapter, providertest.Request(string(body))
		for _, name := range adapter.SignatureHeaders() {
			request.Header.Set(name, otherHeaders)
		}
		request.Header.Set(r.signatureHeader(), signature)
		_, err := adapter.Verify(request, []string{"a secret that signed nothing"}, providertest.Now())
		if refusal, ok := errors.AsType[*provider.SignatureError](err); !ok || refusal.Expired || !utf8.ValidString(refusal.Reason) {
			t.Errorf("got %v", err)
		}
	})
}

func FuzzParse(f *testing.F) {
	rigs := fuzzRigs(f, func(index uint8, _ rig, request provider.Request) { f.Add(index, "evt_\x00", request.Body) })
	f.Fuzz(func(t *testing.T, index uint8, id string, body []byte) {
		event, err := rigs[int(index)%len(rigs)].adapter.Parse(providertest.Request(string(body), "Webhook-Id", id))
		checkStorable(t, event)
		report := event.Report
		switch {
		case event.Key == "" || report.Price.Amount.Sign() < 0 || report.RefundedTotal.Sign() < 0 || report.Overpaid.Sign() < 0:
			t.Errorf("read %+v", event)
		case err != nil && (!utf8.ValidString(err.Error()) || strings.ContainsRune(err.Error(), 0)):
			t.Errorf("the reason %q cannot be stored", err)
		case err == nil && event.Ignored == "" && report.PaymentID == "":
			t.Errorf("no payment in %+v", event)
		}
	})
}

func BenchmarkVerifyAndParse(b *testing.B) {
	for _, definition := range catalog.All() {
		b.Run(definition.Name, func(b *testing.B) {
			r := newRig(b, definition)
			request, secrets := r.sample(b, provider.Sample{Report: paid("pay_1")}), []string{r.Secret}
			b.ReportAllocs()
			for b.Loop() {
				_, refusal := r.adapter.Verify(request, secrets, providertest.Now())
				if _, err := r.adapter.Parse(request); err != nil || refusal != nil {
					b.Fatal(err, refusal)
				}
			}
		})
	}
}

func BenchmarkList100000(b *testing.B) {
	for _, definition := range catalog.All() {
		if _, lists := providertest.Adapter(b, definition, nil).(provider.Lister); !lists {
			continue
		}
		b.Run(definition.Name, func(b *testing.B) {
			r := newRig(b, definition)
			since, until := r.fill(100_000)
			for b.Loop() {
				if listed, err := providertest.Collect(r.adapter.(provider.Lister).List(b.Context(), since, until)); len(listed) != 100_000 {
					b.Fatal(len(listed), err)
				}
			}
		})
	}
}
