package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// book is the part of the ledger that one change touches, held in memory. Its
// rules do no I/O, so a dry run or a preview is a book that is never saved.
type book struct {
	now     time.Time
	sources *sources.Set
	origin  origin

	payments   map[Key]*Payment
	byOrder    map[string][]*Payment
	orders     map[string]Order
	mismatches map[mismatchKey]*Mismatch

	changedPayments   changes[*Payment]
	changedMismatches changes[*Mismatch]
	entries           []*Entry
	messages          []notify.Message
	// announced maps a message's index to the credit that it announces.
	announced map[int]*Entry
	// raised collects the mismatches found to hold, whether new or not.
	raised []*Mismatch
}

// origin is what brought about the change now being made.
type origin struct {
	via        Via
	eventKey   string
	runID      int64
	mismatchID int64
}

// changes is a set that keeps its order.
type changes[T comparable] struct {
	rows []T
	seen map[T]bool
}

func (c *changes[T]) add(row T) {
	if c.seen == nil {
		c.seen = map[T]bool{}
	}
	if !c.seen[row] {
		c.seen[row] = true
		c.rows = append(c.rows, row)
	}
}

// scope names what a change may touch.
type scope struct {
	keys     []Key
	orderIDs []string
}

func (s *scope) add(key Key, orderIDs ...string) {
	s.keys = append(s.keys, key)
	s.orderIDs = append(s.orderIDs, orderIDs...)
}

// lockedBook takes the lock and loads a book that can be saved in tx.
func (s *Service) lockedBook(ctx context.Context, tx pgx.Tx, wanted scope) (*book, error) {
	if err := Lock(ctx, tx); err != nil {
		return nil, err
	}
	return s.loadBook(ctx, tx, wanted)
}

// loadBook reads the payments, their orders, those orders' other payments, and all their mismatches.
func (s *Service) loadBook(ctx context.Context, db postgres.Querier, wanted scope) (*book, error) {
	set, err := s.sources.CurrentIn(ctx, db)
	if err != nil {
		return nil, err
	}
	b := &book{
		now: s.options.Now().Truncate(time.Microsecond), sources: set, announced: map[int]*Entry{},
		payments: map[Key]*Payment{}, byOrder: map[string][]*Payment{}, mismatches: map[mismatchKey]*Mismatch{},
	}
	named, err := FindPayments(ctx, db, wanted.keys)
	if err != nil {
		return nil, fmt.Errorf("load payments: %w", err)
	}
	b.hold(named)
	orderIDs := slices.AppendSeq(slices.Clone(wanted.orderIDs), maps.Keys(b.byOrder))
	slices.Sort(orderIDs)
	orderIDs = slices.DeleteFunc(slices.Compact(orderIDs), func(id string) bool { return id == "" })
	siblings, err := PaymentsOfOrders(ctx, db, orderIDs)
	if err != nil {
		return nil, fmt.Errorf("load the orders' payments: %w", err)
	}
	b.hold(siblings)
	if b.orders, err = FindOrders(ctx, db, orderIDs); err != nil {
		return nil, fmt.Errorf("load orders: %w", err)
	}
	return b, b.loadMismatches(ctx, db, wanted.keys, orderIDs)
}

func (b *book) hold(payments []*Payment) {
	for _, p := range payments {
		if b.payments[p.Key] == nil {
			b.payments[p.Key] = p
			b.file(p)
		}
	}
}

// file lists a payment under its order.
func (b *book) file(p *Payment) {
	if id := p.Facts.OrderID; id != "" && !slices.Contains(b.byOrder[id], p) {
		b.byOrder[id] = append(b.byOrder[id], p)
	}
}

func (b *book) loadMismatches(ctx context.Context, db postgres.Querier, keys []Key, orderIDs []string) error {
	var paymentTerms, orderTerms []int64
	for _, key := range slices.AppendSeq(slices.Clone(keys), maps.Keys(b.payments)) {
		paymentTerms = append(paymentTerms, listing.Term(key.PaymentID))
	}
	for _, id := range orderIDs {
		orderTerms = append(orderTerms, listing.Term(id))
	}
	found, err := postgres.Collect(ctx, db, scanMismatch,
		`SELECT `+mismatchColumns+` FROM mismatches WHERE payment_term = ANY ($1) OR order_term = ANY ($2)`, paymentTerms, orderTerms)
	if err != nil {
		return fmt.Errorf("load mismatches: %w", err)
	}
	for _, m := range found {
		b.mismatches[m.key()] = m
	}
	return nil
}

// payment returns the payment with that key, starting one if there is none.
func (b *book) payment(key Key) *Payment {
	if b.payments[key] == nil {
		b.payments[key] = &Payment{Key: key, Standing: Unpaid, FirstSeenAt: b.now, ChangedAt: b.now}
	}
	return b.payments[key]
}
