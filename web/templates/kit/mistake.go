package kit

import (
	"context"
	"io"
	"strings"

	"github.com/a-h/templ"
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
	if mistake == nil || mistake.Field != f.Name || (VisitOf(ctx).Sent.Name != "" && !isSent(ctx)) {
		return ""
	}
	mistake.Shown = true
	// A message may give the name in brackets, for those who use the API.
	message := strings.Replace(mistake.Message, " ("+f.Name+")", "", 1)
	if rest, named := strings.CutPrefix(message, f.Name+" "); named {
		return "“" + f.Label + "” " + Printable(rest)
	}
	return Printable(message)
}

// revealingMistakes puts its children in something that folds them away, which is open if they show the page's mistake.
func revealingMistakes(fold func(open bool) templ.Component) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		mistake := VisitOf(ctx).Mistake
		if mistake == nil || mistake.Shown {
			return fold(false).Render(ctx, w)
		}
		children := templ.GetChildren(ctx)
		drawn, err := templ.ToGoHTML(templ.ClearChildren(ctx), children)
		if err != nil {
			return err
		}
		return fold(mistake.Shown).Render(templ.WithChildren(ctx, templ.Raw(drawn)), w)
	})
}
