"""Rows for an output that is written when the run ends, with each item's final story."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, compress, count
from typing import IO, Any, Protocol

from l3m_fast.io.sinks.output_rows import Rows
from l3m_fast.io.sources.headers import MAX_COLUMNS


class StoriesOf(Protocol):
    def __call__(self, clusters: list[int], *, key: Any) -> list[int]:
        """The stories that some clusters of one key are in now."""


class Spool:
    """Keeps a run's rows in a scratch file. For a `table`, it also lists the carried columns."""

    def __init__(self, scratch: IO[bytes], table: bool) -> None:
        self._scratch, self._table = scratch, table
        self._batches = 0
        self._absorbed: set[int] = set()
        self.carried: dict[str, None] = {}

    def write(self, rows: Rows) -> None:
        if self._table and rows.records is not None:
            rows = rows._replace(records=rows.carried())
            self.carried.update(dict.fromkeys(chain.from_iterable(rows.records or ())))
            if len(self.carried) > MAX_COLUMNS:
                raise ValueError(f"over {MAX_COLUMNS:,} columns to carry; write JSON Lines instead")
        self._absorbed.update(chain.from_iterable(filter(None, rows.columns["merged"])))
        pickle.dump(rows, self._scratch, pickle.HIGHEST_PROTOCOL)
        self._batches += 1

    def final_rows(self, stories_of: StoriesOf) -> Iterator[Rows]:
        """All that was written. Only a story that a merge has absorbed since is looked up."""
        self._scratch.seek(0)
        for _ in range(self._batches):
            rows: Rows = pickle.load(self._scratch)
            stories, keys = rows.columns["story"], rows.columns["key"]
            stale = defaultdict(list)
            for row in compress(count(), map(self._absorbed.__contains__, stories)):
                stale[keys[row]].append(row)
            for key, some in stale.items():
                clusters = list({stories[row] for row in some})
                final = dict(zip(clusters, stories_of(clusters, key=key), strict=True))
                for row in some:
                    stories[row] = final[stories[row]]
            yield rows
