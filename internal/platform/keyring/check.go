package keyring

import (
	"context"
	"fmt"

	"tallyhook/internal/postgres"
)

const checkLabel = "key check"

// Check fails with ErrWrongKey unless the database was first used with a key on the ring.
func (k *Keyring) Check(ctx context.Context, db postgres.Querier) error {
	var sealed []byte
	err := db.QueryRow(ctx, `
		INSERT INTO key_check (sealed) VALUES ($1)
		ON CONFLICT (only_row) DO UPDATE SET sealed = key_check.sealed RETURNING sealed`, k.Seal(checkLabel, nil)).Scan(&sealed)
	if err != nil {
		return fmt.Errorf("check the secret key: %w", err)
	}
	_, err = k.Open(checkLabel, sealed)
	return err
}

// Rotating reports whether the ring holds earlier keys.
func (k *Keyring) Rotating() bool { return len(k.ciphers) > 1 }

// FinishRotation makes the current key the one that Check wants. Reseal everything else first.
func (k *Keyring) FinishRotation(ctx context.Context, db postgres.Querier) error {
	_, err := db.Exec(ctx, `UPDATE key_check SET sealed = $1`, k.Seal(checkLabel, nil))
	return err
}
