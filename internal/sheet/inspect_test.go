package sheet

import (
	"reflect"
	"strings"
	"testing"

	"tallyhook/internal/platform/fault"
)

func inspect(t *testing.T, content string, columns []Column) Inspection {
	t.Helper()
	file, err := Spool(strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	inspection, err := file.Inspect(columns)
	if err != nil {
		t.Fatal(err)
	}
	return inspection
}

func TestInspectThenReadWithTheConfirmedMapping(t *testing.T) {
	const statement = "Statement\nAccount;4711\n\nRef;Price;Total;Currency;Date\n007;9,00;9,50;EUR;13/02/2026\n008;1,00;1,50;EUR;14/02/2026\n"
	inspection := inspect(t, statement, append([]Column{{Name: "date"}}, orderColumns...))
	want := Inspection{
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
	if !reflect.DeepEqual(inspection, want) {
		t.Fatalf("got %+v", inspection)
	}
	_, err := readAll(statement, orderColumns, inspection.Options, showOrder)
	wantFault(t, err, fault.Invalid, `No column was found for "order_id". Pick the one`)

	inspection.Options.Mapping["order_id"], inspection.Options.Mapping["amount"] = "Ref", "Price"
	got, err := readAll(statement, orderColumns, inspection.Options, showOrder)
	wantLines(t, got, err, "007 9.00 EUR", "008 1.00 EUR")
}

func TestInspectFindsAHeaderOfUnknownWords(t *testing.T) {
	inspection := inspect(t, "Ekstre, Aralık\nİşlem;Tutar;Tür\na1;9,50;Customer\na2;1,50;Total\n", orderColumns)
	if inspection.HeaderRow != 2 || len(inspection.Headers) != 3 || len(inspection.Options.Mapping) != 0 {
		t.Errorf("got %+v", inspection)
	}
}
