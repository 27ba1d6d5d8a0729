package deliveries

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"tallyhook/internal/notify"
)

// isCredential reports whether a header may carry a password, such as one that a proxy adds.
func isCredential(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"auth", "cookie", "token", "secret", "password", "api-key", "apikey", "jwt"},
		func(word string) bool { return strings.Contains(name, word) })
}

// EncodeHeaders writes one header a line. Credentials are never stored, except
// those named in needed, without which the signature could not be checked again.
func EncodeHeaders(header http.Header, needed []string) []byte {
	encoded := make([]byte, 0, 256)
	for name, values := range header {
		hide := isCredential(name) && !slices.ContainsFunc(needed, func(kept string) bool { return strings.EqualFold(kept, name) })
		for _, value := range values {
			if hide {
				value = notify.HiddenValue
			}
			encoded = append(append(append(append(encoded, name...), ": "...), value...), '\n')
		}
	}
	return encoded
}

// DecodeHeaders is the inverse of EncodeHeaders.
func DecodeHeaders(encoded []byte) http.Header {
	header := http.Header{}
	for line := range bytes.Lines(encoded) {
		name, value, _ := strings.Cut(strings.TrimSuffix(string(line), "\n"), ": ")
		header.Add(name, value)
	}
	return header
}

// Header is one request header, fit to show.
type Header struct {
	Name, Value string
}

func shownHeaders(header http.Header) []Header {
	var shown []Header
	for name, values := range header {
		for _, value := range values {
			if isCredential(name) {
				value = notify.HiddenValue
			}
			shown = append(shown, Header{Name: name, Value: strings.ToValidUTF8(value, "\uFFFD")})
		}
	}
	slices.SortStableFunc(shown, func(a, b Header) int { return strings.Compare(a.Name, b.Name) })
	return shown
}
