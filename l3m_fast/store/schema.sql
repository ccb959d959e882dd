-- Format 1 of a state file. docs/state.md describes it. A last column `crc` covers its row.

CREATE TABLE settings (
    json TEXT NOT NULL,
    crc INTEGER NOT NULL
);

CREATE TABLE totals (
    items INTEGER NOT NULL,  -- that ever entered, pruned or not
    pages INTEGER NOT NULL,  -- ever written
    pruned INTEGER NOT NULL, -- pages deleted
    crc INTEGER NOT NULL
);

CREATE TABLE streams (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,       -- JSON
    crc INTEGER NOT NULL
);

-- The encoded rows of a run of one stream's live items, and the pages written with them.
CREATE TABLE live (
    id INTEGER PRIMARY KEY,
    stream INTEGER NOT NULL,
    stop INTEGER NOT NULL,   -- the position past its last item
    first_page INTEGER NOT NULL,
    last_page INTEGER NOT NULL,
    crc INTEGER NOT NULL,    -- of `rows`, then the other columns but `id`
    rows BLOB NOT NULL
);

-- Up to 256 answers, in input order.
CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    cursor INTEGER,          -- of the file that they came from
    record INTEGER,          -- in that file, of the first
    crc INTEGER NOT NULL,    -- of answers and reasons
    places_crc INTEGER NOT NULL,
    places BLOB NOT NULL,
    ids BLOB NOT NULL,
    reasons BLOB NOT NULL,
    answers TEXT NOT NULL    -- a JSON array of arrays, which the view `items` unfolds
);

-- How far one run got in a file. It went on from its parent's end.
CREATE TABLE cursors (
    id INTEGER PRIMARY KEY,
    parent INTEGER,
    head BLOB NOT NULL,      -- digest of the first record
    records INTEGER NOT NULL,
    digest BLOB NOT NULL,
    tail INTEGER NOT NULL,   -- characters in the last record, if it may have been half a line
    first_page INTEGER NOT NULL,
    last_page INTEGER NOT NULL,
    alone INTEGER NOT NULL,  -- the state held nothing but this file's records
    crc INTEGER NOT NULL
);
CREATE INDEX cursors_by_head ON cursors (head);

CREATE TABLE marks (
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,     -- JSON
    crc INTEGER NOT NULL,
    PRIMARY KEY (source, name)
) WITHOUT ROWID;

CREATE VIEW items AS SELECT
    json_extract(row.value, '$[0]') AS id,
    json_extract(row.value, '$[1]') AS cluster,
    json_extract(row.value, '$[2]') AS new,
    json_extract(row.value, '$[3]') AS link,
    json_extract(row.value, '$[4]') AS probability,
    json_extract(row.value, '$[5]') AS key,
    json_extract(row.value, '$[7]') AS position,
    json_extract(row.value, '$[9]') AS time,
    json_extract(row.value, '$[10]') AS title,
    json_extract(row.value, '$[11]') AS text,
    json_extract(row.value, '$[12]') AS author,
    json_extract(row.value, '$[13]') AS source,
    json_extract(row.value, '$[14]') AS url
FROM pages, json_each(pages.answers) AS row
WHERE NOT json_extract(row.value, '$[6]') AND json_extract(row.value, '$[8]') IS NULL;
