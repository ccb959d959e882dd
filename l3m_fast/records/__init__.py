"""Turn raw records from any source into the checked columns that a model reads."""

from l3m_fast.records.batch import Batch, Id, Wants
from l3m_fast.records.chunk import Chunk, chunks
from l3m_fast.records.fields import Fields
from l3m_fast.records.roles import ROLES

__all__ = ["ROLES", "Batch", "Chunk", "Fields", "Id", "Wants", "chunks"]
