package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/postgres"
)

const (
	// In each failureWindow, the first failureEntries failures of one account and method get an audit entry
	// each, and the rest share one. Accounts are counted apart, so a flood at one hides nothing about another.
	failureWindow    = time.Hour
	failureEntries   = 5
	failureAddresses = 10
	failureTimeout   = 5 * time.Second

	// FailureAction is the action of the audit entries for failed sign-ins.
	FailureAction = "user.sign_in_failed"
	// unknownUser is the one subject of all attempts that name no user. What was typed is never stored, since it may be a password.
	unknownUser = "unknown user"
)

// The ways of proving who one is, as the audit log names them.
const (
	byPassword        = "password"
	byCode            = "two-step code"
	byRecoveryCode    = "recovery code"
	bySSO             = "single sign-on"
	byCurrentPassword = "current password"
)

// failures is the state of an audit entry for one or more failed attempts.
type failures struct {
	Subject  string `json:"-"`
	Method   string `json:"method"`
	Failures int64  `json:"failures"`
	// Throttled is how many of the failures were refused without being checked.
	Throttled int64      `json:"throttled,omitempty"`
	Addresses []string   `json:"addresses"`
	FirstAt   *time.Time `json:"first_at,omitempty"`
	LastAt    *time.Time `json:"last_at,omitempty"`
}

// auditFailure audits the outcome of an attempt to prove that one is email, if it is a refusal, and returns that outcome.
func (a *Accounts) auditFailure(r *http.Request, email, method string, outcome error) error {
	failure := failures{Subject: unknownUser, Method: method, Failures: 1, Addresses: []string{clientAddress(r).String()}}
	reason := fault.Message(outcome)
	if _, throttled := errors.AsType[*ThrottledError](outcome); throttled {
		failure.Throttled, reason = 1, "Too many attempts have failed."
	} else if fault.KindOf(outcome) == fault.Internal {
		return outcome
	}
	// A client must not stay out of the log by hanging up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), failureTimeout)
	defer cancel()
	err := pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		user, err := findUser(ctx, tx, "email = $1", email)
		if err == nil {
			failure.Subject = user.subject()
		} else if fault.KindOf(err) != fault.NotFound {
			return err
		}
		if user.Disabled {
			reason = "The user is disabled."
		}
		return countFailure(ctx, tx, failure, reason)
	})
	if err != nil {
		return fmt.Errorf("audit a failed sign-in: %w", err)
	}
	return outcome
}

func countFailure(ctx context.Context, tx pgx.Tx, failure failures, reason string) error {
	err := closeFailureWindows(ctx, tx, "subject = $1 AND method = $2 AND started_at < now() - $3::interval", failure.Subject, failure.Method, failureWindow)
	if err != nil {
		return err
	}
	var entries int
	err = tx.QueryRow(ctx, `
		INSERT INTO failed_sign_ins AS old (subject, method, entries) VALUES ($1, $2, 1)
		ON CONFLICT (subject, method) DO UPDATE SET entries = least(old.entries, $3) + 1 RETURNING entries`,
		failure.Subject, failure.Method, failureEntries).Scan(&entries)
	if err != nil {
		return err
	}
	if entries <= failureEntries {
		return audit.Record(ctx, tx, failure.action(reason))
	}
	_, err = tx.Exec(ctx, `
		UPDATE failed_sign_ins SET failures = failures + 1, throttled = throttled + $3, first_at = least(first_at, now()), last_at = greatest(last_at, now()),
			addresses = CASE WHEN addresses @> $4 OR cardinality(addresses) >= $5 THEN addresses ELSE addresses || $4 END
		WHERE subject = $1 AND method = $2`, failure.Subject, failure.Method, failure.Throttled, failure.Addresses, failureAddresses)
	return err
}

// closeFailureWindows ends the counts that meet condition, with an entry for the failures that have none yet.
func closeFailureWindows(ctx context.Context, tx pgx.Tx, condition string, args ...any) error {
	closed, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[failures], `
		WITH closed AS (DELETE FROM failed_sign_ins WHERE `+condition+` RETURNING *)
		SELECT subject, method, failures, throttled, addresses, first_at, last_at FROM closed WHERE failures > 0`, args...)
	if err != nil {
		return fmt.Errorf("close the counts of failed sign-ins: %w", err)
	}
	actions := make([]audit.Action, len(closed))
	for i, rest := range closed {
		actions[i] = rest.action(fmt.Sprintf("%s after the first %d in one hour.", plural.Count(rest.Failures, "more failure", "more failures"), failureEntries))
	}
	return audit.Record(ctx, tx, actions...)
}

func (f failures) action(reason string) audit.Action {
	return audit.Action{Actor: audit.Anonymous, Name: FailureAction, Subject: f.Subject, Reason: reason, After: f}
}

// FailedSignIns is how many attempts have failed lately, counting those that have no audit entry yet.
type FailedSignIns struct {
	// Subject is that of the audit entries.
	Subject  string
	Failures int64
}

// RecentFailures returns the failures of the last 24 hours for each subject, most first.
func (a *Accounts) RecentFailures(ctx context.Context) ([]FailedSignIns, error) {
	return postgres.Collect(ctx, a.pool, pgx.RowToStructByName[FailedSignIns], `
		SELECT subject, sum(failures)::bigint AS failures FROM (
			SELECT subject, (after->>'failures')::bigint AS failures FROM audit_entries WHERE action = $1 AND at > now() - interval '24 hours'
			UNION ALL
			SELECT subject, failures FROM failed_sign_ins WHERE failures > 0) counted
		GROUP BY subject ORDER BY 2 DESC, 1`, FailureAction)
}
