// Package paypal is the adapter for PayPal. The payment is the capture, or for a subscription the sale.
// PayPal signs only a CRC32 of a body, so a webhook says what to ask the API for, and the API says what is booked.
package paypal

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/remote"
)

const (
	liveBaseURL    = "https://api-m.paypal.com"
	sandboxBaseURL = "https://api-m.sandbox.paypal.com"
	tokenPath      = "/v1/oauth2/token"
)

func liveHosts() []string    { return []string{"api-m.paypal.com", "api.paypal.com"} }
func sandboxHosts() []string { return []string{"api-m.sandbox.paypal.com", "api.sandbox.paypal.com"} }

// Definition describes PayPal.
func Definition() provider.Definition {
	return provider.Definition{
		Name: "paypal", Title: "PayPal", DefaultAPIBaseURL: liveBaseURL, TestAPIHosts: sandboxHosts(),
		SignsChecksum: true, FetchesRefunds: true, ListsRecordsApart: true,
		Words: provider.Words{
			SecretLabel: "Webhook ID",
			SecretHelp:  "PayPal shows it beside the webhook's URL, under your app in Apps & Credentials.",
			KeyLabel:    "Client ID and secret",
			KeyHelp:     "Your app's Client ID, a colon and its secret: CLIENT_ID:SECRET. Without them nothing is credited, because PayPal's API must confirm every event.",
			AddressHelp: "Leave it blank for Live. For the Sandbox, enter " + sandboxBaseURL + " and set the mode to Test.",
		},
		Settings: settings(), New: newAdapter, Simulation: simulation(),
	}
}

// The merchant's two references, by their names on a capture.
const (
	invoiceID = "invoice_id"
	customID  = "custom_id"
	orElse    = "_or_"
)

func settings() []provider.Setting {
	return []provider.Setting{{
		Name: "order_id_from", Label: "Read the order id from", Group: "Orders", Default: invoiceID + orElse + customID,
		Choices: []string{invoiceID + orElse + customID, customID + orElse + invoiceID, invoiceID, customID},
		Help:    "If two fields are chosen, the first that has a value is used. A subscription's sale calls them invoice_number and custom.",
	}, {
		Name: "tolerance_seconds", Label: "Tolerance in seconds", Group: "Signature", Default: "345600",
		Help: "How far the transmission time may be from this server's clock. The default of four days outlasts PayPal's retries. 0 turns the check off.",
	}}
}

type adapter struct {
	api          *remote.Client
	certificates *certificates
	// ownKey signs test events, and simulatedKey a simulator's webhooks. Each is made when it is first needed, since that takes a while.
	ownKey, simulatedKey func() (*signingKey, error)
	// orderFields are the references that may hold the order id, best first.
	orderFields []string
	tolerance   time.Duration
	sandbox     bool
}

func newAdapter(config provider.Config) (provider.Adapter, error) {
	values, err := config.ReadSettings(settings())
	if err != nil {
		return nil, err
	}
	seconds, err := strconv.ParseUint(values["tolerance_seconds"], 10, 31)
	if err != nil {
		return nil, provider.RefuseSetting("tolerance_seconds", "must be a whole number of seconds.")
	}
	api, err := remote.New(config, liveBaseURL, http.Header{})
	if err != nil {
		return nil, err
	}
	clientID, secret, _ := strings.Cut(config.APIKey, ":")
	clientID, secret = strings.TrimSpace(clientID), strings.TrimSpace(secret)
	if strings.TrimSpace(config.APIKey) != "" && (clientID == "" || secret == "") {
		return nil, fault.At("api_key", fault.New(fault.Invalid, "PayPal's api_key is your app's Client ID, a colon and its secret: CLIENT_ID:SECRET."))
	}
	base, err := url.Parse(strings.TrimRight(cmp.Or(strings.TrimSpace(config.APIBaseURL), liveBaseURL), "/"))
	if err != nil {
		return nil, err
	}
	return &adapter{
		api: api.WithOAuth(tokenPath, clientID, secret), certificates: newCertificates(base),
		ownKey: lazyKey(2048), simulatedKey: lazyKey(simulatedKeyBits),
		orderFields: strings.Split(values["order_id_from"], orElse), tolerance: time.Duration(seconds) * time.Second,
		sandbox: provider.HasHost(config.APIBaseURL, sandboxHosts()),
	}, nil
}
