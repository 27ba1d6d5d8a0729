package payload

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"tallyhook/internal/platform/fault"
)

// plainPath leaves out gjson's queries and modifiers, whose cost a sender could choose.
var plainPath = regexp.MustCompile(`^([\pL\pN_$:/ -]|\\\.)+(\.([\pL\pN_$:/ -]|\\\.)+)*$`)

// CheckPath says why the value of a setting is not a JSON path.
func CheckPath(setting, path string) error {
	if path != "" && (!plainPath.MatchString(path) || strings.HasPrefix(path, "$.")) {
		return fault.New(fault.Invalid, "The setting %s must be field names joined by dots, such as data.items.0.id.", setting)
	}
	return nil
}

// Tree builds a JSON document whose layout is only known from settings.
type Tree struct {
	leaf     json.RawMessage
	children map[string]*Tree
}

// SetText puts a string at a path. An empty path or text is left out.
func (t *Tree) SetText(path, text string) {
	if text != "" {
		literal, _ := json.Marshal(text) // A string always has a JSON form.
		t.set(path, literal)
	}
}

// SetNumber puts a number at a path. An empty path or number is left out.
func (t *Tree) SetNumber(path string, number json.Number) {
	if number != "" {
		t.set(path, []byte(number))
	}
}

func (t *Tree) set(path string, literal []byte) {
	if path == "" {
		return
	}
	for name := range strings.SplitSeq(strings.ReplaceAll(path, `\.`, "\x00"), ".") {
		name = strings.ReplaceAll(name, "\x00", ".")
		if t.children == nil {
			t.children = map[string]*Tree{}
		}
		if t.children[name] == nil {
			t.children[name] = &Tree{}
		}
		t = t.children[name]
	}
	t.leaf = literal
}

// MarshalJSON writes children that are numbered from 0 as an array.
func (t *Tree) MarshalJSON() ([]byte, error) {
	if t.leaf != nil {
		return t.leaf, nil
	}
	var items []*Tree
	for t.children[strconv.Itoa(len(items))] != nil {
		items = append(items, t.children[strconv.Itoa(len(items))])
	}
	if len(items) == len(t.children) {
		return json.Marshal(items)
	}
	return json.Marshal(t.children)
}
