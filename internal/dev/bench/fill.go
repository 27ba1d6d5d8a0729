package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/postgres"
)

// fillChunk bounds the rows that one statement's triggers must hold.
const fillChunk = 100_000

// filledDatabase returns a database with that many deliveries, filling it unless the data folder already has it.
func (r *Rig) filledDatabase(ctx context.Context, deliveries int) (string, error) {
	name := fmt.Sprint("stored_", deliveries)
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

func fill(ctx context.Context, databaseURL string, h history) error {
	pool, err := postgres.Open(ctx, databaseURL, 4)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := postgres.Migrate(ctx, pool, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	for _, t := range slices.Concat(deliveryTables(), bookTables()) {
		if err := fillTable(ctx, pool, t, h); err != nil {
			return fmt.Errorf("fill %s: %w", t.name, err)
		}
	}
	for _, statement := range []string{
		`SELECT setval('delivery_ids', max(id)) FROM deliveries`,
		`SELECT setval(pg_get_serial_sequence('payments', 'id'), max(id)) FROM payments`,
		`VACUUM ANALYZE`, `CHECKPOINT`,
	} {
		if _, err := pool.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// fillTable copies the rows in without the table's indexes, and then builds those as they were.
func fillTable(ctx context.Context, pool *pgxpool.Pool, t table, h history) error {
	type index struct{ Drop, Create string }
	indexes, err := postgres.Collect(ctx, pool, pgx.RowToStructByName[index], `
		SELECT coalesce('ALTER TABLE ' || $1::text || ' DROP CONSTRAINT ' || own.conname, 'DROP INDEX ' || indexrelid::regclass) AS "drop",
		       coalesce('ALTER TABLE ' || $1 || ' ADD CONSTRAINT ' || own.conname || ' ' || pg_get_constraintdef(own.oid), pg_get_indexdef(indexrelid)) AS "create"
		FROM pg_index LEFT JOIN pg_constraint own ON own.conindid = indexrelid AND own.contype IN ('p', 'u')
		WHERE indrelid = $1::regclass AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype = 'f')`, t.name)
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
