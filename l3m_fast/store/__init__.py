"""The state file: a log of answers and corrections. `query` has the side that reads it."""

from l3m_fast.store.database import StateError

__all__ = ["StateError"]
