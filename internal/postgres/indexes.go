package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/platform/wait"
	"tallyhook/migrations"
)

const (
	// indexLock lets one copy build at a time, since an index that is being built looks like one whose build was cut short.
	indexLock = migrationLock + 1
	// smallTableBytes is the size up to which a table is indexed in a few tens of milliseconds.
	smallTableBytes = 4 << 20
	indexRetryWait  = time.Minute

	// buildSettings let a build wait for older transactions, which blocks nobody, and keep it to one core.
	buildSettings = `SET lock_timeout = 0; SET statement_timeout = 0; SET max_parallel_maintenance_workers = 0`
)

// indexChange is one statement of migrations.OnlineIndexes.
type indexChange struct {
	// verb is CREATE INDEX, CREATE UNIQUE INDEX or DROP INDEX, and rest is what follows the name.
	verb, name, rest string
	table            string
	small            bool
}

func (c indexChange) drops() bool { return c.verb == "DROP INDEX" }

// statements make the change, in a manner that is CONCURRENTLY or empty.
// A build that was cut short leaves an invalid index of the same name, so each starts with a drop.
func (c indexChange) statements(manner string) []string {
	drop := fmt.Sprintf("DROP INDEX %s IF EXISTS %s", manner, c.name)
	if c.drops() {
		return []string{drop}
	}
	return []string{drop, fmt.Sprintf("%s %s %s %s", c.verb, manner, c.name, c.rest)}
}

func parseIndexChanges(script string) (changes []indexChange, err error) {
	form := regexp.MustCompile(`(?s)^(?:(CREATE (?:UNIQUE )?INDEX) (\w+)\s+(ON (\w+)\s.+)|DROP INDEX (\w+))$`)
	for statement := range strings.SplitSeq(regexp.MustCompile(`--.*`).ReplaceAllString(script, ""), ";") {
		statement = strings.TrimSpace(statement)
		switch parts := form.FindStringSubmatch(statement); {
		case statement == "":
		case parts == nil:
			return nil, fmt.Errorf("%q neither creates nor drops an index", statement)
		case parts[5] != "":
			changes = append(changes, indexChange{verb: "DROP INDEX", name: parts[5]})
		default:
			changes = append(changes, indexChange{verb: parts[1], name: parts[2], rest: parts[3], table: parts[4]})
		}
	}
	return changes, nil
}

// pendingIndexChanges returns, in order, the changes that the catalog does not show yet.
func pendingIndexChanges(ctx context.Context, db Querier) (pending []indexChange, err error) {
	script, err := migrations.Files.ReadFile(migrations.OnlineIndexes)
	if err != nil {
		return nil, err
	}
	changes, err := parseIndexChanges(string(script))
	if err != nil {
		return nil, err
	}
	for _, change := range changes {
		var exists, valid bool
		err := db.QueryRow(ctx, `
			SELECT indexrelid IS NOT NULL, coalesce(indisvalid, false), coalesce(indrelid::regclass::text, $2)
			FROM (SELECT) one LEFT JOIN pg_index ON indexrelid = to_regclass($1)`, change.name, change.table).Scan(&exists, &valid, &change.table)
		if err != nil {
			return nil, err
		}
		if change.drops() && !exists || !change.drops() && valid {
			continue
		}
		if err := db.QueryRow(ctx, `SELECT pg_relation_size($1::text) <= $2`, change.table, smallTableBytes).Scan(&change.small); err != nil {
			return nil, err
		}
		pending = append(pending, change)
	}
	return pending, nil
}

// PendingIndexes names the indexes that BuildIndexes has yet to build or drop.
func PendingIndexes(ctx context.Context, db Querier) (names []string, err error) {
	pending, err := pendingIndexChanges(ctx, db)
	for _, change := range pending {
		names = append(names, change.name)
	}
	return names, err
}

// changeSmallIndexes gives a new or small database its whole schema before the server starts.
// Once it has left a change for later, it drops nothing, since that change may be the replacement.
func changeSmallIndexes(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, migrationSettings); err != nil {
		return err
	}
	pending, err := pendingIndexChanges(ctx, conn)
	if err != nil {
		return err
	}
	postponed := false
	for _, change := range pending {
		if !change.small || change.drops() && postponed {
			postponed = true
			continue
		}
		if _, err := conn.Exec(ctx, strings.Join(change.statements(""), ";")); isBusy(err) {
			postponed = true
		} else if err != nil {
			return fmt.Errorf("%s: %w", change.name, err)
		}
	}
	return nil
}

// BuildIndexes makes the index changes that Migrate left, and blocks no reads or writes. It returns when all are made,
// or ctx ends. Its only record is the catalog, so any copy can go on after a crash or from a backup.
func BuildIndexes(ctx context.Context, pool *pgxpool.Pool, logger *slog.Logger) {
	for {
		err := buildIndexes(ctx, pool, logger)
		wait.LogError(ctx, logger, "build indexes", err)
		if err == nil || wait.For(ctx, indexRetryWait) != nil {
			return
		}
	}
}

func buildIndexes(ctx context.Context, pool *pgxpool.Pool, logger *slog.Logger) error {
	names, err := PendingIndexes(ctx, pool)
	if err != nil || len(names) == 0 {
		return err
	}
	logger.InfoContext(ctx, "building indexes in the background; some pages are slow until then", "indexes", len(names))
	conn, err := detach(ctx, pool)
	if err != nil {
		return err
	}
	// The pool replaces this connection. Closing it releases the lock, however the build ends.
	defer func() { _ = conn.Close(context.WithoutCancel(ctx)) }()
	if _, err := conn.Exec(ctx, buildSettings); err != nil {
		return err
	}
	if err := lockSession(ctx, conn, indexLock); err != nil {
		return err
	}
	// Another copy may have done some while it had the lock.
	pending, err := pendingIndexChanges(ctx, conn)
	if err != nil {
		return err
	}
	for i, change := range pending {
		started, statements := time.Now(), change.statements("CONCURRENTLY")
		// The planner misjudges a new column or an indexed expression until it has statistics.
		if !slices.ContainsFunc(pending[i+1:], func(later indexChange) bool { return later.table == change.table }) {
			statements = append(statements, "ANALYZE "+change.table)
		}
		for _, statement := range statements {
			if _, err := conn.Exec(ctx, statement); err != nil {
				return fmt.Errorf("%s: %w", change.name, err)
			}
		}
		logger.InfoContext(ctx, "changed an index", "name", change.name, "took", time.Since(started).Round(time.Millisecond), "left", len(pending)-i-1)
	}
	return nil
}
