package support

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notes"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

// Checked is what a check with the provider found.
type Checked struct {
	// Key holds the id under which webhooks name the payment, which may not be the one asked for.
	rules.Key
	Found bool
	// Sentence says what the provider answered and what that changed.
	Sentence string
}

func whyUncheckable(source *sources.Source) string {
	if source == nil {
		return "The source has been removed, so payments cannot be checked with its provider."
	}
	if _, hasAPI := source.Adapter.(provider.Fetcher); !hasAPI {
		return fmt.Sprintf("The provider of %s has no API that returns a payment, so payments cannot be checked with it.", source.Name)
	}
	if !source.HasAPIKey {
		return fmt.Sprintf("Source %s has no API key, so payments cannot be checked with its provider. An admin can add one.", source.Name)
	}
	return ""
}

// Check fetches one payment, on record here or not, and applies the answer as a
// run would. Whether or not the provider answers, the payment's timeline and the audit log tell of it.
func (s *Service) Check(ctx context.Context, actor audit.Actor, key rules.Key) (Checked, error) {
	if strings.TrimSpace(key.PaymentID) == "" || len(key.PaymentID) > payment.MaxIDBytes {
		return Checked{}, fault.At("payment_id", fault.New(fault.Invalid, "Enter a payment id of up to %d bytes.", payment.MaxIDBytes))
	}
	source, err := s.sources.Get(ctx, key.Source)
	if err != nil {
		return Checked{}, err
	}
	if reason := whyUncheckable(source); reason != "" {
		return Checked{}, fault.New(fault.Conflict, "%s", reason)
	}
	record, err := s.ledger.Fetch(ctx, source, provider.Lookup{PaymentID: key.PaymentID})
	if failure, atProvider := errors.AsType[ledger.ProviderError](err); atProvider {
		return Checked{}, s.noteFailure(ctx, actor, key, failure)
	}
	if err != nil {
		return Checked{}, err
	}
	causes, err := deliveries.Causes(ctx, s.pool, source.Name, []string{record.PaymentID})
	if err != nil {
		return Checked{}, err
	}
	record.Cause = causes[record.PaymentID]
	checked := Checked{Key: rules.Key{Source: source.Name, PaymentID: record.PaymentID}, Found: record.Report != nil}
	var hint string
	if !checked.Found {
		if hint, err = s.idHint(ctx, source, key.PaymentID); err != nil {
			return Checked{}, err
		}
	}
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		findings, err := s.ledger.Compare(ctx, tx, rules.Comparison{Source: source.Name, Via: rules.ViaCheck, Records: []rules.Record{record}})
		if err != nil {
			return err
		}
		checked.Sentence = strings.TrimSpace(describeAnswer(record.Report) + " " + describeFindings(findings) + " " + hint)
		note := notes.Note{Key: checked.Key, Kind: notes.Check, Actor: actor, Text: checked.Sentence, At: record.ReadAt}
		if len(findings.Skipped) == 0 {
			note.Found = &checked.Found
		}
		return s.notes.Write(ctx, tx, note)
	})
	return checked, err
}

// idHint says why the provider may not know an id, where that is likely to be an order's.
func (s *Service) idHint(ctx context.Context, source *sources.Source, id string) (string, error) {
	recorded, err := ledger.FindPayments(ctx, s.pool, []rules.Key{{Source: source.Name, PaymentID: id}})
	if err != nil || len(recorded) > 0 || source.Definition.KeyedByOrder {
		return "", err
	}
	payments, _, err := ledger.PaymentsTiedTo(ctx, s.pool, []string{id})
	if err != nil {
		return "", err
	}
	if len(payments) > 0 {
		newest := payments[len(payments)-1]
		return fmt.Sprintf("%s is an order id, not a payment id. That order has payment %s at source %s.", id, newest.PaymentID, newest.Source), nil
	}
	registered, err := ledger.FindOrders(ctx, s.pool, []string{id})
	if order, found := registered[id]; found && order.PaymentID != "" && order.PaymentID != id {
		return fmt.Sprintf("%s is an order id, not a payment id. That order names payment %s.", id, order.PaymentID), err
	} else if found && order.PaymentID == "" {
		return id + " is an order id, not a payment id. Find the payment in the provider's dashboard, and check the id that it has there.", err
	}
	return "Make sure that this is the provider's payment id, not an order id.", err
}

// noteFailure returns the fault to show.
func (s *Service) noteFailure(ctx context.Context, actor audit.Actor, key rules.Key, failure error) error {
	problem := fault.New(fault.Unavailable, "The check with the provider failed: %.500s. Nothing was changed.", strings.TrimSuffix(failure.Error(), "."))
	if errors.Is(failure, provider.ErrCannotLookUp) {
		problem = fault.New(fault.Conflict, "The provider's API cannot look up this id, which does not prove that it is unpaid. "+
			"If the provider has another id for the payment, put that in the order as its payment id and check again.")
	}
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		return s.notes.Write(ctx, tx, notes.Note{Key: key, Kind: notes.Check, Actor: actor, Text: problem.Error()})
	})
	return cmp.Or(err, problem)
}

func describeAnswer(report *payment.Report) string {
	switch {
	case report == nil:
		return "The provider has no such payment."
	case report.State == "" && !report.FullyRefunded:
		return fmt.Sprintf("The provider gives the status %q, which does not say whether it is paid.", report.Status)
	case report.Price.Amount.Known():
		return fmt.Sprintf("The provider reports it as %s, for %s.", report.Shown(), report.Price)
	}
	return fmt.Sprintf("The provider reports it as %s.", report.Shown())
}

func describeFindings(findings rules.Findings) string {
	var sentences []string
	for _, entry := range findings.Entries {
		if entry.Kind == rules.EntryCredit {
			sentences = append(sentences, "It is now credited.")
		} else {
			sentences = append(sentences, fmt.Sprintf("A %s of %s is booked.", entry.Kind, entry.Money))
		}
	}
	for _, m := range findings.Mismatches {
		if m.State == rules.Open {
			sentences = append(sentences, fmt.Sprintf("Mismatch %d is open for an admin.", m.ID))
		}
	}
	for _, m := range findings.Dismissed {
		sentences = append(sentences, fmt.Sprintf("The difference in dismissed mismatch %d remains.", m.ID))
	}
	if len(findings.Skipped) > 0 {
		sentences = append(sentences, "The payment changed here during the check, so the provider's response was not used. Check again.")
	}
	for _, m := range findings.Cleared {
		sentences = append(sentences, fmt.Sprintf("Mismatch %d is cleared.", m.ID))
	}
	return cmp.Or(strings.Join(sentences, " "), "Nothing was booked.")
}
