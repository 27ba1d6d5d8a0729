package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/reconcile/layout"
	"tallyhook/internal/reconcile/statement"
	"tallyhook/internal/sheet"
	"tallyhook/internal/sources"
	"tallyhook/internal/views"
)

// Runs serves /reconciliations.
type Runs struct {
	DB   postgres.Querier
	Runs *reconcile.Service
}

// Routes lists the operations.
func (f Runs) Routes() []Route {
	const queued = "The queued run. If the source already has a run in progress, the answer is 409, with that run in Location."
	return []Route{
		{
			Pattern: "GET /reconciliations", Permission: auth.Read, ID: "listRuns",
			Summary: "List runs, newest first",
			Handler: lists(f.DB, reconcile.ReadFilter, reconcile.List, runOf),
		},
		{
			Pattern: "POST /reconciliations", Permission: auth.StartRuns, ID: "startRun",
			Summary:  "Reconcile a source against its provider's API",
			Required: []string{"source"},
			Handler:  Accepts(http.StatusAccepted, queued, f.start),
		},
		{
			Pattern: "POST /reconciliations/history", Permission: auth.Configure, ID: "importHistory",
			Summary:  "Import payments from before a source's live_from through its provider's API, without sending notifications",
			Required: []string{"source", "since"},
			Handler:  Accepts(http.StatusAccepted, queued, f.importHistory),
		},
		{
			Pattern: "POST /reconciliations/history/statement", Permission: auth.Configure, ID: "importHistoryStatement",
			Summary: "Import payments from before a source's live_from out of a dated CSV or XLSX statement, without sending notifications",
			Params:  statementParams(), Upload: "The provider's statement.", MaxBody: statement.MaxBytes,
			Handler: Returns(http.StatusAccepted, queued, func(r *Request) (Run, error) { return f.startStatement(r, true) }),
		},
		{
			Pattern: "POST /reconciliations/statement", Permission: auth.ImportFiles, ID: "startStatementRun",
			Summary:     "Reconcile a source against a CSV or XLSX statement",
			Description: "An omitted setting is taken from an earlier statement with the same headings, or from the file's known layout, or is guessed.",
			Params:      statementParams(), Upload: "The provider's statement.", MaxBody: statement.MaxBytes,
			Handler: Returns(http.StatusAccepted, queued, func(r *Request) (Run, error) { return f.startStatement(r, false) }),
		},
		{
			Pattern: "GET /reconciliations/{id}", Permission: auth.Read, ID: "getRun",
			Summary: "Get a run",
			Handler: Returns(http.StatusOK, "The run.", f.get),
		},
		{
			Pattern: "GET /reconciliations/{id}/findings", Permission: auth.Read, ID: "listRunFindings",
			Summary: "List a run's findings, in the order in which they were found",
			Handler: Returns(http.StatusOK, "A page of findings.", f.findings).paged().reading(listing.Describe(readOutcome)...),
		},
		{
			Pattern: "POST /reconciliations/{id}/cancel", Permission: auth.StartRuns, ID: "cancelRun",
			Summary: "Stop a run; what it repaired stays repaired",
			Handler: Returns(http.StatusOK, "The cancelled run.", f.cancel),
		},
	}
}

// Run is one reconciliation.
type Run struct {
	ID        int64            `json:"id"`
	Source    string           `json:"source"`
	Status    reconcile.Status `json:"status"`
	Summary   string           `json:"summary"`
	Cause     *string          `json:"cause" doc:"Why the run is incomplete."`
	Notes     []string         `json:"notes"`
	Method    reconcile.Method `json:"method"`
	Layout    *string          `json:"layout" doc:"The known layout of its statement, such as stripe_payments."`
	Since     time.Time        `json:"since"`
	Until     time.Time        `json:"until"`
	DryRun    bool             `json:"dry_run"`
	History   bool             `json:"history" doc:"Whether it is an import of history."`
	Scheduled bool             `json:"scheduled"`
	StartedBy audit.Actor      `json:"started_by"`
	Stage     reconcile.Stage  `json:"stage" doc:"The stage returns to reading at the end, while fees, payouts and the balance are read."`
	Done      int64            `json:"done"`
	Total     int64            `json:"total" doc:"The total for the current stage; 0 while it is unknown."`
	reconcile.Tally
	CreatedAt  time.Time  `json:"created_at"`
	FinishedAt *time.Time `json:"finished_at"`
}

