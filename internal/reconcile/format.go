package reconcile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sheet"
	"tallyhook/internal/sources"
)

// The names of a statement's columns in a Format's Mapping.
const (
	columnPaymentID = "payment_id"
	columnOrderID   = "order_id"
	columnAmount    = "amount"
	columnCurrency  = "currency"
	columnStatus    = "status"
	columnRefunded  = "refunded_amount"
	columnDate      = "date"
	columnEmail     = "customer_email"
	columnName      = "customer_name"
	columnLast4     = "last4"
)

// Columns lists the columns of a source's statements, with the headers that providers give them.
func Columns(source *sources.Source) []sheet.Column {
	column := func(name, label string, required bool, aliases ...string) sheet.Column {
		return sheet.Column{Name: name, Label: label, Required: required, Aliases: aliases}
	}
	byOrder := source.Definition.KeyedByOrder
	return []sheet.Column{
		column(columnPaymentID, "Payment id", !byOrder, "payment intent id", "payment intent", "invoice id", "transaction id", "deposit id", "id", "payment", "invoice", "transaction"),
		column(columnOrderID, "Order id", byOrder, "order id (metadata)", "order number", "order no", "order", "merchant reference", "client reference id", "external id", "reference"),
		column(columnAmount, "Amount", true, "price amount", "invoice price", "price", "gross amount", "gross", "total"),
		column(columnCurrency, "Currency", false, "price currency", "invoice currency", "currency code", "coin", "asset"),
		column(columnStatus, "Status", false, "payment status", "invoice status", "transaction status", "state"),
		column(columnRefunded, "Refunded so far", false, "amount refunded", "refunded total", "refund amount", "refunded"),
		column(columnDate, "Date", false, "created at", "created date (UTC)", "created (UTC)", "invoice created date", "created date", "created",
			"paid at", "transaction date", "payment date", "date time", "timestamp", "time"),
		column(columnEmail, "Customer's e-mail", false, "buyer email", "payer email", "email"),
		column(columnName, "Customer's name", false, "buyer name", "payer name", "card name"),
		column(columnLast4, "Last 4", false, "card last4"),
	}
}

// Format says how to read a source's statements.
type Format struct {
	sheet.Options
	// PaidStatuses and RefundedStatuses are the values, in any letter case, that mean paid and
	// refunded in full. OtherStatuses were confirmed to mean neither. Without a status column every row is paid.
	PaidStatuses     []string `json:"paid_statuses"`
	RefundedStatuses []string `json:"refunded_statuses"`
	OtherStatuses    []string `json:"other_statuses"`
	// TimeZone is the zone of times that state none.
	TimeZone string `json:"time_zone"`
	// Currency is the currency of rows that state none.
	Currency string `json:"currency,omitempty"`
}

// StatusColumn is the header of the status column; empty if there is none.
func (f Format) StatusColumn() string { return f.Mapping[columnStatus] }

// Meaning is what a status value says of a payment.
type Meaning string

// The meanings.
const (
	MeansPaid     Meaning = "paid"
	MeansRefunded Meaning = "refunded"
	MeansUnpaid   Meaning = "unpaid"
)

// MeaningOf returns what a status was confirmed to mean, or else a guess from its word.
// It is empty for a status that is neither confirmed nor a usual word.
func (f Format) MeaningOf(status string) Meaning {
	among := func(values ...string) bool {
		return slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, status) })
	}
	switch {
	case among(f.PaidStatuses...):
		return MeansPaid
	case among(f.RefundedStatuses...):
		return MeansRefunded
	case among(f.OtherStatuses...):
		return MeansUnpaid
	}
	switch strings.NewReplacer("_", " ", "-", " ").Replace(strings.ToLower(status)) {
	case "paid", "overpaid", "succeeded", "success", "successful", "completed", "complete", "settled", "finished", "captured", "partially refunded":
		return MeansPaid
	case "refunded":
		return MeansRefunded
	case "new", "created", "open", "unpaid", "pending", "wait", "waiting", "confirming", "processing", "sending", "expired", "failed",
		"declined", "rejected", "invalid", "dropped", "canceled", "cancelled", "underpaid", "partial", "partially paid":
		return MeansUnpaid
	}
	return ""
}

func (f *Format) confirm(status string, meaning Meaning) {
	lists := map[Meaning]*[]string{MeansPaid: &f.PaidStatuses, MeansRefunded: &f.RefundedStatuses, MeansUnpaid: &f.OtherStatuses}
	for listed, values := range lists {
		*values = slices.DeleteFunc(slices.Clone(*values), func(value string) bool { return strings.EqualFold(value, status) })
		if listed == meaning {
			*values = append(*values, status)
		}
	}
}

