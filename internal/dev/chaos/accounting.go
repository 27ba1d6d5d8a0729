package chaos

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"slices"
	"time"
)

// figure names a sum of money: a column of a source's balance, or a role in its journal.
type figure struct{ source, currency, name string }

func (f figure) String() string { return f.source + " " + f.currency + " " + f.name }

// figures holds exact sums. One that is missing is zero.
type figures map[figure]*big.Rat

func (all figures) get(f figure) *big.Rat {
	if all[f] == nil {
		return new(big.Rat)
	}
	return all[f]
}

func (all figures) add(f figure, amount *big.Rat) { all[f] = new(big.Rat).Add(all.get(f), amount) }

// accounting is what finance gets from the API at the end, and what the providers say that they hold.
type accounting struct {
	balances figures
	// differing names the balances that the product itself finds at odds with the provider's.
	differing []figure
	// journal has debits positive. unbalanced holds what each transaction that does not add up to zero leaves.
	journal    figures
	unbalanced figures
	// held is the simulated providers' own balances, under the name "closing".
	held figures
}

// readAccounting must be called before the servers are stopped.
func (w *world) readAccounting(ctx context.Context) (a accounting, err error) {
	a.held = figures{}
	for name, g := range w.gateways {
		for currency, amount := range g.Balance().At(time.Time{}) {
			a.held.add(figure{name, currency, "closing"}, cents(amount).exact())
		}
	}
	// The period is wide, since a trial may run past the end of a month.
	var balances struct{ Data []balanceRow }
	if err := w.insist(ctx, http.MethodGet, "/balances?from="+w.started.AddDate(0, 0, -30).Format(time.DateOnly), "", &balances); err != nil {
		return a, err
	}
	if err := a.addBalances(balances.Data); err != nil {
		return a, err
	}
	process := w.nodes[0].process.Load()
	if process == nil {
		return a, errDown
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	journal, err := process.Call(ctx, http.MethodGet, "/api/v1/exports/journal.csv", "")
	if err != nil {
		return a, err
	}
	return a, a.addJournal(journal)
}

type balanceRow struct {
	Source, Currency, Status                                            string
	Opening, Payments, Refunds, Disputes, Fees, Other, Payouts, Closing string
}

func (a *accounting) addBalances(rows []balanceRow) error {
	a.balances = figures{}
	for _, row := range rows {
		if row.Status == "differs" {
			a.differing = append(a.differing, figure{row.Source, row.Currency, "closing"})
		}
		for name, text := range map[string]string{
			"opening": row.Opening, "payments": row.Payments, "refunds": row.Refunds, "disputes": row.Disputes,
			"fees": row.Fees, "other": row.Other, "payouts": row.Payouts, "closing": row.Closing,
		} {
			amount, known := new(big.Rat).SetString(text)
			if !known {
				return fmt.Errorf("the balance of %s in %s has %q as its %s", row.Source, row.Currency, text, name)
			}
			a.balances.add(figure{row.Source, row.Currency, name}, amount)
		}
	}
	return nil
}

func (a *accounting) addJournal(export []byte) error {
	a.journal, a.unbalanced = figures{}, figures{}
	rows := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(export, []byte("\ufeff"))))
	header, err := rows.Read()
	for err == nil {
		var row []string
		if row, err = rows.Read(); err != nil {
			break
		}
		cell := func(name string) string { return row[slices.Index(header, name)] }
		debit, debitKnown := new(big.Rat).SetString("0" + cell("debit"))
		credit, creditKnown := new(big.Rat).SetString("0" + cell("credit"))
		if !debitKnown || !creditKnown {
			return fmt.Errorf("the journal has the row %q", row)
		}
		amount := debit.Sub(debit, credit)
		a.journal.add(figure{cell("source"), cell("currency"), cell("role")}, amount)
		transaction := figure{cell("source"), cell("currency"), cell("transaction_id")}
		if a.unbalanced.add(transaction, amount); a.unbalanced[transaction].Sign() == 0 {
			delete(a.unbalanced, transaction)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("read the journal: %w", err)
}
