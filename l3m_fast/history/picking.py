"""Pick the preset for a stream of texts when no model was asked for."""

import re

from l3m_fast.records import Chunk, Fields, Wants

_WANTS = Wants(("title", "author", "text"), content=("title", "text"))
_STEP = 64

_LEVEL = re.compile(
    r"(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL)\b"
    r"|(?i:[\[<]|level=)(?i:trace|debug|info|notice|warn|warning|error|crit|critical|fatal)\b"
)
_TIME = re.compile(r"\d:\d\d?:\d|\d\d[-/.]\d\d\S* \d\d?:\d\d|\d{6} \d{6}|\d\d(\.\d\d){2}\.\d{3}")
_PLAIN_SENTENCE = re.compile(r"[A-Z][a-z]*(,? [A-Za-z]+){4,}")
"""Tables of people's reports have levels too, so such a message is no sign of a program's log."""
_IN_HEADER = re.compile(
    r".*\d|\W+$|\W*(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b"
)


def is_log_line(text: str) -> bool:
    """Whether a text begins with a level or a time, after no more than numbers and ids.

    A time needs seconds or a date, since a live blog's entries begin with hours and minutes.
    """
    header = []
    for word in text[:200].split():
        if _LEVEL.match(word):
            return True
        if not _IN_HEADER.match(word):
            break
        header.append(word)
    return _TIME.search(" ".join(header)) is not None


def pick_preset(fields: Fields, chunk: Chunk) -> str:
    """The preset for a stream that starts with `chunk`, which must have a record with text.

    Only the first good record counts, so that the size of the chunk does not change the pick.
    """
    genre = fields.genre(chunk)
    if genre in ("chat", "tickets"):
        return genre
    probe = Fields(fields.mapping, fields.key)
    for start in range(0, len(chunk), _STEP):
        batch = probe.batch(chunk.slice(start, start + _STEP), _WANTS)
        for row in (row for row in range(batch.size) if row not in batch.errors):
            title, author, text = (column and column[row] for column in batch.strings)
            if genre == "logs" and not (chunk.cells and _PLAIN_SENTENCE.fullmatch(text or "")):
                return "logs"
            return "logs" if text and not (title or author) and is_log_line(text) else "news"
    return "news"
