"""Posting, limits and access, with the application in this process."""

import asyncio
import json
import re

import pytest

from bench import streams
from l3m_fast import Clusterer, Model
from l3m_fast.service import app, bodies, routes, write_queue

pytestmark = pytest.mark.anyio
EVERY_ROUTE = [(route.method, re.sub("{.*}", "0", route.path)) for route in routes.ROUTES]
CHANGES = [("POST", "/items"), ("POST", "/lookup"), *(r for r in EVERY_ROUTE if r[0] != "GET")]


async def behind_one(client, hold, posts):
    """Replies to posts that all arrive while an earlier one is being stored."""
    entered, released = hold(client.feeds[-1])
    first = asyncio.create_task(client.post("/items", json="the first"))
    await asyncio.to_thread(entered.wait)
    tasks = [asyncio.create_task(client.post("/items", json=post)) for post in posts]
    await asyncio.sleep(0.2)
    released.set()
    assert (await first).status_code == 200
    return await asyncio.gather(*tasks)


async def test_the_answer_has_the_shape_of_the_post(local):
    client, item = local(), {"id": "a", "title": "red apple pie"}
    first = {"id": "a", "cluster": 0, "story": 0, "new": True, "link": None, "probability": 1.0}
    assert (await client.post("/items", json=item)).json() == first
    assert (await client.post("/items", json=[item])).json() == [first | {"repeat": True}]
    assert (await client.post("/items", json="red apple pie!")).json()["link"] == "a"
    assert (await client.post("/items", json=[])).json() == []


async def test_a_bad_item_harms_no_other(local):
    client, deep = local(), "[" * 300 + "]" * 300
    body = f'[{{"text": "a b", "x": NaN}}, 7, {{"text": "a", "x": {deep}}}, {{}}, "a b \\ud83d"]'
    answers = (await client.post("/items", content=body)).json()
    assert [answer.get("index") for answer in answers] == [None, 1, 2, 3, None]
    assert "nested" in answers[2]["error"] and answers[4]["id"] == 1
    alone = await client.post("/items", json={"text": 5})
    assert alone.status_code == 422 and "'text'" in alone.json()["error"]


@pytest.mark.parametrize("body", [b"", b"{", b'"a"\n"b"', b'"\xff"', b"[" * 1_000_000], ids=len)
async def test_a_body_that_is_not_json_is_refused(local, body):
    reply = await local().post("/items", content=body)
    assert reply.status_code == 400 and reply.json()["error"]


async def test_too_large_a_post_is_refused_whether_or_not_it_declares_its_size(local):
    client, sent = local(), []

    async def endless():
        while True:
            sent.append(1 << 20)
            yield b" " * sent[-1]

    for body in (b" " * (bodies.MAX_BODY + 1), endless(), json.dumps([0] * 100_001)):
        assert (await client.post("/items", content=body)).status_code == 413
    assert sum(sent) <= bodies.MAX_BODY + (1 << 20)
    assert "l3m_waiting_bytes 0.0" in (await client.get("/metrics")).text


async def test_a_stalled_upload_is_given_up(local, monkeypatch):
    async def stalled():
        yield b"["
        await asyncio.sleep(20)

    monkeypatch.setattr(bodies, "UPLOAD_SECONDS", 0.01)
    assert (await local().post("/items", content=stalled())).status_code == 408


async def test_waiting_posts_share_a_block_and_each_gets_its_own_answers(local, hold):
    client, items = local(), streams.records(40)
    posts = [[items[at], None, items[at + 1]] for at in range(0, 40, 2)]
    for post, reply in zip(posts, await behind_one(client, hold, posts), strict=True):
        first, bad, second = reply.json()
        assert (first["id"], bad["index"], second["id"]) == (post[0]["id"], 1, post[2]["id"])
    metrics = (await client.get("/metrics")).text
    assert "l3m_block_items_count 2.0" in metrics and '{outcome="error"} 20.0' in metrics


async def test_a_post_that_breaks_its_block_fails_alone(local, hold):
    def encoder(texts):
        return [[1, 1 / (len(text) - 3)] for text in texts]

    client = local(embed=encoder)
    replies = await behind_one(client, hold, ["good", "bad", "better"])
    assert [reply.status_code for reply in replies] == [200, 500, 200]
    assert replies[2].json()["id"] == 2