func runOf(r reconcile.Run) Run {
	run := Run{
		ID: r.ID, Source: r.Source, Status: r.Status, Summary: r.Summary(), Cause: postgres.Null(r.Cause), Notes: r.Notes(), Method: r.Method,
		Since: r.Since.UTC(), Until: r.Until.UTC(), DryRun: r.DryRun, History: r.History, Scheduled: r.Scheduled, StartedBy: r.Actor,
		Stage: r.Stage, Done: r.Done, Total: r.Total, Tally: r.Tally, CreatedAt: r.CreatedAt.UTC(), FinishedAt: views.UTC(r.FinishedAt),
	}
	// A client may hold the stage to the values that were released, and every run would end on a new one.
	if r.Stage == reconcile.ReadingBalance {
		run.Stage = reconcile.Reading
	}
	if r.Statement != nil {
		run.Layout = postgres.Null(r.Statement.Format.Layout)
	}
	run.Totals = append([]reconcile.Total{}, r.Totals...)
	return run
}

// located answers a POST with a run, and names that run in Location even when it is the cause of a refusal.
func located(r *Request, run reconcile.Run, err error) (Run, error) {
	if run.ID != 0 {
		r.Writer.Header().Set("Location", Prefix+"/reconciliations/"+strconv.FormatInt(run.ID, 10))
	}
	return runOf(run), err
}

func (f Runs) get(r *Request) (Run, error) {
	id, err := r.ID()
	if err != nil {
		return Run{}, err
	}
	run, err := reconcile.Get(r.Context(), f.DB, id)
	return runOf(run), err
}

type runBody struct {
	Source string `json:"source"`
	Since  string `json:"since" format:"date-time" doc:"Defaults to the source's lookback_days before until."`
	Until  string `json:"until" format:"date-time" doc:"Defaults to now, which is also the latest possible end."`
	DryRun bool   `json:"dry_run" doc:"Report the findings and change nothing."`
}

func (f Runs) start(r *Request, decode Decoder[runBody]) (Run, error) {
	var body runBody
	if err := decode(&body); err != nil {
		return Run{}, err
	}
	return f.startBetween(r, body.Since, body.Until, reconcile.Request{Source: body.Source, DryRun: body.DryRun})
}

type historyBody struct {
	Source            string `json:"source"`
	Since             string `json:"since" format:"date-time"`
	Until             string `json:"until" format:"date-time" doc:"Defaults to the source's live_from. A payment made after that is treated as in any run."`
	DryRun            bool   `json:"dry_run" doc:"Count what would be booked, and change nothing."`
	RequestsPerSecond int    `json:"requests_per_second" default:"10" minimum:"1" maximum:"1000" doc:"The maximum rate of requests to the provider's API."`
}

func (f Runs) importHistory(r *Request, decode Decoder[historyBody]) (Run, error) {
	var body historyBody
	if err := decode(&body); err != nil {
		return Run{}, err
	}
	return f.startBetween(r, body.Since, body.Until, reconcile.Request{Source: body.Source, DryRun: body.DryRun, History: true, RequestsPerSecond: body.RequestsPerSecond})
}

func (f Runs) startBetween(r *Request, since, until string, request reconcile.Request) (Run, error) {
	params := listing.NewParams(url.Values{"since": {since}, "until": {until}}, r.Zone)
	request.Since, request.Until = params.Time("since"), params.Time("until")
	if err := params.Err(); err != nil {
		return Run{}, err
	}
	run, err := f.Runs.Start(r.Context(), r.Actor(), request)
	return located(r, run, err)
}

