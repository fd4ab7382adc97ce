-- From format 1 to format 2. The records gain optional fields, and stay as they are.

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

CREATE TABLE parts (
    id TEXT NOT NULL UNIQUE, -- the fingerprint of this part and those before it
    before TEXT, -- parts.id
    text TEXT NOT NULL
) STRICT;
CREATE INDEX parts_by_before ON parts (before);
ALTER TABLE runs ADD COLUMN part TEXT; -- the last part of its input
CREATE INDEX runs_by_part ON runs (part) WHERE part IS NOT NULL;
