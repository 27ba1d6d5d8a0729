package sheet

import (
	"strings"
	"testing"

	"tallyhook/internal/platform/fault"
)

func readMoney(row, otherwise string, coins ...string) ([]string, error) {
	columns := []Column{{Name: "amount"}, {Name: "currency"}}
	return readAll("id,amount,currency,note\nB-1,"+row+"\n", columns, Options{Coins: coins}, func(row Row) (string, error) {
		money, err := row.Money("amount", "currency", otherwise)
		return money.String(), err
	})
}

func TestOnlyCodesPassAsCurrencies(t *testing.T) {
	for code := range strings.SplitSeq("USD,eur,Kwd,ves,BTC,USDT_TRC20,usdttrc20,USDT (TRC-20),usdcmatic,bnbbsc,maticmainnet,BTC-LN,1INCH,1inchbsc,SATS,doge,dash,QRL,OXT,mplx,kiteerc20,KITE_BASE", ",") {
		got, err := readMoney("5,"+code, "")
		wantLines(t, got, err, "5 "+strings.ToUpper(code))
		if err := (Options{}).CheckCurrency(code); err != nil {
			t.Error(err)
		}
	}
	for text := range strings.SplitSeq("$,€,US$,50,5.00,euro,EURO,Euros,dollar,US Dollar,paid,PAID,yen,YEN,yes,n/a,Kettle,DATABASE,parasol,A-1042,SKU12,USD EUR,US,рубль", ",") {
		_, err := readMoney("5,"+text, "")
		wantFault(t, err, fault.Invalid, `Row 2, column "currency"`)
		wantFault(t, Options{}.CheckCurrency(text), fault.Invalid, text)
	}
	_, err := readMoney("5,50,USD", "")
	wantFault(t, err, fault.Invalid, "a comma has split the amount")
	_, err = readMoney("5 EURO,", "")
	wantFault(t, err, fault.Invalid, "has EURO beside it")
	got, err := readMoney("5,kite", "", "KITE")
	wantLines(t, got, err, "5 KITE")
}

func TestASignMustFitTheCurrency(t *testing.T) {
	for row := range strings.SplitSeq("$5,USD;$5,CAD;$5,MXN;US$5,USD;C$5,CAD;A$5,AUD;S$5,SGD;NT$5,TWD;R$5,BRL;€5,EUR;£5,GBP;£5,EGP;¥5,JPY;￥5,CNY;₹5,INR;Rs.5,INR;Rs 5,PKR;"+
		"5 TL,TRY;₺5,TRY;5 zł,PLN;5 Kč,CZK;5 Ft,HUF;5 kr.,DKK;Fr. 5,CHF;5 руб.,RUB;5 ₽,RUB;₴5,UAH;₦5,NGN;₩5,KRW;₪5,ILS;฿5,THB;₱5,PHP;5₫,VND;$5,USDT_TRC20;€5,EURC;₿5,BTC;5 USDT,USDT_TRC20", ";") {
		_, currency, _ := strings.Cut(row, ",")
		got, err := readMoney(row, "")
		wantLines(t, got, err, "5 "+currency)
	}
	for row := range strings.SplitSeq("€5.00,USD;$5,EUR;£5,USD;R$5,USD;CA$5,USD;US$5,CAD;$5,BTC;5 zł,EUR;5 kr,EUR;50¢,USD;5 TL,USD;5 USD,USDT;€5,", ";") {
		_, err := readMoney(row, "USD")
		wantFault(t, err, fault.Invalid, "but the row's currency is")
	}
	got, err := readMoney("5 EUR,", "USD")
	wantLines(t, got, err, "5 EUR")
}
