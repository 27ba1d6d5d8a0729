package templates

import (
	"context"
	"slices"
	"strings"

	"tallyhook/internal/auth"
)

const (
	mismatchesPath = "/mismatches"
	maxShownCount  = 999
)

type navLink struct {
	label, path string
	icon        IconName
	permission  auth.Permission
}

type navGroup struct {
	label string
	links []navLink
}

// navigation is the side bar, without what the user may not open.
func navigation(ctx context.Context) []navGroup {
	groups := []navGroup{
		{"", []navLink{
			{"Overview", "/", IconHome, auth.Read},
			{"Deliveries", "/deliveries", IconInbox, auth.Read},
			{"Payments", "/payments", IconCard, auth.Read},
			{"Orders", "/orders", IconBox, auth.Read},
			{"Notifications", "/notifications", IconSend, auth.Read},
		}},
		{"Books", []navLink{
			{"Credits", "/credits", IconList, auth.Read},
			{"Reconciliations", "/reconciliations", IconCompare, auth.Read},
			{"Mismatches", mismatchesPath, IconFlag, auth.Read},
			{"Reports", "/reports", IconChart, auth.Report},
			{"Exports", "/exports", IconDownload, auth.ExportDeliveries},
		}},
		{"Operations", []navLink{
			{"Alerts", "/alerts", IconBell, auth.Read},
			{"Tasks", "/tasks", IconList, auth.Read},
		}},
		{"Settings", []navLink{
			{"Sources", "/sources", IconPlug, auth.Configure},
			{"Destinations", "/destinations", IconTarget, auth.Configure},
			{"Users", "/users", IconUser, auth.ManageUsers},
			{"API tokens", "/tokens", IconKey, auth.ManageUsers},
			{"Audit log", "/audit", IconShield, auth.ReadAudit},
		}},
	}
	for i := range groups {
		groups[i].links = slices.DeleteFunc(groups[i].links, func(link navLink) bool { return !Can(ctx, link.permission) })
	}
	return slices.DeleteFunc(groups, func(group navGroup) bool { return len(group.links) == 0 })
}

func isWithin(ctx context.Context, path string) bool {
	current := VisitOf(ctx).URL.Path
	return current == path || strings.HasPrefix(current, path+"/")
}

func shortCount(count int) string {
	if count > maxShownCount {
		return FormatCount(maxShownCount) + "+"
	}
	return FormatCount(count)
}

// searchText is what the search box starts with. Lists have a q of their own.
func searchText(ctx context.Context) string {
	if !isWithin(ctx, "/search") {
		return ""
	}
	return Printable(VisitOf(ctx).URL.Query().Get("q"))
}
