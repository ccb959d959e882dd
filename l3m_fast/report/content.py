"""What the offline page holds, as JSON values. The limits here bound its size for any state."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from l3m_fast.model.settings import Settings
from l3m_fast.store.query.answers import Cluster, Doubt, Item, plain
from l3m_fast.store.query.reader import StateReader
from l3m_fast.store.query.words import without_outlet

ITEMS = 20_000
"""The stories of a page share this many items."""
CHARACTERS = 20_000_000
"""The titles and texts of those items share this many characters."""
STORIES = 500
"""Of a state with more items than ITEMS, a page holds the first so many stories."""
DOUBTS = 50
_FIRST = 100

Json = dict[str, Any]


def gather(reader: StateReader, filters: Json) -> Json:
    """The page's data. Call it inside `reader.snapshot()`."""
    filters = {name: value for name, value in filters.items() if value is not None}
    stories, complete = _choose(reader, filters)
    doubts = reader.review(DOUBTS, key=filters.get("key"))
    if filters.keys() - {"order", "key"}:
        # The file may be made for sharing, so it shows nothing of a story that was filtered out.
        doubts = [doubt for doubt in doubts if _concerned(doubt).keys() <= stories.keys()]
    for doubt in doubts:
        stories |= _concerned(doubt) | stories
    share = max(1, fair_share((story.size for story in stories.values()), ITEMS))
    members = {name: _members(reader, story, share, doubts) for name, story in stories.items()}
    texts = (text for some in members.values() for item in some for text in (item.title, item.text))
    length = fair_share((len(text) for text in texts if text), CHARACTERS)
    return {
        "name": file_name(reader.path),
        "order": filters.pop("order", "size"),
        "filters": {name: str(value) for name, value in filters.items()},
        "complete": complete,
        "settings": describe_settings(reader.settings()),
        "totals": plain(reader.totals()),
        "stories": [
            _story(story)
            | _details(reader, story)
            | {"members": [_item(m, length) for m in members[name]]}
            for name, story in stories.items()
        ],
        "doubts": [_doubt(doubt, length) for doubt in doubts],
    }


def file_name(path: str) -> str:
    return Path(path).name.encode(errors="replace").decode()


def describe_settings(settings: Settings) -> Json:
    """The settings in force, with the model by its name."""
    model = settings.model
    return {
        "model": model and model.name,
        "window": settings.window_of(model).spelled() if model else settings.window,
        "key": settings.key,
        "granularity": settings.granularity or 0.0,
        "fields": settings.fields or {},
        "embed": settings.encoder(),
    }


def fair_share(sizes: Iterable[int], budget: int) -> int:
    """The highest cap on each size that keeps their sum within the budget.

    >>> fair_share([100, 50, 2], 22)
    10
    """
    rising = sorted(sizes)
    for done, size in enumerate(rising):
        if size * (len(rising) - done) > budget:
            return budget // (len(rising) - done)
        budget -= size
    return max(rising, default=0)


def _choose(reader: StateReader, filters: Json) -> tuple[dict[tuple[Any, int], Cluster], bool]:
    """The stories for the page, and whether they are all that the filters ask for."""

    def fetch(**changes: Any) -> list[Cluster]:
        return reader.clusters(**filters | changes)

    whole = "limit" in filters or reader.totals().items <= ITEMS
    found = fetch(limit=filters.get("limit") if whole else STORIES)
    complete = whole or not fetch(limit=1, offset=STORIES)
    # The page can be sorted in every order, so it needs the first stories of each.
    if not complete:
        found += fetch(order="size", limit=_FIRST) + fetch(order="recent", limit=_FIRST)
    growing = fetch(order="growth", limit=len(found) if complete else _FIRST)
    growth = {_name(story): story.growth for story in growing}
    stories = {
        _name(story): story._replace(growth=growth.get(_name(story)) or 0)
        for story in (found if complete else found + growing)
        if story.size
    }
    return stories, complete


def _name(story: Cluster) -> tuple[Any, int]:
    return story.key, story.id


def _concerned(doubt: Doubt) -> dict[tuple[Any, int], Cluster]:
    return {_name(story): story for story in (doubt.story, doubt.other) if story}


def _members(reader: StateReader, story: Cluster, share: int, doubts: list[Doubt]) -> list[Item]:
    """In order of time: all, or else the first, the last, and those that the page points to."""

    def read(limit: int, offset: int) -> list[Item]:
        return reader.members(story.id, story.key, limit, offset, order="time") if limit else []

    if story.size <= share:
        return read(story.size, 0)
    named = [story.match, *(item for doubt in doubts for item in (doubt.item, doubt.link))]
    own = [item for item in named if item and (item.key, item.story) == _name(story)]
    first, last = read(share - share // 4, 0), read(share // 4, story.size - share // 4)
    between = {item.position: item for item in own if item not in first + last}
    return first + [between[position] for position in sorted(between)] + last


def _story(story: Cluster) -> Json:
    return _compact(story._replace(example=None, match=None))


def _details(reader: StateReader, story: Cluster) -> Json:
    """What the served page would ask for later."""
    if story.size == 1:
        return {}
    activity = plain(reader.activity(story.id, story.key))
    return {"activity": activity, "all_sources": reader.sources(story.id, story.key)}


def _item(item: Item, length: int) -> Json:
    texts = {"title": item.title or "", "text": item.text or ""}
    cut = {name: f"{text[:length]}…" for name, text in texts.items() if len(text) > length}
    fields = _compact(item) | cut | ({"cut": True} if cut else {})
    if (searched := without_outlet(texts["title"], item.source)) != texts["title"]:
        fields["searched_title"] = searched[:length]
    return fields


def _doubt(doubt: Doubt, length: int) -> Json:
    stories = {"story": _story(doubt.story), "other": doubt.other and _story(doubt.other)}
    items = {"item": doubt.item, "link": doubt.link}
    return (
        doubt._asdict() | stories | {name: it and _item(it, length) for name, it in items.items()}
    )


def _compact(record: Cluster | Item) -> Json:
    return {name: value for name, value in record._asdict().items() if value is not None}
