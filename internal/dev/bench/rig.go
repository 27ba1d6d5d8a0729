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
	out io.Writer
	// scratch is removed afterwards, and dataDir may be kept.
	scratch, dataDir string
	binary           string
	database         *private.Server
	serverURL        string
	admin            *pgxpool.Pool
}

// WithRig builds the server and starts PostgreSQL in dataDir, or in a folder that is removed afterwards.
func WithRig(ctx context.Context, dataDir string, out io.Writer, measure func(*Rig) error) (err error) {
	scratch, err := os.MkdirTemp("", "tallyhook-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	rig := &Rig{out: out, scratch: scratch, dataDir: cmp.Or(dataDir, scratch), binary: filepath.Join(scratch, "tallyhook")}
	if err := testbed.Build(ctx, rig.binary); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rig.stopPostgres()) }()
	if err := rig.startPostgres(ctx, rig.dataDir); err != nil {
		return err
	}
	return measure(rig)
}

// startPostgres stops the rig's PostgreSQL, if one is running, and starts the one in a data folder.
func (r *Rig) startPostgres(ctx context.Context, dataDir string) (err error) {
	if err := r.stopPostgres(); err != nil {
		return err
	}
	if r.database, err = private.Start(ctx, dataDir, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	r.serverURL = r.database.URL()
	r.admin, err = postgres.Open(ctx, r.serverURL, 2)
	return err
}

func (r *Rig) stopPostgres() (err error) {
	if r.admin != nil {
		r.admin.Close()
	}
	if r.database != nil {
		err = r.database.Stop()
	}
	r.admin, r.database = nil, nil
	return err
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
