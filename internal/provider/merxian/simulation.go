package merxian

import (
	"time"

	"tallyhook/internal/provider"
)

// simulation makes up a signature scheme, a unit and retry gaps: Merxian publishes none.
func simulation() provider.Simulation {
	return provider.Simulation{
		EventTypes: eventTypes,
		RetryGaps:  []time.Duration{time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour},
		Settings: map[string]string{
			"signature_header": "X-Simulated-Signature", "signature_separator": "comma", "signature_prefix": "v1=",
			"timestamp_prefix": "t=", "signed_text": "{timestamp}.{body}", "amount_unit": "minor",
		},
	}
}
