"""Questions about a whole state at once, each with a bounded answer, as a report asks them."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from l3m_fast.history.reasons import Reason
from l3m_fast.store.pages import Item
from l3m_fast.store.query.index import code_of, largest
from l3m_fast.store.query.reader import Cluster, StateReader

Numbers = NDArray[np.int64]


class Story(NamedTuple):
    cluster: Cluster
    stream: int
    arrivals: Numbers
    """Each member's place among all stored items."""
    items: list[Item]
    """All members, or the first ones, the latest and those that a doubt names."""
    parents: list[int | None]
    """Where each one's link is in `items`."""


class Doubt(NamedTuple):
    item: Item
    stream: int
    margin: float | None
    """How far the decision's score was from the next best; given where probabilities are all 1."""
    link: Item | None
    rival: Item | None
    """The best link into the best cluster that it did not join."""


class Survey(StateReader):
    """Call its methods inside one `snapshot()`."""

    def sizes(self) -> Numbers:
        return np.diff(self._index.starts)

    def all_times(self) -> NDArray[np.float64]:
        return self._index.places["time"]

    def stories(self, biggest: int, latest: int, doubts: list[Doubt], items: int) -> list[Story]:
        """Clusters of those three kinds, largest first, which share a budget of `items`."""
        index, sizes = self._index, self.sizes()
        doubted = np.array([code_of(d.stream, d.item.cluster) for d in doubts], np.int64)
        recent = largest(index.order[index.starts[1:] - 1], 0, latest)
        groups = np.unique(
            np.concatenate([largest(sizes, 0, biggest), recent, index.codes.searchsorted(doubted)])
        )
        groups = groups[(-sizes[groups]).argsort(kind="stable")]
        members = [index.members(group) for group in groups]
        most = fair_share(sizes[groups], items)
        named = self._named_in(doubts)
        shown = [
            some if len(some) <= most else np.union1d(_ends(some, most), some[np.isin(some, named)])
            for some in members
        ]
        found = iter(self._items(number for some in shown for number in some.tolist()))
        read = [list(islice(found, len(some))) for some in shown]
        # A link is stored as an id, and an edited item keeps its id. Then only the reasons tell.
        unclear = [
            number
            for numbers, some in zip(shown, read, strict=True)
            if len({item.id for item in some}) < len(some)
            for number in numbers.tolist()
        ]
        reasons = self._reasons_of(unclear)
        return [
            Story(cluster, self._keys[cluster.key], every, some, _parents(some, numbers, reasons))
            for cluster, every, numbers, some in zip(
                self._describe(groups), members, shown, read, strict=True
            )
        ]

    def doubts(self, count: int, among: int) -> list[Doubt]:
        """The least probable decisions or, if all are certain, the closest of the last `among`."""
        probability = self._index.places["probability"]
        numbers = [n for n in largest(-probability, 0, count).tolist() if probability[n] < 1]
        reasons = self._reasons_of(numbers or range(len(probability))[-among:])
        margins: dict[int, float] = {}
        if not numbers:
            for number, reason in reasons.items():
                if reason.options and not reason.copy:
                    scores = sorted([self._model.granularity, *(o[2] for o in reason.options)])
                    margins[number] = scores[-1] - scores[-2]
            numbers = sorted(margins, key=margins.__getitem__)[:count]
        doubts = []
        for number, item in zip(numbers, self._items(numbers), strict=True):
            stream, reason = self._keys[item.key], reasons[number]
            link = None if item.new else self._at(stream, item.cluster, reason.link)
            others = (self._at(stream, c, at) for c, at, _ in reason.options if c != item.cluster)
            doubts.append(Doubt(item, stream, margins.get(number), link, next(others, None)))
        return doubts

    def _named_in(self, doubts: list[Doubt]) -> Numbers:
        named = ((d.stream, item) for d in doubts for item in (d.item, d.link, d.rival) if item)
        return np.array([self._index.find(s, i.cluster, i.position) for s, i in named], np.int64)

    def _at(self, stream: int, cluster: int, position: int | None) -> Item | None:
        number = None if position is None else self._index.find(stream, cluster, position)
        return None if number is None else self._items([number])[0]

    def _reasons_of(self, numbers: Iterable[int]) -> dict[int, Reason]:
        numbers, wanted, found = list(numbers), defaultdict(list), {}
        for number, (page, rank) in zip(numbers, self._index.locate(numbers), strict=True):
            wanted[page].append((number, rank))
        for page, places in wanted.items():
            reasons = list(map(self._reasons.unpack, self._reasons.split(self._page(page)[0])))
            found.update({number: reasons[rank] for number, rank in places})
        return found


def fair_share(sizes: Numbers, budget: int) -> int:
    """The highest cap on each size that keeps their sum within the budget.

    >>> fair_share(np.array([100, 50, 2]), 22)
    10
    """
    for left, size in zip(range(len(sizes), 0, -1), np.sort(sizes).tolist(), strict=True):
        if size * left > budget:
            return budget // left
        budget -= size
    return int(sizes.max(initial=0))


def _ends(members: Numbers, count: int) -> Numbers:
    """Mostly the first, whose links all lie among them and so make a whole tree."""
    return np.append(members[: count - count // 4], members[len(members) - count // 4 :])


def _parents(items: list[Item], numbers: Numbers, reasons: dict[int, Reason]) -> list[int | None]:
    by_id = {item.id: at for at, item in enumerate(items)}
    by_position: dict[int | None, int] = {item.position: at for at, item in enumerate(items)}
    parents: list[int | None] = []
    for at, (item, number) in enumerate(zip(items, numbers.tolist(), strict=True)):
        if item.link is None:
            parent = None
        elif number in reasons:
            parent = by_position.get(reasons[number].link)
        else:
            parent = by_id.get(item.link)
        parents.append(parent if parent is not None and parent < at else None)
    return parents
