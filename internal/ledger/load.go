package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// Scope names the payments and orders that a change may touch.
type Scope struct {
	Keys     []rules.Key
	OrderIDs []string
	// Subjects are those of mismatches that name neither a payment nor an order.
	Subjects []string
	// aliases are the other ids in the reports that the change brings.
	aliases []rules.Key
	// subscriptions are those that the reports name.
	subscriptions []subscription
	// ownIDs is set when Keys come from webhooks, so that none can be another payment's alias.
	ownIDs bool
	// sampled lets the book have only a sample of an order's or a subscription's many payments.
	sampled bool
}

// AddRecord adds the payment that a provider's record is about, and what its report names.
func (s *Scope) AddRecord(source string, record rules.Record) {
	s.Keys = append(s.Keys, rules.Key{Source: source, PaymentID: record.PaymentID})
	s.AddReport(source, record.Report)
}

// AddReport adds the orders, the subscription and the aliases that a report names, if there is one.
func (s *Scope) AddReport(source string, report *payment.Report) {
	if report != nil {
		s.OrderIDs, s.aliases = append(s.OrderIDs, report.OrderIDs()...), append(s.aliases, aliasKeys(source, *report)...)
		s.subscriptions = append(s.subscriptions, subscriptionOf(source, *report))
	}
}

// LockBook takes the lock and loads a book that can be saved in tx.
func (s *Service) LockBook(ctx context.Context, tx pgx.Tx, scope Scope) (*rules.Book, error) {
	if err := Lock(ctx, tx); err != nil {
		return nil, err
	}
	return s.ReadBook(ctx, tx, scope)
}

// change makes a change under the lock and saves it. If a sampled book proves to be incomplete, edit is called again with a whole one.
func (s *Service) change(ctx context.Context, tx pgx.Tx, scope Scope, edit func(*rules.Book)) error {
	book, err := s.LockBook(ctx, tx, scope)
	if err != nil {
		return err
	}
	if edit(book); book.IsIncomplete() {
		scope.sampled = false
		if book, err = s.ReadBook(ctx, tx, scope); err != nil {
			return err
		}
		edit(book)
	}
	return s.Save(ctx, tx, book)
}

// ReadBook loads a book without the lock, so it serves for a preview and must not be saved.
func (s *Service) ReadBook(ctx context.Context, db postgres.Querier, scope Scope) (*rules.Book, error) {
	set, err := s.sources.CurrentIn(ctx, db)
	if err != nil {
		return nil, err
	}
	policies := rules.Policies{Sources: map[string]rules.Source{}, SecondApproval: s.options.SecondApproval, Zone: s.options.Zone}
	for _, source := range set.All() {
		policies.Sources[source.Name] = rules.Source{
			Provider: source.Provider, OrdersRequired: source.Orders == sources.OrdersRequired, AutoRepair: source.Repair == sources.RepairAuto,
			AllTest: source.HasOnlyTests(), RefundHint: source.Definition.RefundHint, NotFoundHint: source.Definition.NotFoundHint,
			LiveFrom: source.HistoryEnd(), FulfilWithin: time.Duration(source.FulfilWithinMinutes) * time.Minute,
			KeyedByOrder: source.Definition.KeyedByOrder,
		}
	}
	// Closing takes the lock on the books, so no month can close between this and a save.
	policies.Closed, err = postgres.Collect(ctx, db, pgx.RowToStructByPos[rules.ClosedMonth], `SELECT month, starts_at, ends_at FROM closed_periods`)
	if err != nil {
		return nil, fmt.Errorf("read the closed months: %w", err)
	}
	now := s.options.Now().Truncate(time.Microsecond)
	rows, err := loadRows(ctx, db, scope)
	if err != nil {
		return nil, err
	}
	return rules.NewBook(now, policies, rows), nil
}

