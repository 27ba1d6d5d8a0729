package ledger

import (
	"fmt"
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
		thresholds[normalCurrency(currency)] = amount
	}
	return thresholds, nil
}

// exceeded counts an unknown amount as too large, since it may be.
func (t Thresholds) exceeded(money payment.Money) bool {
	if !money.Amount.Known() {
		return len(t) > 0
	}
	limit := t[money.Currency].Or(t[""])
	return limit.Known() && money.Amount.Cmp(limit) > 0
}
