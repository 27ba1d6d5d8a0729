package templates

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/a-h/templ"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notes"
	"tallyhook/internal/notify"
	"tallyhook/internal/reports"
	"tallyhook/internal/support"
	"tallyhook/web/templates/kit"
)

// paymentMoment is one line of a payment's timeline.
type paymentMoment struct {
	kit.Moment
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
	arrival := paymentMoment{deliveryMoment(d), kit.Text(deliveryOutcome(d) + ". " + d.Reason)}
	moments := []paymentMoment{arrival}
	if d.RecheckedAt != nil {
		// Its decision came with the re-check, and on arrival it changed nothing.
		moments[0].Tone, moments[0].detail = decisionTone(d.OriginalDecision), kit.Text(kit.Humanize(d.OriginalDecision)+". "+d.OriginalReason)
		moments = append(moments, paymentMoment{kit.Moment{At: *d.RecheckedAt, Title: "Webhook re-checked", URL: address, Tone: arrival.Tone, Icon: kit.IconShield}, arrival.detail})
	}
	if d.ReplayedAt != nil {
		moments = append(moments, paymentMoment{kit.Moment{At: *d.ReplayedAt, Title: "Webhook " + replayName(d), URL: address, Icon: kit.IconRefresh}, kit.Text(d.ReplayReason)})
	}
	return moments
}

// deliveryMoment leaves out the type of a rejected delivery, which anyone could have written.
func deliveryMoment(d deliveries.Delivery) kit.Moment {
	moment := kit.Moment{At: d.ReceivedAt, Title: "Webhook " + kit.Shortened(d.Type, 60), URL: DeliveryAddress(d.ID), Tone: deliveryTone(d), Icon: kit.IconInbox}
	if d.Status == deliveries.Rejected {
		moment.Title = "Rejected webhook"
	}
	return moment
}

func paymentNoteMoment(note notes.Note) paymentMoment {
	if note.Kind == notes.Check {
		return paymentMoment{kit.Moment{At: note.At, Title: "Provider check by " + string(note.Actor), Tone: kit.Info, Icon: kit.IconRefresh}, kit.Text(note.Text)}
	}
	return paymentMoment{kit.Moment{At: note.At, Title: "Note by " + string(note.Actor), Icon: kit.IconNote}, paymentNoteText(note.Text)}
}

func paymentMismatchMoments(m *rules.Mismatch) []paymentMoment {
	address := MismatchAddress(m.ID)
	moments := []paymentMoment{{kit.Moment{At: m.OpenedAt, Title: fmt.Sprintf("Mismatch %d opened", m.ID), URL: address, Tone: kit.Warning, Icon: kit.IconFlag}, kit.Text(m.Summary)}}
	if m.State != rules.Open {
		title := fmt.Sprintf("Mismatch %d %s", m.ID, m.State)
		if m.State == rules.Approved || m.State == rules.Dismissed {
			title += " by " + m.ClosedBy
		}
		moments = append(moments, paymentMoment{kit.Moment{At: m.ClosedAt, Title: title, URL: address, Icon: kit.IconFlag}, kit.Text(m.Reason)})
	}
	return moments
}

func paymentEntryMoment(entry rules.Entry) paymentMoment {
	ways := map[rules.Via]string{
		rules.ViaWebhook: "a webhook", rules.ViaReplay: "a replay", rules.ViaOrder: "a change to its order", rules.ViaRun: fmt.Sprint("run ", entry.RunID),
		rules.ViaStatement: "a statement", rules.ViaCheck: "a check with the provider", rules.ViaApproval: "an admin's approval",
		rules.ViaHistory: "it was found to predate the source going live, so your app is not notified",
	}
	detail := "Booked after " + cmp.Or(ways[entry.Via], string(entry.Via))
	if entry.Confirmed {
		detail += "; the provider's API confirmed it"
	}
	if entry.Adjusts != "" {
		detail += ". It adjusts " + reports.Month(entry.Adjusts).Name() + ", which is closed"
	}
	moment := kit.Moment{At: entry.BookedAt, Title: kit.Humanize(entry.Kind) + " of " + kit.FormatMoney(entry.Money), Tone: entryTone(entry.Kind), Icon: kit.IconCard}
	if entry.Kind == rules.EntryRefund && entry.Money.Amount.Sign() > 0 {
		moment.Title = "Refund of " + kit.FormatMoney(entry.Money) + " reversed"
	}
	if entry.RunID != 0 {
		moment.URL = RunAddress(entry.RunID)
	}
	return paymentMoment{moment, kit.Text(detail + ".")}
}

// paymentAnnouncedAt dates a notification by the change that it announces. Its own
// time is the start of their shared transaction, which would put it first.
func paymentAnnouncedAt(history support.History, n notify.Notification) time.Time {
	const sameTransaction = 5 * time.Second
	var changes []time.Time
	switch n.Type {
	case rules.PaymentCredited, rules.PaymentRefunded, rules.PaymentRefundFailed, rules.PaymentDisputed, rules.PaymentReversed, rules.PaymentCorrected:
		for _, entry := range history.Entries {
			changes = append(changes, entry.BookedAt)
		}
	case rules.PaymentHeld:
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
	tone := kit.Waiting
	switch {
	case n.WasDelivered():
		tone = kit.Good
	case n.Orphaned:
		tone = kit.Neutral
	case n.Status == notify.Failed:
		tone = kit.Bad
	}
	title := fmt.Sprintf("Notification %s to %s", kit.Shortened(n.Type, 60), n.Destination)
	return paymentMoment{kit.Moment{At: at, Title: title, URL: NotificationAddress(n.ID), Tone: tone, Icon: kit.IconSend}, paymentNotificationDetail(n)}
}
