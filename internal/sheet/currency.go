package sheet

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/currency"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
)

const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// CheckCurrency refuses a typed code that cannot be a currency or a coin. An empty one passes.
// It lets the Coins pass.
func (o Options) CheckCurrency(code string) error {
	if code = strings.TrimSpace(code); code != "" && !isCurrency(code, o.Coins) {
		return fault.New(fault.Invalid, "%q %s", shorten(code), notACurrency(code))
	}
	return nil
}

// notACurrency continues a sentence that starts with the text.
func notACurrency(text string) string {
	if !strings.ContainsAny(strings.ToUpper(text), capitals) {
		return "is not a currency. Use a code such as USD or BTC."
	}
	return "is not a known currency or coin. Use a code such as EUR or BTC. If it is a coin's code, list it under other coins (coins)."
}

// isCurrency tells a code from a word. Spelling alone cannot, since DASH and LINK are coins, so
// whatever could be a word must be on a list: ISO 4217, the common coins, or the user's own.
func isCurrency(text string, coins []string) bool {
	code := payment.NormalCurrency(text)
	if len(code) > payment.MaxCurrencyBytes {
		return false
	}
	if isListed(code) || slices.Contains(coins, code) {
		return true
	}
	coin := withoutNetwork(code)
	switch {
	case isListed(coin):
		return true
	case len(coin) < 2 || len(coin) > 10 || strings.ContainsFunc(coin, isNotCapital):
		return false
	case coin != code:
		return true
	case len(code) == 3 && text == code:
		return !slices.Contains(shortWords, code)
	}
	return len(code) >= 3 && len(code) <= 5 && !strings.ContainsAny(code, "AEIOUY") && !slices.Contains(shortWords, code)
}

func isNotCapital(r rune) bool { return r < 'A' || r > 'Z' }

func isListed(code string) bool {
	if _, err := currency.ParseISO(code); err == nil {
		return code != "XXX"
	}
	return slices.Contains(newerCurrencies, code) || slices.Contains(commonCoins, code)
}

// withoutNetwork is USDT for USDT_TRC20, USDTTRC20 and "USDT (TRC-20)". Any other code stays as it is.
func withoutNetwork(code string) string {
	if isListed(code) {
		return code
	}
	if at := strings.IndexAny(code, "_-.:/( "); at > 0 {
		coin := code[:at]
		if slices.Contains(networks, strings.ToUpper(headerKey(code[at:]))) || (code[at] == '_' && slices.Contains(commonCoins, coin)) {
			return coin
		}
		return code
	}
	for _, network := range networks {
		// An unlisted coin counts only before a network that ends no word, as SOL ends PARASOL.
		if coin, found := strings.CutSuffix(code, network); found && (slices.Contains(commonCoins, coin) || strings.HasSuffix(network, "20") || network == "BSC") {
			return coin
		}
	}
	return code
}

// signFits reports whether a sign beside an amount, such as $ or zł, can stand for a currency.
func signFits(sign, code string) bool {
	sign, code = strings.TrimSuffix(sign, "."), withoutNetwork(code)
	if slices.Contains(strings.Fields(otherSigns[sign]), code) {
		return true
	}
	unit, err := currency.ParseISO(code)
	switch {
	case err == nil:
	case strings.Contains(code, "USD"): // A coin that follows a currency is written with its sign.
		unit = currency.USD
	case strings.Contains(code, "EUR"):
		unit = currency.EUR
	default:
		return false
	}
	narrow, bare := fmt.Sprint(currency.NarrowSymbol(unit)), strings.TrimLeft(sign, capitals)
	if sign == narrow || sign == fmt.Sprint(currency.Symbol(unit)) {
		return true
	}
	// Letters before a sign start the code, as in US$ and S$.
	return bare != "" && strings.HasSuffix(narrow, bare) && strings.HasPrefix(unit.String(), strings.TrimSuffix(sign, bare))
}
