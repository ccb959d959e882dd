"""Several networks written as one."""

import numpy as np
import pytest

from bench.presets.committee import only_in
from l3m_fast.model.model import JoinScorer


@pytest.mark.parametrize("case", [{}, {0: True}, {0: False, 1: True}])
def test_a_members_units_are_unchanged_in_its_case_and_silent_in_others(case):
    rng = np.random.default_rng(0)
    first = rng.normal(size=(5, 5)).round(3)
    member = JoinScorer(
        shortlist=1,
        floor=None,
        candidates=1,
        recent=0,
        low=(0, 0, -9, -9),
        high=(1, 1, 9, 9),
        first=first.tolist(),
        second=(1,) * 6,
    )
    flags = rng.integers(2, size=(200, 2))
    inputs = np.column_stack([flags, rng.uniform(-9, 9, (200, 2)), np.ones(200)])
    mine = (flags[:, list(case)] == list(case.values())).all(axis=1)
    expected = np.column_stack([np.maximum(inputs @ first.T, 0), np.ones(200)]) * mine[:, None]
    found = np.maximum(inputs @ np.array(only_in(case, member)).T, 0)
    np.testing.assert_allclose(found, expected, atol=1e-9)
