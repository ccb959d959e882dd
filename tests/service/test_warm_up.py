import subprocess
import sys

SCRIPT = """
from l3m_fast import Clusterer
from l3m_fast.engine.runtime import jit
from l3m_fast.service.warm_up import warm_up

message = {"text": "hi", "user": "U1", "ts": "1.5", "type": "message"}
items = ["some words", [1, 2, 3], "ERROR disk 7 is full", message]
feeds = [Clusterer(window=5, state=":memory:") for _ in items]
warm_up(feeds[0])
del jit.compiled
assert feeds[0].model is None and not feeds[0].stored.totals().items
for feed, item in zip(feeds, items):
    feed.add_many([item] * 300)
    feed.lookup(item)
    feed.merge(0, feed.move(297))
    feed.forget(298)
    feed.stored.review()
    print(feed.model.name, feed.stored.totals().items)
"""


def test_no_kernel_is_left_to_load_whatever_the_first_item_is():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    expected = [f"{name} 299" for name in ("news", "vectors", "logs", "chat")]
    assert done.stdout.splitlines() == expected, done.stderr
