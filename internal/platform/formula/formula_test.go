package formula

import (
	"testing"

	"pgregory.net/rapid"
)

func TestASignIsGuardedWhateverHidesIt(t *testing.T) {
	for _, before := range []string{"", " ", "   ", "\u00a0", "\u3000", "\u200b", "\ufeff", "\u202e", "\u00ad", "\u3164", "\ufe0f", "\u2800", "\v", "'", " ' \u2060"} {
		for _, sign := range "=+-@＝＋－＠﹦−" {
			if text := before + string(sign) + "1+1"; Guard(text) != "'"+text {
				t.Errorf("%+q is not guarded", text)
			}
		}
	}
	for _, text := range []string{"", " ", "'", "'tis", "a=1", " order-1", "12.50", "Đơn hàng", "订单"} {
		if Guard(text) != text {
			t.Errorf("%+q is guarded", text)
		}
	}
}

func TestUnguardGivesBackTheText(t *testing.T) {
	texts := rapid.StringOfN(rapid.SampledFrom([]rune("'' \t\u200b=-＠a1")), 0, 5, -1)
	for seed := range 1000 {
		if text := texts.Example(seed); Unguard(Guard(text)) != text {
			t.Errorf("%+q came back as %+q", text, Unguard(Guard(text)))
		}
	}
}
