package payment

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAmountsKeepEveryDigitAndTheirPlaces(t *testing.T) {
	for text, want := range map[string]string{
		"1.000000000000000001": "1.000000000000000001", "10.50": "10.50", "80": "80", "1e-8": "0.00000001", "1.5E3": "1500",
		"123456789012345678901234567890.123456789012345678901234567890": "123456789012345678901234567890.123456789012345678901234567890",
	} {
		var amount Amount
		if err := json.Unmarshal([]byte(text), &amount); err != nil || amount.String() != want {
			t.Errorf("%s read as %s, %v", text, amount, err)
		}
	}
}

func TestAbsurdAmountsAreRefused(t *testing.T) {
	for _, text := range []string{"", "NaN", "1,5", "1e999999999", "1e-999999999", "0e999999999", "1e41", strings.Repeat("9", 5000)} {
		if amount, err := ParseAmount(text); err == nil {
			t.Errorf("%.20q read as %.20s", text, amount)
		}
	}
}

func TestUnknownIsNotZero(t *testing.T) {
	var unknown Amount
	encoded, err := json.Marshal(Money{Amount: unknown})
	if err != nil || string(encoded) != `{"amount":null,"currency":""}` {
		t.Errorf("encoded as %s, %v", encoded, err)
	}
	if unknown.Equal(MustAmount("0")) || unknown.Add(unknown).Known() || !unknown.Max(MustAmount("0")).Known() {
		t.Error("an unknown amount passed for zero")
	}
}
