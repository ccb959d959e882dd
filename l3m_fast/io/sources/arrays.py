"""Binary formats: NumPy's .npy and Parquet."""

import math
import tokenize
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy

from l3m_fast.extras import require
from l3m_fast.io.sources.byte_stream import BLOCK, TOO_LONG, Damaged, Stream, unzipping
from l3m_fast.records import Chunk, chunks
from l3m_fast.records.chunk import LONG_CHUNK_ROWS
from l3m_fast.records.embeddings import MAX_WIDTH
from l3m_fast.records.values import MAX_RECORD

_CHUNK_BYTES = 4 * BLOCK
_MAX_RATIO = 1000
"""A large column that is compressed further than this is taken to be one huge value."""


def read_npy(stream: Stream) -> Iterator[Chunk]:
    shape, by_column, dtype = _npy_header(stream)
    done = 0
    for rows in (_by_column if by_column and len(shape) == 2 else _by_row)(stream, shape, dtype):
        for chunk in chunks(rows):
            yield _numbered(chunk, done, shape[0])
            done += len(chunk)
    if done < shape[0]:
        raise Damaged(f"the file is cut off after {done:,} of its {shape[0]:,} rows")


def _npy_header(stream: Stream) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    try:
        with unzipping():
            first = npy.read_magic(stream.file) == (1, 0)
            read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
            shape, by_column, dtype = read_header(stream.file)
    except (ValueError, SyntaxError, TypeError, tokenize.TokenError) as error:
        raise Damaged(f"not a .npy file: {error}") from None
    if dtype.hasobject:
        raise Damaged("the array holds pickled objects, which are never loaded; save it as numbers")
    vectors = len(shape) == 2 and dtype.kind in "fiub"
    if not (vectors or (len(shape) == 1 and (dtype.kind in "US" or dtype.names))) or shape[0] < 0:
        raise Damaged(f"expected one vector of numbers a row, not {dtype} of shape {shape}")
    if vectors and not 0 < shape[1] <= MAX_WIDTH:
        raise Damaged(f"its rows have {shape[1]:,} numbers; a vector has from 1 to {MAX_WIDTH:,}")
    if not 0 < dtype.itemsize <= MAX_RECORD:
        raise Damaged(TOO_LONG)
    return shape, by_column, dtype


def _by_row(stream: Stream, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Iterator[Any]:
    width, left = math.prod(shape[1:]), shape[0]
    data = b""
    for block in stream.blocks(_CHUNK_BYTES):
        data += block
        count = min(left, len(data) // (width * dtype.itemsize))
        yield np.frombuffer(data, dtype, count * width).reshape(count, *shape[1:])
        data, left = data[count * width * dtype.itemsize :], left - count
        if data and not left:
            raise Damaged("more data follows the array; save one array in each file")


def _by_column(stream: Stream, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Iterator[Any]:
    (count, width), size = shape, dtype.itemsize
    step = max(1, _CHUNK_BYTES // (width * size))
    with stream.seekable() as file:
        origin = file.tell()
        if file.seek(0, 2) < origin + count * width * size:
            return
        for start in range(0, count, step):
            columns = np.empty((width, min(step, count - start)), dtype)
            for at, column in enumerate(columns):
                file.seek(origin + (at * count + start) * size)
                file.readinto(column)
            yield columns.T


def read_parquet(stream: Stream) -> Iterator[Chunk]:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    done = 0
    try:
        with stream.seekable() as content:
            file = parquet.ParquetFile(content, buffer_size=BLOCK, pre_buffer=False)
            for at in range(file.num_row_groups):
                size = _rows_at_a_time(parquet, content, file.metadata, at)
                for batch in file.iter_batches(size, [at], use_threads=False):
                    batch.validate(full=True)
                    for chunk in chunks(batch):
                        yield _numbered(chunk, done, file.metadata.num_rows)
                        done += len(chunk)
    except (arrow.ArrowException, OSError) as error:
        raise Damaged(f"not a whole Parquet file: {' '.join(str(error).split())}") from None


def _rows_at_a_time(parquet: Any, content: Any, metadata: Any, at: int) -> int:
    """How many rows of row group `at` fit in memory at once.

    The sizes in a file are those of its encoded values. A value that is repeated, or looked up
    in a dictionary, takes next to nothing there, and all its length in each row once it is read.
    """
    group = metadata.row_group(at)
    usual = largest = 1.0
    for number in range(group.num_columns):
        column, kind = group.column(number), metadata.schema.column(number)
        size, per_row = column.total_uncompressed_size, column.num_values / max(1, group.num_rows)
        if size > 4 * MAX_RECORD and size > _MAX_RATIO * column.total_compressed_size:
            raise Damaged(TOO_LONG)
        width = max(8, kind.length)
        usual += max(size / max(1, group.num_rows), per_row * width)
        if column.physical_type == "BYTE_ARRAY" and column.num_values:
            if column.has_dictionary_page:
                width = _longest_entry(parquet, content, metadata, at, column.path_in_schema)
            elif "DELTA_BYTE_ARRAY" in column.encodings:  # each value may repeat the one before
                width = min(size, _CHUNK_BYTES // 64)
            if width > MAX_RECORD:
                raise Damaged(TOO_LONG)
            largest += per_row * width
    if usual > MAX_RECORD:
        raise Damaged(TOO_LONG)
    return int(max(1, min(LONG_CHUNK_ROWS, _CHUNK_BYTES / usual, 2 * _CHUNK_BYTES / largest)))


def _longest_entry(parquet: Any, content: Any, metadata: Any, at: int, path: str) -> int:
    """The length of the longest value in a column's dictionary, which comes with its first row."""
    file = parquet.ParquetFile(
        content, metadata=metadata, read_dictionary=[path], buffer_size=BLOCK, pre_buffer=False
    )
    for batch in file.iter_batches(1, [at], [path], use_threads=False):
        values = batch.column(0)
        while hasattr(values, "flatten"):  # a list, or a struct with this one field
            values = inner[0] if isinstance(inner := values.flatten(), list) else inner
        if hasattr(values, "dictionary") and len(values.dictionary):
            offsets = values.dictionary.cast("large_binary").buffers()[1]
            return int(np.diff(np.frombuffer(offsets, np.int64, len(values.dictionary) + 1)).max())
    return 0


def _numbered(chunk: Chunk, done: int, total: int) -> Chunk:
    chunk.lines = range(done + 1, done + 1 + len(chunk))
    chunk.progress = (done + len(chunk)) / max(1, total)
    return chunk
