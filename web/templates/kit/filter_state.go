package kit

import (
	"context"
	"errors"
	"io"

	"github.com/a-h/templ"
)

// FilterState is what the server and a page's filters tell each other while the page is drawn.
type FilterState struct {
	// Refused says that the filter has a mistake, which is the Mistake of the Visit.
	Refused bool
	// HasBar is set by a FilterBar that shows that mistake.
	HasBar bool
	// Pressed is the value of the FilterButton that sent the filter. That button sets Target to where it leads.
	Pressed, Target string
}

// IsRefused reports whether the page is drawn only to show a mistake in its filter. Its data is then that of no filter.
func IsRefused(ctx context.Context) bool {
	filter := VisitOf(ctx).Filter
	return filter != nil && filter.Refused
}

var errEndOfPage = errors.New("the page ends at its refused filter")

// endOfPage leaves out the rest of the page's Content, whose rows would not be those that the filters ask for.
func endOfPage() templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, _ io.Writer) error {
		VisitOf(ctx).Filter.HasBar = true
		return errEndOfPage
	})
}

// Content holds the components of a page, up to and including a FilterBar whose filter is refused.
func Content() templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		if err := templ.GetChildren(ctx).Render(templ.ClearChildren(ctx), w); !errors.Is(err, errEndOfPage) {
			return err
		}
		return nil
	})
}