func loadRows(ctx context.Context, db postgres.Querier, scope Scope) (rows rules.Rows, err error) {
	payments, err := FindPayments(ctx, db, scope.Keys)
	if err != nil {
		return rows, fmt.Errorf("load payments: %w", err)
	}
	// Payments lead to orders and subscriptions, and those to their other payments, until nothing is new. One round is the rule.
	loaded, known := map[rules.Key]bool{}, map[string]bool{"": true}
	var orderIDs []string
	fellows := newSampler(db, scope, payments)
	subscriptions, knownSubscriptions := slices.Clone(scope.subscriptions), map[subscription]bool{}
	for keys, named := scope.Keys, scope.OrderIDs; len(keys)+len(named)+len(payments) > 0; keys, named, subscriptions = nil, nil, nil {
		links, naming, err := findLinks(ctx, db, keys, payments)
		if err != nil {
			return rows, fmt.Errorf("load the orders that name the payments: %w", err)
		}
		rows.Payments, rows.Links = append(rows.Payments, payments...), append(rows.Links, links...)
		for _, p := range payments {
			loaded[p.Key], naming = true, append(naming, p.Facts.OrderIDs()...)
			subscriptions = append(subscriptions, subscriptionOf(p.Source, p.Facts.Report))
		}
		first := len(orderIDs)
		for _, id := range slices.Concat(named, naming) {
			if !known[id] {
				known[id], orderIDs = true, append(orderIDs, id)
			}
		}
		if payments, err = fellows.ofOrders(ctx, orderIDs[first:]); err != nil {
			return rows, fmt.Errorf("load the orders' payments: %w", err)
		}
		subscribed, err := fellows.ofSubscriptions(ctx, subscriptions, knownSubscriptions)
		if err != nil {
			return rows, fmt.Errorf("load the subscriptions' payments: %w", err)
		}
		payments = slices.DeleteFunc(append(payments, subscribed...), func(p *rules.Payment) bool {
			wasLoaded := loaded[p.Key]
			loaded[p.Key] = true
			return wasLoaded
		})
	}
	if rows.Orders, err = FindOrders(ctx, db, orderIDs); err != nil {
		return rows, fmt.Errorf("load orders: %w", err)
	}
	if err := fellows.addUpInstalments(ctx, rows); err != nil {
		return rows, fmt.Errorf("add up instalments: %w", err)
	}
	// Of a sampled order's mismatches, only its own and those of the loaded payments are wanted.
	rows.Omitted = fellows.omitted
	for id := range rows.Omitted.Orders {
		scope.Subjects = append(slices.Clip(scope.Subjects), rules.OrderSubject(id))
	}
	orderIDs = slices.DeleteFunc(orderIDs, func(id string) bool {
		_, isSample := rows.Omitted.Orders[id]
		return isSample
	})
	var same []rules.Key
	if rows.Mismatches, same, err = findMismatches(ctx, db, scope, rows.Payments, orderIDs); err != nil {
		return rows, fmt.Errorf("load mismatches: %w", err)
	}
	if len(same) > 0 {
		// This is rare, and they have orders and mismatches of their own, so the load starts again with them.
		scope.Keys = slices.Concat(scope.Keys, same)
		return loadRows(ctx, db, scope)
	}
	return rows, nil
}

// findMismatches returns the mismatches of a scope and of the payments and orders that it led to. In the same
// round trip, it finds the payments that may be the same as those under other ids.
func findMismatches(ctx context.Context, db postgres.Querier, scope Scope, payments []*rules.Payment, orderIDs []string) (mismatches []*rules.Mismatch, same []rules.Key, err error) {
	var stored, unsure []rules.Key
	aliases, isStored := slices.Clone(scope.aliases), make(map[rules.Key]bool, len(payments))
	for _, p := range payments {
		stored, aliases, isStored[p.Key] = append(stored, p.Key), append(aliases, aliasKeys(p.Source, p.Facts.Report)...), true
		if p.MayBeAlias() {
			unsure = append(unsure, p.Key)
		}
	}
	for _, key := range scope.Keys {
		if !scope.ownIDs && !isStored[key] {
			unsure = append(unsure, key)
		}
	}
	var paymentTerms, orderTerms []int64
	for _, key := range slices.Concat(scope.Keys, stored, aliases) {
		paymentTerms = append(paymentTerms, listing.Term(key.PaymentID))
	}
	for _, id := range orderIDs {
		orderTerms = append(orderTerms, listing.Term(id))
	}
	var batch pgx.Batch
	batch.Queue(`SELECT `+mismatchColumns+` FROM mismatches WHERE payment_term = ANY ($1) OR order_term = ANY ($2)`, paymentTerms, orderTerms).
		Query(func(rows pgx.Rows) (err error) {
			mismatches, err = pgx.CollectRows(rows, scanMismatch)
			return err
		})
	if len(scope.Subjects) > 0 {
		batch.Queue(`SELECT `+mismatchColumns+` FROM mismatches WHERE subject = ANY ($1)`, scope.Subjects).Query(func(rows pgx.Rows) (err error) {
			mismatches, err = pgx.AppendRows(mismatches, rows, scanMismatch)
			return err
		})
	}
	queueDoubles(&batch, &same, aliases)
	queueOwners(&batch, &same, unsure)
	err = db.SendBatch(ctx, &batch).Close()
	return mismatches, slices.DeleteFunc(same, func(key rules.Key) bool { return isStored[key] || slices.Contains(scope.Keys, key) }), err
}
