package sources

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/platform/etag"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/postgres"
)

// Set is every source at one version.
type Set struct {
	Version int64
	// Removed names the sources that no longer exist, in order. Their records remain.
	Removed []string
	byName  map[string]*Source
}

// Find returns the source of that name, or nil.
func (s *Set) Find(name string) *Source { return s.byName[name] }

// Get is Find with a fault.NotFound for a missing source.
func (s *Set) Get(name string) (*Source, error) {
	if source := s.Find(name); source != nil {
		return source, nil
	}
	return nil, fault.New(fault.NotFound, "There is no source named %q.", name)
}

func (s *Set) checkETag(name string, expected []string) error {
	var current string
	if source := s.Find(name); source != nil {
		current = source.ETag
	}
	return etag.Check("source "+name, current, expected)
}

// ProviderOf names a source's provider; empty if the source has been removed.
func (s *Set) ProviderOf(name string) string {
	if source := s.Find(name); source != nil {
		return source.Provider
	}
	return ""
}

// All returns the sources in order of name.
func (s *Set) All() []*Source {
	all := make([]*Source, 0, len(s.byName))
	for _, name := range s.Names() {
		all = append(all, s.byName[name])
	}
	return all
}

// Names returns the sources' names in order.
func (s *Set) Names() []string { return slices.Sorted(maps.Keys(s.byName)) }

// Store reads and writes sources, and caches them by version.
type Store struct {
	pool   *pgxpool.Pool
	keys   *keyring.Keyring
	now    func() time.Time
	cached atomic.Pointer[Set]
}

// NewStore returns a Store that has read nothing yet. now dates new sources, and so their scheduled runs.
func NewStore(pool *pgxpool.Pool, keys *keyring.Keyring, now func() time.Time) *Store {
	store := &Store{pool: pool, keys: keys, now: now}
	store.cached.Store(&Set{})
	return store
}

// Cached returns the sources as last read, which another server may have changed since.
func (s *Store) Cached() *Set { return s.cached.Load() }

// Current returns the sources in force, for the price of one small query.
func (s *Store) Current(ctx context.Context) (*Set, error) { return s.CurrentIn(ctx, s.pool) }

// CurrentIn is Current for a caller that already holds a connection.
func (s *Store) CurrentIn(ctx context.Context, db postgres.Querier) (*Set, error) {
	// The version is read first, so a change in between makes the Set look older than it is, never newer.
	cached, set := s.Cached(), &Set{byName: map[string]*Source{}}
	if err := db.QueryRow(ctx, `SELECT version FROM sources_version`).Scan(&set.Version); err != nil {
		return nil, fmt.Errorf("read sources: %w", err)
	}
	if cached.Version == set.Version {
		return cached, nil
	}
	all, err := postgres.Collect(ctx, db, s.scan, `SELECT `+strings.Join(columns(), ", ")+` FROM sources`)
	if err != nil {
		return nil, fmt.Errorf("read sources: %w", err)
	}
	for _, source := range all {
		// An adapter may hold an access token or certificates, which a change to another source must not cost it.
		if before := cached.Find(source.Name); before != nil && before.ETag == source.ETag {
			source.Adapter = before.Adapter
		}
		set.byName[source.Name] = source
	}
	if set.Removed, err = removedNames(ctx, db, set); err != nil {
		return nil, fmt.Errorf("read the removed sources: %w", err)
	}
	s.cached.CompareAndSwap(cached, set)
	return set, nil
}

// removedNames reads the audit log, which is never purged. A name that has been taken again is not among them.
func removedNames(ctx context.Context, db postgres.Querier, set *Set) ([]string, error) {
	names, err := postgres.Collect(ctx, db, pgx.RowTo[string], `
		SELECT DISTINCT substring(subject FROM '^source (.*)') COLLATE "C" FROM audit_entries WHERE action = 'source.remove' ORDER BY 1`)
	return slices.DeleteFunc(names, func(name string) bool { return set.Find(name) != nil }), err
}

// Get returns one source as it is now.
func (s *Store) Get(ctx context.Context, name string) (*Source, error) {
	set, err := s.Current(ctx)
	if err != nil {
		return nil, err
	}
	return set.Get(name)
}

// columns are those of the sources table.
func columns() []string {
	names := []string{"name", "created_at", "provider", "credentials", "api_base_url", "settings"}
	for _, policy := range AllPolicies() {
		names = append(names, policy.Name)
	}
	return names
}

func (s *Store) scan(row pgx.CollectableRow) (*Source, error) {
	stored, err := pgx.RowToStructByName[struct {
		Name string
		Policies
		Credentials []byte
		CreatedAt   time.Time
	}](row)
	if err != nil {
		return nil, err
	}
	source := &Source{Name: stored.Name, Policies: stored.Policies, CreatedAt: stored.CreatedAt}
	source.LiveFrom = postgres.Null(postgres.OrZero(source.LiveFrom).UTC())
	plain, err := s.keys.Open(sealLabel(source.Name), stored.Credentials)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(plain, &source.credentials); err != nil {
		return nil, err
	}
	if err := source.connect(source.Settings); err != nil {
		return nil, err
	}
	source.ETag, err = s.etagOf(source)
	return source, err
}

func (s *Store) etagOf(source *Source) (string, error) {
	content, err := json.Marshal(struct {
		Spec    Spec
		Secrets []Secret
	}{source.spec(), source.Secrets})
	return etag.Of(s.keys.Derive("entity tags"), content), err
}

func (s *Store) write(ctx context.Context, tx pgx.Tx, source *Source) error {
	plain, err := json.Marshal(source.credentials)
	if err != nil {
		return err
	}
	values := pgx.NamedArgs{
		"name": source.Name, "created_at": source.CreatedAt, "provider": source.Provider,
		"credentials": s.keys.Seal(sealLabel(source.Name), plain), "api_base_url": source.APIBaseURL, "settings": source.Settings,
	}
	for _, policy := range AllPolicies() {
		values[policy.Name] = postgres.Null(policy.Value(source.Policies))
	}
	names, placeholders := strings.Join(columns(), ", "), "@"+strings.Join(columns(), ", @")
	_, err = tx.Exec(ctx, fmt.Sprintf(`INSERT INTO sources (%[1]s) VALUES (%[2]s) ON CONFLICT (name) DO UPDATE SET (%[1]s) = (%[2]s)`, names, placeholders), values)
	return err
}

func sealLabel(name string) string { return "source " + name }
