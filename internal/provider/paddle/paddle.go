// Package paddle is the adapter for Paddle Billing. The payment is the
// transaction, and its refunds and disputes are its adjustments.
package paddle

import (
	"cmp"
	"crypto/sha256"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
	"tallyhook/internal/provider/signature"
)

const (
	liveHost         = "api.paddle.com"
	sandboxHost      = "sandbox-api.paddle.com"
	sandboxKeyPrefix = "pdl_sdbx_"
	// simulatedEventPrefix starts the ids of the made-up events of Paddle's webhook simulator, which signs them like real ones.
	simulatedEventPrefix = "ntfsimevt_"
)

// Paddle allows 240 requests a minute, and then refuses all for a minute. Lists keep to half of that, which leaves the rest to look-ups.
const (
	listRequestsPerSecond = 2
	listBurst             = 10
)

// Definition describes Paddle Billing.
func Definition() provider.Definition {
	return provider.Definition{
		Name: "paddle", Title: "Paddle Billing", DefaultAPIBaseURL: "https://" + liveHost, TestKeyPrefix: sandboxKeyPrefix,
		Settings: settings(), New: newAdapter, Simulation: simulation(), FetchesRefunds: true, ListsRecordsApart: true, AnnouncesMovements: true,
		BalanceNote: "Paddle's API states no balance, does not say which sales a payout includes, and keeps payouts for only 90 days. " +
			"Rebates and payout fees are not published either. If you enter the balance from Paddle's dashboard, they show as a difference.",
	}
}

func settings() []provider.Setting {
	return []provider.Setting{{
		Name: "order_custom_data_key", Label: "Custom data key of the order id", Group: "Orders", Default: "order_id",
		Help: "Read from a transaction's custom_data.",
	}}
}

type adapter struct {
	signature.Scheme
	api                 *remote.Client
	listPace            *rate.Limiter
	orderKey, orderPath string
	sandbox             bool
}

func newAdapter(config provider.Config) (provider.Adapter, error) {
	values, err := config.ReadSettings(settings())
	if err != nil {
		return nil, err
	}
	header := remote.Bearer(config.APIKey)
	header.Set("Paddle-Version", "1")
	host, sandbox := HostOf(config)
	api, err := remote.New(config, "https://"+host, header)
	if err != nil {
		return nil, err
	}
	pace := rate.NewLimiter(rate.Inf, 0)
	if host == liveHost || host == sandboxHost {
		pace = rate.NewLimiter(listRequestsPerSecond, listBurst)
	}
	key := values["order_custom_data_key"]
	return &adapter{
		Scheme: signature.Scheme{
			Header: "Paddle-Signature", Separator: ";", Prefix: "h1=", TimestampPrefix: "ts=", Tolerance: signature.DefaultTolerance,
			Signed: "{timestamp}:{body}", Digest: sha256.New, Encoding: signature.Hex,
		},
		api: api, listPace: pace, orderKey: key, orderPath: "custom_data." + gjson.Escape(key), sandbox: sandbox,
	}, nil
}

// HostOf returns the API's host, and whether the account is a sandbox. Nothing in an event or a reply says that.
func HostOf(config provider.Config) (host string, sandbox bool) {
	host, sandbox = liveHost, strings.HasPrefix(strings.TrimSpace(config.APIKey), sandboxKeyPrefix)
	if sandbox {
		host = sandboxHost
	}
	if base, err := url.Parse(strings.TrimSpace(config.APIBaseURL)); err == nil {
		host = cmp.Or(strings.ToLower(base.Hostname()), host)
	}
	return host, sandbox || host == sandboxHost
}

func (a *adapter) Parse(request provider.Request) (provider.Event, error) {
	body := payload.ReadObject(request.Body)
	event := provider.Event{Key: body.ID("event_id"), Type: body.ID("event_type")}
	data := body.At("data")
	switch entity, _, _ := strings.Cut(event.Type, "."); entity {
	case "transaction":
		event.Report, event.Ignored = a.readTransaction(data), whyNoPayment(data)
		if event.Type == "transaction.payment_failed" && event.Report.State == payment.Pending {
			event.Report.State = payment.Failed
		} else if event.Report.Status == "draft" {
			event.Ignored = "The transaction is a draft, which nobody has tried to pay yet."
		}
		if event.Report.State == "" {
			data.Fail("The transaction's status is missing or not known.")
		}
		// Amounts that only the balance needs must not keep a payment from its credit. A run names them.
		event.Movements, _ = saleMovements(data.Apart())
	case "adjustment":
		event.Report, event.Ignored = readAdjustment(data, "")
		event.Incomplete = event.Ignored == "" && statedCurrency(data) == ""
		event.Movements, _ = adjustmentMovements(data.Apart())
	case "payout":
		event.Payout, event.Ignored = new(readPayout(body)), "A payout changes no payment."
	default:
		event.Ignored = payload.UnusedType
	}
	event.Report.Test, event.Report.At = a.sandbox, body.Time("occurred_at")
	if strings.HasPrefix(event.Key, simulatedEventPrefix) {
		event.Ignored, event.Movements, event.Payout = payload.TestEvent, nil, nil
		event.Report.Test = true
	}
	return body.Finish(event, request.Body)
}

// places follows ISO 4217, for the currencies that Paddle takes.
func places(currency string) int32 {
	switch currency {
	case "CLP", "JPY", "KRW", "VND":
		return 0
	}
	return 2
}
