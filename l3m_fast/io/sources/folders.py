"""The files of a folder or a zip, in the order in which they are read."""

import os
import re
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath
from typing import IO

from l3m_fast.io.sources.byte_stream import Damaged, File, shown_name
from l3m_fast.records import Chunk

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NEVER_DATA = re.compile(r"(?i)(^|/)(\.[^/]|__MACOSX/|~\$|(readme|licen[cs]e)(\.\w+)?$)")
_MAX_RATIO = 1100
"""Deflate cannot shrink data further, so a zip that claims to has files that overlap."""


def is_folder(name: str) -> bool:
    return os.path.isdir(name) or name.lower().endswith(".zip")


def files_in(name: str, is_readable: Callable[[str], bool]) -> list[File]:
    """The files to read, at any depth: by path, or by day if they are named after days."""
    found = _in_folder(name) if os.path.isdir(name) else _in_zip(name)
    paths = [path for path in found if not _NEVER_DATA.search(path)]
    if skipped := sorted(path for path in paths if not is_readable(path)):
        warnings.warn(
            f"{shown_name(name)}: skipped {len(skipped):,} of its files, such as "
            f"{shown_name(skipped[0])}, whose names give no known format",
            stacklevel=2,
        )
    if not (paths := list(filter(is_readable, paths))):
        raise ValueError(
            f"{shown_name(name)}: it holds no file to read; --format names a format, "
            "such as document for one item a file"
        )
    return [found[path] for path in sorted(_without_listings(paths), key=_order)]


def with_channel(path: str, chunk: Chunk) -> Chunk:
    """Give a chat export's messages their folder's name as `channel`, for `--key channel`."""
    for record in chunk.rows if _is_a_day(path) else ():
        if isinstance(record, dict) and "ts" in record:
            record.setdefault("channel", PurePath(path).parent.name)
    return chunk


def _is_a_day(path: str) -> bool:
    return bool(_DAY.fullmatch(PurePath(path).name.removesuffix(".json")))


def _without_listings(paths: list[str]) -> list[str]:
    """A chat export has a file a day for each channel. The files above those list who and what."""
    depth = min((path.count("/") for path in filter(_is_a_day, paths)), default=0)
    above = [path for path in paths if path.count("/") < depth and path.endswith(".json")]
    is_export = any(PurePath(path).name in ("users.json", "channels.json") for path in above)
    return [path for path in paths if not (is_export and path in above)]


def _order(path: str) -> tuple[str, list[str | int]]:
    """Numbers count by value: page2 is before page10. A rotated app.log.2 is before app.log.1."""
    day = _DAY.match(PurePath(path).name)
    rotated = re.search(r"(?<=\.log)\.([0-9]+)(\.gz)?$", path)
    stem, age = (path[: rotated.start()], int(rotated[1])) if rotated else (path, 0)
    parts = [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", stem))]
    return day[0] if day else "", [*parts, -age]


def _in_folder(name: str) -> dict[str, File]:
    def fail(error: OSError) -> None:
        raise error

    found = {}
    for folder, inner, names in os.walk(name, onerror=fail):
        inner[:] = [each for each in inner if not each.startswith(".")]
        for path in filter(Path.is_file, (Path(folder, each) for each in names)):
            file = File(str(path), path.stat().st_size, partial(open, path, "rb"), in_folder=True)
            found[path.relative_to(name).as_posix()] = file
    return found


def _in_zip(name: str) -> dict[str, File]:
    try:
        archive = checked_zip(name)  # it closes when the last of its files is dropped
    except ValueError as error:
        raise ValueError(f"{shown_name(name)}: {error}") from None
    return {
        info.filename: File(
            f"{name}/{info.filename}", info.file_size, partial(archive.open, info), in_folder=True
        )
        for info in archive.infolist()
        if not info.is_dir()
    }


def checked_zip(file: str | IO[bytes]) -> zipfile.ZipFile:
    """Open a zip whose files can all be unpacked a block at a time, or raise `Damaged`."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise Damaged(f"not a whole zip file: {error}") from None
    files = archive.infolist()
    if any(info.header_offset < 0 or info.flag_bits & 0x60 for info in files):
        raise Damaged("not a whole zip file: its list of files is damaged")
    if any(info.flag_bits & 1 for info in files):
        raise Damaged("it has a password; unpack it first")
    # Python unpacks a block of bzip2 or LZMA whole, whatever its size.
    if any(info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in files):
        raise Damaged("it is compressed by another method than deflate; unpack it first")
    if sum(info.file_size for info in files) > _MAX_RATIO * max(1, archive.start_dir):
        raise Damaged(f"it would unpack to over {_MAX_RATIO:,} times its size")
    return archive
