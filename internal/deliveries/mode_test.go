package deliveries_test

import (
	"net/http"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/catalog"
	"tallyhook/internal/sources"
)

func inMode(mode sources.Mode) func(*sources.Spec) {
	return func(spec *sources.Spec) { spec.Mode = mode }
}

func liveAndTest() (live, test payment.Report) {
	live, test = apptest.Paid("pi_live", "A-1", "10.00", "USD"), apptest.Paid("pi_test", "A-2", "10.00", "USD")
	test.Test = true
	return live, test
}

func TestEventsOfTheOtherModeAreIgnoredAndGoNowhere(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.OpenShop("app", func(settings *notify.Settings) { settings.Events = true })
	for mode, other := range map[sources.Mode]string{sources.LiveOnly: "test", sources.TestOnly: "live"} {
		name := string(mode)
		s.Connect(name, "stripe", inMode(mode)).Send(liveAndTest())
		if credits := s.Entries(ledger.EntryFilter{Source: name}); len(credits) != 1 || credits[0].PaymentID != "pi_"+name {
			t.Errorf("a %s source has the entries %+v", mode, credits)
		}
		for _, d := range s.History(deliveries.Filter{Source: name, PaymentID: "pi_" + other}) {
			if d.Decision != deliveries.Ignored || !strings.Contains(d.Reason, other+"-mode event") {
				t.Errorf("a %s event is %s: %s", other, d.Decision, d.Reason)
			}
		}
		if sent := apptest.Must(notify.ForPayment(t.Context(), s.Pool, name, "pi_"+other))(t); len(sent) != 0 {
			t.Errorf("the app was sent %+v", sent)
		}
		s.Admin.Send(http.MethodPost, "/payments/"+name+"/pi_"+other+"/check", "").Expect(http.StatusServiceUnavailable, "the API key is for "+other+" mode")
	}
}

func TestATestSourceMarksThePaymentsOfAProviderThatHasNoModes(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Connect("shop", "btcpay", inMode(sources.TestOnly)).Send(apptest.Paid("inv_1", "A-1", "10.00", "USD"))
	if !s.Payment("shop", "inv_1").Facts.Test || !s.Credits()[0].Test {
		t.Error("the payment counts as real money")
	}
}

func TestAMercanPayTestKeyMarksItsPayments(t *testing.T) {
	definition, _ := catalog.Find("mercanpay")
	for key, want := range map[string]bool{"mp_test_1": true, "mp_live_1": false, "": false} {
		adapter := apptest.Must(definition.New(provider.Config{APIKey: key, APIBaseURL: "http://127.0.0.1:1"}))(t)
		event := apptest.Must(adapter.Parse(provider.Request{Body: []byte(`{"id":"e","type":"invoice.paid","data":{"invoice":{"id":"1"}}}`)}))(t)
		if event.Report.Test != want {
			t.Errorf("with the key %q, test is %t", key, event.Report.Test)
		}
	}
}

func TestTheFormOffersLiveAndWarnsOfASourceThatHasHadBoth(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	admin, account := s.As(auth.RoleAdmin), s.Connect("shop", "stripe")
	s.Admin.Get("/sources/shop").Expect(http.StatusOK, `"mode":"both"`)
	if form := admin.Get("/sources?provider=stripe"); !strings.Contains(form.Body, `value="live" checked`) {
		t.Errorf("the form does not start at live: %s", form.Body)
	}
	const warning = "has had both live and test payments"
	live, test := liveAndTest()
	account.Send(live)
	admin.Get("/sources/shop").Lacks(warning)
	account.Send(test)
	admin.Get("/sources/shop").Expect(http.StatusOK, warning)
	admin.Get("/sources/shop/edit").Expect(http.StatusOK, warning)
}
