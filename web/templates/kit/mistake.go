package kit

import (
	"context"
	"strings"
)

// Mistake is what is wrong with one field of a page.
type Mistake struct {
	// Field is the name of the field. If Message starts with it, the page puts the field's label in its place.
	Field, Message string
	// Shown is set while the page is drawn, if the page has that field.
	Shown bool
}

// mistake is the message to show beside the field, or nothing.
func (f Field) mistake(ctx context.Context) string {
	mistake := VisitOf(ctx).Mistake
	if mistake == nil || mistake.Field != f.Name {
		return ""
	}
	mistake.Shown = true
	if rest, named := strings.CutPrefix(mistake.Message, f.Name+" "); named {
		return "“" + f.Label + "” " + Printable(rest)
	}
	return Printable(mistake.Message)
}
