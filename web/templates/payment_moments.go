package templates

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/a-h/templ"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/notify"
	"tallyhook/internal/support"
)

// paymentMoment is one line of a payment's timeline.
type paymentMoment struct {
	Moment
	detail templ.Component
}

// paymentMoments is a payment's timeline, oldest first. At one instant, causes come before their effects.
func paymentMoments(history support.History) []paymentMoment {
	var moments []paymentMoment
	for _, d := range history.Deliveries {
		moments = append(moments, paymentDeliveryMoments(d)...)
	}
	for _, note := range history.Notes {
		moments = append(moments, paymentNoteMoment(note))
	}
	for _, m := range history.Mismatches {
		moments = append(moments, paymentMismatchMoments(m)...)
	}
	for _, entry := range history.Entries {
		moments = append(moments, paymentEntryMoment(entry))
	}
	for _, n := range history.Notifications {
		moments = append(moments, paymentNotificationMoment(n, paymentAnnouncedAt(history, n)))
	}
	slices.SortStableFunc(moments, func(a, b paymentMoment) int { return a.At.Compare(b.At) })
	return moments
}

func paymentDeliveryMoments(d deliveries.Delivery) []paymentMoment {
	address := DeliveryAddress(d.ID)
	moments := []paymentMoment{{
		Moment{At: d.ReceivedAt, Title: "Webhook " + shortened(d.Type, 60), URL: address, Tone: deliveryTone(d), Icon: IconInbox},
		Text(deliveryOutcome(d) + ". " + d.Reason),
	}}
	if d.ReplayedAt != nil {
		moments = append(moments, paymentMoment{Moment{At: *d.ReplayedAt, Title: "Webhook replayed", URL: address, Icon: IconRefresh}, Text(d.ReplayReason)})
	}
	return moments
}

func paymentNoteMoment(note ledger.Note) paymentMoment {
	if note.Kind == ledger.CheckNote {
		return paymentMoment{Moment{At: note.At, Title: "Provider check by " + string(note.Actor), Tone: Info, Icon: IconRefresh}, Text(note.Text)}
	}
	return paymentMoment{Moment{At: note.At, Title: "Note by " + string(note.Actor), Icon: IconNote}, paymentNoteText(note.Text)}
}

func paymentMismatchMoments(m *ledger.Mismatch) []paymentMoment {
	address := MismatchAddress(m.ID)
	moments := []paymentMoment{{Moment{At: m.OpenedAt, Title: fmt.Sprintf("Mismatch %d opened", m.ID), URL: address, Tone: Warning, Icon: IconFlag}, Text(m.Summary)}}
	if m.State != ledger.Open {
		title := fmt.Sprintf("Mismatch %d %s", m.ID, m.State)
		if m.State == ledger.Approved || m.State == ledger.Dismissed {
			title += " by " + string(m.ClosedBy)
		}
		moments = append(moments, paymentMoment{Moment{At: m.ClosedAt, Title: title, URL: address, Icon: IconFlag}, Text(m.Reason)})
	}
	return moments
}

func paymentEntryMoment(entry ledger.Entry) paymentMoment {
	ways := map[ledger.Via]string{
		ledger.ViaWebhook: "a webhook", ledger.ViaReplay: "a replay", ledger.ViaOrder: "a change to its order", ledger.ViaRun: fmt.Sprint("run ", entry.RunID),
		ledger.ViaStatement: "a statement", ledger.ViaCheck: "a check with the provider", ledger.ViaApproval: "an admin's approval",
	}
	detail := "Booked after " + cmp.Or(ways[entry.Via], string(entry.Via))
	if entry.Confirmed {
		detail += "; the provider's API confirmed it"
	}
	moment := Moment{At: entry.BookedAt, Title: Humanize(entry.Kind) + " of " + entry.Money.String(), Tone: entryTone(entry.Kind), Icon: IconCard}
	if entry.RunID != 0 {
		moment.URL = RunAddress(entry.RunID)
	}
	return paymentMoment{moment, Text(detail + ".")}
}

// paymentAnnouncedAt dates a notification by the change that it announces. Its own
// time is the start of their shared transaction, which would put it first.
func paymentAnnouncedAt(history support.History, n notify.Notification) time.Time {
	const sameTransaction = 5 * time.Second
	var changes []time.Time
	switch n.Type {
	case notify.PaymentCredited, notify.PaymentRefunded, notify.PaymentReversed, notify.PaymentCorrected:
		for _, entry := range history.Entries {
			changes = append(changes, entry.BookedAt)
		}
	case notify.PaymentHeld:
		for _, m := range history.Mismatches {
			changes = append(changes, m.OpenedAt)
		}
	}
	for _, at := range changes {
		if !at.Before(n.CreatedAt) && at.Sub(n.CreatedAt) < sameTransaction {
			return at
		}
	}
	return n.CreatedAt
}

func paymentNotificationMoment(n notify.Notification, at time.Time) paymentMoment {
	tones := map[notify.Status]Tone{notify.Pending: Waiting, notify.Delivered: Good, notify.Failed: Bad}
	title := fmt.Sprintf("Notification %s to %s", shortened(n.Type, 60), n.Destination)
	return paymentMoment{Moment{At: at, Title: title, URL: NotificationAddress(n.ID), Tone: tones[n.Status], Icon: IconSend}, paymentNotificationDetail(n)}
}
