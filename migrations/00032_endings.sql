-- +goose Up
-- How an alert ended: 'fixed' or 'closed', and a sentence. Both are empty while it is open, and for those that ended before.
ALTER TABLE alerts ADD COLUMN outcome text NOT NULL DEFAULT '', ADD COLUMN outcome_detail text NOT NULL DEFAULT '';

-- Set from a change of URL until the next attempt or successful ping, since the destination's health is then that of another address.
ALTER TABLE destinations ADD COLUMN url_untried boolean NOT NULL DEFAULT false;

-- The stored file that a task's link leads to. It has no foreign key, because the task outlives the file.
ALTER TABLE tasks ADD COLUMN file_id text NOT NULL DEFAULT '';
UPDATE tasks SET file_id = split_part(link, '/', 4) WHERE link LIKE '/exports/files/%' OR link LIKE '/orders/import/%';
