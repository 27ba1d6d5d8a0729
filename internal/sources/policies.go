package sources

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/postgres"
)

// OrderPolicy says whether a payment needs a registered order to be credited.
type OrderPolicy string

// The order policies.
const (
	OrdersOptional OrderPolicy = "optional"
	OrdersRequired OrderPolicy = "required"
)

// RepairPolicy says what happens to a payment found paid there and not credited here.
type RepairPolicy string

// The repair policies.
const (
	RepairAuto   RepairPolicy = "auto"
	RepairReview RepairPolicy = "review"
)

// Policies are the parts of a source that are not secret.
type Policies struct {
	Provider   string       `json:"provider"`
	APIBaseURL string       `json:"api_base_url" doc:"Replaces the provider's whole base URL."`
	Orders     OrderPolicy  `json:"orders"`
	Repair     RepairPolicy `json:"repair"`
	Mode       Mode         `json:"mode" doc:"Events of the other mode are ignored."`
	// Settings are the provider's own; see provider.Definition.
	Settings map[string]string `json:"settings" doc:"The provider's own settings. Secret ones are never returned."`
	// ReconcileEveryHours is 0 when runs are started only by hand.
	ReconcileEveryHours int `json:"reconcile_every_hours"`
	LookbackDays        int `json:"lookback_days"`
	// SilenceMinutes without a verified delivery raise an alert; 0 never does.
	SilenceMinutes int `json:"silence_minutes"`
	// LiveFrom is nil for a source that has no history.
	LiveFrom *time.Time `json:"live_from"`
	// FulfilWithinMinutes is how long a credited order may stay open; 0 is for ever.
	FulfilWithinMinutes int `json:"fulfil_within_minutes"`
	// PayoutWithinDays is how long after its arrival date a payout may stay without a bank line; 0 is for ever.
	PayoutWithinDays int `json:"payout_within_days"`
}

// HistoryEnd is the moment before which payments are history, or zero. It is a whole second, as providers' times are.
func (p Policies) HistoryEnd() time.Time { return postgres.OrZero(p.LiveFrom).Truncate(time.Second) }

// Policy describes one field of Policies that an admin chooses. The defaults, the checks, the
// stored columns, the form, the source's page and the API's description all follow from AllPolicies.
type Policy struct {
	// Name is the JSON field, the form field and the column.
	Name string
	// Label and Help are for the form. Heading and Describe are for the source's page.
	Label, Help, Heading string
	Describe             func(*Source) string
	// FormDefault, if set, is a safer choice than the released Default, for the form of a new source.
	Default, FormDefault string
	// Choices are the values that the policy may have. Without them it is a time, or a whole number from Min to Max.
	Choices  []Choice
	Min, Max int
	// NeedsAPI hides the policy for a provider that has no API.
	NeedsAPI bool

	// One of these points to the policy's field.
	choice func(*Policies) *string
	number func(*Policies) *int
	moment func(*Policies) **time.Time
}

// Choice is one value of a Policy.
type Choice struct {
	Value, Label, Help string
}

// AllPolicies lists the policies in the order in which pages show them.
func AllPolicies() []Policy {
	return []Policy{
		{
			Name: "mode", Label: "Mode", Heading: "Mode", Default: string(BothModes), FormDefault: string(LiveOnly),
			Choices: []Choice{
				{string(LiveOnly), "Live", "Real money. An event that the provider marks as a test is ignored."},
				{string(TestOnly), "Test", "Every payment is marked as a test, and stays out of reports. An event that the provider marks as live is ignored."},
				{string(BothModes), "Live and test", "Test payments are credited too, so your app must check the test field before it ships."},
			},
			choice: func(p *Policies) *string { return (*string)(&p.Mode) },
		},
		{
			Name: "orders", Label: "Orders", Heading: "Orders", Default: string(OrdersOptional),
			Choices: []Choice{
				{string(OrdersOptional), "Optional", "Payments are credited without an order. If an order is registered, its amount and currency are still checked."},
				{string(OrdersRequired), "Required", "A payment is credited only once its order is registered."},
			},
			choice: func(p *Policies) *string { return (*string)(&p.Orders) },
		},
		{
			Name: "repair", Label: "When a run finds a paid payment that was not credited", Heading: "Repair", Default: string(RepairAuto),
			Choices: []Choice{
				{string(RepairAuto), "Automatic", "Credit it, and record a repaired mismatch."},
				{string(RepairReview), "After review", "Send it to an admin for approval."},
			},
			choice: func(p *Policies) *string { return (*string)(&p.Repair) },
		},
		{
			Name: "live_from", Label: "Live from", Heading: "Live from",
			Help:     "Payments made before this time are history: they are booked, but your app is not notified. If this is blank, your app is notified of every payment.",
			Describe: func(*Source) string { return "Not set, so your app is notified of old payments too" },
			moment:   func(p *Policies) **time.Time { return &p.LiveFrom },
		},
		{
			Name: "reconcile_every_hours", Label: "Hours between runs", Help: "Scheduled runs need an API key. 0 turns them off.", Heading: "Reconcile",
			Default: "24", Max: 24 * 366, NeedsAPI: true, Describe: (*Source).Schedule,
			number: func(p *Policies) *int { return &p.ReconcileEveryHours },
		},
		{
			Name: "lookback_days", Label: "Days to look back", Help: "How many days each run covers.", Heading: "Look back",
			Default: "7", Min: 1, Max: 3650,
			Describe: func(s *Source) string { return plural.Grouped(int64(s.LookbackDays), "day", "days") },
			number:   func(p *Policies) *int { return &p.LookbackDays },
		},
		{
			Name: "silence_minutes", Label: "Minutes of silence", Help: "Alert if no webhook arrives for this long. 0 turns it off.", Heading: "Silence alert",
			Default: "0", Max: 60 * 24 * 366,
			Describe: func(s *Source) string { return after(s.SilenceMinutes, "minute", "minutes") },
			number:   func(p *Policies) *int { return &p.SilenceMinutes },
		},
		{
			Name: "fulfil_within_minutes", Label: "Minutes to fulfil", Help: "Open a mismatch if a paid order is still open after this long. 0 turns it off.", Heading: "Unfulfilled orders",
			Default: "0", Max: 60 * 24 * 366,
			Describe: func(s *Source) string { return after(s.FulfilWithinMinutes, "minute", "minutes") },
			number:   func(p *Policies) *int { return &p.FulfilWithinMinutes },
		},
		{
			Name: "payout_within_days", Label: "Days for a payout", Help: "Open a mismatch if a payout is not on the bank statements this long after its arrival date. 0 turns it off.", Heading: "Overdue payouts",
			Default: "5", Max: 366,
			Describe: func(s *Source) string { return after(s.PayoutWithinDays, "day", "days") },
			number:   func(p *Policies) *int { return &p.PayoutWithinDays },
		},
	}
}

