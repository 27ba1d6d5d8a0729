package qvard

import (
	"cmp"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
)

type eventJSON struct {
	ID     string `json:"id"`
	Status string `json:"status"`
}

func eventTypes(report payment.Report) []string {
	if report.State != payment.Paid || report.TellsOfRefund() || len(report.Disputes) > 0 {
		return nil
	}
	return []string{"completed"}
}

// Sample puts the order id in the webhook, as Qvard does, or else the payment id.
func (a *adapter) Sample(sample provider.Sample, secret string, now time.Time) (provider.Request, error) {
	sample = sample.Filled(now)
	status, err := sample.EventType("test", eventTypes(sample.Report))
	if err != nil {
		return provider.Request{}, err
	}
	event := eventJSON{ID: cmp.Or(sample.Report.OrderID, sample.Report.PaymentID), Status: status}
	return a.SignJSON(event, sample.EventID, secret, now)
}
