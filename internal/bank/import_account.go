package bank

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/bank/bankfile"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const maxAccountNameBytes = 100

// CheckAccountName returns a name as it is stored, with single spaces.
func CheckAccountName(name string) (string, error) {
	name = strings.Join(strings.Fields(name), " ")
	switch {
	case name == "":
		return "", fault.At("account", fault.New(fault.Invalid, "Name the bank account that the statement belongs to (account). A new name adds an account."))
	case strings.ContainsFunc(name, unicode.IsControl):
		return "", fault.At("account", fault.New(fault.Invalid, "The account's name contains a control character."))
	}
	return name, fault.At("account", fault.CheckText("The account's name", name, maxAccountNameBytes))
}

// findAccount takes a name in another letter case for the same account, whose lines would otherwise be stored twice.
func (r *importRun) findAccount(ctx context.Context, tx pgx.Tx) error {
	name, err := CheckAccountName(r.request.Account)
	if err != nil {
		return err
	}
	names, err := AccountNames(ctx, tx)
	r.outcome.Account, r.outcome.NewAccount = name, true
	for _, known := range names {
		if strings.EqualFold(known, name) {
			r.outcome.Account, r.outcome.NewAccount = known, false
		}
	}
	return err
}

// AccountNames lists the bank accounts.
func AccountNames(ctx context.Context, db postgres.Querier) ([]string, error) {
	return postgres.Collect(ctx, db, pgx.RowTo[string], `SELECT name FROM bank_accounts ORDER BY name`)
}

// settings gathers what earlier statements and the payouts say about how to read the file.
func (r *importRun) settings(ctx context.Context, tx pgx.Tx) (bankfile.Settings, error) {
	settings := bankfile.Settings{Choices: r.request.Choices, Now: r.now}
	err := tx.QueryRow(ctx, `SELECT format FROM bank_statements WHERE account = $1 AND headings = $2 ORDER BY id DESC LIMIT 1`,
		r.outcome.Account, r.file.Headings()).Scan(&settings.Remembered)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return settings, err
	}
	var ofAccount, ofPayouts []string
	err = tx.QueryRow(ctx, `SELECT ARRAY(SELECT DISTINCT currency FROM bank_statements WHERE account = $1), ARRAY(SELECT DISTINCT currency FROM payouts)`,
		r.outcome.Account).Scan(&ofAccount, &ofPayouts)
	switch {
	case len(ofAccount) == 1:
		settings.Currency, settings.CurrencyOrigin = ofAccount[0], "the account's earlier statements"
	case len(ofAccount) == 0 && len(ofPayouts) == 1:
		settings.Currency, settings.CurrencyOrigin = ofPayouts[0], "the payouts on record, which are all in it"
	}
	return settings, err
}

// checkAccountNumber refuses a file whose number is not the account's. One name may have a number for each currency.
func (r *importRun) checkAccountNumber(ctx context.Context, tx pgx.Tx) error {
	number, account := r.file.AccountNumber, r.outcome.Account
	if number == "" {
		return nil
	}
	var currencies []string
	for _, period := range r.file.Periods {
		currencies = append(currencies, period.Currency)
	}
	other, err := postgres.Row[struct{ Account, AccountNumber string }](ctx, tx, `
		SELECT account, account_number FROM bank_statements
		WHERE currency = ANY ($3) AND account_number <> '' AND (account = $1) <> (account_number = $2)
		ORDER BY account = $1 DESC LIMIT 1`, account, number, currencies)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return err
	case other.Account != account:
		return r.checkOtherName(ctx, tx, other.Account)
	}
	return fault.At("account", fault.New(fault.Conflict, "This is a statement of %s, but the account %q is %s. Upload it under another name.", number, account, other.AccountNumber))
}

// checkOtherName lets an account number go on under a second name, as long as no line would be stored under both.
func (r *importRun) checkOtherName(ctx context.Context, tx pgx.Tx, other string) error {
	number := r.file.AccountNumber
	var holder string
	err := tx.QueryRow(ctx, `
		SELECT account FROM bank_lines JOIN staged_lines USING (booked_on, currency, amount)
		WHERE account <> $1 AND (account, currency) IN (SELECT account, currency FROM bank_statements WHERE account_number = $2) LIMIT 1`,
		postgres.FreshPlan, r.outcome.Account, number).Scan(&holder)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		r.file.Warnings = append(r.file.Warnings, fmt.Sprintf("Other statements of %s are under the account %q. Keep one name for each bank account.", number, other))
		return nil
	case err != nil:
		return err
	}
	return fault.At("account", fault.New(fault.Conflict, "This is a statement of %s, whose earlier statements are under the account %q. Upload it there, or its lines would count twice.", number, holder))
}
