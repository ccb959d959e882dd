"""Spread a history over Dask workers.

`keyed` deals out whole streams, and `history.sharded` splits a single one.
"""

from typing import TYPE_CHECKING, Any

from l3m_fast.distributed.errors import WorkerError
from l3m_fast.extras import require

if TYPE_CHECKING:
    from l3m_fast.distributed.team import Team

__all__ = ["WorkerError", "hire"]


def hire(workers: int | None, client: Any, threads: int | None, cores: int) -> "Team | None":
    """The team that these settings ask for, if any. Dask is imported only then."""
    if workers is None and client is None:
        return None
    require("distributed", "dask")
    from l3m_fast.distributed.team import Team

    return Team(workers, client, threads, cores)
