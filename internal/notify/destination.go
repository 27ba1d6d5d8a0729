package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/etag"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// Limits on destinations.
const (
	MaxDestinations = 100
	MaxRateLimit    = 10_000
	maxURLBytes     = 2000
	maxFilterItems  = 200
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// Settings is what an admin chooses for a destination, apart from its secret.
type Settings struct {
	URL        string    `json:"url"`
	Signature  Signature `json:"signature" enum:"standard,provider" default:"standard" doc:"standard is Standard Webhooks. With provider, the destination gets only events, each signed as its provider would."`
	Payments   bool      `json:"payments" default:"true" doc:"Send payment notifications."`
	Events     bool      `json:"events" default:"false" doc:"Forward each verified event with its original body."`
	Sources    []string  `json:"sources" doc:"Empty means all."`
	Types      []string  `json:"types" doc:"Empty means all. A type that ends in * is a prefix."`
	RateLimit  int       `json:"rate_limit" minimum:"0" maximum:"10000" doc:"Attempts a second; 0 means no limit."`
	AutoResend bool      `json:"auto_resend" default:"false" doc:"When the destination recovers from an outage, resend what it missed, in order."`
}

// Destination is an endpoint of the merchant's app.
type Destination struct {
	Name string
	Settings
	// HeaderNames are those of the static headers, in order.
	HeaderNames []string
	Paused      bool
	// GoneAt is set if the destination is paused because it answered 410.
	GoneAt    *time.Time
	CreatedAt time.Time
	// PreviousSecretUntil is set while a replaced secret still signs beside the new one.
	PreviousSecretUntil *time.Time
	// Failures counts the attempts since the last that succeeded; the first of them was at FailingSince.
	Failures     int64
	FailingSince *time.Time
	LastError    string
	DeliveredAt  *time.Time
	// URLUntried is set while all of the above is about an earlier URL.
	URLUntried bool
	// ResendTask is the task of the latest resend in order, or zero.
	ResendTask int64

	secret, previousSecret, headers []byte
	leased, removed                 bool
}

// ETag changes with the settings, the secret, the headers and a pause, but not with the destination's health.
// It needs no key, because what is secret goes into it sealed.
func (d Destination) ETag() string {
	if d.Name == "" {
		return ""
	}
	settings, _ := json.Marshal(d.Settings) // Text, numbers and flags always have a JSON form.
	return etag.Of(nil, fmt.Appendf(settings, "%t %x %x", d.Paused, d.secret, d.headers))
}

func (s Settings) wants(message Message) bool {
	if message.forwarded() && !s.Events || !message.forwarded() && !s.Payments {
		return false
	}
	if len(s.Sources) > 0 && !slices.Contains(s.Sources, message.Source) {
		return false
	}
	return len(s.Types) == 0 || slices.ContainsFunc(s.Types, func(pattern string) bool {
		return matchesType(pattern, message.Type)
	})
}

func matchesType(pattern, name string) bool {
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	return pattern == name || isPrefix && strings.HasPrefix(name, prefix)
}

// normalised trims the settings and refuses those that could never work.
func (s Settings) normalised() (Settings, error) {
	s.URL = strings.TrimSpace(s.URL)
	err := checkURL(s.URL)
	if err != nil {
		return s, fault.At("url", err)
	}
	switch s.Signature = cmp.Or(s.Signature, StandardSignature); {
	case s.Signature != StandardSignature && s.Signature != ProviderSignature:
		return s, fault.At("signature", fault.New(fault.Invalid, "The signature must be standard or provider."))
	case s.Signature == ProviderSignature && (s.Payments || !s.Events):
		return s, fault.At("signature", fault.New(fault.Invalid,
			"A destination with the provider's signature receives only provider events. Add a second destination for payment notifications."))
	case !s.Payments && !s.Events:
		return s, fault.At("payments", fault.New(fault.Invalid, "A destination must receive payment notifications, provider events or both."))
	}
	if s.RateLimit < 0 || s.RateLimit > MaxRateLimit {
		return s, fault.At("rate_limit", fault.New(fault.Invalid, "The rate limit must be from 1 to %d per second, or 0 for no limit.", MaxRateLimit))
	}
	if s.Sources, err = normalisedList("sources", s.Sources); err != nil {
		return s, err
	}
	if s.Types, err = normalisedList("types", s.Types); err != nil {
		return s, err
	}
	for _, pattern := range s.Types {
		// A misspelt type would silently keep credits from the app.
		if !s.Events && !slices.ContainsFunc(rules.MessageTypes(), func(name string) bool { return matchesType(pattern, name) }) {
			return s, fault.At("types", fault.New(fault.Invalid, "%q is not a type of payment notification. The types are %s.",
				pattern, strings.Join(rules.MessageTypes(), ", ")))
		}
	}
	return s, nil
}

func normalisedList(what string, items []string) ([]string, error) {
	if len(items) > maxFilterItems {
		return nil, fault.At(what, fault.New(fault.Invalid, "A destination can list at most %d %s.", maxFilterItems, what))
	}
	list := []string{}
	for _, item := range items {
		item = strings.TrimSpace(item)
		if !isPlainText(item) || len(item) > payment.MaxIDBytes {
			return nil, fault.At(what, fault.New(fault.Invalid, "Each of the %s must be plain text of at most %d bytes.", what, payment.MaxIDBytes))
		}
		if item != "" && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list, nil
}

func isPlainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func checkURL(text string) error {
	if len(text) > maxURLBytes {
		return fault.New(fault.Invalid, "The URL is longer than %d bytes.", maxURLBytes)
	}
	parsed, err := url.Parse(text)
	if err != nil || !isPlainText(text) || strings.Contains(text, " ") ||
		parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return fault.New(fault.Invalid, "The URL must be a full http or https address, such as https://shop.example.com/tallyhook.")
	}
	if _, err := strconv.ParseUint(parsed.Port(), 10, 16); parsed.Port() != "" && err != nil {
		return fault.New(fault.Invalid, "The URL's port must be at most 65535.")
	}
	if parsed.User != nil {
		return fault.New(fault.Invalid, "The URL must not contain a user name or password, because all staff can read it. Use the signature or a header to authenticate requests.")
	}
	if address, err := netip.ParseAddr(parsed.Hostname()); err == nil && isRefused(address) {
		return fault.New(fault.Invalid, "%s is a link-local or cloud metadata address, to which nothing is sent.", address)
	}
	return nil
}

const destinationColumns = `name, url, signature, header_names, headers, payments, events, sources, types, rate_limit, auto_resend,
	paused, CASE WHEN paused THEN gone_at END AS gone_at, resend_task, created_at,
	CASE WHEN previous_secret_until > now() THEN previous_secret_until END AS previous_secret_until, failures, failing_since, last_error, delivered_at, url_untried,
	secret, CASE WHEN previous_secret_until > now() THEN previous_secret END AS previous_secret, leased_until > now() AS leased, removed`

func scanDestination(row pgx.CollectableRow) (Destination, error) {
	stored, err := pgx.RowToStructByName[struct {
		Destination
		Secret, PreviousSecret, Headers []byte
		Leased, Removed                 bool
	}](row)
	d := stored.Destination
	d.secret, d.previousSecret, d.leased, d.removed = stored.Secret, stored.PreviousSecret, stored.Leased, stored.Removed
	d.headers = stored.Headers
	return d, err
}

// Destinations returns every destination, by name. Those with FailingSince set are failing.
func Destinations(ctx context.Context, db postgres.Querier) ([]Destination, error) {
	return postgres.Collect(ctx, db, scanDestination,
		`SELECT `+destinationColumns+` FROM destinations WHERE NOT removed ORDER BY name`)
}

// GetDestination returns one destination.
func GetDestination(ctx context.Context, db postgres.Querier, name string) (Destination, error) {
	missing := fault.New(fault.NotFound, "There is no destination named %q.", name)
	if !namePattern.MatchString(name) {
		return Destination{}, missing
	}
	return postgres.One(ctx, db, scanDestination, missing,
		`SELECT `+destinationColumns+` FROM destinations WHERE name = $1 AND NOT removed`, name)
}
