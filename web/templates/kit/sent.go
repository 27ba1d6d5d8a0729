package kit

import (
	"context"
	"crypto/rand"
	"net/url"
	"slices"
	"strings"
)

const (
	// OnceField is the form field by which the server knows a form that is sent twice, and which of a page's forms it is.
	OnceField = "once"
	// ETagField is the form field that says which version of the settings a form was opened on.
	ETagField = "etag"

	bulkForm = "bulk"
)

// SentForm is the form of a page that was sent, and not accepted.
type SentForm struct {
	// Name is from FormName. If it is empty, any of the page's forms may be the one.
	Name string
	// Typed, unless it is nil, takes the place of the values that the page gives to that form's fields.
	Typed url.Values
}

func onceValue(formName string) string { return rand.Text() + ":" + formName }

// FormName says which of its page's forms the posted values come from.
func FormName(posted url.Values) string {
	_, name, _ := strings.Cut(posted.Get(OnceField), ":")
	return name
}

type formKey struct{}

// inForm returns the context for the fields of a form.
func inForm(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, formKey{}, name)
}

func isSent(ctx context.Context) bool { return ctx.Value(formKey{}) == VisitOf(ctx).Sent.Name }

// typed is what was typed into the form that is being drawn, or nil.
func typed(ctx context.Context) url.Values {
	if !isSent(ctx) {
		return nil
	}
	return VisitOf(ctx).Sent.Typed
}

func (f Field) value(ctx context.Context) string {
	if values := typed(ctx); values.Has(f.Name) {
		return values.Get(f.Name)
	}
	return f.Value
}

// hiddenValue leaves a hidden field as the page has it, since it describes what the page now shows. The ETag is
// the exception: it belongs to what was typed, which would otherwise undo a newer change unnoticed.
func hiddenValue(ctx context.Context, name, value string) string {
	if name == ETagField {
		return Field{Name: name, Value: value}.value(ctx)
	}
	return value
}

func isTicked(ctx context.Context, name, value string, atFirst bool) bool {
	if values := typed(ctx); values != nil {
		return slices.Contains(values[name], value)
	}
	return atFirst
}

func isSelected(ctx context.Context, key string) bool {
	return isTicked(inForm(ctx, bulkForm), SelectedField, key, false)
}
