package orders

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sheet"
	"tallyhook/internal/tasks"
)

// OutdatedError says that an import would not do what its preview showed. It names a new preview, or the task that is making one.
type OutdatedError struct {
	PreviewID string
	TaskID    int64

	cause string
}

func (e *OutdatedError) Error() string {
	return "Nothing was imported, because " + e.cause + ". Check the new preview."
}

// Confirm starts the import that a preview describes, once. choices are the settings as its page sent them.
func (im *Importer) Confirm(ctx context.Context, actor audit.Actor, previewID string, choices url.Values) (tasks.Task, error) {
	preview, err := im.GetPreview(ctx, actor, previewID)
	if err != nil {
		return tasks.Task{}, err
	}
	if preview.UsedBy != nil {
		return tasks.Task{}, &tasks.UsedError{Task: *preview.UsedBy}
	}
	if preview.Problem != "" {
		return tasks.Task{}, fault.New(fault.Invalid, "%s", preview.Problem)
	}
	cause, err := im.whyOutdated(ctx, preview, choices)
	if err != nil {
		return tasks.Task{}, err
	}
	if cause == "" {
		return im.importTask.StartConfirmed(ctx, actor, "Import the orders in "+preview.Upload.Name, tasks.Confirmation[confirmedUpload]{
			ID: preview.ID, Total: preview.Summary.Rows, Params: confirmedUpload{preview.Upload, new(preview.promise())},
		})
	}
	outdated := &OutdatedError{cause: cause}
	if outdated.PreviewID, outdated.TaskID, err = im.Revise(ctx, actor, previewID, choices); err != nil {
		return tasks.Task{}, err
	}
	return tasks.Task{}, outdated
}

// whyOutdated is empty if the preview still holds. A large file is not read again, since its sender
// is waiting: the import itself checks again.
func (im *Importer) whyOutdated(ctx context.Context, preview ImportPreview, choices url.Values) (string, error) {
	if preview.isChangedBy(choices) {
		return "you changed how the file is read", nil
	}
	stored, content, err := im.tasks.OpenFile(ctx, preview.Upload.FileID)
	if err != nil || stored.Size > maxPromptPreview {
		return "", err
	}
	now, err := im.preview(ctx, File{Content: content, Format: preview.Upload.Format}, unreported)
	if err != nil || (now.Summary.New == preview.Summary.New && preview.promise().isKeptBy(now.promise())) {
		return "", err
	}
	return errOutdated.Error(), nil
}

func (p ImportPreview) isChangedBy(choices url.Values) bool {
	shown, chosen := p.Upload.Format, p.Upload.Format
	chosen.Mapping = maps.Clone(shown.Mapping)
	chosen.override(choices)
	otherColumn := func(column sheet.Column) bool {
		return sheet.Key(chosen.Mapping[column.Name]) != sheet.Key(shown.Mapping[column.Name])
	}
	otherMeaning := func(status FileStatus) bool {
		meaning, given := chosen.Statuses[statusKey(status.Text)]
		return given && meaning != status.Meaning
	}
	return chosen.Currency != shown.Currency || chosen.Decimal != shown.Decimal || !slices.Equal(chosen.Coins, shown.Coins) ||
		slices.ContainsFunc(Columns(), otherColumn) || slices.ContainsFunc(p.Reading.Statuses, otherMeaning)
}
