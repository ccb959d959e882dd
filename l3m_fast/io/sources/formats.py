"""The formats, and how an input's name or its first lines tell which it has."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from l3m_fast.io.sources import (
    arrays,
    chat_lines,
    delimited,
    feeds,
    json_document,
    lines,
    mail,
    workbooks,
)
from l3m_fast.io.sources.byte_stream import Damaged, Stream
from l3m_fast.records import Chunk


class Format(NamedTuple):
    read: Callable[[Stream], Iterator[Chunk]]
    endings: tuple[str, ...] = ()


FORMATS = {
    "jsonl": Format(lines.read_json_lines, (".jsonl", ".ndjson")),
    "json": Format(json_document.read_json, (".json",)),
    "csv": Format(delimited.read_table, (".csv",)),
    "tsv": Format(delimited.read_table, (".tsv", ".tab")),
    "xlsx": Format(workbooks.read_workbook, (".xlsx", ".xlsm")),
    "parquet": Format(arrays.read_parquet, (".parquet", ".pq")),
    "npy": Format(arrays.read_npy, (".npy",)),
    "lines": Format(lines.read_plain_lines, (".txt", ".text", ".log")),
    "document": Format(lines.read_whole_text),
    "whatsapp": Format(chat_lines.read_whatsapp),
    "irc": Format(chat_lines.read_irc),
    "mbox": Format(mail.read_mail, (".mbox", ".mbx", ".eml")),
    "feed": Format(feeds.read_feed, (".rss", ".atom", ".xml", ".rdf")),
}
UNREADABLE = (
    *(".bz2", ".xz", ".zst", ".tar", ".tgz", ".7z", ".rar"),
    *(".xls", ".xlsb", ".ods", ".pdf", ".doc", ".docx", ".pst"),
    *(".npz", ".pkl", ".feather", ".arrow", ".avro", ".orc", ".h5", ".db", ".sqlite"),
)
"""Such a file would otherwise be read as lines of text."""

_SIGNATURES = {b"PAR1": "parquet", b"\x93NUMPY": "npy"}
_OBJECT = re.compile(r'\[?\s*\{\s*"[^"]*"\s*:')
# An object, an array, a vector or a string, which may be cut off. "[10:00] up" is none of them.
_JSON = re.compile(r'\{|\[\s*[\[{"]|\[([-+\d.eE,\s]|NaN|Infinity)*+\]?$|"([^"\\]|\\.)*+"?$')
_FEED = re.compile(r"<(\?xml|rss|feed|rdf:RDF)\b")
_LINES_SEEN = 20


def ending_of(name: str) -> str:
    """A name's ending, without any .gz, or the number or date of a rotated log."""
    return PurePath(re.sub(r"((?<=\.log)[-.\d_]+)?(\.gz)?$", "", name.lower())).suffix


def by_name(name: str) -> str | None:
    ending = ending_of(name)
    return next((kind for kind, format in FORMATS.items() if ending in format.endings), None)


def by_content(stream: Stream, named: str | None) -> str:
    """The format of a pipe or a file of no known name, or of one that is `named` as lines."""
    head = stream.head()
    if head.startswith(b"PK\x03\x04"):
        raise Damaged("it is a zip or a workbook; give it as a file whose name ends .zip or .xlsx")
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    text = head.decode(stream.encoding or "utf-8", "ignore").removeprefix("\ufeff")
    top = list(filter(None, map(str.strip, text.splitlines())))[:_LINES_SEEN]
    if not top:
        return named or "jsonl"
    if json_document.SCRIPT.match(top[0]):
        return "json"
    # One broken line at the top does not make JSON Lines into text.
    objects = sum(bool(_OBJECT.match(line)) for line in top)
    if 2 * objects >= len(top) or (not named and _JSON.match(top[0])):
        return "jsonl"
    if chat_lines.is_whatsapp(top[0]) and ending_of(stream.name) != ".log":
        return "whatsapp"
    if chat_lines.is_irc(top):
        return "irc"
    if mail.SEPARATOR.match(top[0].encode()):
        return "mbox"
    if delimited.is_header(top[0], stream.fields):
        return "csv"
    return named or ("feed" if _FEED.match(top[0]) else "lines")