// Location is the zone that TimeZone names.
func (f Format) Location() (*time.Location, error) {
	zone, err := time.LoadLocation(f.TimeZone)
	if err != nil || f.TimeZone == "Local" {
		return nil, fault.New(fault.Invalid, "%.60q is not a time zone. Use a name such as UTC or Europe/Istanbul.", f.TimeZone)
	}
	return zone, nil
}

func (f Format) table(file *sheet.File, source *sources.Source) (_ *sheet.Table, err error) {
	if f.Zone, err = f.Location(); err != nil {
		return nil, err
	}
	if !slices.Contains([]sheet.Decimal{"", sheet.DecimalPoint, sheet.DecimalComma}, f.Decimal) ||
		!slices.Contains([]sheet.DateOrder{"", sheet.DayFirst, sheet.MonthFirst}, f.DateOrder) {
		return nil, fault.New(fault.Invalid, "decimal must be point or comma, and date_order day_first or month_first.")
	}
	if len(f.Currency) > payment.MaxCurrencyBytes {
		return nil, fault.New(fault.Invalid, "The currency must be a code such as USD.")
	}
	return file.Table(Columns(source), f.Options)
}

// report reads one row. It returns nil for a row with a negative amount, which is a refund, a fee or a payout.
func (f Format) report(row sheet.Row, source *sources.Source) (*payment.Report, error) {
	price, err := row.Money(columnAmount, columnCurrency)
	if err != nil || price.Amount.Sign() < 0 {
		return nil, err
	}
	price.Currency = cmp.Or(price.Currency, f.Currency)
	idColumn := columnPaymentID
	if source.Definition.KeyedByOrder {
		idColumn = columnOrderID
	}
	report := &payment.Report{Price: price, Status: row.Text(columnStatus), Details: readPayer(row)}
	var idErr, orderErr, refundErr, dateErr error
	report.PaymentID, idErr = row.ID(idColumn)
	report.OrderID, orderErr = row.ID(columnOrderID)
	report.RefundedTotal, refundErr = row.Amount(columnRefunded)
	report.CreatedAt, dateErr = row.Time(columnDate)
	if err := cmp.Or(idErr, orderErr, refundErr, dateErr, checkLengths(row, idColumn)); err != nil {
		return nil, err
	}
	report.RefundedTotal = report.RefundedTotal.Max(report.RefundedTotal.Neg())
	meaning := MeansPaid
	if f.StatusColumn() != "" {
		meaning = f.MeaningOf(report.Status)
	}
	if meaning != MeansUnpaid {
		report.State, report.FullyRefunded = payment.Paid, meaning == MeansRefunded
	}
	switch {
	case meaning == "" && report.Status == "":
		return nil, row.Invalid(columnStatus, "must hold the payment's status.")
	case meaning == "":
		return nil, row.Invalid(columnStatus, "is a status whose meaning is not confirmed. Say whether it means paid.")
	case meaning == MeansUnpaid:
	case report.PaymentID == "":
		return nil, row.Invalid(idColumn, "must hold the id of a paid payment. If the row is a total, delete it.")
	case !price.Amount.Known():
		return nil, row.Invalid(columnAmount, "must hold the amount of a paid payment.")
	case price.Currency == "":
		return nil, row.Invalid(columnAmount, "has no currency. Choose the currency column, or give the currency of rows that state none.")
	}
	return report, nil
}

// readPayer leaves out what it cannot use, since no row should fail for a detail.
func readPayer(row sheet.Row) (details payment.Details) {
	for kind, column := range map[payment.DetailKind]string{payment.Email: columnEmail, payment.Name: columnName, payment.Last4: columnLast4} {
		if text := row.Text(column); len(text) <= payment.MaxIDBytes {
			details = details.With(kind, text)
		}
	}
	return details
}

func checkLengths(row sheet.Row, idColumn string) error {
	for _, column := range []string{idColumn, columnOrderID, columnStatus} {
		if len(row.Text(column)) > payment.MaxIDBytes {
			return row.Invalid(column, "is longer than the limit of %d bytes.", payment.MaxIDBytes)
		}
	}
	if len(row.Text(columnCurrency)) > payment.MaxCurrencyBytes {
		return row.Invalid(columnCurrency, "is too long for the code of a currency.")
	}
	return nil
}
