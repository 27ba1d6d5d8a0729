package kit

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

// RecentLists holds the address at which the user last saw each list, the latest first.
type RecentLists []string

func (l RecentLists) index(address string) int {
	path, _, _ := strings.Cut(address, "?")
	return slices.IndexFunc(l, func(list string) bool { return list == path || strings.HasPrefix(list, path+"?") })
}

// Visit puts the address of a list first, in place of that list's earlier one.
func (l RecentLists) Visit(address string) RecentLists {
	if i := l.index(address); i >= 0 {
		l = slices.Concat(l[:i], l[i+1:])
	}
	return append(RecentLists{address}, l...)
}

// Revisit is Visit for the address of any page. One that is not a recent list changes nothing.
func (l RecentLists) Revisit(address string) RecentLists {
	if l.index(address) < 0 {
		return l
	}
	return l.Visit(address)
}

// BackTo is the address of a list with the filter and page that the user last saw it with.
// Any other address, and one whose own parameters differ from that filter, stays as it is.
func BackTo(ctx context.Context, address string) string {
	lists := VisitOf(ctx).Lists
	i := lists.index(address)
	if i < 0 {
		return address
	}
	seen := queryOf(lists[i])
	for name, values := range queryOf(address) {
		if !slices.Equal(values, seen[name]) {
			return address
		}
	}
	return lists[i]
}

func queryOf(address string) url.Values {
	_, text, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(text) // What cannot be read is no filter.
	return query
}
