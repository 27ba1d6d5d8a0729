package signature

import (
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
)

// Encoding is how a digest is written.
type Encoding string

// The encodings. HexOrBase64 signs in hex.
const (
	Hex         Encoding = "hex"
	Base64      Encoding = "base64"
	HexOrBase64 Encoding = "hex-or-base64"
)

// These are only written, after a provider that wrote them. The encodings above read them all.
const (
	upperHex      Encoding = "upper-hex"
	bareBase64    Encoding = "bare-base64"
	base64URL     Encoding = "base64-url"
	bareBase64URL Encoding = "bare-base64-url"
)

func (e Encoding) encode(digest []byte) string {
	switch e {
	case Base64:
		return base64.StdEncoding.EncodeToString(digest)
	case bareBase64:
		return base64.RawStdEncoding.EncodeToString(digest)
	case base64URL:
		return base64.URLEncoding.EncodeToString(digest)
	case bareBase64URL:
		return base64.RawURLEncoding.EncodeToString(digest)
	case upperHex:
		return strings.ToUpper(hex.EncodeToString(digest))
	default:
		return hex.EncodeToString(digest)
	}
}

// decode returns nil for text that is not in the encoding.
func (e Encoding) decode(text string) []byte {
	if e != Base64 {
		if digest, err := hex.DecodeString(text); err == nil {
			return digest
		}
	}
	if e == Hex {
		return nil
	}
	alphabet := base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		alphabet = base64.RawURLEncoding
	}
	digest, err := alphabet.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil
	}
	return digest
}

// KeyFormat is how a secret becomes an HMAC key. The zero value is TextKey.
type KeyFormat string

// The key formats. Base64 keys may start with "whsec_".
const (
	TextKey         KeyFormat = "text"
	TrimmedTextKey  KeyFormat = "trimmed-text"
	HexKey          KeyFormat = "hex"
	Base64Key       KeyFormat = "base64"
	base64OrTextKey KeyFormat = "base64-or-text"
)

func (f KeyFormat) decode(secret string) ([]byte, error) {
	trimmed := strings.TrimSpace(secret)
	if trimmed == "" {
		return nil, fault.New(fault.Invalid, "A webhook secret cannot be empty.")
	}
	var key []byte
	switch f {
	case HexKey:
		key = Hex.decode(trimmed)
	case Base64Key, base64OrTextKey:
		key = decodeBase64Key(trimmed)
		if len(key) == 0 && f == base64OrTextKey {
			key = []byte(secret)
		}
	case TrimmedTextKey:
		key = []byte(trimmed)
	default:
		key = []byte(secret)
	}
	if len(key) == 0 {
		return nil, fault.New(fault.Invalid, "This signature scheme needs a secret written in %s.", f)
	}
	return key, nil
}

func decodeBase64Key(secret string) []byte {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	if err != nil {
		return nil
	}
	return key
}

// TimestampFormat is how a signature's time is written. The zero value is Seconds.
type TimestampFormat string

// The timestamp formats.
const (
	Seconds      TimestampFormat = "seconds"
	Milliseconds TimestampFormat = "milliseconds"
	ISO8601      TimestampFormat = "iso8601"
)

func (f TimestampFormat) format(at time.Time) string {
	switch f {
	case ISO8601:
		return at.UTC().Format(time.RFC3339)
	case Milliseconds:
		return strconv.FormatInt(at.UnixMilli(), 10)
	default:
		return strconv.FormatInt(at.Unix(), 10)
	}
}

func (f TimestampFormat) parse(text string) (time.Time, error) {
	if f == ISO8601 {
		return time.Parse(time.RFC3339, text)
	}
	// 50 bits keep the arithmetic of time.Time from overflowing.
	unix, err := strconv.ParseInt(text, 10, 50)
	if f == Milliseconds {
		return time.UnixMilli(unix), err
	}
	return time.Unix(unix, 0), err
}
