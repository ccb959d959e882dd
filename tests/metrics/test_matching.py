import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from l3m_fast.metrics.matching import heaviest_matching

WEIGHTS = {
    "tied": lambda rng, shape: rng.integers(1, 4, shape),
    "distinct": lambda rng, shape: rng.random(shape),
    "nearly tied": lambda rng, shape: 1 + 1e-7 * rng.random(shape),
    "dice": lambda rng, shape: 2 / np.add.outer(*(rng.integers(1, 20, n) for n in shape)),
}


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("largest", [6, 40, 300])
def test_the_matching_is_as_heavy_as_the_dense_solvers(kind, largest):
    rng = np.random.default_rng(largest)
    for _ in range(12):
        shape = rng.integers(1, largest, 2)
        present = rng.random(shape) < rng.choice([2, 5, 50]) / shape.max()
        table = WEIGHTS[kind](rng, shape) * present.astype(float)
        expected = table[linear_sum_assignment(table, maximize=True)].sum()
        found = heaviest_matching(*table.nonzero(), table[table.nonzero()])
        assert found == pytest.approx(expected, abs=1e-9)
