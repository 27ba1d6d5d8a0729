package auth

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/netip"
	"time"
)

const (
	throttleWindow = 5 * time.Minute
	// Failures allowed in one window.
	failuresPerClient  = 10
	failuresPerAccount = 30
	failuresPerAddress = 100
	failuresPerCode    = 5
)

// ThrottledError refuses an attempt because too many have failed.
type ThrottledError struct {
	Wait time.Duration
}

func (e *ThrottledError) Error() string {
	return fmt.Sprintf("Too many attempts have failed. Try again in %.0f min.", math.Ceil(e.Wait.Minutes()))
}

// allowance is how often attempts with one key may fail in a window.
type allowance struct {
	key      string
	failures int
}

// throttled runs attempt unless an allowance is used up. The attempt is counted
// first and given back on success, so that parallel guesses gain nothing.
func (a *Accounts) throttled(ctx context.Context, allowances []allowance, attempt func() error) error {
	keys := make([][]byte, len(allowances))
	for i, allowance := range allowances {
		keys[i] = digest(allowance.key)
		var attempts int
		var wait time.Duration
		err := a.pool.QueryRow(ctx, `
			INSERT INTO sign_in_attempts AS old VALUES ($1, 1, now() + $2)
			ON CONFLICT (key_hash) DO UPDATE SET
				attempts = CASE WHEN old.expires_at > now() THEN old.attempts + 1 ELSE 1 END,
				expires_at = CASE WHEN old.expires_at > now() THEN old.expires_at ELSE excluded.expires_at END
			RETURNING attempts, expires_at - now()`, keys[i], throttleWindow).Scan(&attempts, &wait)
		if err != nil {
			return fmt.Errorf("count a sign-in attempt: %w", err)
		}
		if attempts > allowance.failures {
			return &ThrottledError{Wait: min(wait, throttleWindow)}
		}
	}
	if err := attempt(); err != nil {
		return err
	}
	for _, key := range keys {
		if _, err := a.pool.Exec(ctx, `UPDATE sign_in_attempts SET attempts = attempts - 1 WHERE key_hash = $1`, key); err != nil {
			return fmt.Errorf("give back a sign-in attempt: %w", err)
		}
	}
	return nil
}

// passwordAllowances gives a browser that has signed in as email before an
// allowance of its own, which nobody else's guesses can use up.
func (a *Accounts) passwordAllowances(r *http.Request, email string) []allowance {
	if browser := a.knownBrowser(r, email); browser != "" {
		return []allowance{{"browser " + browser, failuresPerClient}}
	}
	network := clientNetwork(r)
	return []allowance{
		{"address " + network, failuresPerAddress},
		{"client " + network + " " + email, failuresPerClient},
		{"account " + email, failuresPerAccount},
	}
}

// clientNetwork is the client's address, or its /64, since one IPv6 host has that many addresses.
func clientNetwork(r *http.Request) string {
	address := clientAddress(r)
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}

func clientAddress(r *http.Request) netip.Addr {
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil {
		return peer.Addr().Unmap()
	}
	address, _ := netip.ParseAddr(r.RemoteAddr) // A forwarded address has no port.
	return address.Unmap()
}