func after(count int, one, many string) string {
	if count == 0 {
		return "Off"
	}
	return "After " + plural.Grouped(int64(count), one, many)
}

// Schedule says in words when the source is reconciled.
func (s *Source) Schedule() string {
	switch {
	case s.Fetcher() == nil && s.Lister() == nil:
		return "By statement file"
	case s.ReconcileEveryHours == 0:
		return "Manual only"
	}
	return "Every " + plural.Grouped(int64(s.ReconcileEveryHours), "hour", "hours")
}

// IsTime reports whether the policy is a time, which may be left empty.
func (p Policy) IsTime() bool { return p.moment != nil }

// Time is the value of a policy that is a time, or else zero.
func (p Policy) Time(policies Policies) time.Time {
	if !p.IsTime() {
		return time.Time{}
	}
	return postgres.OrZero(*p.moment(&policies))
}

// Value is the policy's value as text. It is empty only for a time that is not set.
func (p Policy) Value(policies Policies) string {
	switch {
	case p.choice != nil:
		return *p.choice(&policies)
	case p.number != nil:
		return strconv.Itoa(*p.number(&policies))
	case p.Time(policies).IsZero():
		return ""
	}
	return p.Time(policies).Format(time.RFC3339Nano)
}

// Set reads a value as a form holds it, with a time in zone. Empty text means the default.
func (p Policy) Set(policies *Policies, text string, zone *time.Location) (err error) {
	text = cmp.Or(text, p.Default)
	switch {
	case p.choice != nil:
		*p.choice(policies) = text
	case p.IsTime():
		params := listing.NewParams(url.Values{p.Name: {text}}, zone)
		*p.moment(policies) = postgres.Null(params.Time(p.Name))
		return fault.At(p.Name, params.Err())
	default:
		if *p.number(policies), err = strconv.Atoi(text); err != nil {
			return fault.At(p.Name, fault.New(fault.Invalid, "%s must be a whole number, which %.50q is not.", p.Name, text))
		}
	}
	return nil
}

// Words is the policy's value for people: its choice's label, or what Describe says.
func (p Policy) Words(source *Source) string {
	if p.Choices != nil {
		return p.ChoiceLabel(p.Value(source.Policies))
	}
	return p.Describe(source)
}

// ChoiceLabel is the label of the choice with this value, or else the value.
func (p Policy) ChoiceLabel(value string) string {
	for _, choice := range p.Choices {
		if choice.Value == value {
			return choice.Label
		}
	}
	return value
}

// Values lists the values of the policy's choices.
func (p Policy) Values() (values []string) {
	for _, choice := range p.Choices {
		values = append(values, choice.Value)
	}
	return values
}

// normalize gives an empty choice its default, and refuses a value that the policy may not have.
func (p Policy) normalize(policies *Policies) error {
	if p.IsTime() {
		moment := p.Time(*policies).UTC().Truncate(time.Microsecond)
		if *p.moment(policies) = postgres.Null(moment); !moment.IsZero() && (moment.Year() < 1970 || moment.Year() > 2200) {
			return fault.At(p.Name, fault.New(fault.Invalid, "%s must be in a year from 1970 to 2200.", p.Name))
		}
		return nil
	}
	if p.choice != nil {
		value := p.choice(policies)
		if *value = cmp.Or(*value, p.Default); !slices.Contains(p.Values(), *value) {
			return fault.At(p.Name, fault.New(fault.Invalid, "%s must be %s.", p.Name, strings.Join(p.Values(), " or ")))
		}
		return nil
	}
	if number := *p.number(policies); number >= p.Min && number <= p.Max {
		return nil
	}
	if p.Min == 0 {
		return fault.At(p.Name, fault.New(fault.Invalid, "%s must be from 0 (never) to %d.", p.Name, p.Max))
	}
	return fault.At(p.Name, fault.New(fault.Invalid, "%s must be from %d to %d.", p.Name, p.Min, p.Max))
}
