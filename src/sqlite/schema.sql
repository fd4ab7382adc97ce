-- The tables of format 1, which `migrate` in file.rs builds on.
-- A `record` is JSON, and its `checksum` covers it. The other columns serve to find it.

CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    ended INTEGER, -- microseconds since 1970, once the run is over
    record TEXT NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;

CREATE TABLE steps (
    run INTEGER NOT NULL, -- runs.number
    position INTEGER NOT NULL, -- from 1, without gaps
    record TEXT NOT NULL,
    checksum INTEGER NOT NULL,
    UNIQUE (run, position)
) STRICT;

CREATE TABLE writes (
    position INTEGER PRIMARY KEY, -- the order in which they last started
    id TEXT NOT NULL UNIQUE,
    run TEXT, -- runs.id
    in_doubt INTEGER NOT NULL,
    record TEXT NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX writes_by_run ON writes (run);
CREATE INDEX doubts ON writes (position) WHERE in_doubt;

CREATE TABLE holds (
    id TEXT NOT NULL UNIQUE,
    write TEXT NOT NULL -- writes.id
) STRICT;
CREATE INDEX holds_by_write ON holds (write);

-- A lease counts only while its driver's lock file is locked.
CREATE TABLE leases (
    run TEXT PRIMARY KEY, -- runs.id
    driver INTEGER NOT NULL,
    serial INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
