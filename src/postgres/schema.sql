-- Version 1 of the table and its functions. `{schema}` stands for the schema's quoted name.

CREATE TABLE {schema}.journal_records (
    key text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    written timestamptz NOT NULL,
    value text NOT NULL
) WITH (fillfactor = 85);

-- Both functions keep their plans, and one that was made for an empty table has to suit a large one.

CREATE OR REPLACE FUNCTION {schema}.journal_read(firsts text[], lasts text[], limits bigint[])
RETURNS TABLE (scan bigint, key text, version bigint, age_micros bigint, value text)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT s.number, r.key, r.version,
        (extract(epoch FROM statement_timestamp() - r.written) * 1000000)::bigint, r.value
    FROM unnest(firsts, lasts, limits) WITH ORDINALITY s (least_key, greatest_key, most, number),
    LATERAL (
        SELECT * FROM {schema}.journal_records j
        WHERE j.key BETWEEN s.least_key AND s.greatest_key ORDER BY j.key LIMIT s.most
    ) r;
END $$;

-- The keys are sorted, so two calls lock their rows in the same order and cannot deadlock.
CREATE OR REPLACE FUNCTION {schema}.journal_commit(new_version bigint, keys text[], expected bigint[], contents text[])
RETURNS boolean
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
AS $$
DECLARE
    c record;
BEGIN
    FOR c IN SELECT * FROM unnest(keys, expected, contents) u (key, version, value) LOOP
        IF c.version IS NULL THEN
            INSERT INTO {schema}.journal_records VALUES (c.key, new_version, clock_timestamp(), c.value)
            ON CONFLICT DO NOTHING;
        ELSIF c.value IS NULL THEN
            DELETE FROM {schema}.journal_records WHERE key = c.key AND version = c.version;
        ELSE
            UPDATE {schema}.journal_records SET version = new_version, written = clock_timestamp(), value = c.value
            WHERE key = c.key AND version = c.version;
        END IF;
        IF NOT FOUND THEN
            RAISE SQLSTATE 'RS001';
        END IF;
    END LOOP;
    -- A write's intent has to outlast a crash of the server, whatever the application's sessions prefer.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    RETURN true;
EXCEPTION WHEN SQLSTATE 'RS001' THEN
    RETURN false;
END $$;
