"""The questions that a client may ask about clusters."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from starlette.exceptions import HTTPException

from l3m_fast.store.query.reader import Cluster, StateReader


class Named(msgspec.Struct):
    id: int


class Paging(msgspec.Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=1000, description="The length of a page.")] = 50
    offset: Annotated[int, Meta(ge=0, le=1 << 53, description="The last page's `next`.")] = 0
    key: Annotated[str | None, Meta(description="The stream, in a state made with --key.")] = None

    def after(self, more: bool) -> int | None:
        return self.offset + self.limit if more else None


class Listing(Paging):
    order: Literal["size", "recent"] = "size"


def clusters(reader: StateReader, query: Listing) -> dict[str, Any]:
    try:
        found = reader.clusters(query.order, query.limit + 1, query.offset, query.key)
    except KeyError:  # a stream that has had no item yet
        found = []
    page = list(map(_plain, found[: query.limit]))
    return {"clusters": page, "next": query.after(len(found) > query.limit)}


def cluster(reader: StateReader, id: int, query: Paging) -> dict[str, Any]:
    with reader.snapshot():
        if query.key is None and (field := reader.settings().key):
            raise HTTPException(400, f"clusters are numbered for each {field!r}: add ?key=VALUE")
        try:
            found = reader.cluster(id, query.key)
        except KeyError as error:
            raise HTTPException(404, error.args[0]) from None
        members = reader.members(id, query.key, query.limit, query.offset)
    return _plain(found) | {
        "members": [member._asdict() for member in members],
        "next": query.after(query.offset + query.limit < found.size),
    }


def _plain(cluster: Cluster) -> dict[str, Any]:
    return cluster._asdict() | {"example": cluster.example._asdict()}
