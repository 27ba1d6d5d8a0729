package reconcile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sheet"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
)

// MaxStatementBytes is the size of the largest statement.
const MaxStatementBytes = sheet.MaxBytes

// Statement is an uploaded file and how to read it.
type Statement struct {
	FileID string `json:"file_id"`
	Name   string `json:"name"`
	Format Format `json:"format"`
}

// Upload stores a statement until its run has read it, and returns the file's id.
func (s *Service) Upload(ctx context.Context, actor audit.Actor, name string, content io.Reader) (string, error) {
	file, err := s.options.Tasks.WriteFile(ctx, tasks.File{Name: name, ContentType: "application/octet-stream", Owner: actor}, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
	return file.ID, err
}

// Draft is an uploaded statement that has not been run yet. The caller closes it.
type Draft struct {
	// Statement's Format starts as the source's last, where that fits the file, or else as a guess. The caller may change it.
	Statement
	Source  *sources.Source
	Headers []sheet.Header
	// Remembered is set when the columns are those confirmed for the source's last statement.
	Remembered bool
	// LastUntil is where the period of the source's last statement ended; zero if it has had none.
	LastUntil time.Time

	file *sheet.File
}

// Close frees the draft's temporary files.
func (d *Draft) Close() error { return d.file.Close() }

// Override changes the format by the fields of a form or a query: NAME_column (empty for none),
// paid_status, refunded_status and unpaid_status (each repeated), tz, currency, decimal and date_order.
func (d *Draft) Override(fields url.Values) {
	format := &d.Format
	format.Pick(Columns(d.Source), fields)
	for _, meaning := range []Meaning{MeansPaid, MeansRefunded, MeansUnpaid} {
		for _, status := range fields[string(meaning)+"_status"] {
			format.confirm(strings.TrimSpace(status), meaning)
		}
	}
	given := func(name, otherwise string) string {
		if !fields.Has(name) {
			return otherwise
		}
		return strings.TrimSpace(fields.Get(name))
	}
	format.TimeZone, format.Currency = cmp.Or(given("tz", ""), format.TimeZone), strings.ToUpper(given("currency", format.Currency))
	format.Decimal = sheet.Decimal(given("decimal", string(format.Decimal)))
	format.DateOrder = sheet.DateOrder(given("date_order", string(format.DateOrder)))
}

func openStatement(ctx context.Context, files *tasks.Service, actor audit.Actor, fileID string) (*sheet.File, string, error) {
	stored, content, err := files.OpenFile(ctx, fileID)
	if err != nil {
		return nil, "", err
	}
	if stored.Owner != actor {
		return nil, "", fault.New(fault.Forbidden, "This file was uploaded by someone else.")
	}
	file, err := sheet.Spool(content)
	return file, stored.Name, err
}

// OpenDraft inspects a file that actor uploaded. timeZone serves until a statement of the source has confirmed one.
func (s *Service) OpenDraft(ctx context.Context, actor audit.Actor, sourceName, fileID, timeZone string) (*Draft, error) {
	source, err := s.source(ctx, sourceName)
	if err != nil {
		return nil, err
	}
	var last Format
	var lastUntil time.Time
	err = s.options.Pool.QueryRow(ctx, `SELECT format, until FROM statement_formats WHERE source = $1`, source.Name).Scan(&last, &lastUntil)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, err
	}
	file, name, err := openStatement(ctx, s.options.Tasks, actor, fileID)
	if err != nil {
		return nil, err
	}
	layout, err := file.Inspect(Columns(source))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	draft := &Draft{Statement: Statement{FileID: fileID, Name: name, Format: last}, Source: source, Headers: layout.Headers, LastUntil: lastUntil, file: file}
	draft.Format.Options, draft.Format.TimeZone = layout.Options, cmp.Or(last.TimeZone, timeZone)
	lacks := func(title string) bool {
		return !slices.ContainsFunc(layout.Headers, func(header sheet.Header) bool { return header.Title == title })
	}
	if draft.Remembered = len(last.Mapping) > 0 && !slices.ContainsFunc(slices.Collect(maps.Values(last.Mapping)), lacks); draft.Remembered {
		// What this file shows outweighs the last one.
		draft.Format.Mapping = last.Mapping
		draft.Format.Decimal, draft.Format.DateOrder = cmp.Or(layout.Options.Decimal, last.Decimal), cmp.Or(layout.Options.DateOrder, last.DateOrder)
	}
	return draft, nil
}

// StartStatement checks the whole of a draft, queues its run, and remembers its format for the source.
// The request's window is the period that the statement covers, and must be given. Like Start, it may return a run that is in the way.
func (s *Service) StartStatement(ctx context.Context, actor audit.Actor, draft *Draft, request Request) (Run, error) {
	preview, err := draft.Preview(ctx)
	if err != nil {
		return Run{}, err
	}
	if request.Since.IsZero() || request.Until.IsZero() {
		return Run{}, fault.New(fault.Invalid, "Give the period that the statement covers: its start (since) and its end (until).")
	}
	if request.History {
		if err := checkFileImport(draft); err != nil {
			return Run{}, err
		}
	}
	run, err := s.plan(draft.Source, actor, request)
	if err != nil {
		return Run{}, err
	}
	if !preview.First.IsZero() && (preview.Last.Before(request.Since) || !preview.First.Before(request.Until)) {
		return Run{}, fault.New(fault.Invalid, "No row of the statement is in the period given: its rows run from %s. Check the period, and the order of day and month.", preview.dates())
	}
	run.Method, run.Statement = ByStatement, &draft.Statement
	return s.queue(ctx, run)
}

func rememberFormat(ctx context.Context, tx pgx.Tx, run Run) error {
	if run.Statement == nil {
		return nil
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO statement_formats VALUES ($1, $2, $3) ON CONFLICT (source) DO UPDATE SET format = excluded.format, until = excluded.until`,
		run.Source, run.Statement.Format, run.Until)
	return err
}

func (j *job) readStatement(ctx context.Context) error {
	file, _, err := openStatement(ctx, j.Tasks, j.Actor, j.Statement.FileID)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	var batch []record
	leftOut, err := j.Statement.Format.walk(ctx, file, j.source, func(_ sheet.Row, report *payment.Report) error {
		if batch = append(batch, recordOf(report, j.CreatedAt)); len(batch) < compareBatch {
			return nil
		}
		defer func() { batch = batch[:0] }()
		return j.stage(ctx, batch)
	})
	if err != nil {
		return err
	}
	j.LeftOut = leftOut
	return j.stage(ctx, batch)
}
