package pgbin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

// MirrorVariable names a server that has the same archives as the publisher.
const MirrorVariable = "TALLYHOOK_POSTGRES_MIRROR"

const (
	downloadedMajor = 17
	downloadTimeout = 10 * time.Minute
)

// Ensure is Find, but downloads PostgreSQL when it is not installed.
func Ensure(ctx context.Context, program string, major int, logger *slog.Logger) (Installation, error) {
	found, missing := Find(ctx, program, major)
	if !errors.Is(missing, ErrNotInstalled) || ctx.Err() != nil {
		return found, missing
	}
	cache, err := cacheDir()
	if err == nil {
		logger.Info("PostgreSQL is not installed, so using a verified download", "cache", cache)
		found, err = download(ctx, cmp.Or(major, downloadedMajor), cache, os.Getenv(MirrorVariable))
	}
	if err != nil {
		return found, fmt.Errorf("%w; downloading it failed: %w", missing, err)
	}
	return found, nil
}

// cacheDir keeps root's programs out of its home, where the server's account cannot go.
func cacheDir() (string, error) {
	if os.Geteuid() == 0 {
		return "/var/cache/tallyhook", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "tallyhook"), err
}

// download checks the archive against the SHA-256 pinned in the library, and
// does not use the network when the cache has the version.
func download(ctx context.Context, major int, cache, mirror string) (Installation, error) {
	version, pinned := map[int]embeddedpostgres.PostgresVersion{
		15: embeddedpostgres.V15, 16: embeddedpostgres.V16, 17: embeddedpostgres.V17, 18: embeddedpostgres.V18,
	}[major]
	if !pinned {
		return Installation{}, fmt.Errorf("no checksum is known for PostgreSQL %d", major)
	}
	provider := embeddedpostgres.DownloadProvider{CacheDir: cache, BaseURL: mirror, Client: &http.Client{Timeout: downloadTimeout}}
	got, err := provider.Acquire(ctx, embeddedpostgres.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return Installation{}, err
	}
	// The library closes its folders to other users, and the server's account may be one.
	if err := errors.Join(got.Release(), os.Chmod(cache, 0o755), os.Chmod(filepath.Dir(got.Dir), 0o755)); err != nil {
		return Installation{}, err
	}
	found, err := inspect(ctx, filepath.Join(got.Dir, "bin"), "postgres")
	if err != nil {
		return found, fmt.Errorf("the programs in %s do not run on this machine: %w", got.Dir, err)
	}
	return found, nil
}
