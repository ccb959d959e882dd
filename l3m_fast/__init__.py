"""One-pass clustering of document and vector streams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from l3m_fast.clusterer import Clusterer
    from l3m_fast.distributed import WorkerError
    from l3m_fast.learn.corrected import train_from_state
    from l3m_fast.learn.given import PairModel, decode, train_pairs
    from l3m_fast.learn.online import OnlineTrainer
    from l3m_fast.learn.training import train
    from l3m_fast.model import Model
    from l3m_fast.model.tree import LeftLinkingTrees
    from l3m_fast.results import Assignment, Assignments, Position
    from l3m_fast.store import StateError
    from l3m_fast.store.query.reader import StateReader

__all__ = [
    "Assignment",
    "Assignments",
    "Clusterer",
    "LeftLinkingTrees",
    "Model",
    "OnlineTrainer",
    "PairModel",
    "Position",
    "StateError",
    "StateReader",
    "WorkerError",
    "decode",
    "train",
    "train_from_state",
    "train_pairs",
]

# Loaded on first use, so that `l3m --help` and the metrics need no Numba.
_HOMES = {
    "Assignment": "results",
    "Assignments": "results",
    "Position": "results",
    "Clusterer": "clusterer",
    "LeftLinkingTrees": "model.tree",
    "Model": "model",
    "StateError": "store",
    "StateReader": "store.query.reader",
    "WorkerError": "distributed",
    "OnlineTrainer": "learn.online",
    "PairModel": "learn.given",
    "decode": "learn.given",
    "train": "learn.training",
    "train_from_state": "learn.corrected",
    "train_pairs": "learn.given",
    "metrics": None,
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'l3m_fast' has no attribute {name!r}")
    module = import_module(f"l3m_fast.{_HOMES[name] or name}")
    return getattr(module, name) if _HOMES[name] else module


def __dir__() -> list[str]:
    return __all__
