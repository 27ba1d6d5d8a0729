package api

import (
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/export"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reports"
)

// Reports serves /reports, /periods and /exports.
type Reports struct {
	DB      postgres.Querier
	Reports *reports.Service
}

// Routes lists the operations.
func (f Reports) Routes() []Route {
	month := []Param{{Name: "month", Schema: huma.Schema{Examples: []any{"2026-11"}}}}
	return []Route{
		{
			Pattern: "GET /reports", Permission: auth.Report, ID: "getReport",
			Summary: "Get the totals of live entries for a month or a date range",
			Params:  []Param{{Name: "month", Doc: "A month, such as 2026-11. Defaults to the current month unless from and to are given."}},
			Handler: Returns(http.StatusOK, "The report, by the entries' effective dates.", f.report).reading(listing.Describe(reports.ReadQuery)...),
		},
		{
			Pattern: "GET /periods", Permission: auth.Report, ID: "listClosedPeriods",
			Summary: "List the closed months",
			Handler: Returns(http.StatusOK, "Every closed month, newest first.", f.periods),
		},
		{
			Pattern: "POST /periods/{month}/close", Permission: auth.Report, ID: "closePeriod",
			Summary: "Permanently close a month that has ended",
			Params:  month,
			Handler: Accepts(http.StatusOK, "The record. A month that is closed or has not ended gives 409.", f.close),
		},
		{
			Pattern: "POST /periods/{month}/verify", Permission: auth.Report, ID: "verifyPeriod",
			Summary: "Verify a closed month against its digest and totals",
			Params:  month,
			Handler: Returns(http.StatusOK, "The result, whether or not the month is intact.", f.verify),
		},
		// Each dataset has its own permission, of which this is the least.
		{
			Pattern: "GET /exports/{file}", Permission: auth.ExportDeliveries, ID: "export",
			Summary: "Download a dataset as CSV, XLSX or PDF",
			Description: "Takes every filter of the dataset's list. A PDF of more than 50,000 rows gives 413, and too many exports at once 503. " +
				"A failure part-way breaks the connection.",
			Params: []Param{
				{Name: "file", Schema: huma.Schema{Pattern: `^(` + strings.Join(f.Reports.Datasets(), "|") + `)\.(csv|xlsx|pdf)$`, Examples: []any{"credits.csv"}}},
				{Name: "run", Doc: "The run, for the run dataset."},
				{Name: "month", Doc: "The month, for the report and journal datasets."},
				{Name: "layout", Doc: "For journal.csv: the import format of an accounting program. The hledger format is plain text.", Schema: oneOf("xero", "quickbooks", "hledger")},
				{Name: "by", Doc: "For the journal: transaction, or day to sum each day. For credits: booked or effective."},
				{Name: "part", Doc: "For the layouts xero and quickbooks: which file, from 1, of a journal that needs several."},
				{Name: "version", Doc: "With part: the version on the dashboard's list of files. If the journal has changed since, the answer is 409."},
				{Name: "tz", Doc: "The zone of the file's times, and of filter dates without an offset. Defaults to the business time zone."},
				{Name: "separator", Doc: "For CSV.", Schema: oneOf("comma", "semicolon")},
				{Name: "decimal", Doc: "For CSV. Defaults to comma if the separator is semicolon.", Schema: oneOf("point", "comma")},
				{Name: "summary", Doc: "Count and total the rows, but leave them out.", Schema: oneOf("true", "false")},
			},
			Handler: sends("The file.", f.export, "text/csv", "text/plain", export.XLSX.ContentType(), export.PDF.ContentType()).
				reading(listing.Parameter{Name: "source"}, listing.Parameter{Name: "from"}, listing.Parameter{Name: "to"}, listing.Parameter{Name: "q"}),
		},
	}
}

// ClosedPeriod is the record of a closed month.
type ClosedPeriod struct {
	Month    reports.Month `json:"month"`
	From     time.Time     `json:"from"`
	To       time.Time     `json:"to"`
	TimeZone string        `json:"time_zone"`
	ClosedAt time.Time     `json:"closed_at"`
	ClosedBy audit.Actor   `json:"closed_by"`
	Signer   string        `json:"signer"`
	Entries  int64         `json:"entries"`
	Digest   string        `json:"digest" doc:"SHA-256 of the month's live entries."`
}

