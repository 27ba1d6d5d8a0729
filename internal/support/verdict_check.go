package support

import (
	"slices"
	"strings"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/notes"
)

// checkLasts is how long the provider's answer makes another check pointless. After that, the customer may well have paid.
const checkLasts = time.Hour

// lastCheck is the latest check that the provider answered, or nil.
func (c Case) lastCheck() *notes.Note {
	for _, note := range slices.Backward(c.Notes) {
		if note.Found != nil {
			return &note
		}
	}
	return nil
}

// recentAnswer says what a check found of a payment that is not paid here. It is empty if a new check might find more.
func (c Case) recentAnswer() string {
	check := c.lastCheck()
	if check == nil || c.Now.Sub(check.At) >= checkLasts {
		return ""
	}
	if slices.ContainsFunc(c.Deliveries, func(d deliveries.Delivery) bool {
		return d.Status != deliveries.Processed && d.ReceivedAt.After(check.At)
	}) {
		return ""
	}
	if !*check.Found {
		if c.Payment != nil && c.Payment.FirstSeenAt.After(check.At) {
			return ""
		}
		return "A check within the last hour found no payment with this id at the provider."
	}
	return "A check within the last hour found that the provider does not report it as paid."
}

func (c Case) howToCheck() string {
	if c.Uncheckable != "" {
		return "look it up in the provider's own dashboard"
	}
	return "check with the provider"
}

// adviseCheck finishes a sentence that begins with a condition, or gives the provider's recent answer instead.
func (c Case) adviseCheck(condition string) string {
	if answer := c.recentAnswer(); answer != "" {
		return answer
	}
	return condition + ", " + c.howToCheck() + "."
}

func (c Case) ifCustomerPaid() string {
	advice := c.adviseCheck("If the customer says that they paid")
	if c.recentAnswer() != "" && c.isStillOwed() {
		advice += " If the customer says that they paid, ask for the receipt or transaction hash and search for that."
	}
	return strings.TrimSpace(c.whyNotOwed() + " " + advice)
}

// unprocessed is the latest verified delivery that is not done, and so may hold news which the books lack.
func (c Case) unprocessed() *deliveries.Delivery {
	for _, d := range slices.Backward(c.Deliveries) {
		if d.Status == deliveries.Pending || d.Status == deliveries.Failed {
			return &d
		}
	}
	return nil
}

// lastIfRejected is the latest delivery if it was rejected, unless the provider has answered a check since.
func (c Case) lastIfRejected() *deliveries.Delivery {
	if len(c.Deliveries) == 0 {
		return nil
	}
	last := &c.Deliveries[len(c.Deliveries)-1]
	if check := c.lastCheck(); last.Status != deliveries.Rejected || (check != nil && !check.At.Before(last.ReceivedAt)) {
		return nil
	}
	return last
}
