"""Everything that a clusterer remembers, and the corrections that a person can make to it."""

from collections.abc import Iterable, Sequence

import numpy as np

from l3m_fast.engine.state import corrections
from l3m_fast.history.storing import StorableStreams
from l3m_fast.history.streams import Ints
from l3m_fast.results import Id


class History(StorableStreams):
    """Items are named by their positions. An unknown key, story or id raises KeyError.

    With a state, which keeps the merges, stories must be given by their present ids.
    """

    def story(self, key: Id | None, cluster: int) -> int:
        """The story that a cluster's id leads to."""
        if not 0 <= cluster < self._stream(key).born:
            raise KeyError(f"there is no cluster {cluster}")
        return corrections.find_story(self.core, self._place(key), cluster)

    def find(self, key: Id | None, ids: Sequence[Id]) -> Ints:
        """The positions of the items in the window that have these ids, in every version.

        An item that came without an id goes by its position, unless another has that id.
        """
        stream, names = self._stream(key), self.names_of(ids)
        corrections.find_items(self.core, self._place(key), names)
        positions, found = self._words().reshape(-1, 2).T.copy()
        for missing in np.flatnonzero(~np.isin(names, found))[:1]:
            raise KeyError(f"no item in the window has the id {ids[missing]!r}")
        named = stream.items.view()["name"][positions - stream.base] != 0
        return np.asarray(positions[named | ~np.isin(found, found[named])])

    def merge(self, key: Id | None, stories: Iterable[int], survivor: int | None = None) -> int:
        """Make some stories one, under the id `survivor`, or else that with the most live items."""
        ids = sorted({self.story(key, story) for story in stories})
        if survivor is None:
            # A stream that was just loaded still has items in its clusters that left the window.
            stream = self._stream(key)
            live = stream.clusters.view()["id"][stream.slots.view()[stream.first - stream.base :]]
            survivor = ids[int(np.argmax([(live == id).sum() for id in ids]))]
        survivor = self.story(key, survivor)
        for other in ids:
            if other != survivor:
                corrections.merge_stories(self.core, self._place(key), survivor, other)
        return survivor

    def move(
        self,
        key: Id | None,
        positions: Iterable[int],
        to: int | None = None,
        sources: Iterable[int] = (),
    ) -> int:
        """Put some items into a story, or into a new one. Returns its id.

        From now on the model merges no two stories that items were moved into or out of. `sources`
        adds to those the old stories of items that have left memory.
        """
        stream, items = self._stream(key), self._checked(key, positions)
        story = stream.born if to is None else self.story(key, to)
        stream.born += to is None
        pinned = np.array([story, *sources], np.int64)
        corrections.move_items(self.core, self._place(key), items, story, pinned)
        return story

    def forget(self, key: Id | None, positions: Iterable[int], ids: Sequence[Id]) -> Ints:
        """Erase some items, and all links to these ids.

        Returns the positions whose segments have changed. The oldest kept one is always among them,
        since its segment may also hold items that have left memory.
        """
        items, names = self._checked(key, positions), self.names_of(ids)
        corrections.forget_items(self.core, self._place(key), items, names)
        changed, kept = self._words(), self.span(key).kept
        return np.union1d(changed[changed > kept], [kept])

    def _checked(self, key: Id | None, positions: Iterable[int]) -> Ints:
        items = np.unique(np.fromiter(positions, np.int64))
        if len(items) and items[-1] >= self.span(key).stop:
            raise KeyError(f"no item has the position {items[-1]}")
        self._stream(key)
        return items
