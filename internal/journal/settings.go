package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/etag"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const (
	maxNameRunes = 150
	maxCodeRunes = 20
	// minFileLines leaves room in a file for the longest transaction, which is a day with a line for every account.
	minFileLines     = 50
	defaultXeroLines = 300
)

// DateOrder is how QuickBooks writes a date.
type DateOrder string

// The orders.
const (
	MonthFirst DateOrder = "month_first"
	DayFirst   DateOrder = "day_first"
)

// Settings fit the journal to the merchant's accounting software.
type Settings struct {
	Accounts        []Account `json:"accounts" doc:"An account that is left out has its default name and code."`
	BaseCurrency    string    `json:"base_currency" doc:"The currency of your Xero or QuickBooks company. If set, their files hold no other."`
	XeroTaxRate     string    `json:"xero_tax_rate" default:"Tax Exempt" doc:"The name of a rate of 0% in your Xero organisation."`
	XeroLines       int       `json:"xero_lines" default:"300" doc:"The most lines in one file for Xero, with its header."`
	QuickBooksLines int       `json:"quickbooks_lines" default:"100000" doc:"The most lines in one file for QuickBooks, with its header."`
	QuickBooksDates DateOrder `json:"quickbooks_dates" default:"month_first" enum:"month_first,day_first"`
	// ETag is the version that was read. Adding a source or a bank account does not change it.
	ETag string `json:"-"`
}

// Account returns an account's name and code.
func (s Settings) Account(key AccountKey) Account {
	if i := slices.IndexFunc(s.Accounts, func(a Account) bool { return a.AccountKey == key }); i >= 0 {
		return s.Accounts[i]
	}
	return key.standard()
}

// Has reports whether an account is among the settings.
func (s Settings) Has(key AccountKey) bool { return slices.Contains(s.keys(), key) }

// Sources names the sources that exist, or have left anything in the books.
func (s Settings) Sources() (names []string) {
	for _, account := range s.Accounts {
		if account.Role == Clearing {
			names = append(names, account.Owner)
		}
	}
	return names
}

// complete returns the settings with an account for each key, and a default for whatever is blank.
func (s Settings) complete(keys []AccountKey) Settings {
	accounts := make([]Account, len(keys))
	for i, key := range keys {
		set, standard := s.Account(key), key.standard()
		accounts[i] = Account{key, cmp.Or(strings.TrimSpace(set.Name), standard.Name), cmp.Or(strings.TrimSpace(set.Code), standard.Code)}
	}
	return Settings{
		Accounts: accounts, BaseCurrency: payment.NormalCurrency(s.BaseCurrency), XeroTaxRate: cmp.Or(strings.TrimSpace(s.XeroTaxRate), "Tax Exempt"),
		XeroLines: cmp.Or(s.XeroLines, defaultXeroLines), QuickBooksLines: cmp.Or(s.QuickBooksLines, MaxImportLines), QuickBooksDates: cmp.Or(s.QuickBooksDates, MonthFirst),
	}
}

func (s Settings) keys() []AccountKey {
	keys := make([]AccountKey, len(s.Accounts))
	for i, account := range s.Accounts {
		keys[i] = account.AccountKey
	}
	return keys
}

// ReadSettings returns the settings, with an account for every role, source and bank account. A source that was removed keeps its account.
func ReadSettings(ctx context.Context, db postgres.Querier) (Settings, error) {
	var stored []byte
	var settings Settings
	err := db.QueryRow(ctx, `SELECT settings FROM journal_settings`).Scan(&stored)
	if err = cmp.Or(err, json.Unmarshal(stored, &settings)); err != nil {
		return Settings{}, fmt.Errorf("read the journal's settings: %w", err)
	}
	keys, err := postgres.Collect(ctx, db, pgx.RowToStructByName[AccountKey], ledger.EntryFacets().With()+`
		SELECT 'clearing' AS role, name AS owner FROM (SELECT name FROM sources UNION SELECT source FROM facets UNION SELECT source FROM movement_sums) known
		UNION ALL SELECT 'bank', name FROM bank_accounts`, postgres.FreshPlan)
	if err != nil {
		return Settings{}, fmt.Errorf("list the journal's accounts: %w", err)
	}
	keys = append(keys, settings.keys()...)
	for _, role := range Roles() {
		if role != Clearing && role != Bank {
			keys = append(keys, AccountKey{Role: role})
		}
	}
	slices.SortFunc(keys, AccountKey.compare)
	settings = settings.complete(slices.Compact(keys))
	settings.ETag = etag.Of(nil, stored)
	return settings, nil
}

