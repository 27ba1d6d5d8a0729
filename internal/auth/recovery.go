package auth

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const (
	recoveryCodeCount = 8
	// 80 bits, too many to search through even with the hash in hand.
	recoveryCodeLength = 16
)

// RenewRecoveryCodes replaces the user's recovery codes.
func (a *Accounts) RenewRecoveryCodes(r *http.Request, who Principal, password string) (codes []string, err error) {
	ctx := r.Context()
	err = a.withPassword(r, who, password, func(tx pgx.Tx, user User) error {
		if !user.TOTP {
			return fault.New(fault.Conflict, "Turn two-step sign-in on first.")
		}
		if codes, err = replaceRecoveryCodes(ctx, tx, user.ID); err != nil {
			return err
		}
		return user.record(ctx, tx, audit.Action{Actor: user.actor(), Name: "user.renew_recovery_codes"})
	})
	return codes, err
}

func replaceRecoveryCodes(ctx context.Context, tx pgx.Tx, userID int64) ([]string, error) {
	codes, hashes := make([]string, recoveryCodeCount), make([][]byte, recoveryCodeCount)
	for i := range codes {
		code := strings.ToLower(rand.Text()[:recoveryCodeLength])
		codes[i], hashes[i] = strings.Join([]string{code[:4], code[4:8], code[8:12], code[12:]}, "-"), digest(code)
	}
	_, err := tx.Exec(ctx, `
		WITH dropped AS (DELETE FROM recovery_codes WHERE user_id = $1)
		INSERT INTO recovery_codes SELECT $1, unnest($2::bytea[])`, userID, hashes)
	if err != nil {
		return nil, fmt.Errorf("store recovery codes: %w", err)
	}
	return codes, nil
}

func useRecoveryCode(ctx context.Context, tx pgx.Tx, userID int64, code string) error {
	_, err := postgres.One(ctx, tx, pgx.RowTo[bool], fault.At("code", fault.New(fault.Invalid, "That recovery code is wrong or has been used.")),
		`DELETE FROM recovery_codes WHERE user_id = $1 AND code_hash = $2 RETURNING true`, userID, digest(code))
	return err
}
