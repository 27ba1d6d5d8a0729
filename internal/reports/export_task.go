package reports

import (
	"context"
	"fmt"
	"io"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/export"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/tasks"
)

// FilesPath is where the files of background exports are served, by id.
const FilesPath = "/exports/files/"

const (
	progressRows  = 5000
	recentExports = 10
)

// StartExport makes an export in the background. The task's link leads to the file.
func (s *Service) StartExport(ctx context.Context, actor audit.Actor, e *Export) (tasks.Task, error) {
	rows, err := s.CountRows(ctx, e)
	if err == nil {
		err = e.CheckRows(rows)
	}
	if err != nil {
		return tasks.Task{}, err
	}
	title := fmt.Sprintf("%s export of %s", strings.ToUpper(string(e.Format)), e.Title())
	if e.SummaryOnly {
		title += " (summary only)"
	}
	return s.background.Start(ctx, actor, title, 0, e.ExportRequest)
}

// exportToFile starts afresh after a crash, since a file must come from one snapshot.
func (s *Service) exportToFile(ctx context.Context, progress *tasks.Progress, request ExportRequest) (tasks.Result, error) {
	e, err := s.prepare(request)
	if err != nil {
		return tasks.Result{}, err
	}
	release, err := s.pdfTurn(ctx, e, nil)
	if err != nil {
		return tasks.Result{}, err
	}
	defer release()
	file := tasks.File{Name: s.FileName(e), ContentType: e.Format.ContentType(), Owner: progress.Actor}
	file, err = s.tasks.WriteFile(ctx, file, func(out io.Writer) error {
		return s.snapshot(postgres.For(ctx, postgres.Bulk), func(tx pgx.Tx) (err error) {
			if progress.Total, err = e.count(ctx, tx, math.MaxInt32); err != nil {
				return err
			}
			document, err := s.document(ctx, tx, progress.Actor, e)
			if err != nil {
				return err
			}
			document.Rows = reporting(document.Rows, func(done int64) error { return progress.Report(ctx, s.pool, done, nil) })
			_, err = export.Write(ctx, out, document, e.Options)
			return err
		})
	})
	return tasks.Result{
		Sentence: fmt.Sprintf("%s is ready, and is kept for %.0f hours.", file.Name, tasks.FileLifetime.Hours()), Link: FilesPath + file.ID, FileID: file.ID,
	}, err
}

// reporting passes rows on, and reports their number now and then and at the end.
func reporting(rows iter.Seq2[export.Row, error], report func(done int64) error) iter.Seq2[export.Row, error] {
	if rows == nil {
		return nil
	}
	return func(yield func(export.Row, error) bool) {
		var done int64
		for row, err := range rows {
			if err == nil && done%progressRows == 0 {
				err = report(done)
			}
			if done++; !yield(row, err) {
				return
			}
		}
		if err := report(done); err != nil {
			yield(nil, err)
		}
	}
}

// OpenExport gives the file of a background export to whoever asked for it, or to an admin, and audits that.
func (s *Service) OpenExport(ctx context.Context, who auth.Principal, id string) (tasks.File, io.ReadSeeker, error) {
	file, content, err := s.tasks.OpenFile(ctx, id)
	if err != nil {
		return tasks.File{}, nil, err
	}
	if file.Owner != who.Actor() && who.Role != auth.RoleAdmin {
		return tasks.File{}, nil, fault.New(fault.Forbidden, "Only the user who made this export, or an admin, may download it.")
	}
	// The owner's role may have changed since.
	dataset, _, _ := strings.Cut(file.Name, "-")
	if err := who.Require(auth.ExportPermission(dataset)); err != nil {
		return tasks.File{}, nil, err
	}
	return file, content, audit.Record(ctx, s.pool, audit.Action{Actor: who.Actor(), Name: "export.download", Subject: "export " + dataset, Reason: file.Name})
}

// RecentExports returns an actor's background exports whose files may still be stored, newest first.
func (s *Service) RecentExports(ctx context.Context, actor audit.Actor) ([]tasks.Task, error) {
	page, err := tasks.List(ctx, s.pool, actor, listing.Request{Limit: listing.MaxLimit})
	var recent []tasks.Task
	for _, task := range page.Rows {
		if task.Kind == exportAction && len(recent) < recentExports && !task.Expired() && (task.FinishedAt == nil || time.Since(*task.FinishedAt) < tasks.FileLifetime) {
			recent = append(recent, task)
		}
	}
	return recent, err
}