// SaveSettings replaces the settings, unless ifMatch names only other versions than the stored one.
func SaveSettings(ctx context.Context, pool *pgxpool.Pool, actor audit.Actor, wanted Settings, ifMatch []string) (saved Settings, err error) {
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT FROM journal_settings FOR UPDATE`); err != nil {
			return err
		}
		before, err := ReadSettings(ctx, tx)
		if err != nil {
			return err
		}
		after := wanted.complete(before.keys())
		if err := cmp.Or(etag.Check("journal's setup", before.ETag, ifMatch), checkKeys(wanted.keys(), before.keys()), after.check()); err != nil {
			return err
		}
		if after.ETag, saved = before.ETag, before; reflect.DeepEqual(before, after) {
			return nil
		}
		if _, err := tx.Exec(ctx, `UPDATE journal_settings SET settings = $1`, after); err != nil {
			return fmt.Errorf("save the journal's settings: %w", err)
		}
		if saved, err = ReadSettings(ctx, tx); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "journal.update", Subject: "journal settings", Before: before, After: saved})
	})
	return saved, err
}

func checkKeys(given, known []AccountKey) error {
	for i, key := range given {
		if !slices.Contains(known, key) {
			return fault.New(fault.Invalid, "There is no account with the role %.50q and the owner %.100q. Only clearing and bank accounts have an owner, which is the name of a source or a bank account.", key.Role, key.Owner)
		}
		if slices.Contains(given[:i], key) {
			return fault.New(fault.Invalid, "The account for %s is given twice.", key.Label())
		}
	}
	return nil
}

func (s Settings) check() error {
	problems := []error{
		fault.At("base_currency", checkText("The base currency", s.BaseCurrency, maxCodeRunes)),
		fault.At("xero_tax_rate", checkText("Xero's tax rate", s.XeroTaxRate, maxNameRunes)),
		fault.At("xero_lines", checkLines("Xero", s.XeroLines)),
		fault.At("quickbooks_lines", checkLines("QuickBooks", s.QuickBooksLines)),
	}
	if s.QuickBooksDates != MonthFirst && s.QuickBooksDates != DayFirst {
		problems = append(problems, fault.At("quickbooks_dates", fault.New(fault.Invalid, "The order of QuickBooks' dates must be %s or %s.", MonthFirst, DayFirst)))
	}
	for _, a := range s.Accounts {
		problems = append(problems,
			fault.At("name:"+a.Field(), checkText("The name for "+a.Label(), a.Name, maxNameRunes)),
			fault.At("code:"+a.Field(), checkText("The code for "+a.Label(), a.Code, maxCodeRunes)))
	}
	return cmp.Or(problems...)
}

func checkText(subject, text string, maxRunes int) error {
	switch {
	case utf8.RuneCountInString(text) > maxRunes:
		return fault.New(fault.Invalid, "%s may have at most %d characters.", subject, maxRunes)
	case strings.ContainsFunc(text, unicode.IsControl):
		return fault.New(fault.Invalid, "%s must be one line of text, without tabs or other control characters.", subject)
	}
	return nil
}

func checkLines(program string, lines int) error {
	if lines < minFileLines || lines > MaxImportLines {
		return fault.New(fault.Invalid, "The line limit for %s must be from %d to %d.", program, minFileLines, MaxImportLines)
	}
	return nil
}
