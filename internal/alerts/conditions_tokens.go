package alerts

import (
	"context"
	"fmt"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/payment"
)

// tokenReminder is how long before a token expires people are told once more.
const tokenReminder = 3 * 24 * time.Hour

// tokens warns before a program loses its API token, since a shop would then fail to register its orders.
func (v *survey) tokens(ctx context.Context) error {
	tokens, err := auth.UsedTokensExpiring(ctx, v.db, v.now, v.now.Add(auth.ExpiryWarning))
	if err != nil || len(tokens) == 0 {
		return err
	}
	found := finding{Subject: Subject{Kind: TokensExpiring}, Description: Description{
		Title: "API tokens expire soon", Link: "/tokens",
		Detail: fmt.Sprintf("%s within 14 days. The next is %s, at %s. Give its program a new token, and revoke the old one.",
			counted(int64(len(tokens)), "token that has been used expires", "tokens that have been used expire"), tokens[0].Label(), v.clock(*tokens[0].ExpiresAt)),
	}}
	for _, token := range tokens {
		for _, notice := range []time.Duration{auth.ExpiryWarning, tokenReminder} {
			if due := token.ExpiresAt.Add(-notice); !due.After(v.now) {
				found.newest = payment.Latest(found.newest, due)
			}
		}
	}
	v.report(found)
	return nil
}

func (v *survey) tokensEnding(ctx context.Context, alert Alert) (Ending, error) {
	expired, err := auth.UsedTokensExpiring(ctx, v.db, alert.OpenedAt, v.now)
	if len(expired) == 0 {
		return fixed("The tokens that were about to expire have been revoked."), err
	}
	return closed("%s expired, and requests that still use an expired token are refused.", counted(int64(len(expired)), "token has", "tokens have")), err
}
