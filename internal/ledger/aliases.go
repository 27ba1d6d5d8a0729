package ledger

import (
	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
)

// aliasKeys returns the keys under which a statement may have named a report's payment.
func aliasKeys(source string, report payment.Report) (keys []rules.Key) {
	for _, id := range rules.Aliases(report) {
		keys = append(keys, rules.Key{Source: source, PaymentID: id})
	}
	return keys
}

// queueKeys adds to found the payments that a query selects, by source and id.
func queueKeys(batch *pgx.Batch, found *[]rules.Key, query string, args ...any) {
	batch.Queue(query, args...).Query(func(rows pgx.Rows) (err error) {
		*found, err = pgx.AppendRows(*found, rows, pgx.RowToStructByName[rules.Key])
		return err
	})
}

// queueDoubles finds the payments that may have been taken into the books under any of the aliases.
func queueDoubles(batch *pgx.Batch, found *[]rules.Key, aliases []rules.Key) {
	if len(aliases) > 0 {
		queueKeys(batch, found, `SELECT input.* FROM `+keySet.From()+` WHERE `+hasDouble, keySet.Args(aliases)...)
	}
}

const hasDouble = `EXISTS (
	SELECT FROM payments WHERE payment_id = input.payment_id AND source || '' = input.source AND event_key = '' AND standing <> 'unpaid' OFFSET 0)`

// queueOwners finds the payments that may have any of the keys as an alias.
func queueOwners(batch *pgx.Batch, found *[]rules.Key, keys []rules.Key) {
	terms := map[string][]int64{}
	for _, key := range keys {
		terms[key.Source] = append(terms[key.Source], listing.Term(key.PaymentID))
	}
	for source, wanted := range terms {
		queueKeys(batch, found, selectSharers("source, payment_id"), wanted, source, sharersRead)
	}
}

// queueAliased finds those of the payments under whose aliases there may be a double or a missing credit.
func queueAliased(batch *pgx.Batch, found *[]rules.Key, payments []*rules.Payment) {
	var sources, aliases, owners []string
	var terms []int64
	for _, p := range payments {
		for _, alias := range rules.Aliases(p.Facts.Report) {
			sources, aliases, owners, terms = append(sources, p.Source), append(aliases, alias), append(owners, p.PaymentID), append(terms, listing.Term(alias))
		}
	}
	if len(aliases) > 0 {
		queueKeys(batch, found, `
			SELECT DISTINCT source, owner AS payment_id FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[]) input (source, payment_id, owner, term)
			WHERE `+hasDouble+` OR EXISTS (SELECT FROM mismatches WHERE payment_term = input.term OFFSET 0)`, sources, aliases, owners, terms)
	}
}
