-- +goose Up

-- Any role in a database may listen on any channel whose name it knows. A name
-- that cannot be guessed keeps messages to those who may read these tables, and
-- keeps apart stores in different schemas.
CREATE TABLE freshet_channel AS SELECT 'freshet_' || md5(gen_random_uuid()::text) AS name;
