import subprocess
import sys

SCRIPT = """
from l3m_fast import Clusterer
from l3m_fast.engine.runtime import jit
from l3m_fast.service.warm_up import warm_up

feeds = [Clusterer(window=5, state=":memory:") for _ in range(2)]
warm_up(feeds[0])
del jit._Kernel.build
assert feeds[0].model is None and not feeds[0].stored.totals().items
for feed, item in zip(feeds, ["some words", [1, 2, 3]]):
    feed.add_many([item] * 300)
    print(feed.stored.cluster(0).size)
"""


def test_no_kernel_is_left_to_load_whatever_the_first_item_is():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout.split() == ["300", "300"], done.stderr
