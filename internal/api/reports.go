package api

import (
	"net/http"
	"strings"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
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
	return []Route{
		{Pattern: "GET /reports", Permission: auth.Report, Handler: f.report},
		{Pattern: "GET /periods", Permission: auth.Report, Handler: f.periods},
		{Pattern: "POST /periods/{month}/close", Permission: auth.Report, Handler: f.close},
		{Pattern: "POST /periods/{month}/verify", Permission: auth.Report, Handler: f.verify},
		// Each dataset has its own permission, of which this is the least.
		{Pattern: "GET /exports/{file}", Permission: auth.ExportDeliveries, Handler: f.export},
	}
}

type closingShape struct {
	Month    reports.Month `json:"month"`
	From     time.Time     `json:"from"`
	To       time.Time     `json:"to"`
	TimeZone string        `json:"time_zone"`
	ClosedAt time.Time     `json:"closed_at"`
	ClosedBy audit.Actor   `json:"closed_by"`
	Signer   string        `json:"signer"`
	Entries  int64         `json:"entries"`
	Digest   string        `json:"digest"`
}

func shapeClosing(c *reports.Closing) *closingShape {
	if c == nil {
		return nil
	}
	return &closingShape{c.Month, c.From.UTC(), c.To.UTC(), c.ZoneName, c.ClosedAt.UTC(), c.ClosedBy, c.Signer, c.Entries, c.Digest}
}

type reportPartShape struct {
	From            time.Time               `json:"from"`
	To              time.Time               `json:"to"`
	Currencies      []reports.CurrencyTotal `json:"currencies"`
	UnknownPayments int64                   `json:"unknown_payments"`
}

type reportShape struct {
	Month    *reports.Month `json:"month"`
	From     time.Time      `json:"from"`
	To       time.Time      `json:"to"`
	TimeZone string         `json:"time_zone"`
	Source   *string        `json:"source"`
	reports.Totals
	Series  []reportPartShape `json:"series"`
	Checks  reports.Checks    `json:"reconciliation"`
	Closing *closingShape     `json:"closed"`
}

func (f Reports) report(r *Request) error {
	query, err := reports.ParseQuery(r.URL.Query(), r.Zone)
	if err != nil {
		return err
	}
	report, err := f.Reports.Report(r.Context(), query)
	if err != nil {
		return err
	}
	shape := reportShape{
		Month: postgres.Null(report.Month), From: report.From.In(report.Zone), To: report.To.In(report.Zone), TimeZone: report.Zone.String(),
		Source: postgres.Null(report.Source), Totals: report.Totals, Checks: report.Checks, Closing: shapeClosing(report.Closing),
	}
	for _, part := range report.Parts {
		shape.Series = append(shape.Series, reportPartShape{part.From, part.To, part.Currencies, part.UnknownPayments})
	}
	return r.JSON(http.StatusOK, shape)
}

func (f Reports) periods(r *Request) error {
	closings, err := reports.Closings(r.Context(), f.DB)
	if err != nil {
		return err
	}
	return WriteList(r, listing.Page[*reports.Closing]{Rows: closings}, shapeClosing)
}

func (f Reports) close(r *Request) error {
	month, err := reports.ParseMonth(r.PathValue("month"))
	if err != nil {
		return err
	}
	var body struct {
		Signer string `json:"signer"`
	}
	if err := r.ReadJSON(&body); err != nil {
		return err
	}
	closing, err := f.Reports.Close(r.Context(), r.Actor(), month, strings.TrimSpace(body.Signer))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shapeClosing(closing))
}

func (f Reports) verify(r *Request) error {
	month, err := reports.ParseMonth(r.PathValue("month"))
	if err != nil {
		return err
	}
	found, err := f.Reports.Verify(r.Context(), r.Actor(), month)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, struct {
		Month    reports.Month `json:"month"`
		Intact   bool          `json:"intact"`
		Entries  int64         `json:"entries"`
		Digest   string        `json:"digest"`
		Problems []string      `json:"problems"`
	}{found.Month, found.Intact(), found.Entries, found.Digest, append([]string{}, found.Problems...)})
}

func (f Reports) export(r *Request) error {
	export, err := f.Reports.PrepareExport(r.Principal, r.PathValue("file"), r.URL.Query())
	if err != nil {
		return err
	}
	return f.Reports.WriteExport(r.Context(), r.Actor(), export, route.Download(r.Writer, f.Reports.FileName(export), export.Format.ContentType()))
}
