package mercanpay

import (
	"cmp"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
)

type eventJSON struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Data struct {
		Invoice invoiceJSON `json:"invoice,omitzero"`
	} `json:"data"`
}

type invoiceJSON struct {
	ID         string         `json:"id"`
	Status     string         `json:"status"`
	OrderID    string         `json:"order_id,omitempty"`
	Token      string         `json:"token,omitempty"`
	Amount     payment.Amount `json:"amount,omitzero"`
	PriceUSD   payment.Amount `json:"price_usd,omitzero"`
	PaidAmount payment.Amount `json:"paid_amount,omitzero"`
	Address    string         `json:"address,omitempty"`
	TxHash     string         `json:"tx_hash,omitempty"`
	CreatedAt  time.Time      `json:"created_at"`
	PaidAt     time.Time      `json:"paid_at,omitzero"`
}

func statusOf(report payment.Report) string {
	switch report.State {
	case payment.Paid:
		if report.Overpaid.Sign() > 0 {
			return "overpaid"
		}
		return "paid"
	case payment.Underpaid:
		return "partial"
	case payment.Expired, payment.Cancelled:
		return string(report.State)
	default:
		return "pending"
	}
}

func writeInvoice(report payment.Report) invoiceJSON {
	invoice := invoiceJSON{
		ID: report.PaymentID, Status: statusOf(report), OrderID: report.OrderID,
		Token: report.Price.Currency, Amount: report.Price.Amount, PaidAmount: report.Received,
		Address: report.Address, TxHash: report.TxHash, CreatedAt: report.CreatedAt.UTC(), PaidAt: report.PaidAt.UTC(),
	}
	if report.State == payment.Paid {
		invoice.PaidAmount = report.Received.Or(report.Price.Amount.Add(report.Overpaid))
	}
	if report.Price.Currency == "USD" {
		invoice.Token, invoice.Amount, invoice.PriceUSD = cmp.Or(report.Coin, "USDT"), payment.Amount{}, report.Price.Amount
	}
	return invoice
}

func eventTypes(report payment.Report) []string {
	status := statusOf(report)
	if status == "pending" || report.TellsOfRefund() || len(report.Disputes) > 0 {
		return nil
	}
	return []string{"invoice." + status}
}

func (a *adapter) Sample(sample provider.Sample, secret string, now time.Time) (provider.Request, error) {
	sample = sample.Filled(now)
	eventType, err := sample.EventType(pingType, eventTypes(sample.Report))
	if err != nil {
		return provider.Request{}, err
	}
	event := eventJSON{ID: sample.EventID, Type: eventType}
	if !sample.Ping {
		event.Data.Invoice = writeInvoice(sample.Report)
	}
	return a.SignJSON(event, sample.EventID, secret, now)
}
