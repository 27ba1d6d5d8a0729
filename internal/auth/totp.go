package auth

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base32"
	"fmt"
	"image/png"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/pquerna/otp/hotp"
	"github.com/pquerna/otp/totp"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const (
	totpSecretBytes = 20
	totpStepSeconds = 30
	qrCodePixels    = 400
)

// Enrolment is what an authenticator app needs.
type Enrolment struct {
	// Secret is in base32, for typing in.
	Secret string
	// QRCode is a PNG image.
	QRCode []byte
}

func totpLabel(userID int64) string { return "totp of user " + strconv.FormatInt(userID, 10) }

func wrongCode() error {
	return fault.At("code", fault.New(fault.Invalid, "That code is wrong or has been used. Wait for the next one, and check that your phone's clock is right."))
}

// BeginTOTP makes a secret, which has no effect until ConfirmTOTP.
func (a *Accounts) BeginTOTP(r *http.Request, who Principal, password string) error {
	ctx := r.Context()
	return a.withPassword(r, who, password, func(tx pgx.Tx, user User) error {
		if user.TOTP {
			return fault.New(fault.Conflict, "Two-step sign-in is already on.")
		}
		secret := make([]byte, totpSecretBytes)
		_, _ = rand.Read(secret) // It never fails.
		_, err := tx.Exec(ctx, `UPDATE users SET totp_secret = $2, totp_step = 0 WHERE id = $1`, user.ID, a.keys.Seal(totpLabel(user.ID), secret))
		return err
	})
}

// Enrolment shows the secret between BeginTOTP and ConfirmTOTP, and never after.
func (a *Accounts) Enrolment(ctx context.Context, who Principal) (Enrolment, error) {
	secret, err := a.totpSecret(ctx, a.pool, who.UserID, false)
	if err != nil {
		return Enrolment{}, err
	}
	key, err := totp.Generate(totp.GenerateOpts{Issuer: "Tallyhook", AccountName: who.Name, Secret: secret})
	if err != nil {
		return Enrolment{}, fmt.Errorf("describe the TOTP key: %w", err)
	}
	picture, err := key.Image(qrCodePixels, qrCodePixels)
	if err != nil {
		return Enrolment{}, fmt.Errorf("draw the QR code: %w", err)
	}
	var encoded bytes.Buffer
	err = png.Encode(&encoded, picture)
	return Enrolment{Secret: key.Secret(), QRCode: encoded.Bytes()}, err
}

// ConfirmTOTP turns two-step sign-in on if the app's code is right, ends other sign-ins, and returns the recovery codes.
func (a *Accounts) ConfirmTOTP(r *http.Request, who Principal, code string) (recoveryCodes []string, err error) {
	ctx := r.Context()
	err = a.changeUser(ctx, who.UserID, func(tx pgx.Tx, user User) error {
		if err := a.useTOTPCode(ctx, tx, user.ID, false, foldCode(code)); err != nil {
			return err
		}
		if recoveryCodes, err = replaceRecoveryCodes(ctx, tx, user.ID); err != nil {
			return err
		}
		// A link from before would turn it off again.
		if _, err := cancelLinks(ctx, tx, user.actor(), "The user turned two-step sign-in on.", "user_id = $1", user.ID); err != nil {
			return err
		}
		return a.endOtherSignIns(r, tx, user, "user.enable_two_step")
	})
	return recoveryCodes, err
}

// DisableTOTP turns two-step sign-in off.
func (a *Accounts) DisableTOTP(r *http.Request, who Principal, password string) error {
	ctx := r.Context()
	return a.withPassword(r, who, password, func(tx pgx.Tx, user User) error {
		_, err := tx.Exec(ctx, `
			WITH dropped AS (DELETE FROM recovery_codes WHERE user_id = $1)
			UPDATE users SET totp_secret = NULL, totp_enabled = false WHERE id = $1`, user.ID)
		if err != nil || !user.TOTP {
			return err
		}
		return user.record(ctx, tx, audit.Action{Actor: user.actor(), Name: "user.disable_two_step"})
	})
}

