import random

import pytest

from l3m_fast.io.sources.backlog import Backlog, Message


def merged(partitions, rng):
    """The times in the order given, when the partitions arrive in random pieces."""
    left = {
        number: [Message(time, 0, number, at, 1, None, None) for at, time in enumerate(times)]
        for number, times in enumerate(partitions)
    }
    backlog, given = Backlog(), []
    while backlog or any(left.values()):
        number, count = rng.randrange(len(left)), rng.randrange(9)
        backlog.add(left[number][:count])
        del left[number][:count]
        given += backlog.take(rng.randrange(1, 9), {n for n in left if left[n]})
    return [message.time for message in given]


@pytest.mark.parametrize("seed", range(20))
def test_ordered_partitions_merge_into_one_order_however_they_arrive(seed):
    rng = random.Random(seed)
    partitions = [sorted(rng.choices(range(99), k=size)) for size in (0, 1, 5, 60)]
    assert merged(partitions, rng) == sorted(time for times in partitions for time in times)


def test_the_order_of_unordered_partitions_does_not_depend_on_their_arrival():
    partitions = [random.Random(seed).sample(range(999), 30) for seed in range(3)]
    assert len({tuple(merged(partitions, random.Random(seed))) for seed in range(10)}) == 1


def test_a_date_far_ahead_does_not_hold_its_partition_back():
    assert merged([[1, 999, 3, 5], [2, 4, 6]], random.Random(0)) == [1, 2, 999, 3, 4, 5, 6]
