-- Format 2 of a state file, which docs/state.md describes. A column `crc` is its row's checksum.

-- Every version of the settings. The last is in force.
CREATE TABLE settings (
    id INTEGER PRIMARY KEY,
    json TEXT NOT NULL,
    crc INTEGER NOT NULL
);

CREATE TABLE totals (
    items INTEGER NOT NULL,    -- ever stored
    pages INTEGER NOT NULL,    -- ever written; a page's id is never used again
    pruned INTEGER NOT NULL,   -- items deleted by pruning
    indexed INTEGER NOT NULL,  -- the last page that `lookup` covers
    unclean INTEGER NOT NULL,  -- 1 if pages were deleted since the last VACUUM
    crc INTEGER NOT NULL
);

CREATE TABLE streams (
    id INTEGER PRIMARY KEY,
    key TEXT UNIQUE,           -- as text, so that 7 is '7'; null if the state has no keys
    kept INTEGER NOT NULL,     -- the position of the oldest item that the engine keeps
    stop INTEGER NOT NULL,     -- the position of the next item
    born INTEGER NOT NULL,     -- the next cluster id
    clock REAL,                -- in seconds since 1970; null if no item has a time
    crc INTEGER NOT NULL
);

-- What the engine needs to go on: the encoded items of a stream, from `start` up to `stop`.
CREATE TABLE live (
    id INTEGER PRIMARY KEY,
    stream INTEGER NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    crc INTEGER NOT NULL,
    rows BLOB NOT NULL
);
CREATE INDEX live_by_stream ON live (stream, stop);

-- Up to 256 answers, in input order. Only forgetting and pruning ever change a page.
CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    settings INTEGER NOT NULL, -- those that decided it
    cursor INTEGER,            -- of the file that it came from
    record INTEGER,            -- the number of its first record in that file
    crc INTEGER NOT NULL,      -- of all but `places`
    places_crc INTEGER NOT NULL,
    places BLOB NOT NULL,      -- an array of `pages.PLACE`
    reasons BLOB NOT NULL,
    answers TEXT NOT NULL      -- a JSON array of `pages.Row`; a pruned row is null
);

-- Merges, moves, edits, erasures and new settings, in order. See `changes.Change`.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    page INTEGER NOT NULL,
    kind TEXT NOT NULL,
    stream INTEGER,
    position INTEGER,
    story INTEGER,
    other INTEGER,
    time REAL,
    crc INTEGER NOT NULL
);
CREATE INDEX changes_by_item ON changes (stream, position);
CREATE INDEX changes_by_kind ON changes (kind, stream);

-- Every cluster id that a merge absorbed, with the story that it leads to now.
CREATE TABLE aliases (
    stream INTEGER NOT NULL,
    cluster INTEGER NOT NULL,
    story INTEGER NOT NULL,
    PRIMARY KEY (stream, cluster)
) WITHOUT ROWID;
CREATE INDEX aliases_by_story ON aliases (stream, story);

-- The items that are no longer in the cluster that they were given.
CREATE TABLE amended (
    stream INTEGER NOT NULL,
    position INTEGER NOT NULL,
    cluster INTEGER NOT NULL,  -- the one that it was given
    story INTEGER,             -- where it was last moved; null if it was replaced or forgotten
    PRIMARY KEY (stream, position)
) WITHOUT ROWID;
CREATE INDEX amended_by_cluster ON amended (stream, cluster);
CREATE INDEX amended_by_story ON amended (stream, story);

-- The writer's own index of ids and cluster sizes. See `lookup.py`.
CREATE TABLE lookup (
    bucket INTEGER NOT NULL,
    crc INTEGER NOT NULL,
    entries BLOB NOT NULL
);
CREATE INDEX lookup_by_bucket ON lookup (bucket);

-- How far one run got in a file. It began where its parent ended.
CREATE TABLE cursors (
    id INTEGER PRIMARY KEY,
    parent INTEGER,
    head BLOB NOT NULL,        -- digest of the first record
    records INTEGER NOT NULL,
    digest BLOB NOT NULL,
    tail INTEGER NOT NULL,     -- characters in the last record, if it may have been half a line
    first_page INTEGER NOT NULL,
    last_page INTEGER NOT NULL,
    alone INTEGER NOT NULL,    -- a run on this file alone, without a state, gives the same answers
    crc INTEGER NOT NULL
);
CREATE INDEX cursors_by_head ON cursors (head);

-- What live sources and the outbox store with a block: offsets, ETags, undelivered answers.
CREATE TABLE marks (
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,       -- JSON
    crc INTEGER NOT NULL,
    PRIMARY KEY (source, name)
) WITHOUT ROWID;

-- The items that count, with their stories, unfolded from the pages. Only `page` is indexed.
-- The list of columns is filled in from `pages.Row`.
CREATE VIEW arrivals AS
SELECT answer.*, coalesce(aliases.story, amended.story, answer.cluster) AS story
FROM (
    SELECT pages.id AS page, slot.key AS row,
{columns}
    FROM pages, json_each(pages.answers) AS slot
) AS answer
LEFT JOIN amended ON amended.stream = answer.stream AND amended.position = answer.position
LEFT JOIN aliases
    ON aliases.stream = answer.stream AND aliases.cluster = coalesce(amended.story, answer.cluster)
WHERE answer.position >= 0 AND answer.repeat IS NOT 1
    AND (amended.position IS NULL OR amended.story IS NOT NULL);
