package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/bank"
	"tallyhook/internal/bank/bankfile"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sheet"
)

// Bank serves /bank-statements and /bank-lines.
type Bank struct {
	DB       postgres.Querier
	Importer *bank.Importer
}

// Routes lists the operations.
func (b Bank) Routes() []Route {
	return []Route{
		{
			Pattern: "POST /bank-statements", Permission: auth.ImportFiles, ID: "importBankStatement",
			Summary: "Import a bank statement's new lines, and match payouts to them",
			Params:  bankStatementParams(), Upload: "A CSV, XLSX or CAMT.053 file.", MaxBody: bankfile.MaxBytes,
			Handler: Returns(http.StatusOK, "The result of the import. A 422 names the row and the cause.", b.importFile),
		},
		{
			Pattern: "GET /bank-statements", Permission: auth.Report, ID: "listBankStatements",
			Summary: "List bank statements, most recently uploaded first",
			Handler: lists(b.DB, bank.ReadStatementFilter, bank.ListStatements, bankStatementOf),
		},
		{
			Pattern: "DELETE /bank-statements/{id}", Permission: auth.ImportFiles, ID: "removeBankStatement",
			Summary: "Remove a statement, the lines that only it contains, and their matches",
			Params:  []Param{{Name: "reason", Doc: "For the audit log."}},
			Handler: Returns(http.StatusOK, "The statement that was removed. The answer is 409 if one of its matches is in a closed month.", b.remove),
		},
		{
			Pattern: "GET /bank-lines", Permission: auth.Report, ID: "listBankLines",
			Summary: "List the lines of bank statements, most recently booked first",
			Params: []Param{
				{Name: "q", Doc: "An amount, or part of a reference or text."},
				{Name: "matched", Doc: "Whether the line is matched to a payout."},
				{Name: "statement", Doc: "Only the lines of the statement with this id."},
			},
			Handler: lists(b.DB, bank.ReadLineFilter, bank.ListLines, bankLineOf),
		},
	}
}

func bankStatementParams() []Param {
	params := []Param{
		{Name: "account", Doc: "The bank account's name. A new name creates the account.", Required: true},
		{Name: "dry_run", Doc: "Preview the import, and change nothing.", Schema: huma.Schema{Type: huma.TypeBoolean}},
		{Name: "name", Doc: "The file's name."},
		{Name: "currency", Doc: "The currency of rows that have none."},
		{Name: "decimal", Doc: "The decimal mark, if the file's amounts are ambiguous.", Schema: oneOf(sheet.DecimalPoint, sheet.DecimalComma)},
		{Name: "date_order", Schema: oneOf(sheet.DayFirst, sheet.MonthFirst)},
		{Name: "signs", Doc: "With reversed, positive amounts in a CSV or XLSX file are money out.", Schema: oneOf(bankfile.AsWritten, bankfile.Reversed)},
		{Name: "first_day", Doc: "The first day that a CSV or XLSX file covers, if that is before its first line."},
		{Name: "last_day", Doc: "The last day that a CSV or XLSX file covers, if that is after its last line."},
		{Name: "worksheet", Doc: "The worksheet to read, if several contain bank lines."},
		{Name: "iban", Doc: "The account to read, where a CAMT.053 file has several."},
	}
	for _, column := range bankfile.Columns() {
		params = append(params, Param{Name: column.Field(), Doc: "The column's header. An empty value skips this field."})
	}
	return params
}

// BankImport is what a bank statement did, or would do.
type BankImport struct {
	Account        string             `json:"account"`
	DryRun         bool               `json:"dry_run"`
	Lines          int64              `json:"lines" doc:"The booked lines that were read: new plus known."`
	New            int64              `json:"new"`
	Known          int64              `json:"known" doc:"Lines that the account already had."`
	LeftOut        []bankfile.LeftOut `json:"left_out"`
	PayoutsMatched *int64             `json:"payouts_matched" doc:"The file's lines that are now matched to a payout. Null in a dry run."`
	Totals         []bank.Total       `json:"totals"`
	Covers         []BankDays         `json:"covers"`
	StatementIDs   []int64            `json:"statement_ids"`
	Columns        map[string]string  `json:"columns,omitempty" doc:"Only for a CSV or XLSX file: the heading that each field is read from."`
	Notes          []string           `json:"notes" doc:"What was assumed or checked, such as the currency."`
	Warnings       []string           `json:"warnings" doc:"Balances in a CSV or XLSX file that its lines do not explain."`
}

