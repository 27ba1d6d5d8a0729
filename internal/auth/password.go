package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"tallyhook/internal/platform/fault"
)

// Limits on a password, in characters.
const (
	MinPasswordLength = 8
	MaxPasswordLength = 1000
)

const (
	hashMemoryKiB = 12 * 1024
	hashPasses    = 3
	hashBytes     = 32
	saltBytes     = 16
	costFormat    = "m=%d,t=%d,p=1"
)

// hasher computes one argon2id hash at a time, so that a flood of sign-ins
// takes neither the server's memory nor more than one core.
type hasher struct {
	turn chan struct{}
}

func newHasher() hasher { return hasher{turn: make(chan struct{}, 1)} }

// hash checks a new password and returns its hash in the PHC string format.
func (h hasher) hash(ctx context.Context, password string) (string, error) {
	if length := utf8.RuneCountInString(password); length < MinPasswordLength || length > MaxPasswordLength {
		return "", fault.At("password", fault.New(fault.Invalid, "A password must have from %d to %d characters.", MinPasswordLength, MaxPasswordLength))
	}
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // It never fails.
	return h.encode(ctx, password, salt, hashMemoryKiB, hashPasses)
}

// matches takes as long for an empty hash, so that timing does not tell who has an account.
func (h hasher) matches(ctx context.Context, hash, password string) (bool, error) {
	var memory, passes uint32 = hashMemoryKiB, hashPasses
	salt := make([]byte, saltBytes)
	if parts := strings.Split(hash, "$"); len(parts) == 6 {
		_, err := fmt.Sscanf(parts[3], costFormat, &memory, &passes)
		if err == nil {
			salt, err = base64.RawStdEncoding.DecodeString(parts[4])
		}
		if err != nil {
			return false, fmt.Errorf("read a stored password hash: %w", err)
		}
	}
	computed, err := h.encode(ctx, password, salt, memory, passes)
	return err == nil && subtle.ConstantTimeCompare([]byte(computed), []byte(hash)) == 1, err
}

func (h hasher) encode(ctx context.Context, password string, salt []byte, memory, passes uint32) (string, error) {
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	// Keyboards differ in how they compose an accented letter.
	key := argon2.IDKey([]byte(norm.NFC.String(password)), salt, passes, memory, 1, hashBytes)
	return fmt.Sprintf("$argon2id$v=%d$"+costFormat+"$%s$%s", argon2.Version, memory, passes,
		base64.RawStdEncoding.EncodeToString(salt), base64.RawStdEncoding.EncodeToString(key)), nil
}
