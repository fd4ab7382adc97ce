-- From format 1 to format 2. `runs::migrate` then fills the new columns, and moves the inputs to the shelf.

ALTER TABLE writes ADD COLUMN family TEXT; -- groups the writes that one `verify` may confuse
CREATE INDEX writes_by_family ON writes (family, position) WHERE family IS NOT NULL;

CREATE TABLE spending (
    account TEXT NOT NULL, -- the fingerprint of a scope
    minute INTEGER NOT NULL, -- since 1970
    total INTEGER NOT NULL, -- all that it had spent by the end of that minute, in billionths
    PRIMARY KEY (account, minute)
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    run INTEGER NOT NULL, -- runs.number
    position INTEGER NOT NULL, -- the event's number
    record TEXT NOT NULL,
    checksum INTEGER NOT NULL,
    UNIQUE (run, position)
) STRICT;

-- The inputs of runs, and conversations.
CREATE TABLE shelf (
    key TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;

ALTER TABLE runs ADD COLUMN started INTEGER NOT NULL DEFAULT 0; -- microseconds since 1970
ALTER TABLE runs ADD COLUMN status INTEGER NOT NULL DEFAULT 1;
ALTER TABLE runs ADD COLUMN scope TEXT;
CREATE INDEX runs_by_status ON runs (status, started, id);
CREATE INDEX runs_by_scope ON runs (scope, status, started, id) WHERE scope IS NOT NULL;
