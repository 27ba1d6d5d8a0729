package payload

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
)

// Shift moves the decimal point: left by 2 turns cents into dollars.
func Shift(amount payment.Amount, left int32) payment.Amount {
	if !amount.Known() {
		return amount
	}
	return payment.AmountOf(amount.Decimal().Shift(-left))
}

// Minor reads an amount in minor units and returns it in whole units.
func (v Value) Minor(path string, places int32) payment.Amount {
	return v.inWholeUnits(path, v.Amount(path), places)
}

// SignedMinor is Minor for an amount that may be negative.
func (v Value) SignedMinor(path string, places int32) payment.Amount {
	return v.inWholeUnits(path, v.amount(path, true), places)
}

func (v Value) inWholeUnits(path string, amount payment.Amount, places int32) payment.Amount {
	if !amount.Decimal().IsInteger() {
		v.Fail("The field %s has a fraction, but an amount in minor units is a whole number.", path)
		return payment.Amount{}
	}
	if !amount.Known() {
		return amount
	}
	return Shift(payment.AmountOf(amount.Decimal().Truncate(0)), places)
}

// Number writes an amount as a JSON number. It is empty when the amount is unknown.
func Number(amount payment.Amount) json.Number { return json.Number(amount.String()) }

// MinorNumber writes an amount as a JSON number of minor units.
func MinorNumber(amount payment.Amount, places int32) json.Number {
	if !amount.Known() {
		return ""
	}
	return json.Number(amount.Decimal().Shift(places).StringFixed(0))
}

// The units in which a provider may write amounts.
const (
	UnitUnknown = "unknown"
	UnitWhole   = "whole"
	UnitMinor   = "minor"
)

const maxMinorPlaces = 30

// Unit is how a provider writes amounts, where the admin has to say so.
type Unit struct {
	name string
	// places are the admin's own, by currency. Those under "" are for every other currency.
	places map[string]int32
}

// UnitSettings are the settings that NewUnit reads. The first choice is the default.
func UnitSettings(group string, choices ...string) []provider.Setting {
	return []provider.Setting{
		{Name: "amount_unit", Label: "Amount unit", Group: group, Default: choices[0], Choices: choices,
			Help: "Whole: 12.50 means 12.50. Minor: 1250 means 12.50."},
		{Name: "minor_places", Label: "Places in a minor unit", Group: group, Optional: true,
			Help: "Leave blank to use each currency's own (2 for USD, 0 for JPY). Coins have no default, so enter USDT=6, BTC=8, or one number for all."},
	}
}

// NewUnit reads the values of UnitSettings.
func NewUnit(settings map[string]string) (Unit, error) {
	unit, list := Unit{name: settings["amount_unit"], places: map[string]int32{}}, settings["minor_places"]
	if list == "" || list == provider.None {
		return unit, nil
	}
	for item := range strings.SplitSeq(list, ",") {
		currency, number, named := strings.Cut(item, "=")
		if !named {
			currency, number = "", item
		}
		currency = payment.NormalCurrency(strings.TrimSpace(currency))
		places, err := strconv.ParseUint(strings.TrimSpace(number), 10, 8)
		if _, twice := unit.places[currency]; err != nil || places > maxMinorPlaces || twice {
			return Unit{}, provider.RefuseSetting("minor_places", "must be a whole number from 0 to %d, or one for each currency, as in USDT=6, BTC=8.", maxMinorPlaces)
		}
		unit.places[currency] = int32(places)
	}
	return unit, nil
}

// read returns the amount at a path in whole units. Where the places of a minor unit are not known, it returns their number instead.
func (u Unit) read(v Value, path, currency string) (whole, unscaled payment.Amount) {
	switch places, known := u.placesOf(currency); {
	case u.name == UnitWhole:
		whole = v.Amount(path)
	case u.name == UnitMinor && known:
		whole = v.Minor(path, places)
	case u.name == UnitMinor:
		unscaled = v.Minor(path, 0)
	}
	return whole, unscaled
}

// ReadPrice sets a report's price, which is unknown if its unit or its scale is.
func (u Unit) ReadPrice(report *payment.Report, v Value, path, currency string) {
	report.Price.Currency = currency
	report.Price.Amount, report.Unscaled = u.read(v, path, currency)
}

// ReadFee returns an amount that must not keep a payment from its credit, and so is unknown if anything is wrong with it.
func (u Unit) ReadFee(v Value, path, currency string) payment.Money {
	if fee, _ := u.read(v.Apart(), path, currency); fee.Known() {
		return payment.Money{Amount: fee, Currency: currency}
	}
	return payment.Money{}
}

// ReadDeduction returns the amount of a report's refund or dispute. An unknown scale is a problem here,
// because a deduction with no amount stands for the whole payment.
func (u Unit) ReadDeduction(report *payment.Report, v Value, path, currency string) payment.Amount {
	whole, unscaled := u.read(v, path, currency)
	switch {
	case !unscaled.Known():
		return whole
	case currency == "" && len(u.places) == 0:
		report.InMinorUnits = true
		return unscaled
	}
	v.Fail("The field %s is in minor units of %s, and their decimal places are not known. State them in the setting minor_places.",
		path, cmp.Or(currency, "a currency that the event does not name"))
	return payment.Amount{}
}

// Write is the reverse of reading. A made-up provider needs some scale where the source knows none, and takes two places.
func (u Unit) Write(amount payment.Amount, currency string) json.Number {
	if u.name != UnitMinor {
		return Number(amount)
	}
	places, known := u.placesOf(currency)
	if !known {
		places = 2
	}
	return MinorNumber(amount, places)
}

func (u Unit) placesOf(currency string) (int32, bool) {
	for _, key := range [...]string{currency, ""} {
		if places, stated := u.places[key]; stated {
			return places, true
		}
	}
	return payment.MinorPlaces(currency)
}

// CurrencySetting reads the setting that names the currency of events without one.
func CurrencySetting(settings map[string]string) (string, error) {
	code := strings.ToUpper(Storable(settings["currency"]))
	if len(code) > payment.MaxCurrencyBytes {
		return "", provider.RefuseSetting("currency", "must be a code such as USD.")
	}
	if code == provider.None {
		return "", nil
	}
	return code, nil
}