// BankDays are days for which a statement holds every line in a currency.
type BankDays struct {
	Currency string `json:"currency"`
	FirstDay string `json:"first_day" format:"date"`
	LastDay  string `json:"last_day" format:"date" doc:"The last day that the statement covers."`
}

func bankDays(currency string, first, last time.Time) BankDays {
	return BankDays{Currency: currency, FirstDay: first.Format(time.DateOnly), LastDay: last.Format(time.DateOnly)}
}

func (b Bank) importFile(r *Request) (BankImport, error) {
	if err := r.refuseForm("statement.csv"); err != nil {
		return BankImport{}, err
	}
	params := listing.NewParams(r.URL.Query(), r.Zone)
	request := bank.Request{Account: params.Text("account"), Choices: r.URL.Query(), DryRun: isTrue(params, "dry_run")}
	if err := params.Err(); err != nil {
		return BankImport{}, err
	}
	outcome, err := b.Importer.ImportContent(r.Context(), r.Actor(), cmp.Or(params.Text("name"), "statement"), r.Body, request)
	reply := BankImport{
		Account: outcome.Account, DryRun: request.DryRun, Lines: outcome.Lines, New: outcome.New, Known: outcome.Lines - outcome.New, Columns: outcome.Mapping,
		LeftOut: append([]bankfile.LeftOut{}, outcome.LeftOut...), Totals: append([]bank.Total{}, outcome.Totals...), StatementIDs: append([]int64{}, outcome.StatementIDs...),
		Notes: append([]string{}, outcome.Notes...), Warnings: append([]string{}, outcome.Warnings...),
	}
	for _, period := range outcome.Periods {
		reply.Covers = append(reply.Covers, bankDays(period.Currency, period.FirstDay, period.LastDay))
	}
	if !request.DryRun {
		reply.PayoutsMatched = &outcome.Matched
	}
	return reply, err
}

// BankStatement is what one uploaded file holds in one currency.
type BankStatement struct {
	ID      int64  `json:"id"`
	Account string `json:"account"`
	BankDays
	FileName   string      `json:"file_name"`
	Lines      int64       `json:"lines"`
	OwnLines   int64       `json:"own_lines" doc:"The lines that no other statement has."`
	UploadedBy audit.Actor `json:"uploaded_by"`
	UploadedAt time.Time   `json:"uploaded_at"`
}

func bankStatementOf(s bank.Statement) BankStatement {
	return BankStatement{
		ID: s.ID, Account: s.Account, BankDays: bankDays(s.Currency, s.FirstDay, s.LastDay), FileName: s.FileName,
		Lines: s.Lines, OwnLines: s.OwnLines, UploadedBy: s.UploadedBy, UploadedAt: s.UploadedAt.UTC(),
	}
}

func (b Bank) remove(r *Request) (BankStatement, error) {
	id, err := r.ID()
	if err != nil {
		return BankStatement{}, err
	}
	removed, err := b.Importer.Remove(r.Context(), r.Actor(), bank.Removal{ID: id, Reason: r.URL.Query().Get("reason")})
	return bankStatementOf(removed), err
}

// BankLine is one line of a bank statement.
type BankLine struct {
	ID        int64          `json:"id"`
	Account   string         `json:"account"`
	BookedOn  string         `json:"booked_on" format:"date"`
	Amount    payment.Amount `json:"amount" doc:"Positive for money that came in."`
	Currency  string         `json:"currency"`
	Reference string         `json:"reference"`
	Text      string         `json:"text"`
	Matched   bool           `json:"matched"`
	Source    *string        `json:"source" doc:"The source of the payout that the line is matched to."`
	PayoutID  *string        `json:"payout_id"`
}

func bankLineOf(l bank.ListedLine) BankLine {
	return BankLine{
		ID: l.ID, Account: l.Account, BookedOn: l.BookedOn.Format(time.DateOnly), Amount: l.Amount, Currency: l.Currency, Reference: l.Reference, Text: l.Text,
		Matched: l.PayoutID != "", Source: postgres.Null(l.Source), PayoutID: postgres.Null(l.PayoutID),
	}
}
