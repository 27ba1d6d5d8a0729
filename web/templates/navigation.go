package templates

import (
	"context"
	"slices"
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/web/templates/kit"
)

const (
	mismatchesPath = "/mismatches"
	monthEndPath   = "/month-end"
	maxShownCount  = 999
)

type navPage struct {
	label, path string
	permission  auth.Permission
}

type navLink struct {
	navPage
	// icon is empty for a link that stands under the head of its section.
	icon kit.IconName
	// folded names the pages that opening this one reveals.
	folded []string
}

type navGroup struct {
	label string
	links []navLink
}

// navigation is the side bar, without what the user may not open. With any section open it holds at most 16 links.
func navigation(ctx context.Context) []navGroup {
	groups := []navGroup{
		{"", slices.Concat(
			section(ctx, kit.IconHome, navPage{"Overview", "/", auth.Read}, navPage{"Alerts", "/alerts", auth.Read}, navPage{"Tasks", "/tasks", auth.Read}),
			section(ctx, kit.IconInbox, navPage{"Deliveries", "/deliveries", auth.Read}),
			section(ctx, kit.IconCard, navPage{"Payments", "/payments", auth.Read},
				navPage{"Refunds", "/refunds", auth.Read}, navPage{"Disputes", "/disputes", auth.Read}, navPage{"Credits", "/credits", auth.Read}),
			section(ctx, kit.IconBox, navPage{"Orders", "/orders", auth.Read}),
			section(ctx, kit.IconSend, navPage{"Notifications", "/notifications", auth.Read}),
		)},
		{"Books", slices.Concat(
			section(ctx, kit.IconCompare, navPage{"Reconciliations", "/reconciliations", auth.Read}),
			section(ctx, kit.IconFlag, navPage{"Mismatches", mismatchesPath, auth.Read}),
			section(ctx, kit.IconBank, navPage{"Payouts", "/payouts", auth.Read},
				navPage{"Movements", "/movements", auth.Read}, navPage{"Bank statements", "/bank", auth.Report}),
			section(ctx, kit.IconChart, navPage{"Reports", "/reports", auth.Report},
				navPage{"Month end", monthEndPath, auth.Report}, navPage{"Journal", "/journal", auth.Report}, navPage{"Exports", "/exports", auth.ExportDeliveries}),
		)},
		{"Settings", slices.Concat(
			section(ctx, kit.IconPlug, navPage{"Sources", "/sources", auth.Configure}),
			section(ctx, kit.IconTarget, navPage{"Destinations", "/destinations", auth.Configure}),
			section(ctx, kit.IconUser, navPage{"Users", "/users", auth.ManageUsers}, navPage{"API tokens", "/tokens", auth.ManageUsers}),
			section(ctx, kit.IconShield, navPage{"Audit log", "/audit", auth.ReadAudit}),
		)},
	}
	return slices.DeleteFunc(groups, func(group navGroup) bool { return len(group.links) == 0 })
}

// section shows the first page that the user may open, and the others under it only while the user is on one of them.
func section(ctx context.Context, icon kit.IconName, pages ...navPage) []navLink {
	pages = slices.DeleteFunc(pages, func(page navPage) bool { return !kit.Can(ctx, page.permission) })
	if len(pages) == 0 {
		return nil
	}
	links := []navLink{{navPage: pages[0], icon: icon}}
	isOpen := slices.ContainsFunc(pages, func(page navPage) bool { return isWithin(ctx, page.path) })
	for _, page := range pages[1:] {
		if isOpen {
			links = append(links, navLink{navPage: page})
		} else {
			links[0].folded = append(links[0].folded, page.label)
		}
	}
	return links
}

func isWithin(ctx context.Context, path string) bool {
	current := kit.VisitOf(ctx).URL.Path
	return current == path || strings.HasPrefix(current, path+"/")
}

func shortCount(count int) string {
	if count > maxShownCount {
		return kit.FormatCount(maxShownCount) + "+"
	}
	return kit.FormatCount(count)
}

// searchText is what the search box starts with. Lists have a q of their own.
func searchText(ctx context.Context) string {
	if !isWithin(ctx, "/search") {
		return ""
	}
	return kit.Printable(kit.VisitOf(ctx).URL.Query().Get("q"))
}
