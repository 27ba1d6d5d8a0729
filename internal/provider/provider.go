// Package provider is the contract between Tallyhook and a payment provider:
// verify, parse, fetch, list. Each provider implements it in its own folder and
// is registered in package catalog. Nothing here touches the database.
package provider

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"time"

	"tallyhook/internal/payment"
)

// Definition describes one provider.
type Definition struct {
	// Name is the value of a source's provider field, such as "mercanpay".
	Name  string
	Title string
	// DefaultAPIBaseURL is empty when there is no API, or each merchant hosts its own.
	DefaultAPIBaseURL string
	// KeyedByOrder is set when webhooks name a payment by its order id.
	KeyedByOrder bool
	// StatesMode is set when every report says whether it is live or a test.
	StatesMode bool
	// TestKeyPrefix starts the API keys of test accounts, where nothing else tells test money from real.
	TestKeyPrefix string
	// TestAPIHosts are the hosts of a sandbox, where only the API's address tells test money from real.
	TestAPIHosts []string
	// SignsChecksum is set when a signature also fits an altered body. An event then only says what to ask the API for.
	SignsChecksum bool
	// ListsRecordsApart is set when listed payments lack their refunds and disputes, so that an import must list those too.
	ListsRecordsApart bool
	// FetchesRefunds is set when a payment from the API says what was refunded, so that asking again can find a refund.
	FetchesRefunds bool
	// SendsDetailsApart is set when an ignored event may say who made a payment, and may come before the payment's own.
	SendsDetailsApart bool
	// ListsFromNewest is set when the API's list cannot start at a date, so that reading any span means reading all that is newer.
	ListsFromNewest bool
	// AnnouncesMovements is set when events carry Movements, so that a source has them without an API key.
	AnnouncesMovements bool
	// RefundHint is a sentence that names the likely cause of a refund above its credit.
	RefundHint string
	// NotFoundHint is a sentence that says why the API may deny a payment that exists.
	NotFoundHint string
	// KeyAdvice says what goes wrong without an API key, where that is more than crediting on a webhook's word.
	KeyAdvice string
	// BalanceNote says what cannot be known of the provider's balance, and what to do instead. It is empty if the API gives all of it.
	BalanceNote string
	// Words replace the source form's usual names and help for the credentials.
	Words Words
	// Settings are the provider's own fields in the source form.
	Settings []Setting
	// Adapt is set when a source's settings change the definition, as by adding settings or changing their defaults; see For.
	Adapt func(settings map[string]string) Definition
	// New checks a configuration. Its error is a fault.Invalid that names the setting.
	New func(Config) (Adapter, error)
	// Simulation is how package simulator plays the provider.
	Simulation Simulation
}

// Words are a provider's own terms for a source's credentials. Any may be empty.
type Words struct {
	SecretLabel, SecretHelp, KeyLabel, KeyHelp, AddressHelp string
}

// Setting is one provider-specific field of a source.
type Setting struct {
	Name, Label, Help string
	// Group is the heading under which the form shows the field.
	Group string
	// GroupHelp, on the first setting of a group, is said under that heading.
	GroupHelp string
	// Rare lets the form fold the field away for as long as it has its default.
	Rare    bool
	Default string
	// Optional is set when None is a value.
	Optional bool
	// Choices, when present, are the only values allowed.
	Choices []string
	// Secret settings are encrypted at rest and never shown again.
	Secret bool
}

// Config is what a source tells its provider's adapter.
type Config struct {
	APIKey     string
	APIBaseURL string
	Settings   map[string]string
	// Stored are the settings that the source was last saved with. It is nil for a new source.
	Stored map[string]string
	// APITimeout bounds one request to the API, and APIRetryWait is the first
	// pause before a retry. Zero means the default.
	APITimeout, APIRetryWait time.Duration
}

// Request is a webhook as it arrived.
type Request struct {
	Header http.Header
	Body   []byte
	// InBatch is set when Body holds one of several events that came in one request; see Batcher.
	InBatch bool
}

// Event is what a webhook says. Its text is safe to store; see payment.Report.
type Event struct {
	// Key is the same for every delivery of one event, and never empty.
	Key  string
	Type string
	// Ignored, when set, is a sentence saying why the event changes no payment.
	Ignored string
	// Report has a PaymentID unless the event is ignored. The Details of an ignored event still count:
	// for its PaymentID, or without one for the payments of the invoice that they name.
	Report payment.Report
	// Incomplete is set when the event lacks facts that the provider's API has.
	Incomplete bool
	// Thin is set when the event names only an object of its payment, which an Expander must read. Report then has no PaymentID.
	Thin bool
	// Movements and Payout are what it says of the provider's balance. They count even if it is ignored.
	Movements []payment.Movement
	Payout    *payment.Payout

	// The rest serve a provider whose events an admin has described.

	// Rule names the part of the description that gave the event its meaning.
	Rule string
	// FollowsPayment is set on a refund or a dispute, so that one for a payment that is not on record does not show as applied.
	FollowsPayment bool
	// Doubt, when set, says in sentences why PaymentID may not be a payment's id. The event then counts only for a payment that is on record.
	Doubt string
}

