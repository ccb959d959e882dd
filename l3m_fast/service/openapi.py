"""The OpenAPI document. Its schemas come from the types of the requests and the replies."""

from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import msgspec

from l3m_fast.results import Assignment
from l3m_fast.service import bodies
from l3m_fast.service.replies import JSON
from l3m_fast.service.routes import ROUTES, Json, Route
from l3m_fast.store.query.answers import Cluster, Item

_NAMED = {Cluster: "Cluster", Item: "Member"}
_ANSWER = get_type_hints(Assignment) | {"story": int, "merged": list[int]}
_ALWAYS_ANSWERED = ["id", "cluster", "story", "new", "link", "probability"]


def describe(token: bool, writable: bool) -> Json:
    """The document for a service with or without a token. A read-only one lists only GET routes."""
    paths: Json = {
        "/items": {"post": _posting("addItems", "Cluster and store", bodies.MAX_ITEMS)},
        "/lookup": {"post": _posting("lookUp", "Answer, without storing,", bodies.MAX_LOOKUPS)},
    }
    paths = paths if writable else {}
    for route in ROUTES:
        if writable or route.method == "GET":
            path = paths.setdefault(route.path.replace(":path", ""), {})
            path[route.method.lower()] = _describe_route(route)
    health = _operation("getHealth", "Whether the service works", _schema({"status": str}))
    paths["/healthz"] = {"get": health | {"security": []}}
    for path, name, summary, media in [
        ("/metrics", "getMetrics", "Prometheus metrics", "text/plain"),
        ("/", "getReport", "The page", "text/html"),
    ]:
        paths[path] = {"get": _operation(name, summary, _schema(str), media)}
    schemas = {name: _schema(get_type_hints(kind)) for kind, name in _NAMED.items()} | {
        "Answer": _schema(_ANSWER) | {"required": _ALWAYS_ANSWERED},
        "Error": _schema({"error": str, "index": int}) | {"required": ["error"]},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "l3m-fast", "version": "2"},
        "paths": paths,
        "security": [{"token": []}] if token else [],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe_route(route: Route) -> Json:
    verb, *nouns = route.handler.__name__.split("_")
    name = verb + "".join(map(str.title, nouns))
    operation = _operation(name, route.handler.__doc__ or name, _schema(route.gives))
    operation["parameters"] = [
        {"name": name, "in": "path" if name == "id" else "query", "required": name == "id"}
        | {"schema": schema}
        for name, schema in _struct(route.query)["properties"].items()
    ]
    if route.body:
        body = _struct(route.body)
        operation["requestBody"] = _content(body) | {"required": bool(body["required"])}
    return operation


def _posting(name: str, verb: str, most: int) -> Json:
    """An operation that takes one item or an array of them."""
    item = {"type": ["object", "string"], "examples": [{"id": "a1", "title": "Ferry refloated"}]}
    items = _array({"anyOf": [item, _schema(list[float])]}) | {"maxItems": most}
    answers = _array({"oneOf": [_ref("Answer"), _ref("Error")]})
    summary = f"{verb} one item, or an array in which each gets an answer or an error"
    operation = _operation(name, summary, {"oneOf": [_ref("Answer"), answers]})
    for status, why in {
        "413": f"The body is over {bodies.MAX_BODY:,} bytes, or has too many items",
        "422": "The single item is bad",
        "429": "Too many items are waiting; see Retry-After",
        "503": "The state cannot be written; see Retry-After",
    }.items():
        operation["responses"][status] = _failure(why)
    return operation | {"requestBody": _content({"oneOf": [item, items]}) | {"required": True}}


def _operation(name: str, summary: str, schema: Json, media: str = JSON) -> Json:
    done = _content(schema, media) | {"description": "Done"}
    responses = {"200": done, "default": _failure("Refused")}
    return {"operationId": name, "summary": summary, "responses": responses}


def _schema(kind: Any) -> Json:
    """Like msgspec's, except that named tuples, and dicts of field types, describe objects."""
    if isinstance(kind, dict):
        fields = {name: _schema(field) for name, field in kind.items()}
        return {"type": "object", "properties": fields, "required": list(fields)}
    if hasattr(kind, "_fields"):
        return _ref(_NAMED[kind]) if kind in _NAMED else _schema(get_type_hints(kind))
    if get_origin(kind) in (Union, UnionType):
        return {"anyOf": [_schema(part) for part in get_args(kind)]}
    if get_origin(kind) is list:
        return _array(_schema(get_args(kind)[0]))
    return msgspec.json.schema(kind)


def _struct(kind: type) -> Any:
    return msgspec.json.schema(kind)["$defs"][kind.__name__]


def _failure(why: str) -> Json:
    return _content(_ref("Error")) | {"description": why}


def _content(schema: Json, media: str = JSON) -> Json:
    return {"content": {media: {"schema": schema}}}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}
