package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/dev/testbed"
	"tallyhook/internal/postgres"
)

// fillChunk bounds the rows that one statement's triggers must hold.
const fillChunk = 100_000

func storedName(deliveries int) string { return fmt.Sprint("stored_", deliveries) }

// filledDatabase returns a database with that many deliveries, filling it unless the data folder already has it.
func (r *Rig) filledDatabase(ctx context.Context, deliveries int) (string, error) {
	name := storedName(deliveries)
	var found bool
	if err := r.admin.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&found); err != nil || found {
		return r.databaseURL(name), err
	}
	started := time.Now()
	draft, err := r.emptyDatabase(ctx, "filling")
	if err != nil {
		return "", err
	}
	if err := fill(ctx, draft, history{deliveries: deliveries, end: started}); err != nil {
		return "", err
	}
	if _, err := r.admin.Exec(ctx, `ALTER DATABASE filling RENAME TO `+name); err != nil {
		return "", err
	}
	r.printf("stored %d deliveries in %s\n", deliveries, time.Since(started).Round(time.Second))
	return r.databaseURL(name), nil
}

// fill gives an empty database today's schema and a whole history.
func fill(ctx context.Context, databaseURL string, h history) error {
	pool, err := postgres.Open(ctx, databaseURL, 4)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := postgres.Migrate(ctx, pool, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	if err := fillReleaseTables(ctx, pool, h, true); err != nil {
		return err
	}
	return fillLaterTables(ctx, pool, h)
}

func fillReleaseTables(ctx context.Context, pool *pgxpool.Pool, h history, withPaidAt bool) error {
	return fillTables(ctx, pool, h, releaseTables(withPaidAt),
		`SELECT setval('delivery_ids', max(id)) FROM deliveries`,
		`SELECT setval(pg_get_serial_sequence('payments', 'id'), max(id)) FROM payments`)
}

// fillTables fills the tables, runs the statements, and leaves the database at rest.
func fillTables(ctx context.Context, pool *pgxpool.Pool, h history, tables []table, statements ...string) error {
	for _, t := range tables {
		if err := fillTable(ctx, pool, t, h); err != nil {
			return fmt.Errorf("fill %s: %w", t.name, err)
		}
	}
	for _, statement := range append(statements, `VACUUM ANALYZE`, `CHECKPOINT`) {
		if _, err := pool.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%.60s: %w", strings.TrimSpace(statement), err)
		}
	}
	return nil
}

// fillTable copies the rows in without the table's indexes, and then builds those as they were.
// It keeps the one by which a trigger looks up each refund's credit.
func fillTable(ctx context.Context, pool *pgxpool.Pool, t table, h history) error {
	type index struct{ Drop, Create string }
	indexes, err := postgres.Collect(ctx, pool, pgx.RowToStructByName[index], `
		SELECT coalesce('ALTER TABLE ' || $1::text || ' DROP CONSTRAINT ' || own.conname, 'DROP INDEX ' || indexrelid::regclass) AS "drop",
		       coalesce('ALTER TABLE ' || $1 || ' ADD CONSTRAINT ' || own.conname || ' ' || pg_get_constraintdef(own.oid), pg_get_indexdef(indexrelid)) AS "create"
		FROM pg_index LEFT JOIN pg_constraint own ON own.conindid = indexrelid AND own.contype IN ('p', 'u')
		WHERE indrelid = $1::regclass AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype = 'f')
		AND indexrelid <> 'entries_one_credit'::regclass`, t.name)
	if err != nil {
		return err
	}
	for _, i := range indexes {
		if _, err := pool.Exec(ctx, i.Drop); err != nil {
			return err
		}
	}
	for first := 1; first <= h.payments(); first += fillChunk {
		if err := copyChunk(ctx, pool, t, h, first); err != nil {
			return err
		}
	}
	for _, i := range indexes {
		if _, err := pool.Exec(ctx, i.Create); err != nil {
			return err
		}
	}
	return nil
}

func copyChunk(ctx context.Context, pool *pgxpool.Pool, t table, h history, first int) error {
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	go func() {
		buffer := bufio.NewWriterSize(writer, 64<<10)
		for n := first; n < first+fillChunk && n <= h.payments(); n++ {
			t.write(buffer, h.payment(n))
		}
		writer.CloseWithError(buffer.Flush())
	}()
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		_, err := conn.Conn().PgConn().CopyFrom(ctx, reader, "COPY "+t.name+" ("+t.columns+") FROM STDIN")
		return err
	})
}

func (s *server) putHistorySources(ctx context.Context) error {
	for _, name := range historySources {
		if err := s.putSource(ctx, name, ""); err != nil {
			return err
		}
	}
	return nil
}

// awaitFolding waits while a first start folds the totals of the whole history at once, which a real server does as it goes.
func (s *server) awaitFolding(ctx context.Context) error {
	return waitUntil(ctx, func() (bool, error) {
		unfolded, err := s.count(ctx, `SELECT (SELECT count(*) FROM entry_sum_changes) + count(*) FROM delivery_count_changes`)
		return unfolded == 0, err
	})
}

// awaitIndexes waits for the indexes that this build adds to a database of an earlier one.
func (s *server) awaitIndexes(ctx context.Context) error {
	return testbed.WaitUntil(ctx, time.Second, func() (bool, error) {
		pending, err := postgres.PendingIndexes(ctx, s.db)
		return len(pending) == 0, err
	})
}
