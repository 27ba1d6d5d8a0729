// Package signature verifies and makes the HMAC signatures of webhooks. One
// Scheme type describes every provider's variant.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"net/http"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
)

// DefaultTolerance is how far a timestamp may be from our clock, either way.
const DefaultTolerance = 300 * time.Second

// maxSignatures bounds the entries tried in one header. Rotation needs two.
const maxSignatures = 100

// The placeholders of Scheme.Signed.
const (
	bodyPart      = "{body}"
	timestampPart = "{timestamp}"
	idPart        = "{id}"
)

// Scheme describes an HMAC signature. It has the signature methods of a
// provider.Adapter. The zero Scheme is one that is not set yet, and verifies nothing.
type Scheme struct {
	Header string
	// Separator splits the header into entries. Those that start with Prefix are
	// signatures, and the first that starts with TimestampPrefix is the timestamp.
	Separator, Prefix, TimestampPrefix string
	// OptionalPrefix is dropped from a signature that has it.
	OptionalPrefix            string
	TimestampHeader, IDHeader string
	TimestampFormat           TimestampFormat
	Tolerance                 time.Duration
	// Signed is the signed text, with {body}, {timestamp} and {id} as placeholders.
	Signed   string
	Digest   func() hash.Hash
	Encoding Encoding
	Key      KeyFormat
}

// Timestamped is the common "t=<seconds>,v1=<hex>" scheme.
func Timestamped(header string) Scheme {
	return Scheme{
		Header: header, Separator: ",", Prefix: "v1=", TimestampPrefix: "t=", Tolerance: DefaultTolerance,
		Signed: timestampPart + "." + bodyPart, Digest: sha256.New, Encoding: Hex,
	}
}

// OfBody is a hex digest of the body alone.
func OfBody(header string, digest func() hash.Hash) Scheme {
	return Scheme{Header: header, Signed: bodyPart, Digest: digest, Encoding: Hex}
}

// StandardWebhooks is the symmetric scheme of standardwebhooks.com.
func StandardWebhooks() Scheme {
	return Scheme{
		Header: "Webhook-Signature", Separator: " ", Prefix: "v1,",
		TimestampHeader: "Webhook-Timestamp", IDHeader: "Webhook-Id", Tolerance: DefaultTolerance,
		Signed: idPart + "." + timestampPart + "." + bodyPart, Digest: sha256.New, Encoding: Base64, Key: Base64Key,
	}
}

const notSet = "The signature scheme of this source is not set yet; enter it in the source's settings."

// CheckSecret says why a secret cannot be used with the scheme.
func (s Scheme) CheckSecret(secret string) error {
	_, err := s.Key.decode(secret)
	return err
}

