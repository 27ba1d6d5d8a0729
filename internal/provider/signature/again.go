package signature

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/provider"
)

// EventHeaders keeps the content type, the scheme's headers, those that start with the same word as
// the signature's, and those named for an event. The rest may be a proxy's, which an app could wrongly trust.
func (s Scheme) EventHeaders(header http.Header) http.Header {
	declared, vendor := append(s.SignatureHeaders(), "Content-Type"), nameWords(s.Header)[0]
	kept := http.Header{}
	for name, values := range header {
		words := nameWords(name)
		if slices.Contains(declared, name) || words[0] == vendor || slices.ContainsFunc(words, describesEvent) {
			kept[name] = values
		}
	}
	return kept
}

func nameWords(header string) []string {
	return strings.Split(strings.TrimPrefix(strings.ToLower(header), "x-"), "-")
}

func describesEvent(word string) bool {
	return slices.Contains([]string{"event", "topic", "webhook", "delivery", "timestamp"}, word)
}

// SignAgain returns the event's headers, with a new signature and timestamp in place of the provider's.
func (s Scheme) SignAgain(event provider.Original, secret string, now time.Time) (http.Header, error) {
	model := event.Model
	if len(model) == 0 {
		model = event.Header
	}
	signed, err := s.writtenLike(model).Sign(event.Body, cmp.Or(event.Header.Get(s.IDHeader), event.Key), secret, now)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	maps.Copy(header, event.Header)
	maps.Copy(header, signed.Header)
	header.Set("Content-Type", cmp.Or(event.Header.Get("Content-Type"), signed.Header.Get("Content-Type")))
	return header, nil
}

// writtenLike settles what the scheme leaves open by how the provider wrote its own signature.
// Verify takes any of these forms, but a handler takes only the one that it has always been sent.
func (s Scheme) writtenLike(original http.Header) Scheme {
	entries := []string{original.Get(s.Header)}
	if s.Separator != "" {
		entries = strings.Split(entries[0], s.Separator)
	}
	for _, entry := range entries {
		text, found := strings.CutPrefix(strings.TrimSpace(entry), s.Prefix)
		text, prefixed := strings.CutPrefix(text, s.OptionalPrefix)
		if digest := s.Encoding.decode(text); !found || len(digest) == 0 || len(digest) != s.Digest().Size() {
			continue
		}
		if prefixed {
			s.Prefix += s.OptionalPrefix
		}
		s.Encoding = encodingOf(text, s.Digest().Size())
		break
	}
	return s
}

// encodingOf tells how a digest of size bytes was written. Base64 that holds none of the four characters
// in which the alphabets differ is taken for the standard one if it is padded, and else for that of URLs.
func encodingOf(text string, size int) Encoding {
	bare := !strings.HasSuffix(text, "=") && size%3 != 0
	forURLs := strings.ContainsAny(text, "-_") || bare && !strings.ContainsAny(text, "+/")
	switch {
	case len(text) == 2*size && text != strings.ToLower(text):
		return upperHex
	case len(text) == 2*size:
		return Hex
	case forURLs && bare:
		return bareBase64URL
	case forURLs:
		return base64URL
	case bare:
		return bareBase64
	}
	return Base64
}
