"""Models and settings as plain data: what to compute, with nothing that computes it."""

from l3m_fast.model.model import Model

__all__ = ["Model"]
