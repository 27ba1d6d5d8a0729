package support

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/postgres"
)

// Settlement is what a payment added to the provider's balance, before any refund or dispute.
type Settlement struct {
	// The amounts are in Currency, which is the balance's.
	Gross, Fee, Net payment.Amount
	Currency        string
	// Rate is unknown unless the provider converted the payment, and says at what rate.
	Rate payment.Amount
	// Estimated is set when the fee follows from a published rate.
	Estimated bool
	// PayoutID is empty until a payout is known to have carried it.
	PayoutID string
	// Tax is unknown unless the provider keeps the tax and pays it on.
	Tax payment.Amount
}

// Movements are those of a payment and of its refunds and disputes, oldest first.
type Movements []payouts.Movement

// MovementsOf finds a payment's movements under any of its ids, since a file may name it by its charge.
func MovementsOf(ctx context.Context, db postgres.Querier, p *rules.Payment) (Movements, error) {
	found, err := payouts.MovementsOfPayment(ctx, db, p.Source, append(rules.Aliases(p.Facts.Report), p.PaymentID))
	if err != nil {
		return nil, fmt.Errorf("read the payment's movements: %w", err)
	}
	// Another payment may share an id with this one, such as that of their invoice, and its movements are its own.
	var others []string
	for _, m := range found {
		if m.PaymentID != p.PaymentID {
			others = append(others, m.PaymentID)
		}
	}
	owners, err := ledger.Identify(ctx, db, p.Source, others)
	return slices.DeleteFunc(found, func(m payouts.Movement) bool {
		return m.PaymentID != p.PaymentID && (owners[m.PaymentID] == nil || owners[m.PaymentID].Key != p.Key)
	}), err
}

// Settlement is nil until the payment's own movement has been read. It has several if, for one, only a part was captured.
func (all Movements) Settlement() (s *Settlement) {
	for _, m := range all {
		if m.Kind != payment.MovementPayment || (s != nil && m.Currency != s.Currency) {
			continue
		}
		if s == nil {
			s = &Settlement{Currency: m.Currency, Rate: m.Rate}
		}
		s.Gross, s.Fee, s.Net = s.Gross.Add(m.Gross), s.Fee.Add(m.Fee), s.Net.Add(m.Net())
		s.Estimated, s.PayoutID = s.Estimated || m.Estimated, cmp.Or(s.PayoutID, m.PayoutID)
	}
	for _, m := range all {
		if s != nil && m.Kind == payment.MovementOther && m.Type == payment.TaxType && m.RecordID == "" && m.Currency == s.Currency {
			s.Tax, s.Net = s.Tax.Sub(m.Net()), s.Net.Add(m.Net())
		}
	}
	return s
}

// whyUnsettled says why a paid payment has no movement.
func (s *Service) whyUnsettled(p *rules.Payment) string {
	switch source := s.sources.Cached().Find(p.Source); {
	case p.Facts.Test:
		return "Movements are not read for test payments."
	case p.Facts.Connected:
		return "Its money, fee and payout are the connected account's, and are no part of this source's balance."
	case source == nil:
		return "Its source has been removed."
	case source.Definition.AnnouncesMovements:
		return "Its fee comes with the webhook that completes it, or with a run that covers its date."
	case source.MovementLister() != nil:
		return "The next run that covers its date will fetch its fee and payout."
	default:
		return cmp.Or(source.Definition.BalanceNote, "The source has no API key, so its fees are known only from a statement file that lists them.")
	}
}
