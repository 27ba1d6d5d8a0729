package kit

import (
	"testing"

	"tallyhook/internal/payment"
)

func TestMoneyIsGroupedAndPaddedButNeverRounded(t *testing.T) {
	for _, c := range []struct{ amount, currency, want string }{
		{"1234567.5", "USD", "1,234,567.50 USD"},
		{"-1250", "EUR", "-1,250.00 EUR"},
		{"0", "USD", "0.00 USD"},
		{"0", "USDT", "0.00 USDT"},
		{"0", "JPY", "0 JPY"},
		{"120000", "JPY", "120,000 JPY"},
		{"1.5", "KWD", "1.500 KWD"},
		{"10.005", "USD", "10.005 USD"},
		{"1000.000000000000000001", "ETH", "1,000.000000000000000001 ETH"},
		{"2500", "", "2,500"},
	} {
		if got := FormatMoney(payment.Money{Amount: payment.MustAmount(c.amount), Currency: c.currency}); got != c.want {
			t.Errorf("%s %s is written %q, want %q", c.amount, c.currency, got, c.want)
		}
	}
	if got := FormatAmount(payment.Amount{}, "USD"); got != "unknown" {
		t.Errorf("an unknown amount is written %q", got)
	}
}
