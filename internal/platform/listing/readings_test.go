package listing

import (
	"slices"
	"strings"
	"testing"
)

func TestReadingsHoldWhatWasMeant(t *testing.T) {
	hash := strings.Repeat("ab12", 16)
	for meant, texts := range map[string][]string{
		"ida+shop@example.com": {
			"Ida Berg <ida+shop@example.com>", `"Berg, Ida" <ida+shop@example.com>`, "old@example.com <ida+shop@example.com>", "From: Ida <ida+shop@example.com>",
			"mailto:ida+shop@example.com", "MAILTO:ida%2Bshop%40example.com?subject=Hi&cc=other@example.com", "Ida [mailto:ida+shop@example.com]",
			"\u202aida+shop@example.com\u202c", "ida+shop@example.com.", "Ida B?rg <ida+shop@example.com>", "Did you get it? ida+shop@example.com",
		},
		"o'neil@example.com": {"Pat O'Neil <o'neil@example.com>"},
		"1042":               {"#1042", "Order #1042.", "order no. 1042", "“1042”", "# 1042"},
		"#1042":              {"1042", "Order 1042"},
		"Ida Berg":           {" Ida\u00a0 Berg "},
		"0x" + hash:          {"https://etherscan.io/tx/0x" + hash + "#eventlog", "etherscan.io/tx/0x" + hash, "https://blockchair.com/ethereum/transaction/" + hash},
		hash: {
			"https://mempool.space/tx/" + hash + "/", "https://tronscan.org/#/transaction/" + hash, "https://etherscan.io/tx/0x" + hash,
			"<https://explorer.example/search?txid=" + hash + "&lang=en>",
		},
		"pi_3MtwBwLkdIwHu7ix": {"https://dashboard.stripe.com/payments/pi_3MtwBwLkdIwHu7ix"},
	} {
		for _, text := range texts {
			if readings := Readings(text); !slices.Contains(readings, meant) || readings[0] != text {
				t.Errorf("%q is read as %q, without %q", text, readings, meant)
			}
		}
	}
	for text, most := range map[string]int{"": 0, " ": 0, "#": 1, "https://a.example/" + strings.Repeat(hash+"/x", 3) + strings.Repeat("/0123456789abcdef", 99): maxReadings} {
		if readings := Readings(text); len(readings) > most {
			t.Errorf("%.20q is read in %d ways", text, len(readings))
		}
	}
}
