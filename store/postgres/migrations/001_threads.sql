-- +goose Up

-- A thread's row outlives its deletion, with every column but the first three
-- NULL. Text is kept as bytea, since it may hold any bytes.
CREATE TABLE freshet_threads (
    num      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key      bytea NOT NULL UNIQUE, -- a hash of id, which may be too long for an index
    last_seq bigint NOT NULL,
    id       bytea,
    title    bytea,
    agent    bytea,
    user_id  bytea,
    user_key bytea, -- a hash of user_id, or NULL without one
    owner    bytea,
    status   text,
    updated  bigint -- Unix milliseconds
) WITH (fillfactor = 80); -- room to raise last_seq without touching the indexes
CREATE INDEX freshet_threads_recent ON freshet_threads (updated, key) WHERE updated IS NOT NULL;
CREATE INDEX freshet_threads_user ON freshet_threads (user_key, updated, key) WHERE user_key IS NOT NULL;
CREATE INDEX freshet_threads_running ON freshet_threads (updated, key) WHERE status = 'running';

CREATE TABLE freshet_entries (
    thread bigint NOT NULL, -- freshet_threads.num
    seq    bigint NOT NULL,
    data   bytea, -- NULL in a tombstone
    PRIMARY KEY (thread, seq)
);

CREATE TABLE freshet_notes (
    key   text COLLATE "C" PRIMARY KEY,
    value bytea NOT NULL
);

-- freshet_write makes a batch of changes, one at each index of its arrays, and
-- returns the indexes of those that conflict. As a single statement it takes
-- one round trip, and a client that is paused midway holds no lock. A session
-- keeps its plans, so they must not be scans chosen while the tables were small.
-- +goose StatementBegin
CREATE FUNCTION freshet_write(
    notes text[], keys bytea[], seqs bigint[], datas bytea[],
    ids bytea[], titles bytea[], agents bytea[], user_ids bytea[], user_keys bytea[],
    owners bytea[], statuses text[], updateds bigint[]
) RETURNS SETOF bigint LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    c   record;
    log bigint;
BEGIN
    FOR c IN
        SELECT * FROM unnest(notes, keys, seqs, datas, ids, titles, agents, user_ids, user_keys, owners, statuses, updateds)
        WITH ORDINALITY AS change (note, key, seq, data, id, title, agent, user_id, user_key, owner, status, updated, n)
    LOOP
        IF c.note <> '' AND c.data IS NULL THEN
            DELETE FROM freshet_notes WHERE key = c.note;
            CONTINUE;
        ELSIF c.note <> '' THEN
            INSERT INTO freshet_notes VALUES (c.note, c.data) ON CONFLICT (key) DO UPDATE SET value = excluded.value;
            CONTINUE;
        ELSIF c.seq = 1 THEN
            INSERT INTO freshet_threads (key, last_seq, id, title, agent, user_id, user_key, owner, status, updated)
            VALUES (c.key, 1, c.id, c.title, c.agent, c.user_id, c.user_key, c.owner, c.status, c.updated)
            ON CONFLICT DO NOTHING RETURNING num INTO log;
        ELSIF c.data IS NOT NULL AND c.status IS NULL THEN
            UPDATE freshet_threads SET last_seq = c.seq
            WHERE key = c.key AND last_seq = c.seq - 1 RETURNING num INTO log;
        ELSE
            UPDATE freshet_threads
            SET last_seq = c.seq, id = c.id, title = c.title, agent = c.agent, user_id = c.user_id,
                user_key = c.user_key, owner = c.owner, status = c.status, updated = c.updated
            WHERE key = c.key AND last_seq = c.seq - 1 RETURNING num INTO log;
        END IF;

        IF log IS NULL THEN
            RETURN NEXT c.n - 1;
            CONTINUE;
        ELSIF c.data IS NULL THEN
            DELETE FROM freshet_entries WHERE thread = log;
        END IF;
        INSERT INTO freshet_entries VALUES (log, c.seq, c.data);
    END LOOP;
END
$$;
-- +goose StatementEnd
