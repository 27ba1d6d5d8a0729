package support

import (
	"fmt"
	"slices"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
)

// news is how far one piece of news, a credit or a refund, has reached the shop.
type news struct {
	// delivered is set once a destination has taken it. A resend does not undo that, however it ends.
	delivered bool
	// lagging is a notification of it that a destination has yet to take, a failed one first.
	lagging *notify.Notification
	// orphaned is one that never will be taken, because its destination was removed.
	orphaned *notify.Notification
}

// creditNews goes by each destination's latest payment.credited. Where there is none, any forwarded event that says paid stands in.
func (c Case) creditNews() news {
	var latest, events []notify.Notification
	settled := map[string]bool{}
	for _, n := range slices.Backward(c.Notifications) {
		switch {
		case n.Forwarded && c.topicOf(n) == deliveries.PaidTopic:
			events = append(events, n)
		case n.Forwarded || settled[n.Destination]:
		case n.Type == rules.PaymentCredited:
			latest, settled[n.Destination] = append(latest, n), true
		case n.Type == rules.PaymentReversed:
			// What the destination heard before this is about a credit that has since been reinstated.
			settled[n.Destination] = true
		}
	}
	if isOwed(latest) {
		// A provider's handler gets nothing but events, whoever else is told.
		events = slices.DeleteFunc(events, func(n notify.Notification) bool { return !n.ForHandler })
	}
	for _, n := range events {
		if n.WasDelivered() || !slices.ContainsFunc(events, func(other notify.Notification) bool {
			return other.Destination == n.Destination && other.WasDelivered()
		}) {
			latest = append(latest, n)
		}
	}
	return newsOf(latest)
}

// refundNews goes by each destination's latest payment.refunded, or where there is none, by the latest forwarded event about a refund.
func (c Case) refundNews() news {
	latest := c.latestTo(func(n notify.Notification) bool { return !n.Forwarded && n.Type == rules.PaymentRefunded })
	if !isOwed(latest) {
		latest = c.latestTo(func(n notify.Notification) bool { return n.Forwarded && c.topicOf(n) == deliveries.RefundTopic })
	}
	return newsOf(latest)
}

// missedEvent is an event that a provider's handler has yet to take. It must have every one, since only it knows which of them it acts on.
func (c Case) missedEvent() *notify.Notification {
	return newsOf(slices.DeleteFunc(slices.Clone(c.Notifications), func(n notify.Notification) bool { return !n.Forwarded || !n.ForHandler })).lagging
}

// topicOf falls back, for an event that cannot be read again, on which one the books first had as paid.
func (c Case) topicOf(n notify.Notification) deliveries.Topic {
	topic, known := c.Topics[n.EventID]
	if !known && n.EventID == c.Payment.EventKey {
		return deliveries.PaidTopic
	}
	return topic
}

// latestTo returns each destination's latest notification among those that are wanted.
func (c Case) latestTo(wanted func(notify.Notification) bool) (latest []notify.Notification) {
	for _, n := range slices.Backward(c.Notifications) {
		if wanted(n) && !slices.ContainsFunc(latest, func(other notify.Notification) bool { return other.Destination == n.Destination }) {
			latest = append(latest, n)
		}
	}
	return latest
}

// isOwed reports whether any of the notifications was delivered, or still can be.
func isOwed(notifications []notify.Notification) bool {
	return slices.ContainsFunc(notifications, func(n notify.Notification) bool { return n.WasDelivered() || !n.Orphaned })
}

func newsOf(notifications []notify.Notification) (found news) {
	for _, n := range notifications {
		switch {
		case n.WasDelivered():
			found.delivered = true
		case n.Orphaned:
			found.orphaned = &n
		case found.lagging == nil || (n.Status == notify.Failed && found.lagging.Status != notify.Failed):
			found.lagging = &n
		}
	}
	return found
}

// resendable is the notification's id, unless a resend would be refused or would hasten nothing.
func resendable(n *notify.Notification) string {
	if !n.CanResend() || n.Paused || (n.Status == notify.Pending && n.Attempts == 0) {
		return ""
	}
	return n.ID
}

func deliveryAdvice(n *notify.Notification) string {
	switch {
	case n.Purged:
		return fmt.Sprintf("The event never reached destination %s, and its body is no longer stored. Update the order in the shop manually.", n.Destination)
	case n.Status == notify.Failed && n.Attempts == 0:
		return fmt.Sprintf("The notification was never sent to destination %s. Resend it.", n.Destination)
	case n.Status == notify.Failed:
		return fmt.Sprintf("Every attempt to reach destination %s failed. Resend the notification once the shop is working.", n.Destination)
	case n.Paused:
		return fmt.Sprintf("Destination %s is paused. The notification is sent when an admin resumes it.", n.Destination)
	case n.Attempts > 0:
		return fmt.Sprintf("The last attempt to reach destination %s failed, and it will be tried again. Resend to try now.", n.Destination)
	}
	return fmt.Sprintf("The notification is on its way to destination %s.", n.Destination)
}
