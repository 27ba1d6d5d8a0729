package dashboard

import (
	"cmp"
	"net/url"

	"tallyhook/internal/auth"
	"tallyhook/internal/bank"
	"tallyhook/internal/bank/bankfile"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

// BankPages list bank lines, and upload and remove statements.
type BankPages struct {
	DB       postgres.Querier
	Importer *bank.Importer
}

// Routes lists the pages. Those that read a whole file have a MaxBody for the time that it gives them.
func (p BankPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /bank", Permission: auth.Report, Handler: Filtered(p.lines)},
		{Pattern: "GET /bank/statements", Permission: auth.Report, Handler: Filtered(p.statements)},
		{Pattern: "POST /bank/statements/{id}/remove", Permission: auth.ImportFiles, Handler: p.remove, MaxBody: route.DefaultMaxBody},
		{Pattern: "GET " + templates.BankUploadPath, Permission: auth.ImportFiles, Handler: p.uploadForm},
		{Pattern: "POST " + templates.BankUploadPath, Permission: auth.ImportFiles, Handler: p.upload, MaxBody: bankfile.MaxBytes + route.DefaultMaxBody},
		{Pattern: "GET " + templates.BankConfirmPath, Permission: auth.ImportFiles, Handler: p.preview, MaxBody: route.DefaultMaxBody},
		{Pattern: "POST " + templates.BankConfirmPath, Permission: auth.ImportFiles, Handler: p.confirm, MaxBody: route.DefaultMaxBody},
	}
}

func (p BankPages) lines(r *Request) error {
	coverage, err := bank.ListStretches(r.Context(), p.DB, 0)
	if err != nil {
		return err
	}
	page, err := route.List(r.Request, r.Zone, p.DB, bank.ReadLineFilter, bank.ListLines)
	if err != nil {
		return err
	}
	return r.Render(templates.BankLinesPage(page, coverage))
}

func (p BankPages) statements(r *Request) error {
	page, err := route.List(r.Request, r.Zone, p.DB, bank.ReadStatementFilter, bank.ListStatements)
	if err != nil {
		return err
	}
	accounts, err := bank.AccountNames(r.Context(), p.DB)
	if err != nil {
		return err
	}
	return r.Render(templates.BankStatementsPage(page, accounts))
}

func (p BankPages) remove(r *Request) error {
	const list = "/bank/statements"
	id, err := r.ID()
	if err != nil {
		return err
	}
	removed, err := p.Importer.Remove(r.Context(), r.Actor(), bank.Removal{ID: id, Reason: r.Field("reason"), Shown: r.Field("shown")})
	if err != nil {
		return r.Refuse(r.Back(list), err)
	}
	return r.Done(list, "%s was removed, with %s.", kit.Shortened(removed.FileName, 70), kit.Plural(removed.OwnLines, "line", "lines"))
}

func (p BankPages) uploadForm(r *Request) error {
	accounts, err := bank.AccountNames(r.Context(), p.DB)
	if err != nil {
		return err
	}
	return r.Render(templates.BankUploadPage(accounts, r.URL.Query().Get("account")))
}

func (p BankPages) upload(r *Request) error {
	account := cmp.Or(r.Field("new_account"), r.Field("account"))
	file, header, err := r.Upload("file")
	if err != nil {
		return r.Refuse(templates.BankUploadAddress(account), err)
	}
	defer func() { _ = file.Close() }()
	fileID, err := p.Importer.Upload(r.Context(), r.Actor(), header.Filename, file)
	if err != nil {
		return r.Refuse(templates.BankUploadAddress(account), fault.At("file", err))
	}
	return r.Redirect(kit.Address(templates.BankConfirmPath, url.Values{"account": {account}, "file": {fileID}}))
}

func bankRequest(form url.Values) bank.Request {
	return bank.Request{FileID: form.Get("file"), Account: form.Get("account"), Choices: form}
}

func (p BankPages) preview(r *Request) error { return p.showPreview(r, nil) }

// showPreview shows the file as the form says to read it, under the refusal of an import if there was one.
func (p BankPages) showPreview(r *Request, refusal error) error {
	request := bankRequest(r.Form)
	request.DryRun = true
	outcome, err := p.Importer.Import(r.Context(), r.Actor(), request)
	form := templates.BankForm{Outcome: outcome, Typed: r.Form}
	switch {
	case err == nil:
	case fault.KindOf(err) == fault.Internal:
		return err
	case outcome.FileName == "":
		// The file could not be opened, so no setting can help.
		return r.Refuse(templates.BankUploadAddress(request.Account), err)
	default:
		form.Problem, refusal = previewProblem(err)
	}
	if refusal != nil {
		return r.RenderProblem(refusal, templates.BankConfirmPage(form))
	}
	return r.Render(templates.BankConfirmPage(form))
}

func (p BankPages) confirm(r *Request) error {
	if !r.Checked("import") {
		// With its settings in the address, the preview survives Back and a reload.
		r.Form.Del(kit.OnceField)
		r.Form.Del("shown")
		if address := kit.Address(templates.BankConfirmPath, r.Form); len(address) <= maxAddressBytes {
			return r.Redirect(address)
		}
		return p.showPreview(r, nil)
	}
	request := bankRequest(r.Form)
	request.Shown = r.Field("shown")
	outcome, err := p.Importer.Import(r.Context(), r.Actor(), request)
	switch {
	case err == nil:
	case fault.KindOf(err) == fault.Internal:
		return err
	default:
		return p.showPreview(r, err)
	}
	lines := kit.Address("/bank", url.Values{"account": {outcome.Account}})
	if outcome.Repeat {
		return r.Inform(lines, "This statement was already imported, so nothing was added.")
	}
	report := "The statement was imported, with " + kit.Plural(outcome.New, "new line", "new lines") + "."
	if known := outcome.Lines - outcome.New; known > 0 {
		report += " " + kit.Plural(known, "line was", "lines were") + " imported earlier."
	}
	if outcome.Matched > 0 {
		report += " " + kit.Plural(outcome.Matched, "payout is", "payouts are") + " matched to its lines."
	}
	return r.Done(lines, "%s", report)
}