// SignatureHeaders names the headers that Verify reads.
func (s Scheme) SignatureHeaders() []string {
	var names []string
	for _, name := range [...]string{s.Header, s.TimestampHeader, s.IDHeader} {
		if name != "" {
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	return names
}

// claim is what a request's headers assert.
type claim struct {
	id, timestamp string
	digests       [][]byte
}

// Verify returns the index of the secret that signed the request.
func (s Scheme) Verify(request provider.Request, secrets []string, receivedAt time.Time) (int, error) {
	claimed, err := s.readClaim(request.Header)
	if err != nil {
		return 0, err
	}
	for index, secret := range secrets {
		key, err := s.Key.decode(secret)
		if err != nil {
			continue
		}
		expected := s.sum(key, claimed, request.Body)
		for _, digest := range claimed.digests {
			if hmac.Equal(expected, digest) {
				return index, s.checkAge(claimed.timestamp, receivedAt)
			}
		}
	}
	return 0, refuse("The signature does not match any of the source's secrets.")
}

func refuse(format string, args ...any) error {
	return &provider.SignatureError{Reason: fmt.Sprintf(format, args...)}
}

func (s Scheme) hasTimestamp() bool { return s.TimestampPrefix != "" || s.TimestampHeader != "" }

func (s Scheme) readClaim(header http.Header) (claim, error) {
	if s.Header == "" {
		return claim{}, refuse(notSet)
	}
	lines := header.Values(s.Header)
	claimed := claim{id: header.Get(s.IDHeader), timestamp: header.Get(s.TimestampHeader)}
	for _, line := range lines {
		if s.Separator == "" {
			s.readEntry(&claimed, line)
			continue
		}
		for entry := range strings.SplitSeq(line, s.Separator) {
			s.readEntry(&claimed, entry)
		}
	}
	switch {
	case len(lines) == 0:
		return claim{}, refuse("The %s header is missing.", s.Header)
	case len(claimed.digests) == 0:
		return claim{}, refuse("The %s header holds no signature in the expected form.", s.Header)
	case s.hasTimestamp() && claimed.timestamp == "":
		return claim{}, refuse("The signature has no timestamp.")
	case s.IDHeader != "" && claimed.id == "":
		return claim{}, refuse("The %s header is missing.", s.IDHeader)
	}
	return claimed, nil
}

func (s Scheme) readEntry(claimed *claim, entry string) {
	entry = strings.TrimSpace(entry)
	if timestamp, found := strings.CutPrefix(entry, s.TimestampPrefix); found && s.TimestampPrefix != "" {
		if claimed.timestamp == "" {
			claimed.timestamp = timestamp
		}
		return
	}
	if text, found := strings.CutPrefix(entry, s.Prefix); found && len(claimed.digests) < maxSignatures {
		if digest := s.Encoding.decode(strings.TrimPrefix(text, s.OptionalPrefix)); len(digest) > 0 {
			claimed.digests = append(claimed.digests, digest)
		}
	}
}

func (s Scheme) sum(key []byte, claimed claim, body []byte) []byte {
	mac := hmac.New(s.Digest, key)
	for rest := s.Signed; rest != ""; {
		var text string
		switch {
		case strings.HasPrefix(rest, bodyPart):
			mac.Write(body)
			rest = rest[len(bodyPart):]
			continue
		case strings.HasPrefix(rest, timestampPart):
			text, rest = claimed.timestamp, rest[len(timestampPart):]
		case strings.HasPrefix(rest, idPart):
			text, rest = claimed.id, rest[len(idPart):]
		default:
			text, rest = rest[:1], rest[1:]
		}
		_, _ = io.WriteString(mac, text) // Writing to a hash cannot fail.
	}
	return mac.Sum(nil)
}

func (s Scheme) checkAge(timestamp string, receivedAt time.Time) error {
	if !s.hasTimestamp() {
		return nil
	}
	signedAt, err := s.TimestampFormat.parse(timestamp)
	if err != nil {
		return refuse("The signature's timestamp is not a time in the expected form.")
	}
	age := receivedAt.Truncate(time.Second).Sub(signedAt.Truncate(time.Second))
	if s.Tolerance == 0 || age.Abs() <= s.Tolerance {
		return nil
	}
	side := "before"
	if age < 0 {
		side = "after"
	}
	return &provider.SignatureError{Expired: true, Reason: fmt.Sprintf(
		"The signature is right, but it is dated %s %s its arrival; the limit is %.0f seconds.", age.Abs(), side, s.Tolerance.Seconds())}
}

// Sign makes the request that carries a body.
func (s Scheme) Sign(body []byte, eventID, secret string, now time.Time) (provider.Request, error) {
	if s.Header == "" {
		return provider.Request{}, fault.New(fault.Invalid, notSet)
	}
	key, err := s.Key.decode(secret)
	if err != nil {
		return provider.Request{}, err
	}
	claimed := claim{id: eventID, timestamp: s.TimestampFormat.format(now)}
	value := s.Prefix + s.Encoding.encode(s.sum(key, claimed, body))
	if s.TimestampPrefix != "" {
		value = s.TimestampPrefix + claimed.timestamp + s.Separator + value
	}
	header := http.Header{"Content-Type": {"application/json"}}
	header.Set(s.Header, value)
	if s.TimestampHeader != "" {
		header.Set(s.TimestampHeader, claimed.timestamp)
	}
	if s.IDHeader != "" {
		header.Set(s.IDHeader, eventID)
	}
	return provider.Request{Header: header, Body: body}, nil
}

// SignJSON is Sign for a body that has yet to be encoded.
func (s Scheme) SignJSON(body any, eventID, secret string, now time.Time) (provider.Request, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return provider.Request{}, fmt.Errorf("encode a sample: %w", err)
	}
	return s.Sign(encoded, eventID, secret, now)
}
