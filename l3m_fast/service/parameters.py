"""What a request may say, in its address and in its body. The OpenAPI document is made of these."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from l3m_fast.results import Id

Count = Annotated[int, Meta(ge=0, le=1 << 53)]
Search = Annotated[
    str, Meta(description='Words that one item must hold; "a phrase" and a prefix* also work.')
]


class Nothing(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class InStream(Nothing, kw_only=True):
    key: Annotated[str | None, Meta(description="The stream, in a state made with --key.")] = None


class OneStory(InStream):
    id: int


class OneItem(InStream):
    id: str
    by: Annotated[
        Literal["id", "position"],
        Meta(description="How this request names items. Several may share an id, but no position."),
    ] = "id"


class Paging(InStream, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000, description="The length of a page.")] = 50
    offset: Annotated[Count, Meta(description="The last page's `next`.")] = 0


class Stories(Paging):
    order: Literal["size", "recent", "growth"] = "size"
    search: Search | None = None
    since: Annotated[str | None, Meta(description="A date, or a duration such as 6h.")] = None
    min_size: Count | None = None
    min_sources: Count | None = None
    changed_after: Annotated[Count | None, Meta(description="A story's `cursor`, or 0.")] = None


class Members(Paging):
    id: int
    order: Literal["arrival", "time"] = "arrival"
    search: Search | None = None


class Merge(Nothing, rename={"others": "with"}):
    others: int | Annotated[list[int], Meta(min_length=1)]


class MoreItems(Nothing, rename={"others": "with"}):
    others: Annotated[tuple[Id, ...], Meta(description="More items, to handle at once.")] = ()


class Move(MoreItems):
    to: Annotated[int | None, Meta(description="A story. Without one, a new story begins.")] = None


class NewSettings(Nothing):
    model: Annotated[
        str | dict[str, Any] | None, Meta(description="A preset's name, or a model file's content.")
    ] = None
    threshold: float | None = None
    window: int | str | None = None
    granularity: float | None = None
    fields: dict[str, str] | None = None
    embed: str | None = None
