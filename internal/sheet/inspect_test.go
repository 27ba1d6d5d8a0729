package sheet

import (
	"reflect"
	"strings"
	"testing"

	"tallyhook/internal/platform/fault"
)

func inspect(t *testing.T, content string, columns []Column) Layout {
	t.Helper()
	file, err := Spool(strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	layout, err := file.Inspect(columns)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func TestInspectThenReadWithTheConfirmedMapping(t *testing.T) {
	const statement = "Statement\nAccount;4711\n\nRef;Price;Total;Currency;Date\n007;9,00;9,50;EUR;13/02/2026\n008;1,00;1,50;EUR;14/02/2026\n"
	layout := inspect(t, statement, append([]Column{{Name: "date"}}, orderColumns...))
	want := Layout{
		HeaderRow: 4,
		Headers: []Header{
			{"Ref", []string{"007", "008"}}, {"Price", []string{"9,00", "1,00"}}, {"Total", []string{"9,50", "1,50"}},
			{"Currency", []string{"EUR"}}, {"Date", []string{"13/02/2026", "14/02/2026"}},
		},
		Options: Options{
			Mapping: map[string]string{"amount": "Total", "currency": "Currency", "date": "Date"},
			Decimal: DecimalComma, DateOrder: DayFirst,
		},
	}
	if !reflect.DeepEqual(layout, want) {
		t.Fatalf("got %+v", layout)
	}
	_, err := readAll(statement, orderColumns, layout.Options, showOrder)
	wantFault(t, err, fault.Invalid, `No column was found for "order_id". Pick the one`)

	layout.Options.Mapping["order_id"], layout.Options.Mapping["amount"] = "Ref", "Price"
	got, err := readAll(statement, orderColumns, layout.Options, showOrder)
	wantLines(t, got, err, "007 9.00 EUR", "008 1.00 EUR")
}

func TestInspectFindsAHeaderOfUnknownWords(t *testing.T) {
	layout := inspect(t, "Ekstre, Aralık\nİşlem;Tutar;Tür\na1;9,50;Customer\na2;1,50;Total\n", orderColumns)
	if layout.HeaderRow != 2 || len(layout.Headers) != 3 || len(layout.Options.Mapping) != 0 {
		t.Errorf("got %+v", layout)
	}
}
