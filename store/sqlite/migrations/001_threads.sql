-- +goose Up

-- A thread's row outlives its deletion, with every column but the first two
-- NULL. Text is kept as BLOB, since it may hold any bytes.
CREATE TABLE freshet_threads (
    num      INTEGER PRIMARY KEY, -- rises, so new threads share the last page of each b-tree
    key      BLOB NOT NULL UNIQUE, -- a hash of id
    id       BLOB,
    title    BLOB,
    agent    BLOB,
    user_id  BLOB,
    user_key BLOB, -- a hash of user_id, or NULL without one
    owner    BLOB,
    status   TEXT,
    updated  INTEGER -- Unix milliseconds
) STRICT;
CREATE INDEX freshet_threads_recent ON freshet_threads (updated, key) WHERE updated IS NOT NULL;
CREATE INDEX freshet_threads_user ON freshet_threads (user_key, updated, key) WHERE user_key IS NOT NULL;
CREATE INDEX freshet_threads_running ON freshet_threads (updated, key) WHERE status = 'running';

CREATE TABLE freshet_entries (
    thread INTEGER NOT NULL, -- freshet_threads.num
    seq    INTEGER NOT NULL,
    data   BLOB, -- NULL in a tombstone
    UNIQUE (thread, seq)
) STRICT;

CREATE TABLE freshet_notes (
    key   TEXT NOT NULL UNIQUE,
    value BLOB NOT NULL
) STRICT;
