package cryptomerchant

import (
	"cmp"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
)

type eventJSON struct {
	ID   string     `json:"id"`
	Type string     `json:"type"`
	Data objectJSON `json:"data,omitzero"`
}

// objectJSON is an invoice or a deposit.
type objectJSON struct {
	ID            string         `json:"id"`
	Status        string         `json:"status"`
	OrderID       string         `json:"order_id,omitempty"`
	CustomerID    string         `json:"customer_id,omitempty"`
	Amount        payment.Amount `json:"amount,omitzero"`
	NetAmount     payment.Amount `json:"net_amount,omitzero"`
	Currency      string         `json:"currency,omitempty"`
	Coin          string         `json:"coin,omitempty"`
	RequestedCoin string         `json:"requested_coin,omitempty"`
	PayAmount     payment.Amount `json:"pay_amount,omitzero"`
	NetworkFee    payment.Amount `json:"network_fee_amount,omitzero"`
	Received      payment.Amount `json:"received_amount,omitzero"`
	Overpaid      payment.Amount `json:"overpaid_amount,omitzero"`
	Refunded      payment.Amount `json:"refunded_amount,omitzero"`
	Address       string         `json:"address,omitempty"`
	TxHash        string         `json:"tx_hash,omitempty"`
	CreatedAt     time.Time      `json:"created_at"`
	PaidAt        time.Time      `json:"paid_at,omitzero"`
	ConfirmedAt   time.Time      `json:"confirmed_at,omitzero"`
}

func statusOf(report payment.Report) string {
	switch isDeposit := report.Kind == payment.Deposit; {
	case isDeposit && report.State == payment.Paid:
		return "confirmed"
	case isDeposit && report.State == payment.Failed:
		return "dropped"
	case isDeposit || report.State == payment.Failed:
		return "pending"
	case report.FullyRefunded:
		return "refunded"
	}
	return string(report.State)
}

func writeObject(report payment.Report) objectJSON {
	object := objectJSON{
		ID: report.PaymentID, Status: statusOf(report), CustomerID: report.Customer, Amount: report.Price.Amount,
		Address: report.Address, TxHash: report.TxHash, CreatedAt: report.CreatedAt.UTC(),
	}
	if report.Kind == payment.Deposit {
		object.Coin = cmp.Or(report.Price.Currency, report.Coin)
		object.NetAmount = report.Price.Amount.Sub(report.ProviderFee.Amount)
		object.ConfirmedAt = report.PaidAt.UTC()
		return object
	}
	object.OrderID, object.Currency, object.PaidAt = report.OrderID, report.Price.Currency, report.PaidAt.UTC()
	object.Coin, object.RequestedCoin = report.Coin, report.RequestedCoin
	object.PayAmount, object.NetworkFee, object.Received = report.Due, report.NetworkFee, report.Received
	object.Overpaid, object.Refunded = report.Overpaid, report.RefundedTotal
	return object
}

func eventTypes(report payment.Report) []string {
	switch status := statusOf(report); {
	case status == "pending" || len(report.Disputes) > 0:
		return nil
	case report.Kind == payment.Deposit && report.TellsOfRefund():
		return nil
	case report.Kind == payment.Deposit:
		return []string{"deposit." + status}
	case report.TellsOfRefund():
		return []string{"invoice.refunded"}
	default:
		return []string{"invoice." + status}
	}
}

func (a *adapter) Sample(sample provider.Sample, secret string, now time.Time) (provider.Request, error) {
	sample = sample.Filled(now)
	eventType, err := sample.EventType("test", eventTypes(sample.Report))
	if err != nil {
		return provider.Request{}, err
	}
	event := eventJSON{ID: sample.EventID, Type: eventType}
	if !sample.Ping {
		event.Data = writeObject(sample.Report)
	}
	request, err := a.SignJSON(event, sample.EventID, secret, now)
	if err != nil {
		return provider.Request{}, err
	}
	request.Header.Set("CM-Event-Id", sample.EventID)
	return request, nil
}
