package custom

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
)

// simulation plays a provider that follows Standard Webhooks and the default mapping.
func simulation() provider.Simulation {
	return provider.Simulation{
		EventTypes: func(report payment.Report) []string {
			for _, setting := range meaningSettings {
				if setting.meaning == meaningOf(report) {
					return split(setting.values)[:1]
				}
			}
			return nil
		},
		RetryGaps: []time.Duration{
			5 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 5 * time.Hour,
			10 * time.Hour, 14 * time.Hour, 20 * time.Hour, 24 * time.Hour,
		},
	}
}

func meaningOf(report payment.Report) meaning {
	switch {
	case len(report.Disputes) > 0:
		return meaning{dispute: provider.Sample{Report: report}.LatestDispute().Status}
	case report.TellsOfRefund():
		return meaning{refund: true, full: report.FullyRefunded}
	}
	return meaning{state: report.State}
}

// draft is a request being laid out by the source's mapping.
type draft struct {
	paths  map[string]string
	header http.Header
	body   payload.Tree
}

func (d *draft) setText(setting, text string) {
	if name, isHeader := strings.CutPrefix(d.paths[setting], headerPrefix); !isHeader {
		d.body.SetText(d.paths[setting], text)
	} else if text != "" {
		d.header.Set(name, text)
	}
}

func (d *draft) setNumber(setting string, number json.Number) {
	if strings.HasPrefix(d.paths[setting], headerPrefix) {
		d.setText(setting, number.String())
	} else {
		d.body.SetNumber(d.paths[setting], number)
	}
}

func (a *adapter) Sample(sample provider.Sample, secret string, now time.Time) (provider.Request, error) {
	sample = sample.Filled(now)
	var words []string
	if word := a.words[meaningOf(sample.Report)]; word != "" {
		words = append(words, word)
	}
	word, err := sample.EventType("test.ping", words)
	if err != nil {
		return provider.Request{}, err
	}
	event := &draft{paths: a.paths, header: http.Header{}}
	at := sample.EventTime().UTC().Format(time.RFC3339)
	event.body.SetText("timestamp", at)
	event.setText("time_path", at)
	event.setText("event_id_path", sample.EventID)
	eventType, status := word, word
	switch {
	case a.byStatus && len(a.onlyTypes) > 0:
		eventType = a.onlyTypes[0]
	case !a.byStatus && a.paths["type_path"] != "":
		status = word[strings.LastIndex(word, ".")+1:]
	}
	event.setText("status_path", status)
	event.setText("type_path", eventType)
	if !sample.Ping {
		a.writeReport(event, sample)
	}
	request, err := a.SignJSON(&event.body, sample.EventID, secret, now)
	if err != nil {
		return provider.Request{}, err
	}
	maps.Copy(request.Header, event.header)
	return request, nil
}

func (a *adapter) writeReport(event *draft, sample provider.Sample) {
	report, currency := sample.Report, sample.Report.Price.Currency
	event.setText("payment_id_path", report.PaymentID)
	event.setText("order_id_path", report.OrderID)
	event.setText("customer_path", report.Customer)
	for _, detail := range detailSettings {
		event.setText(detail.Name, report.Details.Best(detail.kind))
	}
	event.setText("currency_path", currency)
	event.setNumber("amount_path", a.unit.Write(report.Price.Amount, currency))
	dispute := sample.LatestDispute()
	event.setText("dispute_id_path", dispute.ID)
	event.setNumber("dispute_amount_path", a.unit.Write(dispute.Amount, currency))
	if !report.TellsOfRefund() {
		return
	}
	refund := sample.LatestRefund()
	if a.paths["refund_id_path"] == "" {
		refund.Amount = report.RefundedTotal
	}
	event.setText("refund_id_path", refund.ID)
	event.setNumber("refund_amount_path", a.unit.Write(refund.Amount, currency))
}
