package rules

import (
	"strings"
	"testing"

	"tallyhook/internal/payment"
)

func TestThresholds(t *testing.T) {
	for _, c := range []struct {
		setting, amount, currency string
		exceeded                  bool
	}{
		{"1000 usd", "1000.00", "USD", false},
		{"1000 usd", "1000.000000000000000001", "USD", true},
		{"1000 USD", "-1001", "USD", true},
		{"1000 USD", "5000", "EUR", false},
		{"1000 USD", "5000", "", true},
		{"1000 USD", "", "", true},
		{"1000,0.01 BTC", "0.02", "BTC", true},
		{"1000,0.01 BTC", "1001", "EUR", true},
		{"", "", "", false},
	} {
		thresholds, err := ParseThresholds(strings.FieldsFunc(c.setting, func(r rune) bool { return r == ',' }))
		if err != nil {
			t.Fatal(err)
		}
		money := payment.Money{Currency: c.currency}
		if c.amount != "" {
			money.Amount = payment.MustAmount(c.amount)
		}
		if got := thresholds.Exceeded(money); got != c.exceeded {
			t.Errorf("%s exceeds %q: %t", money, c.setting, got)
		}
	}
	for _, setting := range []string{"USD 1000", "-5", "1000USD"} {
		if _, err := ParseThresholds([]string{setting}); err == nil {
			t.Errorf("%q was accepted", setting)
		}
	}
}
