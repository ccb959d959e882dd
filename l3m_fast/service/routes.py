"""The queries and corrections that the service offers, one function each.

`@route` lists a function in ROUTES, from which both the application and its OpenAPI document are
built. A GET function takes the reader. Any other takes the clusterer, and runs in turn with the
posted items. The types of `query` and `body` say what a request may hold. A function that has the
parameter `access` is given the service's rules.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec
from msgspec.structs import asdict

from l3m_fast.clusterer import Clusterer
from l3m_fast.model import Model
from l3m_fast.report.content import describe_settings
from l3m_fast.results import Id, Position
from l3m_fast.service import parameters as given
from l3m_fast.service.access import Access
from l3m_fast.store.query.answers import Activity, Cluster, Doubt, Item, Totals, plain
from l3m_fast.store.query.reader import StateReader

Json = dict[str, Any]
Handler = TypeVar("Handler", bound=Callable[..., Any])


class Route(NamedTuple):
    method: str
    path: str
    handler: Callable[..., Any]
    query: Any
    body: Any
    gives: Any
    """The type of the reply: a named tuple, or a dict of its fields' types."""
    takes_access: bool


ROUTES: list[Route] = []


def route(method: str, path: str, gives: Any) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        types = get_type_hints(handler)
        query, body = types["query"], types.get("body")
        ROUTES.append(Route(method, path, handler, query, body, gives, "access" in types))
        return handler

    return register


def _page(name: str, query: given.Paging, fetch: Callable[..., list[Any]]) -> Json:
    """Fetch one row more than the page holds, to learn whether another page follows."""
    rows = fetch(**asdict(query) | {"limit": query.limit + 1})
    more = len(rows) > query.limit
    return {name: plain(rows[: query.limit]), "next": query.offset + query.limit if more else None}


def _page_of_stream(name: str, query: given.Paging, fetch: Callable[..., list[Any]]) -> Json:
    try:
        return _page(name, query, fetch)
    except KeyError:  # a stream that has had no item yet
        return {name: [], "next": None}


def _items(query: given.OneItem, *others: Id) -> list[Any]:
    """The item in the path and any others, as ids or as positions."""
    names = [query.id, *others]
    if query.by == "id":
        return names
    return [Position(at) for at in msgspec.convert(names, list[given.Count], strict=False)]


_NEXT = {"next": int | None}
_SETTINGS = {
    "model": str | None,
    "window": int | str | None,
    "key": str | None,
    "granularity": float,
    "fields": dict[str, str],
    "embed": str | None,
}


@route("GET", "/clusters", {"clusters": list[Cluster]} | _NEXT)
def list_clusters(reader: StateReader, query: given.Stories) -> Json:
    """A page of the stories that pass the filters"""
    return _page_of_stream("clusters", query, reader.clusters)


@route("GET", "/clusters/{id}", get_type_hints(Cluster) | {"members": list[Item]} | _NEXT)
def get_cluster(reader: StateReader, query: given.Members) -> Json:
    """The story that an id leads to, with a page of its members"""
    return {**plain(reader.cluster(query.id, query.key)), **_page("members", query, reader.members)}


@route("GET", "/clusters/{id}/sources", {"sources": list[tuple[str, int]]})
def get_sources(reader: StateReader, query: given.OneStory) -> Json:
    """A story's sources, or else its authors, each with its count of items"""
    return {"sources": reader.sources(query.id, query.key)}


@route("GET", "/clusters/{id}/activity", Activity)
def get_activity(reader: StateReader, query: given.OneStory) -> Any:
    """A story's items, counted in equal steps of time"""
    return plain(reader.activity(query.id, query.key))


@route("GET", "/items/{id:path}", Item)
def get_item(reader: StateReader, query: given.OneItem) -> Any:
    """An item, with the story that it is in now"""
    return plain(reader.item(_items(query)[0], query.key))


@route("GET", "/review", {"doubts": list[Doubt]} | _NEXT)
def list_doubts(reader: StateReader, query: given.Paging) -> Json:
    """Decisions to review, with those that would mend most first"""
    return _page_of_stream("doubts", query, reader.review)


@route("GET", "/totals", Totals)
def get_totals(reader: StateReader, query: given.Nothing) -> Any:
    """Counts of the whole state, and a cursor that moves with every change"""
    return plain(reader.totals())


@route("GET", "/keys", {"keys": list[str | int]})
def list_keys(reader: StateReader, query: given.Nothing) -> Json:
    """The keys of the 100 streams that were last active"""
    return {"keys": reader.keys(100)}


@route("GET", "/settings", _SETTINGS)
def get_settings(reader: StateReader, query: given.Nothing) -> Json:
    """The settings that decide new items"""
    return describe_settings(reader.settings())


@route("POST", "/clusters/{id}/merge", {"story": int})
def merge_clusters(feed: Clusterer, query: given.OneStory, body: given.Merge) -> Json:
    """Merge stories, and give the id that survives"""
    other, *more = [body.others] if isinstance(body.others, int) else body.others
    return {"story": feed.merge(query.id, other, *more, key=query.key)}


@route("POST", "/items/{id:path}/move", {"story": int})
def move_item(feed: Clusterer, query: given.OneItem, body: given.Move) -> Json:
    """Move items to another story, or split them off as a new one"""
    return {"story": feed.move(_items(query, *body.others), to=body.to, key=query.key)}


@route("DELETE", "/items/{id:path}", {"forgotten": list[Id]})
def forget_item(feed: Clusterer, query: given.OneItem, body: given.MoreItems) -> Json:
    """Erase items from the state, for good"""
    feed.forget(_items(query, *body.others), key=query.key)
    return {"forgotten": [query.id, *body.others]}


@route("PATCH", "/settings", _SETTINGS)
def reconfigure(
    feed: Clusterer, query: given.Nothing, body: given.NewSettings, access: Access
) -> Json:
    """Change the settings that are given, and keep every id"""
    model, settings = _model(body.model), feed.settings
    encoders = [body.embed]
    # A model can name an encoder too. A preset's own gives way to one that is set.
    if isinstance(model, Model) or (model and not (body.embed or settings.embed)):
        encoders.append(Model.find(model).embed)
    for name in encoders:
        if name is not None and name != settings.encoder():
            access.check_encoder(name)
    changes: Json = asdict(body) | {"model": model}
    feed.reconfigure(**changes)
    return describe_settings(feed.settings)


def _model(model: str | Json | None) -> Model | str | None:
    if isinstance(model, dict):
        return Model.from_dict(model)
    # Any other name would be read as a path, and the error could quote any file of the server.
    if model is not None and model not in Model.presets():
        presets = ", ".join(Model.presets())
        raise ValueError(f"the model must be one of {presets}, or the content of a model file")
    return model
