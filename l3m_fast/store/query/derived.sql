-- The tables that queries read. indexing.py derives them from the pages and the changes, and
-- fills in `$schema`: `main`, or `temp` for a reader that cannot write to the file.
-- When rows outgrow a page or leave it nearly empty, SQLite moves their neighbours, and may leave
-- copies that no erasure reaches. So a new row has some `slack`, which it gives up when it changes.
-- An item's `number` is 256 * its page + its row there, so numbers rise in order of arrival.

CREATE TABLE $schema.progress (
    page INTEGER NOT NULL,     -- the last page that these tables cover
    change INTEGER NOT NULL,   -- and the last change
    cursor INTEGER NOT NULL,   -- the highest that a story has had
    items INTEGER NOT NULL,
    stories INTEGER NOT NULL   -- that have a member
);
INSERT INTO $schema.progress VALUES (0, 0, 0, 0, 0);

-- A row for each item that has not been replaced, forgotten or pruned.
CREATE TABLE $schema.entries (
    number INTEGER PRIMARY KEY,
    stream INTEGER NOT NULL,
    story INTEGER NOT NULL,
    position INTEGER NOT NULL,
    cluster INTEGER NOT NULL,
    link INTEGER NOT NULL,     -- the position of its link or, if it is new, of the nearest; or -1
    new INTEGER NOT NULL,
    time REAL,
    moment REAL NOT NULL,      -- its time, else that of the item before it, else minus infinity
    certainty REAL,            -- its probability if below 1, else 1 + the score of a join
    source TEXT,
    id,
    named INTEGER NOT NULL,    -- 0 if it came without an id, so that `id` is its position
    era INTEGER NOT NULL,
    listed INTEGER NOT NULL,   -- 1, but for a moment in `Indexer._relist`
    slack BLOB
);
-- An era is a run of arrivals. Its ids lie together, so that new ones go to a few pages of the index
-- however random they are, and so that one era can be written afresh after an erasure.
CREATE TABLE $schema.eras (start INTEGER PRIMARY KEY);
CREATE INDEX $schema.entries_by_id ON entries (era, id, stream) WHERE listed;
CREATE INDEX $schema.entries_by_position ON entries (stream, position);
CREATE INDEX $schema.entries_by_story ON entries (story, stream);
CREATE INDEX $schema.entries_by_moment ON entries (story, stream, moment);
CREATE INDEX $schema.entries_by_time ON entries (time) WHERE time IS NOT NULL;
-- Rounding keeps new rows at a few places in the index, which makes it cheap to add to.
CREATE INDEX $schema.entries_by_certainty ON entries (CAST(certainty * 50 AS INTEGER))
    WHERE certainty IS NOT NULL;
-- One item in 16, in a shuffled order: the first few of a large story are a fair sample of it.
CREATE INDEX $schema.entries_by_lot ON entries (story, stream, number * 40503 % 65521)
    WHERE number * 40503 % 65521 < 4096;

-- A copy of each entry's row of its page, since a page can only be read whole.
CREATE TABLE $schema.bodies (
    number INTEGER PRIMARY KEY,
    crc INTEGER NOT NULL,
    json TEXT NOT NULL,        -- empty once its entry has gone
    slack BLOB
);

-- A story that has lost its members keeps a row of size 0, so that its cursor can tell of it.
CREATE TABLE $schema.stories (
    ref INTEGER PRIMARY KEY,
    stream INTEGER NOT NULL,
    id INTEGER NOT NULL,
    cursor INTEGER NOT NULL,
    size INTEGER NOT NULL DEFAULT 0,
    sources INTEGER NOT NULL DEFAULT 0,
    first INTEGER NOT NULL DEFAULT 0,   -- the lowest and the highest number of a member
    last INTEGER NOT NULL DEFAULT 0,
    earliest REAL NOT NULL DEFAULT 0,   -- the lowest and the highest moment
    latest REAL NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX $schema.stories_by_id ON stories (stream, id);
CREATE INDEX $schema.stories_by_cursor ON stories (cursor);
-- Each of these holds every column that a list can be filtered or ordered by.
CREATE INDEX $schema.stories_by_size ON stories (size, last, latest, sources, stream);
CREATE INDEX $schema.stories_by_last ON stories (last, size, latest, sources, stream);
CREATE INDEX $schema.stories_by_latest ON stories (latest, size, last, sources, stream)
    WHERE latest > -9e999;
CREATE INDEX $schema.stories_by_sources ON stories (sources, size, last, latest, stream)
    WHERE sources > 1;

CREATE TABLE $schema.outlets (
    stream INTEGER NOT NULL,
    story INTEGER NOT NULL,
    source TEXT NOT NULL,
    items INTEGER NOT NULL,
    PRIMARY KEY (stream, story, source)
) WITHOUT ROWID;

CREATE TABLE $schema.spellings (
    stream INTEGER PRIMARY KEY,
    key,                       -- as its first item gave it, which may be a number
    last INTEGER NOT NULL      -- the number of its latest item
);

-- The parts of the full-text index: see full_text.py.
CREATE TABLE $schema.shards (
    start INTEGER PRIMARY KEY, -- it is for the numbers from `start` to before `stop`
    stop INTEGER NOT NULL,
    letters INTEGER            -- how much text it holds; NULL if it must be filled again
);
