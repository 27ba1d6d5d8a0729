package ledger

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sheet"
)

var (
	// maskedCard is how receipts and people write the end of a card's number.
	maskedCard = regexp.MustCompile(`(?i)^(?:[a-z ]*(?:[*•·x….][-*•·x…. ]*|(?:ending(?: in| with)?|ends (?:in|with)|last ?(?:4|four)|visa|card|amex|express|discover|jcb):? (?:[-–] )?))?(\d{4})\.?$`)
	// codedID would pass for an amount with its currency.
	codedID = regexp.MustCompile(`^[\pL\d]*\pL[\pL\d]*$`)
)

// Guesses returns the filters for what a text may be other than an id or a customer: the end of a card's number, then an amount.
func Guesses(text string) (filters []PaymentFilter) {
	text = listing.Tidy(text)
	if found := maskedCard.FindStringSubmatch(text); found != nil {
		filters = append(filters, PaymentFilter{Last4: found[1]})
	}
	if amount, ok := sheet.ParseAmount(text); ok && amount.Sign() > 0 && !codedID.MatchString(text) {
		filters = append(filters, PaymentFilter{Amount: amount})
	}
	return filters
}

// idColumns hold the terms of the ids that a payment has one of.
func idColumns() []string {
	return []string{"payment_term", "order_term", "customer_term", "tx_term", "address_term"}
}

// hasTerm is the condition that one of the idColumns holds one of an array of terms. Every payment enters the indexes of the first two, so those are dated.
func hasTerm(column, terms string) string {
	condition := column + " = ANY (" + terms + ")"
	if column == "payment_term" || column == "order_term" {
		return "dated_term(" + column + ", id) = ANY (" + listing.DatedTerms(terms+"::bigint[]", "payments", "0") + ") AND " + condition
	}
	return condition
}

// hasDetail is the condition that a payment has one of an array of terms.
func hasDetail(terms string) string {
	return "id = ANY (ARRAY(SELECT payment FROM payment_terms WHERE term = ANY (" + terms + ")))"
}

// hasRecordTerm is the condition that the provider's record in a mismatch has one of an array of terms.
func hasRecordTerm(terms string) string {
	return "id = ANY (ARRAY(SELECT mismatch FROM mismatch_terms WHERE term = ANY (" + terms + ")))"
}

// hasOrder is the condition that a payment's registered order has one of an array of terms as its customer or, if only the order names the payment, as its id.
func hasOrder(terms string) string {
	return hasTerm("order_term", `ARRAY(SELECT order_term FROM orders WHERE customer_term = ANY (`+terms+`))`) + ` OR id = ANY (ARRAY(
		SELECT linked.id FROM (SELECT order_id FROM orders WHERE customer_term = ANY (` + terms + `) OR order_term = ANY (` + terms + `) OFFSET 0) named,
		LATERAL (SELECT payment_id, source FROM order_links WHERE order_id = named.order_id OFFSET 0) link,
		LATERAL (SELECT id FROM payments WHERE payment_id = link.payment_id AND source || '' = link.source OFFSET 0) linked))`
}

// matchPayment adds the conditions that name payments, and reports whether there are any.
func matchPayment(where *listing.Where, paymentID, orderID, search string) bool {
	where.Equal("payment_id", paymentID)
	if orderID != "" {
		where.Add("order_id = ? AND order_id <> ''", orderID)
	}
	if search != "" {
		lookUp{terms: listing.SearchTerms(search), columns: idColumns(), inOrder: true}.require(where, hasDetail("?"))
	}
	return paymentID+orderID+search != ""
}

// takePayments turns the conditions so far, which are on payments, into one on a table that refers to them.
func takePayments(where *listing.Where) string {
	return "payment = ANY (ARRAY(SELECT id FROM payments" + where.Take() + "))"
}

// MatchMismatches requires a mismatch to name a text: by its own ids, by the provider's record in it, or by its payment.
func MatchMismatches(where *listing.Where, text string) {
	if text == "" {
		return
	}
	terms := where.Arg(listing.SearchTerms(text))
	where.Search(text, []string{"payment_term", "order_term"},
		hasRecordTerm(terms),
		"payment_term = ANY (ARRAY(SELECT payment_term FROM payments WHERE customer_term = ANY ("+terms+") OR tx_term = ANY ("+terms+") OR "+
			"address_term = ANY ("+terms+") OR "+hasDetail(terms)+"))")
}

// AwaitingApproval returns up to limit open mismatches, newest first, of payments that are paid at the provider, are not
// on record here, and would match the filter's source and its text, last 4 or amount.
func AwaitingApproval(ctx context.Context, db postgres.Querier, filter PaymentFilter, limit int) ([]*rules.Mismatch, error) {
	var where listing.Where
	for _, text := range []string{filter.Search, filter.CustomerEmail, filter.SubscriptionID} {
		if text != "" {
			where.Search(text, []string{"payment_term", "order_term"}, hasRecordTerm(where.Arg(listing.SearchTerms(text))))
		}
	}
	if filter.Last4 != "" {
		where.Add(hasRecordTerm("?"), []int64{Last4Term(filter.Last4)})
	}
	if filter.Amount.Known() {
		where.Add(hasRecordTerm("?"), []int64{amountTerm(filter.Amount)})
	}
	if cmp.Or(filter.Search, filter.CustomerEmail, filter.SubscriptionID, filter.Last4, filter.Amount.String()) == "" {
		return nil, nil
	}
	where.Equal("source", filter.Source)
	where.Add("state = 'open' AND kind = ? AND report IS NOT NULL", rules.MissingCredit)
	where.Add("NOT EXISTS (SELECT FROM payments WHERE payment_id = mismatches.payment_id AND source || '' = mismatches.source AND standing <> 'unpaid' OFFSET 0)")
	clauses := where.SQL() + fmt.Sprint(" ORDER BY opened_at DESC, id DESC LIMIT ", limit)
	return SelectMismatches(ctx, db, clauses, where.Args()...)
}
