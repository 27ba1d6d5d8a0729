// Package rules decides what becomes of payments: what is credited, what is held,
// which mismatches open and close, and what the merchant's app is told. It works
// on a Book in memory and imports nothing that can reach a database or the network.
package rules

import (
	"maps"
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// System stands in for a person's name on what the rules decide by themselves.
const System = "system"

// Source is what the rules need to know of an account at a provider.
type Source struct {
	Provider string
	// OrdersRequired makes a payment wait for its order to be registered.
	OrdersRequired bool
	// AutoRepair lets the provider's API credit a payment and book a refund without an approval.
	AutoRepair bool
	// AllTest marks every new payment as a test payment.
	AllTest bool
	// RefundHint is a sentence that names the likely cause of a refund above its credit, if the provider has one.
	RefundHint string
	// NotFoundHint is a sentence that says why the API may deny a payment that exists.
	NotFoundHint string
	// LiveFrom is the moment before which payments are history. It is zero if none are.
	LiveFrom time.Time
	// FulfilWithin is how long a credited order may stay open. It is zero for no limit.
	FulfilWithin time.Duration
	// KeyedByOrder is set when a payment's id is its order's, so that the payment id in an order is of another kind.
	KeyedByOrder bool
}

// Policies are the settings that the rules follow.
type Policies struct {
	// Sources are by name. One that has been removed is missing.
	Sources map[string]Source
	// SecondApproval holds the amounts above which two admins must agree.
	SecondApproval Thresholds
	// Zone is the business time zone, in which days begin. It is UTC if nil.
	Zone   *time.Location
	Closed []ClosedMonth
}

// Rows are the stored rows that a change may touch: its payments, the orders that they name or
// that name them, the other payments of those orders and of their subscriptions, the same payments under other ids, and the mismatches of all of them.
type Rows struct {
	Payments   []*Payment
	Orders     map[string]Order
	Links      []Link
	Mismatches []*Mismatch
	Omitted    Omitted
}

// Changes are what the rules did to a Book, in the order in which they did it.
type Changes struct {
	Payments   []*Payment
	Entries    []*Entry
	Mismatches []*Mismatch
	Messages   []Message
	Sales      []Sale
	// Vacated are the orders that a payment held and has left.
	Vacated []Link
}

// Book is the part of the ledger that one change touches, held in memory.
// A dry run or a preview is a Book that is never saved.
type Book struct {
	now      time.Time
	policies Policies
	origin   origin

	payments   map[Key]*Payment
	byOrder    map[string][]*Payment
	orders     map[string]Order
	mismatches map[mismatchKey]*Mismatch
	// ordersByPayment is by the payment id that they name.
	ordersByPayment map[string][]Order
	// links hold order ids. Their slices are replaced, and never changed.
	links, storedLinks map[Key][]string
	// everLinked is by order id. A link that has been removed stays in it.
	everLinked map[string][]Key
	// owners holds the payments that have each alias. Its slices are replaced, and never changed.
	owners map[Key][]Key
	// subscriptions holds the payments of each, in the same way.
	subscriptions map[Key][]Key

	omitted Omitted
	// inheritances are those of the sampled subscriptions, as they were loaded.
	inheritances map[Key]inheritance
	incomplete   bool

	// peers are yet to be settled after a change to another payment.
	peers orderedSet[*Payment]

	changedPayments   orderedSet[*Payment]
	changedMismatches orderedSet[*Mismatch]
	entries           []*Entry
	messages          []Message
	sales             []Sale
	skipped           []Skipped
	vacated           []Link
	// raised collects the mismatches found to hold, whether new or not.
	raised []*Mismatch
}

// origin is what brought about the change now being made.
type origin struct {
	via        Via
	eventKey   string
	runID      int64
	mismatchID int64
	// decided is set for an admin's decision, whose plan has been held against the thresholds.
	decided bool
	// told is what the event itself says, at its own time. It is nil for any other origin.
	told *payment.Report
	// comparing is set while many records are taken in. Peers wait until the last, since their own records may be among them.
	comparing bool
	// importing is set while history is imported.
	importing bool
	// upgrading is set while payments that an earlier release stored are settled again.
	upgrading bool
}

// NewBook returns a Book of the rows, which it changes in place. now dates its changes.
func NewBook(now time.Time, policies Policies, rows Rows) *Book {
	b := &Book{
		now: now, policies: policies, orders: rows.Orders,
		payments: map[Key]*Payment{}, byOrder: map[string][]*Payment{}, mismatches: map[mismatchKey]*Mismatch{},
		ordersByPayment: map[string][]Order{}, storedLinks: LinksByPayment(rows.Links), everLinked: map[string][]Key{}, owners: map[Key][]Key{},
		subscriptions: map[Key][]Key{}, omitted: rows.Omitted,
	}
	b.links = maps.Clone(b.storedLinks)
	for _, link := range rows.Links {
		b.indexLink(link)
	}
	for _, order := range rows.Orders {
		if order.PaymentID != "" {
			b.ordersByPayment[order.PaymentID] = append(b.ordersByPayment[order.PaymentID], order)
		}
	}
	for _, p := range rows.Payments {
		if b.payments[p.Key] == nil {
			b.payments[p.Key] = p
			b.indexAliases(p)
			// Each payment comes once, which saves searching the indexes as indexByOrder and indexSubscription must.
			if id := p.Facts.OrderID; id != "" {
				b.byOrder[id] = append(b.byOrder[id], p)
			}
			if key := (Key{p.Source, p.subscription()}); key.PaymentID != "" {
				b.subscriptions[key] = append(b.subscriptions[key], p.Key)
			}
		}
	}
	for _, m := range rows.Mismatches {
		b.mismatches[m.key()] = m
	}
	b.noteInheritances()
	return b
}

// Now is the time that dates the book's changes.
func (b *Book) Now() time.Time { return b.now }

// Payment returns the payment with that key, or nil.
func (b *Book) Payment(key Key) *Payment { return b.payments[key] }

// Changes returns what there is to save.
func (b *Book) Changes() Changes {
	return Changes{Payments: b.changedPayments.rows, Entries: b.entries, Mismatches: b.changedMismatches.rows, Messages: b.messages, Sales: b.sales, Vacated: b.vacated}
}

func (b *Book) indexByOrder(p *Payment) {
	if id := p.Facts.OrderID; id != "" && !slices.Contains(b.byOrder[id], p) {
		b.byOrder[id] = append(b.byOrder[id], p)
	}
}

func (b *Book) leaveOrder(p *Payment, orderID string) {
	b.byOrder[orderID] = slices.DeleteFunc(b.byOrder[orderID], func(other *Payment) bool { return other == p })
	if p.HoldsOrder {
		p.HoldsOrder, b.vacated = false, append(b.vacated, Link{p.Key, orderID})
	}
}

// paymentOrNew returns the payment with that key, starting one if there is none.
func (b *Book) paymentOrNew(key Key) *Payment {
	if b.payments[key] == nil {
		b.payments[key] = &Payment{Key: key, Standing: Unpaid, FirstSeenAt: b.now, ChangedAt: b.now}
		b.payments[key].Facts.Test = b.policies.Sources[key.Source].AllTest
	}
	return b.payments[key]
}

// clone returns a book with the same rows and no pending changes.
func (b *Book) clone() *Book {
	copied := &Book{
		now: b.now, policies: b.policies, origin: b.origin, orders: b.orders,
		ordersByPayment: b.ordersByPayment, links: maps.Clone(b.links), storedLinks: b.storedLinks, everLinked: maps.Clone(b.everLinked),
		payments: map[Key]*Payment{}, byOrder: map[string][]*Payment{}, mismatches: map[mismatchKey]*Mismatch{}, owners: maps.Clone(b.owners),
		subscriptions: maps.Clone(b.subscriptions), omitted: b.omitted, inheritances: b.inheritances,
	}
	for key, p := range b.payments {
		copied.payments[key] = new(*p)
	}
	for orderID, payments := range b.byOrder {
		for _, p := range payments {
			copied.byOrder[orderID] = append(copied.byOrder[orderID], copied.payments[p.Key])
		}
	}
	for key, m := range b.mismatches {
		copied.mismatches[key] = new(*m)
	}
	return copied
}

// orderedSet is a set that keeps the order in which its rows were added.
type orderedSet[T comparable] struct {
	rows []T
	seen map[T]bool
}

func (c *orderedSet[T]) add(row T) {
	if c.seen == nil {
		c.seen = map[T]bool{}
	}
	if !c.seen[row] {
		c.seen[row] = true
		c.rows = append(c.rows, row)
	}
}
