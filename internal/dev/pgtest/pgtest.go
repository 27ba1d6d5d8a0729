// Package pgtest gives each test a database of its own on a real PostgreSQL.
package pgtest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"tallyhook/internal/postgres"
	"tallyhook/migrations"
)

// URLVariable names a server to test on, as a user who may create databases.
// DATABASE_URL is never used, since it may point at real data.
const URLVariable = "TALLYHOOK_TEST_DATABASE_URL"

const poolSize = 16

var (
	serverURL = sync.OnceValues(findServer)
	template  = sync.OnceValues(ensureTemplate)
	// admin creates and drops databases, which would otherwise each cost a new server process.
	admin = sync.OnceValues(openAdmin)
)

// New returns a pool on a fresh, migrated database that is dropped after the test.
func New(t testing.TB) *pgxpool.Pool {
	t.Helper()
	return Open(t, URL(t))
}

// Open returns a pool that is closed after the test.
func Open(t testing.TB, databaseURL string) *pgxpool.Pool {
	t.Helper()
	pool, err := postgres.Open(context.Background(), databaseURL, poolSize)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

// URL returns the address of a fresh, migrated database that is dropped after the test.
func URL(t testing.TB) string {
	t.Helper()
	name, err := template()
	if err != nil {
		t.Fatalf("prepare the test database: %v", err)
	}
	// Copying the files takes half the work of the default, which passes each page through the server's buffers.
	return Create(t, "TEMPLATE "+name+" STRATEGY FILE_COPY")
}

// EmptyURL is URL without the migrations.
func EmptyURL(t testing.TB) string {
	t.Helper()
	return Create(t, "TEMPLATE template0 ENCODING 'UTF8'")
}

// Create is URL for a database made with the given options of CREATE DATABASE.
func Create(t testing.TB, options string) string {
	t.Helper()
	pool, err := admin()
	if err != nil {
		t.Fatalf("start the test server: %v", err)
	}
	ctx := context.Background()
	name := "tallyhook_test_" + strings.ToLower(rand.Text())
	if _, err := pool.Exec(ctx, "CREATE DATABASE "+name+" "+options); err != nil {
		t.Fatalf("create the test database: %v", err)
	}
	t.Cleanup(func() {
		if _, err := pool.Exec(ctx, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("drop the test database: %v", err)
		}
	})
	server, _ := serverURL() // admin has reported its error.
	return withDatabase(server, name)
}

func openAdmin() (*pgxpool.Pool, error) {
	server, err := serverURL()
	if err != nil {
		return nil, err
	}
	return postgres.Open(context.Background(), server.String(), poolSize)
}

func findServer() (url.URL, error) {
	address := os.Getenv(URLVariable)
	if address == "" {
		return joinSharedServer()
	}
	server, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(server.Scheme, "postgres") {
		return url.URL{}, fmt.Errorf("%s must be a postgres:// URL", URLVariable)
	}
	return *server, nil
}

// ensureTemplate builds the template under another name and renames it last,
// so that one whose builder was killed is never cloned.
func ensureTemplate() (string, error) {
	ctx := context.Background()
	server, err := serverURL()
	if err != nil {
		return "", err
	}
	hash, err := hashFiles(migrations.Files, riverpgxv5.New(nil).GetMigrationFS("main"))
	if err != nil {
		return "", err
	}
	name := "tallyhook_template_" + hash
	conn, err := pgx.Connect(ctx, server.String())
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock(hashtext($1))`, name); err != nil {
		return "", err
	}
	var exists bool
	if err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&exists); err != nil || exists {
		return name, err
	}
	draft := name + "_draft"
	if err := execute(server, "DROP DATABASE IF EXISTS "+draft, "CREATE DATABASE "+draft+" TEMPLATE template0 ENCODING 'UTF8'"); err != nil {
		return "", err
	}
	if err := migrate(ctx, withDatabase(server, draft)); err != nil {
		return "", err
	}
	if err := compactCatalogs(ctx, withDatabase(server, draft)); err != nil {
		return "", err
	}
	return name, execute(server, "ALTER DATABASE "+draft+" RENAME TO "+name)
}

func migrate(ctx context.Context, databaseURL string) error {
	pool, err := postgres.Open(ctx, databaseURL, poolSize)
	if err != nil {
		return err
	}
	defer pool.Close()
	return postgres.Migrate(ctx, pool, slog.New(slog.DiscardHandler))
}

// compactCatalogs does once what every clone would otherwise do again: it drops the rows that the migrations left dead, and marks
// the others as visible. The product's tables stay unvacuumed, so that queries are planned as on a new installation.
func compactCatalogs(ctx context.Context, databaseURL string) error {
	pool, err := postgres.Open(ctx, databaseURL, 1)
	if err != nil {
		return err
	}
	defer pool.Close()
	var catalogs string
	err = pool.QueryRow(ctx, `
		SELECT string_agg(relname, ', ') FROM pg_class WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r' AND NOT relisshared`).Scan(&catalogs)
	if err != nil {
		return err
	}
	for _, vacuum := range []string{"VACUUM FULL ", "VACUUM FREEZE "} {
		if _, err := pool.Exec(ctx, vacuum+catalogs); err != nil {
			return err
		}
	}
	// A new connection writes the server's cache of the catalogs, which the clones then inherit.
	pool.Reset()
	return pool.Ping(ctx)
}

func hashFiles(trees ...fs.FS) (string, error) {
	hash := sha256.New()
	for _, tree := range trees {
		err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(tree, path)
			hash.Write(fmt.Appendf(nil, "%s\x00%s\x00", path, content))
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8]), nil
}

func execute(server url.URL, statements ...string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server.String())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func withDatabase(server url.URL, name string) string {
	server.Path = "/" + name
	return server.String()
}
