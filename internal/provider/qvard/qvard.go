// Package qvard is the adapter for Qvard, whose webhook holds only the
// merchant's own id and a status.
package qvard

import (
	"crypto/sha256"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
	"tallyhook/internal/provider/signature"
)

const defaultBaseURL = "https://api.qvard.com"

// Definition describes Qvard.
func Definition() provider.Definition {
	return provider.Definition{
		Name: "qvard", Title: "Qvard", DefaultAPIBaseURL: defaultBaseURL, KeyedByOrder: true,
		New: newAdapter, Simulation: simulation(),
		BalanceNote: "Qvard's guide describes no way to read fees, payouts or the balance. " +
			"Take them from its dashboard (the cabinet), or upload a statement that includes them.",
	}
}

type adapter struct {
	signature.Scheme
	api *remote.Client
}

func newAdapter(config provider.Config) (provider.Adapter, error) {
	if _, err := config.ReadSettings(nil); err != nil {
		return nil, err
	}
	api, err := remote.New(config, defaultBaseURL, remote.Bearer(config.APIKey))
	if err != nil {
		return nil, err
	}
	// Qvard publishes neither the digest's encoding nor whether it has a prefix.
	scheme := signature.OfBody("X-Qvard-Signature", sha256.New)
	scheme.Encoding, scheme.OptionalPrefix = signature.HexOrBase64, "sha256="
	return &adapter{Scheme: scheme, api: api}, nil
}

var states = map[string]payment.State{
	"wait":      payment.Pending,
	"partial":   payment.Underpaid,
	"completed": payment.Paid,
	"rejected":  payment.Failed,
}

func (a *adapter) Parse(request provider.Request) (provider.Event, error) {
	body := payload.ReadObject(request.Body)
	id, status := body.ID("id"), body.ID("status")
	event := provider.Event{Type: status}
	if id != "" {
		event.Key = payload.Key(id, status)
	}
	if state := states[status]; state == "" {
		event.Ignored = payload.UnusedType
	} else {
		event.Report = payment.Report{PaymentID: id, OrderID: id, State: state, Status: status}
		event.Incomplete = true
	}
	return body.Finish(event, request.Body)
}
