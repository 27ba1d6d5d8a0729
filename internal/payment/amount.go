// Package payment holds amounts, states and the pure rules that move a payment
// forward. It does no I/O.
package payment

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/shopspring/decimal"
)

// Limits on an amount, far above any currency or coin.
const (
	maxAmountText  = 100
	maxWholeDigits = 40
	maxPlaces      = 40
)

// Amount is an exact decimal that keeps the places it was written with. The
// zero Amount is unknown, which is not the same as zero.
type Amount struct {
	value decimal.Decimal
	known bool
}

// AmountOf returns a known amount.
func AmountOf(value decimal.Decimal) Amount { return Amount{value: value, known: true} }

// Zero is the known amount 0.
func Zero() Amount { return Amount{known: true} }

// Align makes the unknown ones among figures of one currency zero, and pads each to the decimal places of the others, up to two.
func Align(figures ...*Amount) {
	var exponent int32
	for _, figure := range figures {
		exponent = min(exponent, figure.value.Exponent())
	}
	for _, figure := range figures {
		*figure = figure.Add(AmountOf(decimal.New(0, max(exponent, -2))))
	}
}

// ParseAmount reads a decimal such as 12.50 or 1e-8.
func ParseAmount(text string) (Amount, error) {
	if len(text) > maxAmountText {
		return Amount{}, fmt.Errorf("an amount of %d characters is too long; the limit is %d", len(text), maxAmountText)
	}
	value, err := decimal.NewFromString(text)
	if err != nil {
		return Amount{}, fmt.Errorf("%q is not a decimal number", text)
	}
	// Checked before any arithmetic: 1e999999999 is cheap to read and ruinous to add.
	if exponent := int(value.Exponent()); exponent < -maxPlaces || value.NumDigits()+exponent > maxWholeDigits {
		return Amount{}, fmt.Errorf("%q is out of range; an amount has at most %d digits before the point and %d after",
			text, maxWholeDigits, maxPlaces)
	}
	return AmountOf(value), nil
}

// MustAmount is ParseAmount for literals.
func MustAmount(text string) Amount {
	amount, err := ParseAmount(text)
	if err != nil {
		panic(err)
	}
	return amount
}

// Known reports whether anybody told us the amount.
func (a Amount) Known() bool { return a.known }

// Decimal is the value; zero when unknown.
func (a Amount) Decimal() decimal.Decimal { return a.value }

// Sign is -1, 0 or 1; 0 when unknown.
func (a Amount) Sign() int { return a.value.Sign() }

// Cmp compares values, counting unknown as zero.
func (a Amount) Cmp(b Amount) int {
	// Most comparisons in the rules are with zero, which the library would allocate and rescale.
	if a.Sign() == 0 || b.Sign() == 0 {
		return cmp.Compare(a.Sign(), b.Sign())
	}
	return a.value.Cmp(b.value)
}

// Equal reports whether both are unknown, or both known with the same value.
func (a Amount) Equal(b Amount) bool { return a.known == b.known && a.Cmp(b) == 0 }

// Add counts an unknown term as zero. The sum is unknown only if both terms are.
func (a Amount) Add(b Amount) Amount {
	sum := Amount{known: a.known || b.known}
	switch {
	case b.Sign() == 0 && b.value.Exponent() >= a.value.Exponent():
		sum.value = a.value
	case a.Sign() == 0 && a.value.Exponent() >= b.value.Exponent():
		sum.value = b.value
	default:
		sum.value = a.value.Add(b.value)
	}
	return sum
}

// Sub is Add with b negated.
func (a Amount) Sub(b Amount) Amount { return a.Add(b.Neg()) }

// Neg changes the sign.
func (a Amount) Neg() Amount { return Amount{value: a.value.Neg(), known: a.known} }

// Or returns a if it is known, else fallback.
func (a Amount) Or(fallback Amount) Amount {
	if a.known {
		return a
	}
	return fallback
}

// Max returns the larger amount; any known amount beats an unknown one.
func (a Amount) Max(b Amount) Amount {
	if !a.known || (b.known && b.Cmp(a) > 0) {
		return b
	}
	return a
}

// Min returns the smaller amount, counting unknown as zero.
func (a Amount) Min(b Amount) Amount {
	if b.Cmp(a) < 0 {
		return b
	}
	return a
}

// Abs drops the sign.
func (a Amount) Abs() Amount { return Amount{value: a.value.Abs(), known: a.known} }

// String writes every digit, with no exponent. It is empty when unknown.
func (a Amount) String() string {
	if !a.known {
		return ""
	}
	return a.value.StringFixed(max(0, -a.value.Exponent()))
}

// IsZero reports whether the amount is unknown, for the omitzero JSON option.
func (a Amount) IsZero() bool { return !a.known }

// MarshalJSON writes a decimal string, or null when unknown.
func (a Amount) MarshalJSON() ([]byte, error) {
	if !a.known {
		return []byte("null"), nil
	}
	return []byte(`"` + a.String() + `"`), nil
}

// UnmarshalJSON reads a string or a number without passing through a float.
func (a *Amount) UnmarshalJSON(data []byte) (err error) {
	if string(data) == "null" {
		*a = Amount{}
		return nil
	}
	*a, err = ParseAmount(strings.Trim(string(data), `"`))
	return err
}

// Value stores the amount as numeric, or NULL when unknown.
func (a Amount) Value() (driver.Value, error) {
	if !a.known {
		return nil, nil
	}
	return a.String(), nil
}

// Scan reads a numeric column.
func (a *Amount) Scan(source any) error {
	var column decimal.NullDecimal
	err := column.Scan(source)
	*a = Amount{value: column.Decimal, known: column.Valid}
	return err
}

// Money is an amount of one currency or coin. Either part may be unknown.
type Money struct {
	Amount Amount `json:"amount"`
	// Currency is upper case, such as USD or USDT.
	Currency string `json:"currency"`
}

// Equal reports whether amount and currency are both the same.
func (m Money) Equal(other Money) bool {
	return m.Currency == other.Currency && m.Amount.Equal(other.Amount)
}

// Contradicts reports whether both amounts are known, and they or their currencies differ.
func (m Money) Contradicts(other Money) bool {
	return m.Amount.Known() && other.Amount.Known() && (!m.Amount.Equal(other.Amount) || m.InOtherCurrency(other))
}

// InOtherCurrency reports whether both currencies are known, and differ.
func (m Money) InOtherCurrency(other Money) bool {
	return m.Currency != other.Currency && m.Currency != "" && other.Currency != ""
}

// String reads well in a sentence.
func (m Money) String() string {
	if !m.Amount.Known() {
		return "an unknown amount"
	}
	return strings.TrimSpace(m.Amount.String() + " " + m.Currency)
}

// NormalCurrency is a currency or coin code as it is stored.
func NormalCurrency(code string) string { return strings.ToUpper(strings.TrimSpace(code)) }
