package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyhook/internal/payment"
)

// Thresholds are amounts by currency. The key "" covers every other currency.
type Thresholds map[string]payment.Amount

// ParseThresholds reads items such as "1000 USD", "0.01 BTC" or a bare "1000".
func ParseThresholds(items []string) (Thresholds, error) {
	thresholds := Thresholds{}
	for _, item := range items {
		number, currency, _ := strings.Cut(strings.TrimSpace(item), " ")
		amount, err := payment.ParseAmount(number)
		if err != nil {
			return nil, fmt.Errorf(`threshold %q must look like "1000 USD" or "1000": %w`, item, err)
		}
		if amount.Sign() < 0 {
			return nil, fmt.Errorf("threshold %q is negative", item)
		}
		thresholds[payment.NormalCurrency(currency)] = amount
	}
	return thresholds, nil
}

// Exceeded goes by size, whatever the sign. An unknown amount or currency is taken at its worst.
func (t Thresholds) Exceeded(money payment.Money) bool {
	if !money.Amount.Known() {
		return len(t) > 0
	}
	size := money.Amount.Abs()
	above := func(limit payment.Amount) bool { return limit.Known() && size.Cmp(limit) > 0 }
	if money.Currency == "" {
		return slices.ContainsFunc(slices.Collect(maps.Values(t)), above)
	}
	return above(t[money.Currency].Or(t[""]))
}
