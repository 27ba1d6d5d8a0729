package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sources"
)

// SecretOverlap is how long a replaced secret goes on signing beside the new one.
const SecretOverlap = 24 * time.Hour

const (
	secretPrefix   = "whsec_"
	minSecretBytes = 16
	maxSecretBytes = 256
	// maxProviderSecretBytes is as for a source's secret.
	maxProviderSecretBytes = 4096
)

// NewSecret returns a random signing secret.
func NewSecret() string {
	var key [32]byte
	_, _ = rand.Read(key[:]) // It never fails.
	return secretPrefix + base64.StdEncoding.EncodeToString(key[:])
}

func checkSecret(secret string) error {
	encoded, prefixed := strings.CutPrefix(secret, secretPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil {
		return fault.New(fault.Invalid, "The secret must be whsec_ followed by base64. Leave it out to generate one.")
	}
	if len(key) < minSecretBytes || len(key) > maxSecretBytes {
		return fault.New(fault.Invalid, "The secret decodes to %d bytes; it must have %d to %d.", len(key), minSecretBytes, maxSecretBytes)
	}
	return nil
}

func (s *Service) hasSecret(destination Destination, secret string) bool {
	present, err := s.keys.Open(destinationSubject(destination.Name), destination.secret)
	return err == nil && subtle.ConstantTimeCompare(present, []byte(secret)) == 1
}

// setSecret lets the replaced secret go on signing if overlap is set.
func (s *Service) setSecret(ctx context.Context, tx pgx.Tx, name, secret string, overlap bool) error {
	_, err := tx.Exec(ctx, `
		UPDATE destinations SET secret = $2, previous_secret = CASE WHEN $4 THEN secret END,
			previous_secret_until = CASE WHEN $4 THEN now() + $3::interval END
		WHERE name = $1`, name, s.keys.Seal(destinationSubject(name), []byte(secret)), SecretOverlap, overlap)
	return err
}

// saveSecret applies a change's secret, and reports whether that altered it.
func (s *Service) saveSecret(ctx context.Context, tx pgx.Tx, before Destination, change Change, set *sources.Set) (bool, error) {
	secret := change.Secret
	if secret == "" {
		// A program that knows nothing of signatures would otherwise cut a provider's handler off unawares.
		if before.Signature == ProviderSignature && change.Signature == StandardSignature {
			return false, fault.New(fault.Invalid, "%s has the provider's signature. Changing that to standard needs a new secret: whsec_ followed by base64.", change.Name)
		}
		stored, err := s.openSecrets(before)
		if err != nil {
			return false, err
		}
		secret = string(stored[0])
	}
	var err error
	if change.Signature == ProviderSignature {
		err = cmp.Or(fault.CheckText("The secret", secret, maxProviderSecretBytes), checkSigners(change.Settings, set, secret))
	} else {
		err = checkSecret(secret)
	}
	altered := !s.hasSecret(before, secret)
	if err != nil || !altered && before.Signature == change.Signature {
		return false, err
	}
	// Most providers' handlers read one signature, so theirs has no overlap.
	return altered, s.setSecret(ctx, tx, change.Name, secret, before.Signature == StandardSignature && change.Signature == StandardSignature)
}

// RotateSecret replaces a destination's secret with one from NewSecret. Repeating
// it with the same secret changes nothing, so a double click keeps the overlap.
func (s *Service) RotateSecret(ctx context.Context, actor audit.Actor, name, secret string) error {
	if err := checkSecret(secret); err != nil {
		return err
	}
	return s.change(ctx, func(tx pgx.Tx) error {
		destination, err := GetDestination(ctx, tx, name)
		if err != nil || s.hasSecret(destination, secret) {
			return err
		}
		if destination.Signature == ProviderSignature {
			return fault.New(fault.Conflict, "%s is signed with the secret that its handler already has. To change that, edit the destination.", name)
		}
		if err := s.setSecret(ctx, tx, name, secret, true); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "destination.rotate_secret", Subject: destinationSubject(name)})
	})
}

// Reseal encrypts every secret and header again under the current key. If one cannot be
// opened, it changes nothing and returns keyring.ErrWrongKey.
func (s *Service) Reseal(ctx context.Context) error {
	return s.change(ctx, func(tx pgx.Tx) error {
		destinations, err := Destinations(ctx, tx)
		if err != nil {
			return err
		}
		for _, destination := range destinations {
			secrets, err := s.openSecrets(destination)
			if err != nil {
				return err
			}
			var sealed [2][]byte
			for i, secret := range secrets {
				sealed[i] = s.keys.Seal(destinationSubject(destination.Name), secret)
			}
			_, err = tx.Exec(ctx, `UPDATE destinations SET secret = $2, previous_secret = $3 WHERE name = $1`,
				destination.Name, sealed[0], sealed[1])
			if err != nil {
				return err
			}
			headers, err := s.openHeaders(destination)
			if err != nil {
				return err
			}
			if err := s.setHeaders(ctx, tx, destination.Name, headers); err != nil {
				return err
			}
		}
		return nil
	})
}

// openSecrets returns the secret, and then the previous one while it still signs.
func (s *Service) openSecrets(destination Destination) ([][]byte, error) {
	var secrets [][]byte
	for _, sealed := range [][]byte{destination.secret, destination.previousSecret} {
		if sealed == nil {
			continue
		}
		secret, err := s.keys.Open(destinationSubject(destination.Name), sealed)
		if err != nil {
			return nil, fmt.Errorf("destination %s: %w", destination.Name, err)
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}
