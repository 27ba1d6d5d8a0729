package signature

import (
	"crypto/sha1" //nolint:gosec // Some providers sign with HMAC-SHA1, which collisions do not break.
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"tallyhook/internal/provider"
)

const (
	automatic = "automatic"
	standard  = "standard-webhooks"
	described = "hmac"
)

// Settings lets an admin describe a scheme.
func Settings() []provider.Setting {
	settings := []provider.Setting{
		{Name: "signature_scheme", Label: "Scheme", Default: automatic, Choices: []string{automatic, standard, described},
			Help: "Standard Webhooks needs none of the fields below. Automatic means HMAC once a signature header is named."},
		{Name: "signature_header", Label: "Signature header", Help: "Such as X-Signature."},
		{Name: "signature_separator", Label: "Header separator", Default: "none", Choices: []string{"none", "comma", "semicolon", "space"},
			Help: "For a header with several parts, such as t=1700000000,v1=5257a8."},
		{Name: "signature_prefix", Label: "Signature prefix", Help: "The text before the digest, such as v1= or sha256=."},
		{Name: "timestamp_prefix", Label: "Timestamp prefix", Help: "If the timestamp is in the signature header, the text before it, such as t=."},
		{Name: "timestamp_header", Label: "Timestamp header", Help: "If the timestamp has a header of its own."},
		{Name: "timestamp_format", Label: "Timestamp format", Default: string(Seconds), Choices: []string{string(Seconds), string(Milliseconds), string(ISO8601)}},
		{Name: "id_header", Label: "Signed id header", Help: "The header that {id} stands for, if the signed text has one."},
		{Name: "signed_text", Label: "Signed text", Default: bodyPart, Help: `Use {body}, {timestamp} and {id}, as in {timestamp}.{body}. Write a line break as \n.`},
		{Name: "signature_digest", Label: "Digest", Default: "sha256", Choices: []string{"sha256", "sha384", "sha512", "sha1"}},
		{Name: "signature_encoding", Label: "Digest encoding", Default: string(HexOrBase64), Choices: []string{string(HexOrBase64), string(Hex), string(Base64)}},
		{Name: "secret_encoding", Label: "Secret encoding", Default: string(TextKey), Choices: []string{string(TextKey), string(Base64Key), string(HexKey)},
			Help: "Whether the secret is used as it is, or must be decoded first."},
		{Name: "tolerance_seconds", Label: "Tolerance in seconds", Default: "300", Help: "How far the timestamp may be from this server's clock. 0 turns the check off."},
	}
	for i := range settings {
		settings[i].Group = "Signature"
		settings[i].Rare = !slices.Contains([]string{"signature_scheme", "signature_header", "signature_prefix"}, settings[i].Name)
	}
	return settings
}

// FromSettings reads the values of Settings. If they describe nothing, it returns fallback.
func FromSettings(settings map[string]string, fallback Scheme) (Scheme, error) {
	seconds, err := strconv.ParseUint(settings["tolerance_seconds"], 10, 31)
	if err != nil {
		return Scheme{}, provider.RefuseSetting("tolerance_seconds", "must be a whole number of seconds.")
	}
	scheme := fallback
	switch choice := settings["signature_scheme"]; {
	case choice == standard:
		scheme = StandardWebhooks()
	case choice == described || settings["signature_header"] != "":
		scheme = describedScheme(settings)
		if err := scheme.check(); err != nil {
			return Scheme{}, err
		}
	}
	scheme.Tolerance = time.Duration(seconds) * time.Second
	return scheme, nil
}

// PresumedStandard is StandardWebhooks for a source whose admin has not chosen
// yet. It takes a secret that is not base64 as text, so that the source can be saved.
func PresumedStandard() Scheme {
	scheme := StandardWebhooks()
	scheme.Key = base64OrTextKey
	return scheme
}

func describedScheme(settings map[string]string) Scheme {
	separators := map[string]string{"comma": ",", "semicolon": ";", "space": " "}
	digests := map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New}
	return Scheme{
		Header:          settings["signature_header"],
		Separator:       separators[settings["signature_separator"]],
		Prefix:          settings["signature_prefix"],
		TimestampPrefix: settings["timestamp_prefix"],
		TimestampHeader: settings["timestamp_header"],
		TimestampFormat: TimestampFormat(settings["timestamp_format"]),
		IDHeader:        settings["id_header"],
		Signed:          strings.ReplaceAll(settings["signed_text"], `\n`, "\n"),
		Digest:          digests[settings["signature_digest"]],
		Encoding:        Encoding(settings["signature_encoding"]),
		Key:             KeyFormat(settings["secret_encoding"]),
	}
}

func (s Scheme) check() error {
	badName := func(name string) bool { return name != "" && !httpguts.ValidHeaderFieldName(name) }
	literal := strings.NewReplacer(bodyPart, "", timestampPart, "", idPart, "").Replace(s.Signed)
	switch {
	case s.Header == "" || badName(s.Header):
		return provider.RefuseSetting("signature_header", "must be the name of a header, such as X-Signature.")
	case badName(s.TimestampHeader):
		return provider.RefuseSetting("timestamp_header", "must be the name of a header.")
	case badName(s.IDHeader):
		return provider.RefuseSetting("id_header", "must be the name of a header.")
	case !strings.Contains(s.Signed, bodyPart):
		return provider.RefuseSetting("signed_text", "must contain {body}, or anyone could change the body.")
	case strings.ContainsAny(literal, "{}"):
		return provider.RefuseSetting("signed_text", "knows only {body}, {timestamp} and {id}.")
	case s.TimestampPrefix != "" && s.TimestampHeader != "":
		return provider.RefuseSetting("timestamp_prefix", "cannot be used together with timestamp_header.")
	case s.TimestampPrefix != "" && s.Separator == "":
		return provider.RefuseSetting("signature_separator", "is needed when the timestamp is in the signature header.")
	case s.Separator != "" && (strings.Contains(s.Prefix, s.Separator) || strings.Contains(s.TimestampPrefix, s.Separator)):
		return provider.RefuseSetting("signature_separator", "cannot be part of a prefix.")
	case strings.Contains(s.Signed, timestampPart) != s.hasTimestamp():
		return provider.RefuseSetting("signed_text", "must contain {timestamp} when timestamp_prefix or timestamp_header is set, and only then.")
	case strings.Contains(s.Signed, idPart) != (s.IDHeader != ""):
		return provider.RefuseSetting("signed_text", "must contain {id} when id_header is set, and only then.")
	}
	return nil
}
