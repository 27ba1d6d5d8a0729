package dashboardtest

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
)

// listAddress matches the pages whose last table has one row for each thing that a count can lead to.
var listAddress = regexp.MustCompile(
	`^/(deliveries|payments|refunds|disputes|orders|notifications|credits|mismatches|payouts|movements|bank)(\?|$)|^/reconciliations/\d+\?outcome=`)

// countText is the text of a link that states a count: "12", "1,200 payments", or a tile's "Recovered 3 Events that never arrived".
var countText = regexp.MustCompile(`^(?:[A-Za-z ]+ )?(\d{1,3}(?:,\d{3})*)(?: [A-Za-z ]+)?$`)

// CheckCounts follows every link on the page that states a count and leads to a list, and fails
// the test unless that list has so many rows on all of its pages. It returns how many links it followed.
func (v *Visitor) CheckCounts(page Page) int {
	v.t.Helper()
	counts := page.counts()
	for _, count := range counts {
		// If the page now says something else, the rows changed in between.
		if rows := v.countRows(count.address); rows != count.rows && slices.Contains(v.Get(page.Address).counts(), count) {
			v.t.Errorf("%s says %q, and %s lists %d", page.Address, count.text, count.address, rows)
		}
	}
	return len(counts)
}

type statedCount struct {
	text, address string
	rows          int
}

func (p Page) counts() (counts []statedCount) {
	for node := range p.root().Descendants() {
		address, _, _ := strings.Cut(attribute(node, "href"), "#")
		if match := countText.FindStringSubmatch(linkText(node)); match != nil && listAddress.MatchString(address) {
			rows, _ := strconv.Atoi(strings.ReplaceAll(match[1], ",", "")) // The pattern lets only digits through.
			counts = append(counts, statedCount{match[0], address, rows})
		}
	}
	return counts
}

// linkText is empty for anything but a link, and for a link that states money.
func linkText(link *html.Node) string {
	if link.Type != html.ElementNode || link.Data != "a" {
		return ""
	}
	var words []string
	for node := range link.Descendants() {
		if attribute(node, "class") == "money" {
			return ""
		}
		if node.Type == html.TextNode {
			words = append(words, strings.Fields(node.Data)...)
		}
	}
	return strings.Join(words, " ")
}

func (v *Visitor) countRows(address string) (rows int) {
	v.t.Helper()
	for address != "" {
		page := v.Get(address).Expect(http.StatusOK)
		var inTable int
		address = ""
		for node := range page.root().Descendants() {
			switch {
			case node.Type != html.ElementNode:
			case node.Data == "tbody":
				inTable = 0
			case node.Data == "tr" && node.Parent.Data == "tbody":
				inTable++
			case attribute(node, "rel") == "next":
				address = attribute(node, "href")
			}
		}
		rows += inTable
	}
	return rows
}

func (p Page) root() *html.Node {
	root, err := html.Parse(strings.NewReader(p.Body))
	if err != nil {
		p.t.Fatal(err)
	}
	return root
}

func attribute(node *html.Node, name string) string {
	if i := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return node.Attr[i].Val
	}
	return ""
}
