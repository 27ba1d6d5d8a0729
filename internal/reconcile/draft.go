package reconcile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile/statement"
	"tallyhook/internal/sheet"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
)

// Statement is an uploaded file and how to read it.
type Statement struct {
	FileID string           `json:"file_id"`
	Name   string           `json:"name"`
	Format statement.Format `json:"format"`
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
	// Statement's Format starts as the one confirmed for these headings, or else as a known layout's or a guess. The caller may change it.
	Statement
	Source  *sources.Source
	Headers []sheet.Header
	// Remembered is set when the format was confirmed for a statement of the source with the same headings.
	Remembered bool
	// NewHeadings are those that the source's last statement lacked, when its mapping is carried over.
	NewHeadings []string
	// LastUntil is where the period of the source's last statement ended; zero if it has had none.
	LastUntil time.Time

	db   postgres.Querier
	file *sheet.File
}

// Close frees the draft's temporary files.
func (d *Draft) Close() error { return d.file.Close() }

// Override changes the format by the fields of a form or a query.
func (d *Draft) Override(fields url.Values) { d.Format.Override(d.Source, fields) }

// Vocabulary returns the file's types and statuses, with what each means so far.
func (d *Draft) Vocabulary() (statement.Vocabulary, error) {
	reader, err := statement.NewReader(d.file, d.Format, d.Source)
	if err != nil {
		return statement.Vocabulary{}, err
	}
	return reader.Vocabulary()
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
	file, name, err := openStatement(ctx, s.options.Tasks, actor, fileID)
	if err != nil {
		return nil, err
	}
	draft := &Draft{Statement: Statement{FileID: fileID, Name: name}, Source: source, db: s.options.Pool, file: file}
	if err := draft.findFormat(ctx, timeZone); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return draft, nil
}

func (d *Draft) findFormat(ctx context.Context, timeZone string) error {
	inspection, err := d.file.Inspect(statement.Columns(d.Source))
	if err != nil {
		return err
	}
	var last statement.Format
	var confirmed *statement.Format
	err = d.db.QueryRow(ctx, `
		SELECT format, until, (SELECT format FROM statement_mappings WHERE source = $1 AND headings = $2) FROM statement_formats WHERE source = $1`,
		d.Source.Name, digestOf(inspection.Titles())).Scan(&last, &d.LastUntil, &confirmed)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	if d.Headers, d.Remembered = inspection.Choices(), confirmed != nil; d.Remembered {
		d.Format = confirmed.Recall(inspection)
		return nil
	}
	last.TimeZone = cmp.Or(last.TimeZone, timeZone)
	d.Format, d.NewHeadings = statement.Guess(inspection, last)
	return d.chooseIDColumn(ctx)
}

// digestOf is the same for headings in any order and spelling.
func digestOf(headings []string) []byte {
	keys := make([]string, len(headings))
	for i, heading := range headings {
		keys[i] = sheet.Key(heading)
	}
	slices.Sort(keys)
	digest := sha256.Sum256([]byte(strings.Join(keys, ",")))
	return digest[:]
}

func rememberFormat(ctx context.Context, tx pgx.Tx, run Run) error {
	if run.Statement == nil {
		return nil
	}
	_, err := tx.Exec(ctx, `
		WITH latest AS (
			INSERT INTO statement_formats VALUES ($1, $2, $3) ON CONFLICT (source) DO UPDATE SET format = excluded.format, until = excluded.until)
		INSERT INTO statement_mappings VALUES ($1, $4, $2) ON CONFLICT (source, headings) DO UPDATE SET format = excluded.format`,
		run.Source, run.Statement.Format, run.Until, digestOf(run.Statement.Format.Headings))
	return err
}

// StartStatement queues the run of a draft that has been previewed, and remembers its format for the source. The request's window is the
// period that the statement covers; only a known layout may leave it to the rows. Like Start, it may return a run that is in the way.
func (s *Service) StartStatement(ctx context.Context, actor audit.Actor, draft *Draft, preview Preview, request Request) (Run, error) {
	if draft.Format.Known().IsKnown() {
		since, until := preview.span()
		request.Since, request.Until = cmp.Or(request.Since, since), cmp.Or(request.Until, until)
	}
	if request.Since.IsZero() {
		return Run{}, fault.At("since", fault.New(fault.Invalid, "Give the start (since) and the end of the period that the statement covers."))
	}
	if request.Until.IsZero() {
		return Run{}, fault.At("until", fault.New(fault.Invalid, "Give the end (until) of the period that the statement covers."))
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
		return Run{}, fault.At("since", fault.New(fault.Invalid,
			"No row of the statement is in the period given: its rows run from %s. Check the period, and the order of day and month.", preview.dates()))
	}
	if !request.AcceptUnmatched {
		if err := draft.CheckMatches(ctx, preview, run.Since, run.Until); err != nil {
			return Run{}, err
		}
	}
	run.Method, run.Statement = ByStatement, &draft.Statement
	return s.queue(ctx, run)
}
