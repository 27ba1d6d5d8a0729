package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"golang.org/x/net/http/httpguts"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/catalog"
	"tallyhook/internal/sources"
)

const (
	maxHeaders          = 20
	maxHeaderNameBytes  = 100
	maxHeaderValueBytes = 4096
	// minHiddenBytes keeps a value such as "1" from being hidden all over a reply.
	minHiddenBytes = 8
	ownPrefix      = "Tallyhook-"
)

// HiddenValue stands for a credential, here as in a stored delivery's headers.
const HiddenValue = "[hidden]"

// Headers are sent with every request to a destination. Their values are secrets.
type Headers map[string]string

// Names returns the names in order. It is never nil.
func (h Headers) Names() []string { return append([]string{}, slices.Sorted(maps.Keys(h))...) }

// ParseHeaders reads lines of "Name: value". HiddenValue is read as an empty value, which a Change keeps.
func ParseHeaders(text string) (Headers, error) {
	headers := Headers{}
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if _, repeated := headers[name]; !found || repeated {
			return nil, fault.At("headers", fault.New(fault.Invalid, "Line %d of the headers must be Name: value, with a name that no other line has.", i+1))
		}
		if value == HiddenValue {
			value = ""
		}
		headers[name] = value
	}
	return headers, nil
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// reservedHeaders are those that HTTP or a signature needs for itself.
func reservedHeaders(set *sources.Set) []string {
	names := []string{
		"Host", "Connection", "Keep-Alive", "Proxy-Connection", "Transfer-Encoding", "TE", "Trailer", "Upgrade", "Expect",
		"Accept-Encoding", "Content-Length", "Content-Type", "Content-Encoding", "Idempotency-Key", "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature",
	}
	for _, definition := range catalog.All() {
		adapter, _ := definition.New(provider.Config{}) // Every provider works with its defaults.
		names = append(names, adapter.SignatureHeaders()...)
	}
	if set != nil {
		for _, source := range set.All() {
			names = append(names, source.Adapter.SignatureHeaders()...)
		}
	}
	return names
}

// check never quotes a value, nor a name that is malformed: that may be a value in the wrong place.
func (h Headers) check(reserved []string) error {
	if len(h) > maxHeaders {
		return fault.New(fault.Invalid, "A destination can have at most %d headers.", maxHeaders)
	}
	names := h.Names()
	for i, name := range names {
		same := func(other string) bool { return strings.EqualFold(name, other) }
		switch value := h[name]; {
		case !httpguts.ValidHeaderFieldName(name) || len(name) > maxHeaderNameBytes:
			return fault.New(fault.Invalid, "A header's name must be 1 to %d letters, digits and hyphens, such as X-Api-Key.", maxHeaderNameBytes)
		case hasPrefixFold(name, ownPrefix) || slices.ContainsFunc(reserved, same):
			return fault.New(fault.Invalid, "The header %s is reserved: HTTP or a signature needs it.", name)
		case slices.ContainsFunc(names[:i], same):
			return fault.New(fault.Invalid, "The header %s is given twice.", name)
		case !isPlainText(value) || len(value) > maxHeaderValueBytes:
			return fault.New(fault.Invalid, "The value of the header %s must be one line of at most %d bytes.", name, maxHeaderValueBytes)
		}
	}
	return nil
}

// revised returns the headers after a change; see Change.Headers. moved is set if the destination has a new host.
func (h Headers) revised(stated Headers, moved bool) (Headers, error) {
	if stated == nil {
		stated = Headers{}
		for name := range h {
			stated[name] = ""
		}
	}
	revised, stored := Headers{}, h.Names()
	for _, name := range stated.Names() {
		index := slices.IndexFunc(stored, func(other string) bool { return strings.EqualFold(name, other) })
		switch revised[name] = strings.TrimSpace(stated[name]); {
		case revised[name] != "":
		case index < 0:
			return nil, fault.New(fault.Invalid, "The header %s needs a value: there is no stored one to keep.", name)
		case moved:
			// Otherwise pointing the destination at one's own server would reveal what is never shown again.
			return nil, fault.New(fault.Invalid, "Stored headers are never sent to a new host. Enter the value of %s again, or remove it.", name)
		default:
			revised[name] = h[stored[index]]
		}
	}
	return revised, nil
}

// origin is the scheme, host and port of a URL that has been checked.
func origin(address string) string {
	parsed, _ := url.Parse(address)
	return parsed.Scheme + "://" + strings.ToLower(parsed.Host)
}

// hideIn takes the values out of a reply, which all staff can read: an error page may echo its request.
func (h Headers) hideIn(reply []byte) []byte {
	for _, value := range h {
		_, token, _ := strings.Cut(value, " ") // As in "Bearer TOKEN".
		for _, secret := range []string{value, token} {
			if len(secret) >= minHiddenBytes {
				reply = bytes.ReplaceAll(reply, []byte(secret), []byte(HiddenValue))
			}
		}
	}
	return reply
}

func headersLabel(name string) string { return "headers of " + destinationSubject(name) }

func (s *Service) openHeaders(destination Destination) (headers Headers, err error) {
	if destination.headers == nil {
		return nil, nil
	}
	plain, err := s.keys.Open(headersLabel(destination.Name), destination.headers)
	if err != nil {
		return nil, fmt.Errorf("destination %s: %w", destination.Name, err)
	}
	err = json.Unmarshal(plain, &headers)
	return headers, err
}

func (s *Service) setHeaders(ctx context.Context, tx pgx.Tx, name string, headers Headers) error {
	var sealed []byte
	if len(headers) > 0 {
		plain, _ := json.Marshal(headers) // Strings always have a JSON form.
		sealed = s.keys.Seal(headersLabel(name), plain)
	}
	_, err := tx.Exec(ctx, `UPDATE destinations SET header_names = $2, headers = $3 WHERE name = $1`, name, headers.Names(), sealed)
	return err
}

// saveHeaders applies a change's headers, and reports whether that altered them.
func (s *Service) saveHeaders(ctx context.Context, tx pgx.Tx, before Destination, change Change, set *sources.Set) (bool, error) {
	if change.Signature != ProviderSignature {
		set = nil
	}
	if err := change.Headers.check(reservedHeaders(set)); err != nil {
		return false, err
	}
	stored, err := s.openHeaders(before)
	if err != nil {
		return false, err
	}
	headers, err := stored.revised(change.Headers, origin(before.URL) != origin(change.URL))
	if err != nil || maps.Equal(headers, stored) {
		return false, err
	}
	return true, s.setHeaders(ctx, tx, change.Name, headers)
}
