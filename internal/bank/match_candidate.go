package bank

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/plural"
)

// A line fits on its date from DaysEarly before a payout's arrival date to DaysLate after it. Either way that spans a weekend.
const (
	DaysEarly = 3
	DaysLate  = 5
)

// A line of the same amount, or with the payout's reference, is a candidate over a longer time.
const (
	candidateDaysEarly = 10
	candidateDaysLate  = 30
)

// A line is near a payout if it is over by up to overPercent, or short by up to shortPercent. A bank's flat fee is more than
// that of a small payout, so a line may also be short by flatFee units of its currency, while that is within flatFeePercent.
const (
	overPercent    = 1
	shortPercent   = 5
	flatFee        = 50
	flatFeePercent = 25
)

// likeness is why a line may be a payout. The lower, the stronger.
type likeness int

const (
	byReference likeness = iota
	byAmountAndDate
	byNearAmount
	byAmountAlone
	unlike
)

// expectation is the line that a payout should have at the bank.
type expectation struct {
	// payout is the payout's row.
	payout int64
	payment.Money
	due time.Time
	// A line is near the amount if it lies from least to most.
	least, most payment.Amount
}

// expectationOf is the arrival of a payout, or else its return.
func expectationOf(p payouts.Payout, returned bool) expectation {
	e := expectation{payout: p.Row, Money: p.Money, due: p.ArrivalDate}
	if returned {
		e.Amount = e.Amount.Neg()
		if !p.FailedAt.IsZero() {
			e.due = payouts.DateOf(p.FailedAt.UTC())
		}
	}
	// The limits keep the amount's own places, since decimals of one scale are compared far more quickly.
	amount := e.Amount.Decimal()
	places := max(0, -amount.Exponent())
	percent := func(n int64) decimal.Decimal { return amount.Abs().Mul(decimal.New(n, -2)).Truncate(places) }
	// A fee lowers a line whichever way the money goes.
	fee := decimal.Max(percent(shortPercent), decimal.Min(decimal.NewFromInt(flatFee), percent(flatFeePercent)))
	e.least, e.most = payment.AmountOf(amount.Sub(fee)), payment.AmountOf(amount.Add(percent(overPercent)))
	return e
}

// namedLine is a line with the rows of the payouts whose reference it carries.
type namedLine struct {
	Line
	names []int64
}

const secondsInDay = 24 * 60 * 60

// daysBetween takes two dates, each as midnight UTC.
func daysBetween(from, to time.Time) int { return int((to.Unix() - from.Unix()) / secondsInDay) }

func isOnTime(daysLate int) bool { return daysLate >= -DaysEarly && daysLate <= DaysLate }

func (e expectation) likeness(line namedLine) likeness {
	if line.Currency != e.Currency || line.Amount.Sign() != e.Amount.Sign() {
		return unlike
	}
	days, isNamed, isEqual := daysBetween(e.due, line.BookedOn), slices.Contains(line.names, e.payout), line.Amount.Equal(e.Amount)
	onTime := isOnTime(days)
	switch {
	case isNamed && isEqual:
		return byReference
	case days < -candidateDaysEarly || days > candidateDaysLate:
		return unlike
	case isNamed:
		return byReference
	case len(line.names) > 0:
		return unlike
	case isEqual && onTime:
		return byAmountAndDate
	case isEqual:
		return byAmountAlone
	case onTime && e.isNear(line.Amount):
		return byNearAmount
	}
	return unlike
}

func (e expectation) isNear(amount payment.Amount) bool {
	return amount.Cmp(e.least) >= 0 && amount.Cmp(e.most) <= 0
}

// Candidate is a line that a person may match to a payout.
type Candidate struct {
	Line
	// Difference is its amount less what was expected. It is unknown for a line in another currency.
	Difference payment.Amount
	// Reason says how the line compares with the payout.
	Reason string
	// Obstacle, if set, says why it cannot be matched.
	Obstacle string

	likeness likeness
	daysOff  int
}

func (e expectation) candidate(line namedLine) Candidate {
	days := daysBetween(e.due, line.BookedOn)
	c := Candidate{Line: line.Line, Obstacle: e.obstacle(line.Line), likeness: e.likeness(line), daysOff: max(days, -days)}
	if c.Obstacle != "" {
		return c
	}
	c.Difference = line.Amount.Sub(e.Amount)
	var reasons []string
	if slices.Contains(line.names, e.payout) {
		reasons = append(reasons, "contains the payout's reference")
	}
	reasons = append(reasons, e.compareAmount(line.Amount), compareDay(days))
	c.Reason = strings.Join(reasons, ", ")
	return c
}

func (e expectation) compareAmount(amount payment.Amount) string {
	difference := amount.Sub(e.Amount)
	words := payment.Money{Amount: difference.Abs(), Currency: e.Currency}.String()
	switch {
	case difference.Sign() == 0:
		return "same amount"
	case amount.Abs().Cmp(e.Amount.Abs()) < 0:
		words += " short"
	default:
		words += " over"
	}
	if difference.Sign() < 0 && e.isNear(amount) {
		words += ", perhaps a bank fee"
	}
	return words
}

func compareDay(days int) string {
	switch {
	case days < 0:
		return plural.Count(int64(-days), "day earlier", "days earlier")
	case days > 0:
		return plural.Count(int64(days), "day later", "days later")
	}
	return "on the expected day"
}

// obstacle says why not even a person can match the line, if there is a reason.
func (e expectation) obstacle(line Line) string {
	switch {
	case line.Currency != e.Currency:
		return "The line is in " + line.Currency + " and the payout in " + e.Currency + ". They cannot be matched, since no exchange rate is known."
	case line.Amount.Sign() >= 0 && e.Amount.Sign() < 0:
		return "The line is not a withdrawal, so it cannot be matched here."
	case line.Amount.Sign() <= 0 && e.Amount.Sign() >= 0:
		return "The line is not a deposit, so it cannot be matched here."
	}
	return ""
}

func likeliestFirst(a, b Candidate) int {
	return cmp.Or(cmp.Compare(a.likeness, b.likeness), a.Difference.Abs().Cmp(b.Difference.Abs()), cmp.Compare(a.daysOff, b.daysOff), cmp.Compare(a.ID, b.ID))
}
