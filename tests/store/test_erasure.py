"""SQLite moves rows about as a table changes. No copy of a forgotten item may stay behind."""

import random
import re
from pathlib import Path

import pytest

from l3m_fast import Clusterer
from tests.store.states import STATE

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_left_of_items_that_were_forgotten_while_their_neighbours_changed(seed):
    rng = random.Random(seed)
    roles = ("title", "author", "source", "url")
    items = [
        {role: f"zq{at}q{role}" for role in roles}
        | {"id": f"http://example.org/zq{at}q", "text": f"w{at} " * rng.choice([3, 60, 600])}
        for at in rng.sample(range(1500), 1500)
    ]
    ids = [item["id"] for item in items]
    with Clusterer(threshold=0.9, state=STATE) as feed:
        for start in range(0, len(items), 100):
            feed.add_many(items[start : start + 100])
            feed.stored.catch_up()
        feed.move(rng.sample(ids[:120], 30))
        feed.stored.catch_up()
        rng.shuffle(ids)
        for start in range(0, 1000, 100):
            feed.forget(ids[start : start + 100])
    found = set(re.findall(rb"zq\d+q", Path(STATE).read_bytes()))
    assert found == {id.rpartition("/")[2].encode() for id in ids[1000:]}
