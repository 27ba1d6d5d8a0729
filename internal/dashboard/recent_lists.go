package dashboard

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"tallyhook/web/templates/kit"
)

const (
	listsCookie   = "tallyhook_lists"
	listsLife     = 12 * time.Hour
	maxListsBytes = 1500
)

// recentLists returns the address at which the user last saw each list, the latest first. A cookie keeps
// them, so that a link back to a list has its filter however many actions and forms came in between.
func (r *Request) recentLists() kit.RecentLists {
	if r.Principal.IsZero() {
		return nil
	}
	cookies := r.shell.config.Accounts.Cookies()
	// The next user of this browser must not be shown what this one searched for.
	owner := strconv.FormatInt(r.Principal.UserID, 10) + "\n"
	var stored kit.RecentLists
	if text, own := strings.CutPrefix(cookies.Get(r.Request, listsCookie), owner); own {
		stored = strings.Fields(text)
	}
	// With one list open in two tabs, the page that the user came from tells which filter is meant.
	lists := stored.Revisit(r.Back(""))
	if r.isList {
		lists = lists.Visit(r.URL.RequestURI())
	}
	if r.Header.Get(liveHeader) != "" || slices.Equal(lists, stored) {
		return lists
	}
	text := owner
	for _, address := range lists {
		if len(text)+len(address) >= maxListsBytes {
			address, _, _ = strings.Cut(address, "?")
		}
		text += address + "\n"
	}
	if err := cookies.Set(r.Writer, r.Request, listsCookie, text, listsLife); err != nil {
		r.shell.config.Log.WarnContext(r.Context(), "the filters of recent lists were not kept", "error", err)
	}
	return lists
}
