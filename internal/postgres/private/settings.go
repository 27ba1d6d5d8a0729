package private

import "fmt"

const (
	settingsFile = "tallyhook.conf"
	privatePort  = "5432"
	socketFile   = ".s.PGSQL." + privatePort
)

// settings suits a steady stream of small writes to large tables, on a machine
// shared with Tallyhook itself.
func settings(memoryBytes, diskBytes uint64) string {
	share := func(divisor, leastMB, mostMB uint64) uint64 {
		return min(max(memoryBytes>>20/divisor, leastMB), mostMB)
	}
	return fmt.Sprintf(`# Rewritten at every start. Put your own settings in postgresql.auto.conf.

# Reachable only by those who may enter this folder.
listen_addresses = ''
port = %s
unix_socket_directories = '.'
unix_socket_permissions = 0700
max_connections = 200

fsync = on
synchronous_commit = on

shared_buffers = %dMB
effective_cache_size = %dMB
maintenance_work_mem = %dMB
work_mem = %dMB
# A container's /dev/shm is too small for parallel queries.
min_dynamic_shared_memory = %dMB

# Each checkpoint makes the next write to every index page cost a whole page. With
# a log smaller than the indexes, those pages alone would bring on the next checkpoint.
# On a small disk it gets a quarter, since PostgreSQL stops when the log has no room.
max_wal_size = %dMB
checkpoint_timeout = 15min

# The defaults wait for a fifth of a table to change.
autovacuum_naptime = 15s
autovacuum_vacuum_scale_factor = 0.02
autovacuum_vacuum_insert_scale_factor = 0.05
autovacuum_analyze_scale_factor = 0.02
autovacuum_vacuum_cost_limit = 1000

timezone = 'UTC'

# Statements and their errors can quote bodies and secrets.
log_min_messages = log
log_min_error_statement = panic
log_error_verbosity = terse
log_line_prefix = ''
`, privatePort, share(4, 32, 8192), share(2, 64, 1<<20), share(32, 16, 512), share(512, 4, 32), share(64, 8, 256),
		min(max(diskBytes>>20/4, 32), 16384))
}
