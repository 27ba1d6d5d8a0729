package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A primary with a synchronous standby commits locally, and then waits for the standby. If that wait is cancelled, or the
// primary restarts during it, everyone can read a commit that a promotion would lose. This file keeps anything from resting on one.

// AwaitStandby makes tx commit only once the synchronous standby has everything that tx has read. Call it in a transaction
// that writes nothing, if what it read is to be acted on outside the database. Without such a standby it writes nothing.
func AwaitStandby(ctx context.Context, tx pgx.Tx) error {
	// Only a transaction that has written waits, and this writes to the WAL alone.
	_, err := tx.Exec(ctx, `SELECT pg_logical_emit_message(true, 'tallyhook', '') WHERE current_setting('synchronous_standby_names') <> ''`)
	return err
}

// failUnreplicatedCommit turns a cancelled wait for the standby into a broken connection, whose commit every caller
// treats as uncertain. PostgreSQL reports it as a success, with a warning that is known by its routine in any language.
func failUnreplicatedCommit(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine != "SyncRepWaitForLSN" {
		return
	}
	_ = conn.Conn().Close() // It fails only if it is closed already.
	// The report of success may have been read together with the warning.
	for {
		if _, err := conn.Frontend().Receive(); err != nil {
			return
		}
	}
}
