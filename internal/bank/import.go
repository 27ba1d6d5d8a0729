package bank

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/bank/bankfile"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/tasks"
)

const (
	// importsAtOnce keeps imports from taking every connection of the pool.
	importsAtOnce = 2
	uploadType    = "application/vnd.tallyhook.bank-statement"
)

// Importer stores bank statements: each file whole, or not at all.
type Importer struct {
	service *Service
	slots   chan struct{}
}

// NewImporter returns an Importer that has service review the payouts after each change.
func NewImporter(service *Service) *Importer {
	return &Importer{service: service, slots: make(chan struct{}, importsAtOnce)}
}

// Request asks to import an uploaded file.
type Request struct {
	FileID, Account string
	// Choices are those of bankfile.Settings, and the worksheet.
	Choices url.Values
	DryRun  bool
	// Shown, if set, is the Effect of the preview that a person confirmed. A file that would now do otherwise is refused.
	Shown string
}

// Outcome is what a file did, or would do. After an error it says how far the file was understood.
type Outcome struct {
	bankfile.Reading
	FileName string
	// Account is spelt as it is stored, and NewAccount is set if the file makes it.
	Account    string
	NewAccount bool
	// Digest stands for the account, the lines and the days covered.
	Digest string
	// New counts the lines that the account did not have, and Matched the file's lines that are tied to a payout.
	New, Matched int64
	// Repeat is set if a file that reads exactly the same has been imported. Nothing is then stored.
	Repeat bool
	Totals []Total
	// FirstLines is set by a dry run, and StatementIDs by an import.
	FirstLines   []PreviewLine
	StatementIDs []int64
}

// Effect stands for what the file says, and for how many of its lines it adds.
func (o Outcome) Effect() string { return fmt.Sprint(o.Digest, "/", o.New) }

// Total adds up a file's lines in one currency.
type Total struct {
	Currency string         `json:"currency"`
	LinesIn  int64          `json:"lines_in"`
	MoneyIn  payment.Amount `json:"money_in"`
	LinesOut int64          `json:"lines_out"`
	MoneyOut payment.Amount `json:"money_out" doc:"Negative, or zero."`
}

// PreviewLine is a line of a file as it is read.
type PreviewLine struct {
	bankfile.Line
	Known bool
}

// Upload keeps a file until it is imported, and returns its id.
func (im *Importer) Upload(ctx context.Context, actor audit.Actor, name string, content io.Reader) (string, error) {
	if err := fault.CheckText("The file's name", name, 255); err != nil {
		return "", err
	}
	stored, err := im.service.options.Tasks.WriteFile(ctx, tasks.File{Name: name, ContentType: uploadType, Owner: actor}, func(w io.Writer) error {
		size, err := io.Copy(w, io.LimitReader(content, bankfile.MaxBytes+1))
		if size > bankfile.MaxBytes {
			return fault.New(fault.TooLarge, "The file is larger than the limit of %d MiB. Export fewer days at a time.", bankfile.MaxBytes>>20)
		}
		return err
	})
	return stored.ID, err
}

// ImportContent uploads and imports a file in one step, and does not keep it.
func (im *Importer) ImportContent(ctx context.Context, actor audit.Actor, name string, content io.Reader, request Request) (_ Outcome, err error) {
	if _, err := CheckAccountName(request.Account); err != nil {
		return Outcome{}, err
	}
	if request.FileID, err = im.Upload(ctx, actor, name, content); err != nil {
		return Outcome{}, err
	}
	defer func() { _ = im.service.options.Tasks.DeleteFile(context.WithoutCancel(ctx), request.FileID) }() // Failing that, it expires.
	return im.Import(ctx, actor, request)
}

// Import stores the lines of one of the actor's uploads that the account lacks, and then reviews the payouts.
func (im *Importer) Import(ctx context.Context, actor audit.Actor, request Request) (Outcome, error) {
	outcome, err := im.store(ctx, actor, request)
	if err != nil || request.DryRun {
		return outcome, err
	}
	if err := im.service.Review(ctx); err != nil {
		return outcome, fmt.Errorf("review payouts after a bank statement: %w", err)
	}
	err = im.service.options.Pool.QueryRow(ctx, `
		SELECT count(*) FROM bank_matches m WHERE unmatched_at IS NULL
			AND EXISTS (SELECT FROM bank_statement_lines WHERE line = m.line AND statement = ANY ($1))`, outcome.StatementIDs).Scan(&outcome.Matched)
	return outcome, err
}

func (im *Importer) store(ctx context.Context, actor audit.Actor, request Request) (outcome Outcome, err error) {
	options := im.service.options
	stored, content, err := options.Tasks.OpenFile(ctx, request.FileID)
	if err != nil {
		return outcome, err
	}
	if stored.Owner != actor || stored.ContentType != uploadType {
		return outcome, fault.New(fault.NotFound, "This file was uploaded by another user. Upload the file to see your own preview.")
	}
	select {
	case im.slots <- struct{}{}:
		defer func() { <-im.slots }()
	case <-ctx.Done():
		return outcome, ctx.Err()
	}
	file, err := bankfile.Open(content, request.Choices.Get("worksheet"))
	if err != nil {
		return outcome, err
	}
	defer func() { _ = file.Close() }()
	run := &importRun{file: file, request: request, actor: actor, now: options.Now().In(options.Zone), outcome: Outcome{FileName: stored.Name}}
	err = pgx.BeginFunc(postgres.For(ctx, postgres.Bulk), options.Pool, func(tx pgx.Tx) error { return run.in(ctx, tx) })
	run.outcome.Reading = file.Reading
	return run.outcome, err
}

// importRun is one file on its way through the temporary table staged_lines.
type importRun struct {
	file    *bankfile.File
	request Request
	actor   audit.Actor
	now     time.Time
	outcome Outcome
}

func (r *importRun) in(ctx context.Context, tx pgx.Tx) error {
	// The file is read even under a bad name, so that a form can show its columns.
	if err := cmp.Or(r.findAccount(ctx, tx), r.stage(ctx, tx)); err != nil {
		return err
	}
	if !r.request.DryRun {
		if err := lockStatements(ctx, tx); err != nil {
			return err
		}
		// Another upload may have made the account meanwhile, in another letter case.
		if err := r.findAccount(ctx, tx); err != nil {
			return err
		}
	}
	for _, step := range []func(context.Context, pgx.Tx) error{r.checkAccountNumber, r.pair, r.summarise} {
		if err := step(ctx, tx); err != nil {
			return err
		}
	}
	switch {
	case r.request.Shown != "" && !strings.HasPrefix(r.request.Shown, r.outcome.Digest):
		return fault.New(fault.Conflict, "Nothing was imported, because you changed the settings after the preview. Review the new preview and import again.")
	case r.request.DryRun || r.outcome.Repeat:
		return nil
	case r.request.Shown != "" && r.request.Shown != r.outcome.Effect():
		return fault.New(fault.Conflict, "Nothing was imported, because the account's lines have changed since the preview. Review the new preview and import again.")
	}
	return r.save(ctx, tx)
}

// lockStatements lets one upload or removal at a time change the lines, so that each sees those of the last.
func lockStatements(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('bank statements'), 0)`)
	return err
}
