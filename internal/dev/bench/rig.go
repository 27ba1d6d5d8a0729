// Package bench measures the built program against a real PostgreSQL with fsync on.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/dev/testbed"
	"tallyhook/internal/postgres"
	"tallyhook/internal/postgres/private"
)

// Rig is a private PostgreSQL and a freshly built server.
type Rig struct {
	out       io.Writer
	binary    string
	serverURL string
	admin     *pgxpool.Pool
}

// WithRig builds the server and starts PostgreSQL in dataDir, or in a folder that is removed afterwards.
func WithRig(ctx context.Context, dataDir string, out io.Writer, measure func(*Rig) error) (err error) {
	scratch, err := os.MkdirTemp("", "tallyhook-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	rig := &Rig{out: out, binary: filepath.Join(scratch, "tallyhook")}
	if err := testbed.Build(ctx, rig.binary); err != nil {
		return err
	}
	database, err := private.Start(ctx, cmp.Or(dataDir, scratch), slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Stop()) }()
	rig.serverURL = database.URL()
	if rig.admin, err = postgres.Open(ctx, rig.serverURL, 2); err != nil {
		return err
	}
	defer rig.admin.Close()
	return measure(rig)
}

func (r *Rig) printf(format string, args ...any) { _, _ = fmt.Fprintf(r.out, format, args...) }

func (r *Rig) databaseURL(name string) string {
	address, _ := url.Parse(r.serverURL) // A pool has been opened with it.
	address.Path = "/" + name
	return address.String()
}

// emptyDatabase replaces the database of that name, and returns its URL.
func (r *Rig) emptyDatabase(ctx context.Context, name string) (string, error) {
	if _, err := r.admin.Exec(ctx, `DROP DATABASE IF EXISTS `+name+` WITH (FORCE)`); err != nil {
		return "", err
	}
	_, err := r.admin.Exec(ctx, `CREATE DATABASE `+name)
	return r.databaseURL(name), err
}