type reportPart struct {
	From            time.Time               `json:"from"`
	To              time.Time               `json:"to"`
	Currencies      []reports.CurrencyTotal `json:"currencies"`
	UnknownPayments int64                   `json:"unknown_payments"`
}

// Report is the totals of a month or a range.
type Report struct {
	Month    *reports.Month `json:"month"`
	From     time.Time      `json:"from"`
	To       time.Time      `json:"to"`
	TimeZone string         `json:"time_zone"`
	Source   *string        `json:"source"`
	reports.Totals
	Series     []reportPart    `json:"series" doc:"By day, or by month if the range is longer than 93 days."`
	Checks     reports.Checks  `json:"reconciliation"`
	Closing    *ClosedPeriod   `json:"closed"`
	OpenBefore []reports.Month `json:"earlier_open_months" doc:"For a month that can be closed: the earlier ones that have entries and are still open."`
}

func closedPeriodOf(c *reports.Closing) ClosedPeriod {
	return ClosedPeriod{c.Month, c.From.UTC(), c.To.UTC(), c.ZoneName, c.ClosedAt.UTC(), c.ClosedBy, c.Signer, c.Entries, c.Digest}
}

func (f Reports) report(r *Request) (Report, error) {
	query, err := listing.Parse(r.URL.Query(), r.Zone, reports.ReadQuery)
	if err != nil {
		return Report{}, err
	}
	report, err := f.Reports.Report(r.Context(), query)
	if err != nil {
		return Report{}, err
	}
	reply := Report{
		Month: postgres.Null(report.Month), From: report.From.In(report.Zone), To: report.To.In(report.Zone), TimeZone: report.Zone.String(),
		Source: postgres.Null(report.Source), Totals: report.Totals, Checks: report.Checks, OpenBefore: append([]reports.Month{}, report.OpenBefore...),
	}
	if report.Closing != nil {
		reply.Closing = new(closedPeriodOf(report.Closing))
	}
	for _, part := range report.Parts {
		reply.Series = append(reply.Series, reportPart{part.From, part.To, part.Currencies, part.UnknownPayments})
	}
	return reply, nil
}

func (f Reports) periods(r *Request) (Page[ClosedPeriod], error) {
	closings, err := reports.Closings(r.Context(), f.DB)
	return onlyPage(closings, closedPeriodOf), err
}

type closeBody struct {
	Signer string `json:"signer" maxLength:"200" doc:"Defaults to the token's name."`
}

func (f Reports) close(r *Request, decode Decoder[closeBody]) (ClosedPeriod, error) {
	month, err := reports.ParseMonth(r.PathValue("month"))
	if err != nil {
		return ClosedPeriod{}, err
	}
	var body closeBody
	if err := decode(&body); err != nil {
		return ClosedPeriod{}, err
	}
	closing, err := f.Reports.Close(r.Context(), r.Actor(), month, strings.TrimSpace(body.Signer))
	if err != nil {
		return ClosedPeriod{}, err
	}
	return closedPeriodOf(closing), nil
}

type verification struct {
	Month    reports.Month `json:"month"`
	Intact   bool          `json:"intact"`
	Entries  int64         `json:"entries"`
	Digest   string        `json:"digest"`
	Problems []string      `json:"problems"`
}

func (f Reports) verify(r *Request) (verification, error) {
	month, err := reports.ParseMonth(r.PathValue("month"))
	if err != nil {
		return verification{}, err
	}
	found, err := f.Reports.Verify(r.Context(), r.Actor(), month)
	if err != nil {
		return verification{}, err
	}
	return verification{found.Month, found.Intact(), found.Entries, found.Digest, append([]string{}, found.Problems...)}, nil
}

func (f Reports) export(r *Request) error {
	file, err := f.Reports.PrepareExport(r.Principal, r.PathValue("file"), r.URL.Query())
	if err != nil {
		return err
	}
	return f.Reports.WriteExport(r.Context(), r.Actor(), file, route.Download(r.Writer, f.Reports.FileName(file), file.Format.ContentType()))
}
