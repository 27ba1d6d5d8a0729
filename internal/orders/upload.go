package orders

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/tasks"
)

const (
	// maxPromptPreview is the largest upload that is previewed while its sender waits.
	maxPromptPreview = 1 << 20
	previewType      = "application/vnd.tallyhook.order-preview+json"
)

// ImportPreviewPath, with a preview's id after it, is the page that confirms an import.
const ImportPreviewPath = "/orders/import/"

// Upload is a stored file of orders.
type Upload struct {
	FileID string    `json:"file_id"`
	Name   string    `json:"name"`
	Format Format    `json:"options"`
	At     time.Time `json:"at,omitzero"`
	// Choices are yet to be applied to the Format. A preview's upload has none, so its import reads the file as it did.
	Choices url.Values `json:"choices,omitempty"`
}

// ImportPreview is an upload that has been read and awaits confirmation. It is stored as a file of its own, and never changes.
type ImportPreview struct {
	ID       string        `json:"-"`
	Upload   Upload        `json:"upload"`
	Summary  ImportSummary `json:"summary"`
	Reading  Reading       `json:"reading"`
	Baseline Baseline      `json:"baseline,omitzero"`
	// UsedBy is the import that the preview has started, or nil. A preview starts only one.
	UsedBy *tasks.Task `json:"-"`
	// Problem says why the file cannot be read this way. There is then no Summary.
	Problem string `json:"problem,omitempty"`
}

// Upload stores a file and previews it. It returns the preview's id or, for a
// large file, the id of the task that leads to the preview.
func (im *Importer) Upload(ctx context.Context, actor audit.Actor, file File) (previewID string, taskID int64, err error) {
	stored, err := im.tasks.WriteFile(ctx, tasks.File{Name: file.Name, ContentType: "application/octet-stream", Owner: actor}, func(w io.Writer) error {
		_, err := io.Copy(w, file.Content)
		return err
	})
	if err != nil {
		return "", 0, err
	}
	return im.startPreview(ctx, actor, Upload{FileID: stored.ID, Name: stored.Name, Format: file.Format, At: im.orders.options.Now()}, stored.Size)
}

// Revise previews an upload again, read with other choices. It returns what Upload does.
func (im *Importer) Revise(ctx context.Context, actor audit.Actor, previewID string, choices url.Values) (revisedID string, taskID int64, err error) {
	preview, err := im.GetPreview(ctx, actor, previewID)
	if err != nil {
		return "", 0, err
	}
	stored, _, err := im.tasks.OpenFile(ctx, preview.Upload.FileID)
	if err != nil {
		return "", 0, err
	}
	preview.Upload.Choices = choices
	return im.startPreview(ctx, actor, preview.Upload, stored.Size)
}

func (im *Importer) startPreview(ctx context.Context, actor audit.Actor, upload Upload, size int64) (previewID string, taskID int64, err error) {
	if size > maxPromptPreview {
		task, err := im.previewTask.Start(ctx, actor, "Check the orders in "+upload.Name, 0, upload)
		return "", task.ID, err
	}
	preview, err := im.storePreview(ctx, actor, upload, unreported)
	return preview.ID, 0, err
}

// GetPreview returns one of the actor's own previews.
func (im *Importer) GetPreview(ctx context.Context, actor audit.Actor, id string) (ImportPreview, error) {
	preview := ImportPreview{ID: id}
	stored, content, err := im.tasks.OpenFile(ctx, id)
	if err != nil {
		return preview, err
	}
	if stored.Owner != actor || stored.ContentType != previewType {
		return preview, fault.New(fault.NotFound, "This preview belongs to another user. Upload the file to get your own.")
	}
	if err := json.NewDecoder(content).Decode(&preview); err != nil {
		return preview, err
	}
	err = im.importTask.CheckUnused(ctx, actor, id)
	if used, ok := errors.AsType[*tasks.UsedError](err); ok {
		preview.UsedBy, err = &used.Task, nil
	}
	return preview, err
}

func (im *Importer) open(ctx context.Context, upload Upload) (File, error) {
	_, content, err := im.tasks.OpenFile(ctx, upload.FileID)
	return File{Name: upload.Name, Content: content, Format: upload.Format, Choices: upload.Choices, uploadedAt: upload.At}, err
}

func (im *Importer) storePreview(ctx context.Context, actor audit.Actor, upload Upload, report reporter) (ImportPreview, error) {
	file, err := im.open(ctx, upload)
	if err != nil {
		return ImportPreview{}, err
	}
	file.fromPerson = true
	preview, err := im.preview(ctx, file, report)
	preview.Upload = upload
	preview.Upload.Format, preview.Upload.Choices = preview.Reading.Format, nil
	switch {
	case err == nil:
	case fault.KindOf(err) == fault.Internal:
		return preview, err
	case len(preview.Reading.Headers) == 0:
		// No choice of columns can help.
		_ = im.tasks.DeleteFile(ctx, upload.FileID) // Failing that, it expires.
		return preview, err
	default:
		preview.Summary, preview.Problem = ImportSummary{}, fault.Message(err)
	}
	stored, err := im.tasks.WriteFile(ctx, tasks.File{Name: "preview.json", ContentType: previewType, Owner: actor}, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(preview)
	})
	preview.ID = stored.ID
	return preview, err
}

// reportTo goes through the pool, since progress written in the import's transaction would show only at its end.
func (im *Importer) reportTo(ctx context.Context, progress *tasks.Progress) reporter {
	return func(rows int64) error { return progress.Report(ctx, im.orders.pool, rows, nil) }
}

func (im *Importer) runPreview(ctx context.Context, progress *tasks.Progress, upload Upload) (tasks.Result, error) {
	preview, err := im.storePreview(ctx, progress.Actor, upload, im.reportTo(ctx, progress))
	sentence := "Every row can be read. Nothing is imported until you confirm the result."
	if preview.Problem != "" {
		sentence = "The file cannot be read this way yet. " + preview.Problem
	}
	return tasks.Result{Sentence: sentence, Link: ImportPreviewPath + preview.ID, FileID: preview.ID}, err
}

// confirmedUpload is the parameters of an import. One that an earlier release started has no Promised.
type confirmedUpload struct {
	Upload
	Promised *promise `json:"promised,omitempty"`
}

func (im *Importer) runImport(ctx context.Context, progress *tasks.Progress, upload confirmedUpload) (tasks.Result, error) {
	// The result commits with the orders. Run again after a crash, the import would take its own work for someone else's change.
	var result tasks.Result
	if err := progress.Resume(&result); err != nil || result.Sentence != "" {
		return result, err
	}
	file, err := im.open(ctx, upload.Upload)
	if err != nil {
		return tasks.Result{}, err
	}
	_, err = im.register(ctx, progress.Actor, file, upload.Promised, im.reportTo(ctx, progress), func(tx pgx.Tx, summary ImportSummary) error {
		result.Link = "/orders"
		result.Sentence = fmt.Sprintf("The orders were imported: %d new, %d changed, %d unchanged.", summary.New, summary.Changed, summary.Unchanged)
		return progress.Report(ctx, tx, summary.Rows, result)
	})
	if errors.Is(err, errOutdated) {
		result, err = im.runPreview(ctx, progress, upload.Upload)
		result.Sentence = (&OutdatedError{cause: errOutdated.Error()}).Error()
	}
	return result, err
}