// Adapter reads one source's webhooks. It is safe for concurrent use.
type Adapter interface {
	// CheckSecret says why a secret cannot be used with this signature scheme.
	CheckSecret(secret string) error
	// Verify checks the signature in constant time and returns the index of the
	// secret that made it. It fails with a *SignatureError.
	Verify(request Request, secrets []string, receivedAt time.Time) (int, error)
	// SignatureHeaders names the headers that Verify and Parse read.
	SignatureHeaders() []string
	// Parse reads a body, which may be hostile. Its error says in a sentence why
	// the body is malformed; the Event then holds whatever could be read.
	Parse(request Request) (Event, error)
	// Sample makes a correctly signed webhook, as the provider would send it.
	Sample(sample Sample, secret string, now time.Time) (Request, error)
}

// Sample describes a webhook to make up.
type Sample struct {
	EventID string
	// Ping asks for an event that changes no payment.
	Ping bool
	// Type, when set, is the provider's event type. Otherwise Report decides it.
	Type string
	// Retry counts the earlier deliveries of this event.
	Retry  int
	Report payment.Report
	// Payout, when set, is what the event tells of instead, for a provider that announces payouts.
	Payout *payment.Payout
	// APIBaseURL is that of a simulated provider, which serves the certificate that its webhooks name.
	APIBaseURL string
}

// SignatureError says in a sentence why a request was not verified.
type SignatureError struct {
	// Expired is set when the signature is right and only its timestamp is not.
	Expired bool
	// Unavailable is set when the signature could not be checked for now, so that the provider should send the request again.
	Unavailable bool
	Reason      string
}

func (e *SignatureError) Error() string { return e.Reason }

// Lookup identifies the payment to fetch.
type Lookup struct {
	PaymentID string
	// Kind and Store are empty when they are not known.
	Kind  payment.Kind
	Store string
	// OrderID and OrderPaymentID come from the payment's registered order, if
	// any. They serve providers whose webhooks do not carry the id their API takes.
	OrderID, OrderPaymentID string
	// Refunded asks for the refunds even if their total is zero, as it is once they have all failed.
	Refunded bool
	// Known is what the books and the API's lists hold of the payment, and Told what the event in question says, if there is one.
	// They serve an API that gives refunds and disputes only by their own ids.
	Known []payment.Report
	Told  payment.Report
}

// Errors of a Fetcher. Any other error is a plain-words cause, and worth a retry.
var (
	// ErrNotFound means that the provider says it has no such payment.
	ErrNotFound = errors.New("the provider has no such payment")
	// ErrCannotLookUp means that the API cannot answer for this id, which proves nothing.
	ErrCannotLookUp = errors.New("the provider's API cannot look this payment up")
	// ErrOutOfReach means that the API could have the payment, but it is too old to search for.
	// Unlike ErrCannotLookUp, it does not let a webhook's signature alone credit the payment.
	ErrOutOfReach = errors.New("the payment is too old to look up")
)

// Fetcher is an Adapter whose provider has an API that returns one payment.
type Fetcher interface {
	// Fetch returns the current state, under the PaymentID that webhooks use.
	Fetch(ctx context.Context, lookup Lookup) (payment.Report, error)
}

// ErrCannotList means that the source's credentials do not allow listing.
var ErrCannotList = errors.New("the source's credentials do not allow listing payments")

// Lister is an Adapter whose provider has an API that lists payments.
type Lister interface {
	// List yields pages of the payments created from since up to, not including,
	// until. Every paid one is there, perhaps twice; others may be. An error ends
	// the sequence and means that the list is not whole, as does an Unreadable report.
	List(ctx context.Context, since, until time.Time) iter.Seq2[[]payment.Report, error]
}

// RecordLister is an Adapter whose provider lists refunds and disputes by their own dates.
type RecordLister interface {
	// ListRecords yields pages of reports, each with one refund or one dispute made from since up to until.
	// A report's CreatedAt is that record's. It fails with ErrCannotList if the API key is not allowed to read them.
	ListRecords(ctx context.Context, since, until time.Time) iter.Seq2[[]payment.Report, error]
}

// LaggingLister is a Lister whose lists, of movements too, show a payment only hours after it was made.
type LaggingLister interface {
	// ListedUntil returns the time up to which the lists are whole by now. It fails as List does.
	ListedUntil(ctx context.Context, now time.Time) (time.Time, error)
}

// StoreLister is a Lister that lists by store.
type StoreLister interface {
	// WithStore returns a Lister that falls back on a store that a payment has named.
	WithStore(store string) Lister
}

// Redeliverer is an Adapter whose provider can be asked to send a webhook again.
type Redeliverer interface {
	Redeliver(ctx context.Context, original Request) error
}
