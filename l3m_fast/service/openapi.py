"""The OpenAPI description, with schemas taken from the types that the replies are made of."""

from typing import Any, get_type_hints

import msgspec

from l3m_fast.results import Assignment
from l3m_fast.service import bodies
from l3m_fast.service.queries import Listing, Paging
from l3m_fast.service.replies import JSON
from l3m_fast.store.pages import Item
from l3m_fast.store.query.reader import Cluster

Json = dict[str, Any]
_schema = msgspec.json.schema


def describe(token: bool, writable: bool) -> Json:
    """Of a service with or without a token, that takes items or is read-only."""
    number = {"name": "id", "in": "path", "required": True, "schema": _schema(int)}
    listing = _object({"clusters": _array(_named("Cluster")), "next": _schema(int | None)})
    members = _object({"members": _array(_named("Member")), "next": _schema(int | None)})
    paths = {
        "/clusters": _get(
            "listClusters",
            "A page of clusters: the largest, or the latest to grow, first",
            listing,
            parameters=_parameters(Listing),
        ),
        "/clusters/{id}": _get(
            "getCluster",
            "A cluster, with a page of its members in order of arrival",
            {"allOf": [_named("Cluster"), members]},
            parameters=[number, *_parameters(Paging)],
        ),
        "/healthz": _get(
            "getHealth", "Whether the service works", _object({"status": _schema(str)}), security=[]
        ),
        "/metrics": _get("getMetrics", "Prometheus metrics", _schema(str), "text/plain"),
        "/": _get("getReport", "The report", _schema(str), "text/html"),
    }
    schemas = {
        "Answer": _fields(Assignment) | {"required": list(Assignment._fields[:5])},
        "Member": _fields(Item),
        "Cluster": _fields(Cluster, example=_named("Member")),
        "Error": _object({"error": _schema(str), "index": _schema(int)}) | {"required": ["error"]},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "l3m-fast", "version": "1"},
        "paths": ({"/items": {"post": _post()}} if writable else {}) | paths,
        "security": [{"token": []}] if token else [],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _post() -> Json:
    item = {"type": ["object", "string"], "examples": [{"id": "a1", "title": "Ferry refloated"}]}
    items = _array({"anyOf": [item, _schema(list[float])]}) | {"maxItems": bodies.MAX_ITEMS}
    answers = _array({"oneOf": [_named("Answer"), _named("Error")]})
    summary = "Cluster and store one item, or an array in which each gets an answer or an error"
    operation = _operation("addItems", summary, {"oneOf": [_named("Answer"), answers]}, JSON)
    for status, why in {
        "413": f"The body is over {bodies.MAX_BODY:,} bytes, or has too many items",
        "422": "The single item is bad",
        "429": "Too many items are waiting; see Retry-After",
        "503": "The state cannot be written; see Retry-After",
    }.items():
        operation["responses"][status] = _failure(why)
    content = {JSON: {"schema": {"oneOf": [item, items]}}}
    return operation | {"requestBody": {"required": True, "content": content}}


def _get(name: str, summary: str, schema: Json, kind: str = JSON, **more: Any) -> Json:
    return {"get": _operation(name, summary, schema, kind) | more}


def _operation(name: str, summary: str, schema: Json, kind: str) -> Json:
    good = {"description": "Done", "content": {kind: {"schema": schema}}}
    responses = {"200": good, "default": _failure("Refused")}
    return {"operationId": name, "summary": summary, "responses": responses}


def _failure(why: str) -> Json:
    return {"description": why, "content": {JSON: {"schema": _named("Error")}}}


def _parameters(query: type) -> list[Json]:
    fields = _schema(query)["$defs"][query.__name__]["properties"]
    return [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]


def _fields(record: type, **own: Json) -> Json:
    """A named tuple, which is sent as an object."""
    return _object({name: _schema(kind) for name, kind in get_type_hints(record).items()} | own)


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}


def _named(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}
