package reports

import (
	"context"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// dataset reads a filter, and returns what an export of it holds.
type dataset func(query url.Values, zone *time.Location, format export.Format) (content, error)

func (s *Service) datasets() map[string]dataset {
	return map[string]dataset{
		"deliveries": deliveryList().content, "notifications": notificationList().content, "audit": auditList().content,
		"payments": paymentList().content, "credits": entryList().content, "mismatches": mismatchList().content,
		"refunds": refundList().content, "disputes": disputeList().content, "payouts": payoutList().content, "movements": movementList().content,
		"orders": orderList().content, "run": runContent, "report": s.reportContent, "journal": s.journalContent,
	}
}

// Datasets names what can be exported, in order.
func (s *Service) Datasets() []string { return slices.Sorted(maps.Keys(s.datasets())) }

// list is a dataset that is one of the product's lists. It reads its filter and its rows
// with the list's own functions, so an export cannot differ from the screen.
type list[Filter, Row any] struct {
	title string
	// dated says which date from and to go by.
	dated  func(Filter) string
	filter func(*listing.Params) Filter
	page   func(context.Context, postgres.Querier, Filter, listing.Request) (listing.Page[Row], error)
	count  func(context.Context, postgres.Querier, Filter, int) (int64, error)
	fields export.Fields[Row]
	// implied, if set, words what the filter means by the parameters that it lacks.
	implied func(Filter) []string
}

func (l list[Filter, Row]) content(query url.Values, zone *time.Location, format export.Format) (content, error) {
	filter, err := listing.Parse(query, zone, l.filter)
	if err != nil {
		return content{}, err
	}
	applied := l.applied(query, zone, filter)
	return content{
		name: l.title, scope: listScope(query, zone, applied), Filter: l.describe(query, zone, filter, applied),
		count: func(ctx context.Context, db postgres.Querier, limit int) (int64, error) {
			return l.count(ctx, db, filter, limit)
		},
		fill: func(ctx context.Context, db postgres.Querier, document *export.Document) error {
			document.Columns, document.Rows = l.fields.Stream(format, func(visit func([]Row) error) error {
				return listing.Walk(func(request listing.Request) (listing.Page[Row], error) { return l.page(ctx, db, filter, request) }, visit)
			})
			return nil
		},
	}, nil
}

// applied names the parameters that have an effect, so that a file never claims a filter that was not applied. It leaves out the list's own dates.
func (l list[Filter, Row]) applied(query url.Values, zone *time.Location, filter Filter) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(query)), func(name string) bool {
		without := maps.Clone(query)
		without.Del(name)
		other, _ := listing.Parse(without, zone, l.filter)
		return name == "by" || name == "from" || name == "to" || reflect.DeepEqual(other, filter)
	})
}

func (l list[Filter, Row]) describe(query url.Values, zone *time.Location, filter Filter, applied []string) string {
	var words []string
	for _, name := range applied {
		label := strings.ReplaceAll(name, "_", " ")
		switch name {
		case "q":
			label = "search"
		case "paid_to":
			label = "paid before"
		case "arrival_to":
			label = "arrival before"
		}
		words = append(words, label+": "+strings.Join(query[name], ", "))
	}
	if l.implied != nil {
		words = append(words, l.implied(filter)...)
	}
	if span := describeRange(listing.NewParams(query, zone).Range(), zone); span != "" {
		words = append(words, l.dated(filter)+" "+span)
	}
	if len(words) == 0 {
		return "None: every row"
	}
	sentence := strings.Join(words, "; ")
	return strings.ToUpper(sentence[:1]) + sentence[1:]
}

// always is the dated of a list that has one date.
func always[Filter any](words string) func(Filter) string {
	return func(Filter) string { return words }
}

func describeRange(span listing.Range, zone *time.Location) string {
	var words []string
	if !span.From.IsZero() {
		words = append(words, "from "+span.From.In(zone).Format(time.DateTime))
	}
	if !span.To.IsZero() {
		words = append(words, "before "+span.To.In(zone).Format(time.DateTime))
	}
	return strings.Join(words, " and ")
}
