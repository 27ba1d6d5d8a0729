package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/postgres"
	"tallyhook/internal/postgres/private"
)

// storage is the flags that say where the data is.
type storage struct {
	DataDir     string `group:"Storage" default:"tallyhook-data" placeholder:"DIR" help:"Folder for the private PostgreSQL and the secret key."`
	DatabaseURL string `group:"Storage" env:"TALLYHOOK_DATABASE_URL,DATABASE_URL" placeholder:"URL" help:"Use this PostgreSQL, 15 or later, in place of a private one."`
}

// privateOpener is private.Start, which takes the folder, or private.Attach, which shares it.
type privateOpener func(ctx context.Context, dataDir string, logger *slog.Logger) (*private.Server, error)

// withDatabase calls use with the database's URL, and stops a private server afterwards.
func (s storage) withDatabase(ctx context.Context, open privateOpener, logger *slog.Logger, use func(url string) error) error {
	if s.DatabaseURL != "" {
		return use(s.DatabaseURL)
	}
	database, err := open(ctx, s.DataDir, logger)
	if err != nil {
		return err
	}
	return errors.Join(use(database.URL()), database.Stop())
}

// withPool connects to existing data, whether or not a server is running on it.
func (s storage) withPool(ctx context.Context, logger *slog.Logger, use func(*pgxpool.Pool) error) error {
	return s.withDatabase(ctx, private.Attach, logger, func(url string) error {
		pool, err := postgres.Open(ctx, url, 0)
		if err != nil {
			return err
		}
		defer pool.Close()
		if err := postgres.Migrate(ctx, pool, logger); err != nil {
			return err
		}
		return use(pool)
	})
}

// secretKeys is the flags that name the keys.
type secretKeys struct {
	SecretKey          string   `group:"Storage" placeholder:"HEX" help:"64 hex digits that encrypt stored secrets and sign cookies. Without it, one is generated and kept in the data folder."`
	PreviousSecretKeys []string `group:"Storage" placeholder:"HEX" help:"Earlier keys. They are needed only for the first start after the key is changed."`
}

func (k secretKeys) ring(dataDir string) (*keyring.Keyring, error) {
	if k.SecretKey != "" {
		return keyring.New(k.SecretKey, k.PreviousSecretKeys...)
	}
	path := filepath.Join(dataDir, "secret.key")
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createKeyFile(path); err == nil {
			key, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read or make the secret key: %w", err)
	}
	return keyring.New(string(key), k.PreviousSecretKeys...)
}

func newSecretKey() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.
	return hex.EncodeToString(key)
}

// createKeyFile links a finished file into place, so that neither a crash nor a second copy can leave half a key.
func createKeyFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "secret.key.*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(newSecretKey() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
