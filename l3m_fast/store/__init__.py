"""The state file: `writer.Store` fills it, and `reader.StateReader` answers questions from it."""

from l3m_fast.store.database import StateError

__all__ = ["StateError"]
