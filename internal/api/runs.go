package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile"
)

// Runs serves /reconciliations.
type Runs struct {
	DB   postgres.Querier
	Runs *reconcile.Service
}

// Routes lists the operations.
func (f Runs) Routes() []Route {
	return []Route{
		{Pattern: "GET /reconciliations", Permission: auth.Read, Handler: f.list},
		{Pattern: "POST /reconciliations", Permission: auth.StartRuns, Handler: f.start},
		{Pattern: "POST /reconciliations/statement", Permission: auth.ImportFiles, Handler: f.startStatement, MaxBody: reconcile.MaxStatementBytes},
		{Pattern: "GET /reconciliations/{id}", Permission: auth.Read, Handler: f.get},
		{Pattern: "GET /reconciliations/{id}/findings", Permission: auth.Read, Handler: f.findings},
		{Pattern: "POST /reconciliations/{id}/cancel", Permission: auth.StartRuns, Handler: f.cancel},
	}
}

type runShape struct {
	ID        int64            `json:"id"`
	Source    string           `json:"source"`
	Status    reconcile.Status `json:"status"`
	Summary   string           `json:"summary"`
	Cause     *string          `json:"cause"`
	Notes     []string         `json:"notes"`
	Method    reconcile.Method `json:"method"`
	Since     time.Time        `json:"since"`
	Until     time.Time        `json:"until"`
	DryRun    bool             `json:"dry_run"`
	Scheduled bool             `json:"scheduled"`
	StartedBy audit.Actor      `json:"started_by"`
	Stage     reconcile.Stage  `json:"stage"`
	Done      int64            `json:"done"`
	Total     int64            `json:"total"`
	reconcile.Tally
	CreatedAt  time.Time  `json:"created_at"`
	FinishedAt *time.Time `json:"finished_at"`
}

func shapeRun(r reconcile.Run) runShape {
	shape := runShape{
		ID: r.ID, Source: r.Source, Status: r.Status, Summary: r.Summary(), Cause: postgres.Null(r.Cause), Notes: r.Notes(), Method: r.Method,
		Since: r.Since.UTC(), Until: r.Until.UTC(), DryRun: r.DryRun, Scheduled: r.Scheduled, StartedBy: r.Actor,
		Stage: r.Stage, Done: r.Done, Total: r.Total, Tally: r.Tally, CreatedAt: r.CreatedAt.UTC(), FinishedAt: timeInUTC(r.FinishedAt),
	}
	shape.Totals = append([]reconcile.Total{}, r.Totals...)
	return shape
}

func answerRun(r *Request, status int, run reconcile.Run, err error) error {
	if run.ID != 0 && r.Method == http.MethodPost {
		r.Writer.Header().Set("Location", Prefix+"/reconciliations/"+strconv.FormatInt(run.ID, 10))
	}
	if err != nil {
		return err
	}
	return r.JSON(status, shapeRun(run))
}

func (f Runs) list(r *Request) error {
	return serveList(r, f.DB, reconcile.ParseFilter, reconcile.List, shapeRun)
}

func (f Runs) get(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	run, err := reconcile.Get(r.Context(), f.DB, id)
	return answerRun(r, http.StatusOK, run, err)
}

func (f Runs) start(r *Request) error {
	var body struct {
		Source string `json:"source"`
		Since  string `json:"since"`
		Until  string `json:"until"`
		DryRun bool   `json:"dry_run"`
	}
	if err := r.ReadJSON(&body); err != nil {
		return err
	}
	params := listing.NewParams(url.Values{"since": {body.Since}, "until": {body.Until}}, r.Zone)
	request := reconcile.Request{Source: body.Source, Since: params.Time("since"), Until: params.Time("until"), DryRun: body.DryRun}
	if err := params.Err(); err != nil {
		return err
	}
	run, err := f.Runs.Start(r.Context(), r.Actor(), request)
	return answerRun(r, http.StatusAccepted, run, err)
}

func (f Runs) startStatement(r *Request) error {
	query := r.URL.Query()
	fileID, err := f.Runs.Upload(r.Context(), r.Actor(), cmp.Or(query.Get("name"), "statement"), r.Body)
	if err != nil {
		return err
	}
	draft, err := f.Runs.OpenDraft(r.Context(), r.Actor(), query.Get("source"), fileID, r.Zone.String())
	if err != nil {
		return err
	}
	defer func() { _ = draft.Close() }()
	draft.Override(query)
	zone, err := draft.Format.Location()
	if err != nil {
		return err
	}
	params := listing.NewParams(query, zone)
	request := reconcile.Request{
		Since: params.Time("since"), Until: params.Time("until"), DryRun: isDryRun(params),
	}
	if err := params.Err(); err != nil {
		return err
	}
	run, err := f.Runs.StartStatement(r.Context(), r.Actor(), draft, request)
	return answerRun(r, http.StatusAccepted, run, err)
}

func (f Runs) cancel(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	run, err := f.Runs.Cancel(r.Context(), r.Actor(), id)
	return answerRun(r, http.StatusOK, run, err)
}

type findingShape struct {
	Outcome    reconcile.Outcome   `json:"outcome"`
	Kind       *rules.MismatchKind `json:"kind"`
	MismatchID *int64              `json:"mismatch_id"`
	PaymentID  string              `json:"payment_id"`
	OrderID    string              `json:"order_id"`
	Summary    string              `json:"summary"`
	payment.Money
	Cause *rules.Cause `json:"cause"`
}

func (f Runs) findings(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	if _, err := reconcile.Get(r.Context(), f.DB, id); err != nil {
		return err
	}
	parse := func(query url.Values, zone *time.Location) (reconcile.Outcome, error) {
		params := listing.NewParams(query, zone)
		return listing.Choice(params, "outcome", reconcile.Outcomes()), params.Err()
	}
	list := func(ctx context.Context, db postgres.Querier, outcome reconcile.Outcome, request listing.Request) (listing.Page[reconcile.Finding], error) {
		return reconcile.Findings(ctx, db, id, outcome, request)
	}
	return serveList(r, f.DB, parse, list, func(found reconcile.Finding) findingShape {
		return findingShape{
			Outcome: found.Outcome, Kind: postgres.Null(found.Kind), MismatchID: postgres.Null(found.MismatchID), PaymentID: found.PaymentID,
			OrderID: found.OrderID, Summary: found.Summary, Money: found.Money, Cause: postgres.Null(found.Cause),
		}
	})
}
