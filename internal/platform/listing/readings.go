package listing

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	// invisible are the marks that mail and chat programs put around what is copied from them.
	invisible = "\u200b\u200e\u200f\u202a\u202c\u2066\u2069\ufeff"
	// punctuation quotes an id, or ends the sentence that holds it.
	punctuation = `#"'“”‘’„«»<>()[].,;:!? `
	// shortestLinkedID tells an id in a link from the words of its path.
	shortestLinkedID = 12
	// maxReadings bounds the look-ups that one text causes.
	maxReadings = 12
)

var (
	emailInText = regexp.MustCompile(`[^\s<>()\[\],;:"“”]+@[^\s<>()\[\],;:"“”?]+`)
	orderWord   = regexp.MustCompile(`(?i)^order(\s+(number|no\.?|id))?[\s:#]+`)
	mailto      = regexp.MustCompile(`(?i)mailto:`)
	link        = regexp.MustCompile(`(?i)^(https?://|[a-z0-9.-]+\.[a-z]{2,}/)\S+$`)
)

// Tidy removes the space and the invisible marks around a text, and makes each run of space in it one.
func Tidy(text string) string {
	return strings.Join(strings.Fields(strings.Trim(strings.TrimSpace(text), invisible)), " ")
}

// Readings lists what a pasted text may stand for, starting with the text itself: the address in "Ida <ida@example.com>"
// or a mailto: link, the ids in a link, and an order number without what was written around it, both with and without #.
func Readings(text string) []string {
	tidy := Tidy(text)
	bare := strings.Trim(tidy, punctuation)
	readings := []string{text, tidy, bare}
	switch {
	case mailto.MatchString(bare):
		recipient, _, _ := strings.Cut(bare[mailto.FindStringIndex(bare)[1]:], "?")
		readings = append(readings, addressIn(unescaped(recipient)))
	case link.MatchString(bare):
		readings = append(readings, idsInLink(bare)...)
	case strings.Contains(bare, "@"):
		readings = append(readings, addressIn(bare))
	default:
		if number := orderWord.ReplaceAllString(bare, ""); number != "" {
			readings = append(readings, number, "#"+number)
		}
	}
	var distinct []string
	for _, reading := range readings {
		if strings.TrimSpace(reading) != "" && !slices.Contains(distinct, reading) && len(distinct) < maxReadings {
			distinct = append(distinct, reading)
		}
	}
	return distinct
}

// SearchTerms are the terms of a text's Readings.
func SearchTerms(text string) []int64 { return Terms(Readings(text)...) }

// addressIn takes the last address, since a name may hold one too.
func addressIn(text string) string {
	found := emailInText.FindAllString(text, -1)
	if len(found) == 0 {
		return ""
	}
	return strings.Trim(found[len(found)-1], punctuation)
}

// idsInLink looks everywhere after the host, since block explorers put a hash in the path, the query or the fragment.
func idsInLink(address string) (ids []string) {
	if _, rest, hasScheme := strings.Cut(address, "://"); hasScheme {
		address = rest
	}
	_, address, _ = strings.Cut(address, "/")
	for part := range strings.FieldsFuncSeq(address, func(r rune) bool { return strings.ContainsRune("/?#&=", r) }) {
		if len(part) < shortestLinkedID {
			continue
		}
		ids = append(ids, unescaped(part))
		// An explorer and a provider may disagree on the prefix of a hash.
		if hash, prefixed := strings.CutPrefix(part, "0x"); prefixed {
			ids = append(ids, hash)
		} else if strings.Trim(strings.ToLower(part), "0123456789abcdef") == "" {
			ids = append(ids, "0x"+part)
		}
	}
	return ids
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
