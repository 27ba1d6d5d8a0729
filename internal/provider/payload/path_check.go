package payload

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"tallyhook/internal/provider"
)

// mistakes are the ways in which people write a field that no body has, the most telling first.
var mistakes = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`^$`), "a + or a | needs a field on each side"},
	{regexp.MustCompile(`(?i)^headers?\s*:`), "a header is written as header:X-Name"},
	{regexp.MustCompile(`^\$(\.|\[|$)`), "it starts with $, which is not needed"},
	{regexp.MustCompile(`[\[\]]`), "it has brackets, and items[0][id] is written as items.0.id"},
	{regexp.MustCompile(`^/`), "its names are joined by slashes, not by dots"},
	{regexp.MustCompile(`(^|[^\\]\.)(\.|$)`), "it has a dot with no name on one side"},
	{regexp.MustCompile(`\s\.|[^\\]\.\s`), "it has a space beside a dot"},
	{regexp.MustCompile(`\s[-/*]\s`), "a path does no arithmetic"},
	{regexp.MustCompile(`,`), "it has a comma, and two fields are joined by + or separated by |"},
	{regexp.MustCompile(`(^|\.)-(\.|$)`), "a dash alone is not a name"},
	{regexp.MustCompile(`(^|\.)-([02-9]|\d\d+)(\.|$)`), "items are counted from 0, and only the last can be named from the end, as last or -1"},
}

// foreign finds what belongs to a query language. The cost of a query would be the sender's to choose.
var foreign = regexp.MustCompile(`[^\pL\pN_$:/ .-]`)

// ReadPath returns the path in a setting, or says why it can never match. Only the path of an id may join fields.
func ReadPath(config provider.Config, setting provider.Setting, text string, isID bool) (Path, error) {
	path := NewPath(text)
	if path.IsNone() || config.IsStored(setting.Name) {
		return path, nil
	}
	if !isID && strings.Contains(text, "+") {
		return Path{}, setting.Refuse("can never match: only an id can be made of several fields.")
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(text, "|", "+"), "+") {
		if cause := mistakeIn(strings.TrimSpace(part)); cause != "" {
			return Path{}, setting.Refuse("can never match: " + cause + ".")
		}
	}
	return path, nil
}

// CheckPath says why the value of a setting is not the path of one field of the body, with its items named by number.
func CheckPath(setting, path string) error {
	cause := mistakeIn(path)
	if cause == "" && slices.Contains(splitNames(path), "-1") {
		cause = "items are counted from 0"
	}
	if path == "" || cause == "" {
		return nil
	}
	return provider.RefuseSetting(setting, "can never match: %s.", cause)
}

func mistakeIn(part string) string {
	if name, isHeader := strings.CutPrefix(part, headerPrefix); isHeader {
		if !httpguts.ValidHeaderFieldName(name) || strings.Contains(name, ".") {
			return "a header is written as header:X-Name, with no space or dot"
		}
		return ""
	}
	for _, mistake := range mistakes {
		if mistake.pattern.MatchString(part) {
			return mistake.cause
		}
	}
	if character := foreign.FindString(strings.ReplaceAll(part, `\.`, "")); character != "" {
		return fmt.Sprintf("it has %q, and a path is only field names joined by dots, such as data.items.0.id", character)
	}
	return ""
}
