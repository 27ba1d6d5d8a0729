-- +goose Up
-- Runs first: an export of a run holds that table while it saves its progress to tasks on another connection.
LOCK runs, tasks;

-- A run is carried out by a task, which holds its lease, its fencing token and its progress.
ALTER TABLE tasks ADD internal boolean NOT NULL DEFAULT false;
DROP INDEX tasks_by_time;
CREATE INDEX tasks_by_time ON tasks (created_at, id) WHERE NOT internal;

-- Null until a server gives the run its task, and for the runs that ended before this migration.
ALTER TABLE runs ADD task_id bigint REFERENCES tasks;

-- A server of the first release may still be running. It takes only runs whose lease has
-- run out, and stops when the turn changes, so it leaves every run to the tasks.
ALTER TABLE runs ALTER lease_until SET DEFAULT 'infinity';
UPDATE runs SET turn = turn + 1, lease_until = 'infinity' WHERE status IN ('queued', 'running');
