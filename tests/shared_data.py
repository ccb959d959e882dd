"""Marks a test that reads the labelled sets, which are not part of the repository."""

import pytest

from bench import data

needs_data = pytest.mark.skipif(
    not data.DATA.exists(), reason="the labelled sets are not in ../shared/data"
)