// SubmitCode completes a sign-in with a code from the app or a recovery code.
func (a *Accounts) SubmitCode(w http.ResponseWriter, r *http.Request, code string) error {
	ctx, code := r.Context(), foldCode(code)
	user, err := a.signedInUser(r, true)
	if err != nil {
		return err
	}
	if user.ID == 0 || !user.TOTP {
		return fault.New(fault.Invalid, "This sign-in has timed out. Start again with your password.")
	}
	method := byCode
	if len(code) == recoveryCodeLength {
		method = byRecoveryCode
	}
	err = a.throttled(ctx, []allowance{{"code " + user.Email, failuresPerCode}}, func() error {
		return a.startSignIn(w, r, method, func(tx pgx.Tx) (User, bool, error) {
			if len(code) == recoveryCodeLength {
				return user, false, useRecoveryCode(ctx, tx, user.ID, code)
			}
			return user, false, a.useTOTPCode(ctx, tx, user.ID, true, code)
		})
	})
	return a.auditFailure(r, user.Email, method, err)
}

// useTOTPCode accepts the code of this time step or the one on either side, if it is later than the last one used.
func (a *Accounts) useTOTPCode(ctx context.Context, tx pgx.Tx, userID int64, enabled bool, code string) error {
	secret, err := a.totpSecret(ctx, tx, userID, enabled)
	if err != nil {
		return err
	}
	now := time.Now().Unix() / totpStepSeconds
	for step := now - 1; step <= now+1; step++ {
		expected, err := hotp.GenerateCode(base32.StdEncoding.EncodeToString(secret), uint64(step))
		if err != nil {
			return fmt.Errorf("compute a TOTP code: %w", err)
		}
		if subtle.ConstantTimeCompare([]byte(expected), []byte(code)) == 1 {
			_, err := postgres.One(ctx, tx, pgx.RowTo[bool], wrongCode(),
				`UPDATE users SET totp_step = $2, totp_enabled = true WHERE id = $1 AND totp_step < $2 RETURNING true`, userID, step)
			return err
		}
	}
	return wrongCode()
}

func (a *Accounts) totpSecret(ctx context.Context, db postgres.Querier, userID int64, enabled bool) ([]byte, error) {
	sealed, err := postgres.One(ctx, db, pgx.RowTo[[]byte], fault.New(fault.NotFound, "Two-step sign-in is not being set up."),
		`SELECT totp_secret FROM users WHERE id = $1 AND totp_enabled = $2 AND totp_secret IS NOT NULL`, userID, enabled)
	if err != nil {
		return nil, err
	}
	return a.keys.Open(totpLabel(userID), sealed)
}

// foldCode drops the spaces and hyphens that codes are shown with.
func foldCode(code string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(code, "-", " ")), ""))
}

// Reseal encrypts every stored secret anew under the current key. It returns
// keyring.ErrWrongKey, and changes nothing, if no key on the ring opens one.
func (a *Accounts) Reseal(ctx context.Context) error {
	type sealedSecret struct {
		UserID int64
		Sealed []byte
	}
	return a.withUsersLocked(ctx, func(tx pgx.Tx) error {
		secrets, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[sealedSecret],
			`SELECT id AS user_id, totp_secret AS sealed FROM users WHERE totp_secret IS NOT NULL ORDER BY id FOR UPDATE`)
		if err != nil {
			return fmt.Errorf("read TOTP secrets: %w", err)
		}
		for _, secret := range secrets {
			label := totpLabel(secret.UserID)
			plain, err := a.keys.Open(label, secret.Sealed)
			if err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, `UPDATE users SET totp_secret = $2 WHERE id = $1`, secret.UserID, a.keys.Seal(label, plain)); err != nil {
				return fmt.Errorf("reseal a TOTP secret: %w", err)
			}
		}
		return nil
	})
}
