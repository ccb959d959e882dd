"""What a clusterer asks of its workers: the kind of history that suits its streams."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

from l3m_fast.distributed.keyed import KeyedHistory
from l3m_fast.distributed.pool import Pool
from l3m_fast.history.history import History
from l3m_fast.history.sharded import ShardedHistory
from l3m_fast.model import Model
from l3m_fast.model.window import Window


class Team(Pool):
    @contextmanager
    def opening(self) -> Iterator[None]:
        """If the block fails, let go of the workers."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    @staticmethod
    def check_shardable(model: Model) -> None:
        """Raise ValueError, with the reason, unless the best links alone settle each decision."""
        if model.rule not in ("best", "join") and not (model.rule == "mass" and model.gamma == 0):
            raise ValueError(
                f"the {model.rule} rule cannot shard one stream over workers: it reads the score "
                "of every link, and a shard returns only its best. Use threads, a key, or a model "
                "with the best or join rule"
            )

    def history(
        self,
        model: Model,
        window: Window,
        seed: int,
        keyed: bool,
        reload: Callable[[History], None] | None,
    ) -> History:
        """`reload` fills an empty history from the state, if there is one."""
        self.durable = reload is not None
        if keyed:
            return cast(History, KeyedHistory(model, window, seed, self, reload))
        self.check_shardable(model)
        return ShardedHistory(model, window, seed, self)