async def test_overload_gets_429_and_stores_nothing(local, hold, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_HELD", 100_000)
    client = local()
    replies = await behind_one(client, hold, ["some words"] * 20)
    refused = [reply for reply in replies if reply.status_code != 200]
    assert 0 < len(refused) < 20
    assert {(r.status_code, r.headers["retry-after"]) for r in refused} == {(429, "1")}
    assert (await client.post("/items", json="more")).json()["id"] == 21 - len(refused)
    monkeypatch.setattr(app, "MAX_READS", 0)
    assert (await client.get("/clusters")).status_code == 429


async def test_a_failed_write_is_not_acknowledged_and_the_service_recovers(local, monkeypatch):
    monkeypatch.setattr(write_queue, "PAUSE", 0.5)
    client, items = local(), streams.records(2000)
    answers = (await client.post("/items", json=items[:500])).json()
    client.feeds[0]._store.db.execute("PRAGMA max_page_count = 1")  # SQLite's own full disk
    assert (await client.post("/items", json=items[500:])).status_code == 503
    assert (await client.get("/healthz")).status_code == 503
    async with asyncio.timeout(20):
        while (await client.get("/healthz")).status_code != 200:
            await asyncio.sleep(0.05)
    answers += (await client.post("/items", json=items[500:])).json()
    unbroken = Clusterer(Model.threshold(0.5)).add_many(items)
    names = "id", "cluster", "new", "link", "probability"
    assert [tuple(map(answer.get, names)) for answer in answers] == [row[:5] for row in unbroken]


async def test_no_label_takes_its_value_from_a_request(local):
    client = local()
    for path in ("/clusters/1", "/clusters/2", "/one", "/two"):
        await client.get(path)
    routes = re.findall(r'route="(.*?)"', (await client.get("/metrics")).text)
    assert set(routes) == {"/clusters/{id}", "other"}


async def test_without_a_token_only_this_machines_names_are_served(local):
    client = local()
    for status, hosts in {
        200: ["localhost", "LOCALHOST:80", "127.0.0.1:8000", "[::1]:8000", "[::1]"],
        403: ["example.org", "localhost.example.org:8000", "127.0.0.1.example.org", ""],
    }.items():
        for host in hosts:
            assert (await client.get("/clusters", headers={"Host": host})).status_code == status


@pytest.mark.parametrize("token", [b"", b"sesame"])
async def test_another_sites_page_cannot_post(local, token):
    client = local(token)
    for status, headers in [
        (403, {"Origin": "https://example.org"}),
        (403, {"Origin": "http://localhost:3000"}),
        (403, {"Origin": "null"}),
        (403, {"Sec-Fetch-Site": "same-site"}),
        (200, {"Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"}),
    ]:
        reply = await client.post("/items", json="a", headers=headers, auth=("", "sesame"))
        assert reply.status_code == status
    assert reply.json()["id"] == 0
    for method, path in CHANGES:
        foreign = {"Origin": "https://example.org"}
        reply = await client.request(method, path, headers=foreign, auth=("", "sesame"))
        assert reply.status_code == 403


async def test_a_read_only_service_refuses_every_change_and_describes_none(local):
    client = local(writable=False)
    client.feeds[0].add("red apple pie")
    for method, path in CHANGES:
        reply = await client.request(method, path, json={})
        assert (reply.status_code, reply.json()) == (405, {"error": "this service is read-only"})
    paths = (await client.get("/openapi.json")).json()["paths"]
    assert {method for operations in paths.values() for method in operations} == {"get"}
    assert (await client.get("/items/0")).json()["text"] == "red apple pie"


async def test_a_correction_takes_its_turn_among_the_posts(local, hold):
    client = local()
    await client.post("/items", json=["red apple pie", "train strike"])
    entered, released = hold(client.feeds[-1])
    tasks = []
    for path, body in [
        ("/items", "rain"),
        ("/items", "train strike!"),
        ("/clusters/1/merge", {"with": 0}),
        ("/items", "red apple pie!"),
        ("/items/4/move", {}),
    ]:
        tasks.append(asyncio.create_task(client.post(path, json=body)))
        await asyncio.sleep(0.05)
    assert entered.is_set()
    released.set()
    assert [reply.json()["story"] for reply in await asyncio.gather(*tasks)] == [2, 1, 1, 1, 3]


async def test_a_token_guards_all_but_health(local):
    client = local(b"sesame")
    assert (await client.get("/healthz")).status_code == 200
    for path in ("/", "/metrics", "/openapi.json", "/items", "/lookup"):
        assert (await client.get(path)).status_code == 401
    for method, path in EVERY_ROUTE:
        assert (await client.request(method, path)).status_code == 401
    for wrong in (b"Bearer sesam", b"Bearer", b"sesame", b"Basic \xff", b"Bearer \xff"):
        assert (await client.get("/clusters", headers={"Authorization": wrong})).status_code == 401
    right = {"Authorization": "Bearer sesame", "Host": "stories.example.org"}
    assert (await client.post("/items", json="a", headers=right)).status_code == 200
