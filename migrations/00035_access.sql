-- +goose Up
-- A token's actor stands for that token alone, for good. A name may be used again once its token is revoked,
-- so every later token of a name carries its id. The first keeps the actor that the first release gave it.
ALTER TABLE api_tokens ADD actor text, ADD expires_at timestamptz;
UPDATE api_tokens SET actor = 'token:' || name || CASE
    WHEN EXISTS (SELECT FROM api_tokens earlier WHERE earlier.name = api_tokens.name AND earlier.id < api_tokens.id) THEN ' (id ' || id || ')' ELSE '' END;
ALTER TABLE api_tokens ALTER actor SET NOT NULL;

-- It is a trigger so that it also covers a token made by a server that has not been upgraded yet.
-- +goose StatementBegin
CREATE FUNCTION set_token_actor() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.actor := 'token:' || NEW.name;
    IF EXISTS (SELECT FROM api_tokens WHERE name = NEW.name OR actor = NEW.actor) THEN
        NEW.actor := NEW.actor || ' (id ' || NEW.id || ')';
    END IF;
    RETURN NEW;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER set_actor BEFORE INSERT ON api_tokens FOR EACH ROW EXECUTE FUNCTION set_token_actor();

-- The first release recorded all the tokens of one name alike. Only one of them was live at a time, so a row's
-- time says whose it is. Rows are read through this table instead of being rewritten, because the audit log
-- cannot be, and a server of the first release still looks for its tasks by name. Nothing is added to it later.
CREATE TABLE reused_token_names (
    recorded text NOT NULL, -- An actor, or the subject of an audit entry.
    meant    text NOT NULL,
    since    timestamptz NOT NULL,
    until    timestamptz NOT NULL
);
INSERT INTO reused_token_names
SELECT prefix || name, prefix || substr(actor, length('token:') + 1), created_at, until
FROM (SELECT *, lead(created_at, 1, 'infinity') OVER (PARTITION BY name ORDER BY id) AS until FROM api_tokens) token,
     unnest(ARRAY['token:', 'token ']) prefix
WHERE actor <> 'token:' || name;

CREATE FUNCTION meant_by(text, timestamptz) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce((SELECT meant FROM reused_token_names WHERE recorded = $1 AND since <= $2 AND $2 < until LIMIT 1), $1)
$$;

UPDATE mismatches SET closed_by = meant FROM reused_token_names WHERE closed_by = recorded AND since <= closed_at AND closed_at < until;

-- A link of the first release turns two-step sign-in off, as its maker was told.
ALTER TABLE invitations ADD keeps_two_step boolean NOT NULL DEFAULT false;

-- The links to users' accounts that work. A link's maker is read from the audit entry that is written with it,
-- which is the only record that the first release keeps, also while it runs beside this one.
-- Saying action || '' keeps the search on the index by subject.
CREATE VIEW live_links AS
SELECT link.user_id, link.secret_hash, link.expires_at, link.keeps_two_step, made.actor AS created_by, made.at AS created_at
FROM invitations link JOIN users ON users.id = link.user_id, LATERAL (
    SELECT actor, at FROM audit_entries
    WHERE subject = 'user ' || users.email AND action || '' IN ('user.create', 'user.reinvite') ORDER BY at DESC, id DESC LIMIT 1) made
WHERE link.expires_at > now() AND NOT EXISTS (
    SELECT FROM audit_entries
    WHERE subject = 'user ' || made.actor AND at > made.at AND action || '' IN ('user.disable', 'user.change_role') OFFSET 0)
    AND NOT EXISTS (SELECT FROM users maker WHERE maker.email = made.actor AND (maker.disabled OR maker.role <> 'admin'));

WITH dead AS (
    DELETE FROM invitations WHERE user_id IS NOT NULL AND expires_at > now() AND user_id NOT IN (SELECT user_id FROM live_links) RETURNING user_id)
INSERT INTO audit_entries (actor, action, subject, reason)
SELECT 'system', 'user.cancel_link', 'user ' || email, 'Whoever made the link has since been disabled or given another role.'
FROM dead JOIN users ON users.id = user_id;

-- Failed sign-ins are counted here, so that the audit log gets a bounded number of entries and every failure is in one of them.
CREATE TABLE failed_sign_ins (
    subject    text NOT NULL,
    method     text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    entries    integer NOT NULL DEFAULT 0,
    -- These describe the failures that have no entry yet.
    failures   bigint NOT NULL DEFAULT 0,
    throttled  bigint NOT NULL DEFAULT 0,
    addresses  text[] NOT NULL DEFAULT '{}',
    first_at   timestamptz,
    last_at    timestamptz,
    PRIMARY KEY (subject, method)
);
