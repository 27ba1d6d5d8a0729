package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"
)

const (
	// payingSource is the one whose provider makes payouts.
	payingSource = "stripe"
	// payoutPercent of its sales are followed by a payout.
	payoutPercent = 2
	// arrived is the status of a payout that reaches the bank. The others end pending or failed.
	arrived = "paid"
)

// payout is money that leaves a provider's balance, in the currency of the sale that it follows. The zero payout is none.
type payout struct {
	amount cents
	status string
}

func planPayout(random *rand.Rand) payout {
	return payout{cents(1000 + random.IntN(500_000)), pick(random, []string{arrived, arrived, pending, failed})}
}

// payOut has the provider make a sale's payout, and finance upload the bank's line if it arrives. Only a run learns of the payout itself.
func (w *world) payOut(ctx context.Context, s sale) error {
	balance, id := w.gateways[s.source].Balance(), "po_"+s.paymentID
	made := balance.PayOutManually(id, s.currency, int64(s.payout.amount), time.Now())
	switch s.payout.status {
	case failed:
		balance.MarkFailed(id, time.Now(), "The account is closed.")
	case arrived:
		balance.MarkPaid(id)
		statement := fmt.Sprintf("Date,Amount,Currency,Description\n%s,%s,%s,STRIPE %s\n", made.Created.UTC().Format(time.DateOnly), s.payout.amount, s.currency, id)
		return w.insist(ctx, http.MethodPost, "/bank-statements?decimal=point&account=Main-"+s.currency, statement, nil)
	}
	return nil
}
