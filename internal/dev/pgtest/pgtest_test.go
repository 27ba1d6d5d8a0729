package pgtest_test

import (
	"testing"

	"tallyhook/internal/dev/pgtest"
)

func TestEachDatabaseIsMigratedAndSeparate(t *testing.T) {
	for _, name := range []string{"first", "second", "third"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := pgtest.New(t).Exec(t.Context(), `CREATE TABLE only_here AS SELECT actor, kind FROM audit_entries, river_job`)
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}
