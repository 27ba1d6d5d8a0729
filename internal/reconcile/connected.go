package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/provider"
)

// readEveryAccount is the condition that a run passed over no connected account, and so can vouch for its window.
const readEveryAccount = `tally->>'unread_accounts' IS NULL`

// stageConnected stages the payments that the connected accounts made in a span. One that refuses the key is named and
// passed over. Any other failure is the API's, and ends the list as it would end the source's own.
func (j *job) stageConnected(ctx context.Context, since, until time.Time) (failure, err error) {
	accounts, err := j.connectedAccounts(ctx)
	if _, atProvider := errors.AsType[ledger.ProviderError](err); atProvider {
		return err, ctx.Err()
	}
	for _, account := range accounts {
		failure, err := j.stagePages(ctx, j.source.ConnectedLister().WithStore(account), since, until)
		if _, refused := errors.AsType[*provider.NoAccessError](failure); refused {
			failure, err = nil, j.passOver(ctx, account)
		}
		if failure != nil {
			return fmt.Errorf("in the connected account %s, %w", account, failure), err
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, err
}

// connectedAccounts returns those that are still to be read, and asks for them only once.
func (j *job) connectedAccounts(ctx context.Context) ([]string, error) {
	if j.accounts == nil {
		accounts, err := ledger.ConnectedAccounts(ctx, j.Pool, j.source)
		if err != nil {
			return nil, err
		}
		j.accounts, j.ConnectedAccounts = &accounts, int64(len(accounts))
	}
	return slices.Clone(*j.accounts), nil
}

// passOver counts and names an account that the run cannot read. An import that is taken up again may have named it already.
func (j *job) passOver(ctx context.Context, account string) error {
	*j.accounts = slices.DeleteFunc(*j.accounts, func(other string) bool { return other == account })
	reason := fmt.Sprintf("The connected account %s was not read, because the API key has no access to it. "+
		"If it has left your platform, add it to the source's connected accounts to leave out (former_accounts).", account)
	return j.step(ctx, func(tx pgx.Tx) error {
		var named bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM run_findings WHERE run_id = $1 AND outcome = 'unchecked' AND summary = $2)`, j.ID, reason).Scan(&named)
		if err != nil || named {
			return err
		}
		j.UnreadAccounts++
		return j.keep(ctx, tx, rules.Findings{Skipped: []rules.Skipped{{Reason: reason}}})
	})
}

// withConnected returns a capability of the source's own account, and then that of each connected one that can be read.
func withConnected[T any](ctx context.Context, j *job, own T) ([]T, error) {
	accounts, err := j.connectedAccounts(ctx)
	if _, atProvider := errors.AsType[ledger.ProviderError](err); atProvider {
		j.Cause, err = cmp.Or(j.Cause, sentence(listBrokeOff, err)), ctx.Err()
	}
	all := []T{own}
	for _, account := range accounts {
		if able, ok := j.source.ConnectedLister().WithStore(account).(T); ok {
			all = append(all, able)
		}
	}
	return all, err
}

func (r Run) connectedNotes() []string {
	switch {
	case r.UnreadAccounts > 0:
		return []string{fmt.Sprintf("%d of %s could not be read, so a payment there may have been missed. Each is named under Not checked.",
			r.UnreadAccounts, plural.Count(r.ConnectedAccounts, "connected account", "connected accounts"))}
	case r.ConnectedAccounts > 0:
		return []string{fmt.Sprintf("The run also read %s, whose money is not part of this source's balance.",
			plural.Count(r.ConnectedAccounts, "connected account", "connected accounts"))}
	}
	return nil
}
