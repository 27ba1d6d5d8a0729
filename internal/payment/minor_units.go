package payment

import (
	"slices"
	"strings"

	"github.com/shopspring/decimal"
)

// twoPlaces are the ISO 4217 currencies that have a hundred minor units, with those withdrawn since 2018.
const twoPlaces = `
	AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BOV BRL BSD BTN BWP BYN BZD CAD CDF CHE CHF CHW CNY
	COP COU CRC CUC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GTQ GYD HKD HNL HRK HTG HUF IDR ILS
	INR IRR JMD KES KGS KHR KPW KYD KZT LAK LBP LKR LRD LSL MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD
	NGN NIO NOK NPR NZD PAB PEN PGK PHP PKR PLN QAR RON RSD RUB SAR SBD SCR SDG SEK SGD SHP SLE SLL SOS SRD SSP STN SVC SYP
	SZL THB TJS TMT TOP TRY TTD TWD TZS UAH USD USN UYU UZS VED VEF VES WST XCD XCG YER ZAR ZMW ZWG ZWL`

// MinorPlaces is the number of decimal places that ISO 4217 gives a currency. A coin has none there, and providers differ.
// Package x/text/currency does not serve: it has CLDR's places for display, which give IDR and COP none.
func MinorPlaces(currency string) (places int32, known bool) {
	switch currency {
	case "BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX", "UYI", "VND", "VUV", "XAF", "XOF", "XPF":
		return 0, true
	case "BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND":
		return 3, true
	case "CLF", "UYW":
		return 4, true
	}
	return 2, len(currency) == 3 && !strings.ContainsAny(currency, " \t\n") && strings.Contains(twoPlaces, currency)
}

// Padded has at least the decimal places of a currency. A coin has no set number, so it keeps those that it was written with, unless it is zero.
func (a Amount) Padded(currency string) Amount {
	if places, known := MinorPlaces(currency); a.Known() && (known || a.Sign() == 0) {
		return a.Add(AmountOf(decimal.New(0, -places)))
	}
	return a
}

// InWholeUnits converts the refunds and disputes of a report that is InMinorUnits.
func (r Report) InWholeUnits(places int32) Report {
	whole := func(amount Amount) Amount {
		if !amount.Known() {
			return amount
		}
		return AmountOf(amount.Decimal().Shift(-places))
	}
	r.InMinorUnits, r.RefundedTotal = false, whole(r.RefundedTotal)
	r.Refunds, r.Disputes = slices.Clone(r.Refunds), slices.Clone(r.Disputes)
	for i := range r.Refunds {
		r.Refunds[i].Amount = whole(r.Refunds[i].Amount)
	}
	for i := range r.Disputes {
		r.Disputes[i].Amount = whole(r.Disputes[i].Amount)
	}
	return r
}
