package apptest

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Settle waits until every event is processed or shown as failed, and every payment has followed its order.
func (s *Server) Settle() {
	s.t.Helper()
	expect.Eventually(s.t, "the queues are empty", func() bool {
		return s.Scalar(`
			SELECT (SELECT count(*) FROM event_queue WHERE due_at < now() + interval '1 minute')
			     + (SELECT count(*) FROM payments_to_settle) + (SELECT count(*) FROM orders_to_follow) + (SELECT count(*) FROM balance_queue)`) == 0
	})
}

// Scalar runs a query for one number.
func (s *Server) Scalar(query string, args ...any) (number int64) {
	s.t.Helper()
	if err := s.Pool.QueryRow(s.t.Context(), query, args...).Scan(&number); err != nil {
		s.t.Fatal(err)
	}
	return number
}

// HasStoredRequest reports whether the headers or the body of any delivery hold one of the texts.
func (s *Server) HasStoredRequest(texts ...string) bool {
	s.t.Helper()
	requests := Must(postgres.Collect(s.t.Context(), s.Pool, pgx.RowToStructByName[deliveries.StoredRequest],
		`SELECT `+deliveries.RequestColumns+` FROM delivery_requests`))(s.t)
	return slices.ContainsFunc(requests, func(request deliveries.StoredRequest) bool {
		if err := request.Open(); err != nil {
			s.t.Fatal(err)
		}
		whole := string(request.Headers) + string(request.Body)
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(whole, text) })
	})
}

// Exec runs a statement.
func (s *Server) Exec(statement string, args ...any) {
	s.t.Helper()
	Must(s.Pool.Exec(s.t.Context(), statement, args...))(s.t)
}

// Order registers an open order and waits for its payments to follow.
func (s *Server) Order(id, amount, currency string) {
	s.t.Helper()
	order := rules.Order{ID: id, Money: payment.Money{Amount: payment.MustAmount(amount), Currency: currency}}
	Must(s.Orders.Put(s.t.Context(), audit.System, order))(s.t)
	s.Settle()
}

// Payment returns a payment that must be on record.
func (s *Server) Payment(source, id string) *rules.Payment {
	s.t.Helper()
	return Must(ledger.GetPayment(s.t.Context(), s.Pool, rules.Key{Source: source, PaymentID: id}))(s.t)
}

// History returns the matching deliveries, oldest first.
func (s *Server) History(filter deliveries.Filter) []deliveries.Delivery {
	s.t.Helper()
	return oldestFirst(s, func(request listing.Request) (listing.Page[deliveries.Delivery], error) {
		return deliveries.List(s.t.Context(), s.Pool, filter, request)
	})
}

// Entries returns the matching entries, oldest first.
func (s *Server) Entries(filter ledger.EntryFilter) []rules.Entry {
	s.t.Helper()
	return oldestFirst(s, func(request listing.Request) (listing.Page[rules.Entry], error) {
		return ledger.ListEntries(s.t.Context(), s.Pool, filter, request)
	})
}

// Credits returns every credit, oldest first.
func (s *Server) Credits() []rules.Entry {
	s.t.Helper()
	return s.Entries(ledger.EntryFilter{Kind: rules.EntryCredit})
}

// Mismatches returns the matching mismatches, oldest first.
func (s *Server) Mismatches(filter mismatches.Filter) []*rules.Mismatch {
	s.t.Helper()
	return oldestFirst(s, func(request listing.Request) (listing.Page[*rules.Mismatch], error) {
		return mismatches.List(s.t.Context(), s.Pool, filter, request)
	})
}

func oldestFirst[T any](s *Server, list func(listing.Request) (listing.Page[T], error)) (rows []T) {
	s.t.Helper()
	err := listing.Walk(list, func(page []T) error {
		rows = append(rows, page...)
		return nil
	})
	if err != nil {
		s.t.Fatal(err)
	}
	slices.Reverse(rows)
	return rows
}
