package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
)

// Request is an authorised request and the means to answer it. Its path and
// query are text, and its body is limited.
type Request struct {
	*http.Request
	// Writer is for replies that are not JSON.
	Writer    http.ResponseWriter
	Principal auth.Principal
	// Zone is the business time zone.
	Zone *time.Location
	// PublicURL has no trailing slash.
	PublicURL string
	// Status is that of a successful reply. A handler with more than one changes it.
	Status int
}

// Actor is the token's name in the audit log.
func (r *Request) Actor() audit.Actor { return r.Principal.Actor() }

// ID reads the {id} of the path.
func (r *Request) ID() (int64, error) { return route.ID(r.Request, "id") }

// readJSON decodes the body into the struct that target points to. An empty
// body counts as {}. An unknown field is refused, since it is usually a misspelt one.
func (r *Request) readJSON(target any) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if len(body) == 0 {
		return nil
	}
	// Escaped backslashes go first, so that the text \\u0000 is not taken for NUL.
	if !utf8.Valid(body) || bytes.Contains(bytes.ReplaceAll(body, []byte(`\\`), nil), []byte(`\u0000`)) {
		return fault.New(fault.Invalid, "The body holds bytes that are not text: NUL, or something other than UTF-8.")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return explainJSON(err, reflect.TypeOf(target))
	}
	if decoder.InputOffset() < int64(len(body)) {
		return fault.New(fault.Invalid, "The body must be one JSON object, with nothing after it.")
	}
	return nil
}

func explainJSON(err error, body reflect.Type) error {
	if fault.KindOf(err) != fault.Internal {
		return err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fault.New(fault.Invalid, "The body is not valid JSON at byte %d: %v.", syntax.Offset, syntax)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.New(fault.Invalid, "The body is not valid JSON: it ends too soon.")
	}
	if wrong, ok := errors.AsType[*time.ParseError](err); ok {
		return fault.New(fault.Invalid, "The time %.50q must be written as in 2026-03-01T09:30:00Z, with its offset.", wrong.Value)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return fault.New(fault.Invalid, "The body must be a JSON object.")
		}
		return fault.New(fault.Invalid, "%s must be %s.", describeField(body, wrong), describeType(wrong.Type))
	}
	return fault.New(fault.Invalid, "The body cannot be used: %.300s.", strings.TrimPrefix(err.Error(), "json: "))
}

// describeField names what had the wrong type, as the caller wrote it. The decoder's own path includes
// embedded Go structs, and ends at an object or a list even if one of its values is what is wrong.
func describeField(within reflect.Type, wrong *json.UnmarshalTypeError) string {
	var path []string
	for name := range strings.SplitSeq(wrong.Field, ".") {
		for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, within.Kind()) {
			within = within.Elem()
		}
		if within.Kind() != reflect.Struct {
			return wrong.Field
		}
		for field := range within.Fields() {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); cmp.Or(tag, field.Name) == name {
				if within = field.Type; !field.Anonymous {
					path = append(path, name)
				}
				break
			}
		}
	}
	name := cmp.Or(strings.Join(path, "."), wrong.Field)
	if kind := within.Kind(); (kind == reflect.Map || kind == reflect.Slice) && within != wrong.Type {
		return "Each value in " + name
	}
	return name
}

func describeType(wanted reflect.Type) string {
	switch wanted.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a whole number"
	}
}

func isTrue(params *listing.Params, name string) bool {
	return listing.Choice(params, name, []string{"true", "false"}) == "true"
}

// refuseForm is for a route whose body is a file. exampleName is the file that its advice shows.
func (r *Request) refuseForm(exampleName string) error {
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		return fault.New(fault.Invalid, "Send the file itself as the body, not a form: with curl, --data-binary @%s.", exampleName)
	}
	return nil
}