func statementParams() []Param {
	statuses := huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}}
	params := []Param{
		{Name: "source", Required: true},
		{Name: "since", Doc: "Start of the period covered: a date or a time. Required unless the layout is known, when it defaults to the day of the first row."},
		{Name: "until", Doc: "The period ends before this date or time. Required unless the layout is known, when it defaults to just after the last row."},
		{Name: "dry_run", Schema: huma.Schema{Type: huma.TypeBoolean}},
		{Name: "accept_unmatched", Doc: "Run even if almost none of the file's payments is known here, and the file lacks credits of the period.", Schema: huma.Schema{Type: huma.TypeBoolean}},
		{Name: "name", Doc: "The file's name."},
		{Name: "tz", Doc: "The time zone of times that have no offset."},
		{Name: "currency", Doc: "The currency of rows that have none."},
		{Name: "coins", Doc: "Extra coin codes to accept, separated by commas."},
		{Name: "decimal", Schema: oneOf(sheet.DecimalPoint, sheet.DecimalComma)},
		{Name: "date_order", Schema: oneOf(sheet.DayFirst, sheet.MonthFirst)},
		{Name: "paid_status", Doc: "A status that means paid.", Schema: statuses},
		{Name: "refunded_status", Doc: "A status that means refunded in full.", Schema: statuses},
		{Name: "unpaid_status", Doc: "A status that means not paid.", Schema: statuses},
	}
	for _, kind := range layout.Kinds() {
		_, many := kind.Nouns()
		params = append(params, Param{Name: string(kind) + "_type", Doc: "A value of the type column that stands for " + many + ".", Schema: statuses})
	}
	for _, column := range (statement.Format{}).Columns(&sources.Source{}) {
		params = append(params, Param{Name: column.Field(), Doc: "The column's header; empty if the file lacks it."})
	}
	return params
}

func (f Runs) startStatement(r *Request, history bool) (Run, error) {
	query := r.URL.Query()
	fileID, err := f.Runs.Upload(r.Context(), r.Actor(), cmp.Or(query.Get("name"), "statement"), r.Body)
	if err != nil {
		return Run{}, err
	}
	draft, err := f.Runs.OpenDraft(r.Context(), r.Actor(), query.Get("source"), fileID, r.Zone.String())
	if err != nil {
		return Run{}, err
	}
	defer func() { _ = draft.Close() }()
	draft.Override(query)
	zone, err := draft.Format.Location()
	if err != nil {
		return Run{}, err
	}
	params := listing.NewParams(query, zone)
	request := reconcile.Request{
		Since: params.Time("since"), Until: params.Time("until"), DryRun: isTrue(params, "dry_run"), History: history,
		AcceptUnmatched: isTrue(params, "accept_unmatched"),
	}
	if err := params.Err(); err != nil {
		return Run{}, err
	}
	preview, err := draft.Preview(r.Context())
	if err != nil {
		return Run{}, err
	}
	run, err := f.Runs.StartStatement(r.Context(), r.Actor(), draft, preview, request)
	return located(r, run, err)
}

func (f Runs) cancel(r *Request) (Run, error) {
	id, err := r.ID()
	if err != nil {
		return Run{}, err
	}
	run, err := f.Runs.Cancel(r.Context(), r.Actor(), id)
	return located(r, run, err)
}

func readOutcome(params *listing.Params) reconcile.Outcome {
	return listing.Choice(params, "outcome", reconcile.Outcomes())
}

func (f Runs) findings(r *Request) (Page[views.RunFinding], error) {
	run, err := f.get(r)
	if err != nil {
		return Page[views.RunFinding]{}, err
	}
	list := func(ctx context.Context, db postgres.Querier, outcome reconcile.Outcome, request listing.Request) (listing.Page[reconcile.Finding], error) {
		return reconcile.Findings(ctx, db, run.ID, outcome, request)
	}
	return readPage(r, f.DB, readOutcome, list, views.RunFindingOf)
}
