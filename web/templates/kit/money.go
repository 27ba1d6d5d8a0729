package kit

import (
	"strings"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/plural"
)

// FormatAmount writes an amount without its currency, for a place that names the currency already: 1,250.00.
// It has at least the currency's decimal places, and is never rounded. An unknown amount is "unknown".
func FormatAmount(amount payment.Amount, currency string) string {
	if !amount.Known() {
		return "unknown"
	}
	return plural.GroupThousands(amount.Padded(currency).String())
}

// FormatMoney is FormatAmount with the currency, for a sentence or a title: 1,250.00 USD.
func FormatMoney(money payment.Money) string {
	if !money.Amount.Known() {
		return money.String()
	}
	return strings.TrimSpace(FormatAmount(money.Amount, money.Currency) + " " + Printable(money.Currency))
}
