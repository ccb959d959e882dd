-- The public view `items`. It is right whether or not the derived tables have caught up.
-- indexing.py turns each `$name` into that field of the row in `json`.

-- For the merges and edits of one story, which an explanation tells of.
CREATE INDEX changes_by_story ON changes (stream, story);

-- These statistics make SQLite look for an id in each era, rather than read every entry.
ANALYZE sqlite_master;
INSERT INTO sqlite_stat1 VALUES ('entries', 'entries_by_id', '1000000 16000 1 1');
ANALYZE sqlite_master;

-- The entries that a change which has not been followed yet may have moved or replaced.
CREATE VIEW unsettled AS
SELECT number FROM changes CROSS JOIN entries
    ON entries.story = changes.other AND entries.stream = changes.stream
WHERE changes.id > (SELECT change FROM progress) AND +kind IN ('auto', 'merge')
UNION
SELECT number FROM changes CROSS JOIN entries USING (stream, position)
WHERE changes.id > (SELECT change FROM progress) AND +kind IN ('move', 'edit', 'forget');

CREATE VIEW items AS
SELECT id, cluster, new, $link AS link, $probability AS probability, $key AS key, position, time,
    $title AS title, $text AS text, $author AS author, $source AS source, $url AS url,
    story, $score AS score, $edit IS 1 AS edit
FROM entries CROSS JOIN bodies USING (number)
WHERE listed AND +number NOT IN unsettled
UNION ALL
SELECT id, entries.cluster, new, $link, $probability, $key, position, time,
    $title, $text, $author, $source, $url,
    coalesce(aliases.story, amended.story, entries.cluster), $score, $edit IS 1
FROM unsettled CROSS JOIN entries USING (number) CROSS JOIN bodies USING (number)
LEFT JOIN amended USING (stream, position)
LEFT JOIN aliases ON aliases.stream = entries.stream
    AND aliases.cluster = coalesce(amended.story, entries.cluster)
WHERE amended.story IS NOT NULL OR amended.cluster IS NULL
UNION ALL
SELECT id, cluster, new, link, probability, key, position, time,
    title, text, author, source, url, story, score, edit IS 1
FROM arrivals WHERE page > (SELECT page FROM progress);
