package kit

import (
	"context"
	"slices"
)

// SourceOptions are the options of every menu that filters by source. The removed sources follow the others,
// because their rows stay in the lists and their money in the totals. seen are further names that a list holds.
func SourceOptions(ctx context.Context, seen ...string) []Option {
	visit := VisitOf(ctx)
	options := NameOptions(visit.Sources)
	for _, name := range visit.RemovedSources {
		options = append(options, Option{Value: name, Label: name + " (removed)"})
	}
	for _, option := range NameOptions(seen) {
		if !slices.Contains(visit.Sources, option.Value) && !slices.Contains(visit.RemovedSources, option.Value) {
			options = append(options, option)
		}
	}
	return options
}
