// Package keyring encrypts stored secrets and derives the keys for cookies.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

const keyBytes = 32

// ErrWrongKey means that no key on the ring sealed the value.
var ErrWrongKey = errors.New("the secret key is not the one that encrypted this database's secrets")

// Keyring holds the current key, which seals, and earlier keys, which only open.
type Keyring struct {
	current []byte
	ciphers []cipher.AEAD
}

// New builds a ring from keys of 64 hex digits each.
func New(current string, previous ...string) (*Keyring, error) {
	ring := &Keyring{}
	for _, text := range append([]string{current}, previous...) {
		key, err := hex.DecodeString(strings.TrimSpace(text))
		if err != nil || len(key) != keyBytes {
			return nil, errors.New("a secret key must be 64 hex digits; make one with: openssl rand -hex 32")
		}
		if ring.current == nil {
			ring.current = key
		}
		block, err := aes.NewCipher(derive(key, "stored secrets"))
		if err != nil {
			return nil, fmt.Errorf("prepare the secret key: %w", err)
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, fmt.Errorf("prepare the secret key: %w", err)
		}
		ring.ciphers = append(ring.ciphers, aead)
	}
	return ring, nil
}

// Seal encrypts a value. The label names its owner, such as "source shop", so
// that a sealed value copied to another row does not open.
func (k *Keyring) Seal(label string, plain []byte) []byte {
	return k.ciphers[0].Seal(nil, nil, plain, []byte(label))
}

// Open decrypts a value sealed under label by any key on the ring.
func (k *Keyring) Open(label string, sealed []byte) ([]byte, error) {
	for _, aead := range k.ciphers {
		if plain, err := aead.Open(nil, nil, sealed, []byte(label)); err == nil {
			return plain, nil
		}
	}
	return nil, ErrWrongKey
}

// Derive returns 32 bytes for one purpose, from the current key.
func (k *Keyring) Derive(purpose string) []byte { return derive(k.current, purpose) }

func derive(key []byte, purpose string) []byte {
	// hkdf.Key fails only for lengths far above this one.
	derived, _ := hkdf.Key(sha256.New, key, nil, "tallyhook "+purpose, keyBytes)
	return derived
}
