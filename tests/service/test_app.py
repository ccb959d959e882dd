"""The routes, called in this process."""

import asyncio
import json
import re

import pytest

from bench import streams
from l3m_fast import Clusterer, Model
from l3m_fast.service import app, bodies, page, write_queue

pytestmark = pytest.mark.anyio
TEXTS = ["red apple pie", "train strike", "red apple tart pie", "red apple pie again", "rain"]


async def get(client, path, **parameters):
    return (await client.get(path, params=parameters)).json()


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
    first = {"id": "a", "cluster": 0, "new": True, "link": None, "probability": 1.0}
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
    assert [tuple(answer.values()) for answer in answers] == [answer[:5] for answer in unbroken]


async def test_clusters_are_paged_by_size_or_recency(local):
    client = local(model=Model.threshold(0.2))
    assert await get(client, "/clusters") == {"clusters": [], "next": None}
    await client.post("/items", json=TEXTS)
    first = await get(client, "/clusters", limit=2)
    assert [(c["id"], c["size"]) for c in first["clusters"]] == [(0, 3), (1, 1)]
    last = await get(client, "/clusters", limit=1, offset=first["next"])
    assert [c["example"]["text"] for c in last["clusters"]] == ["rain"] and last["next"] is None
    recent = await get(client, "/clusters", order="recent")
    assert [c["id"] for c in recent["clusters"]] == [2, 0, 1]
    story = await get(client, "/clusters/0", limit=1, offset=1)
    assert [m["text"] for m in story["members"]] == [TEXTS[2]] and story["next"] == 2
    assert "apple" in story["terms"]


async def test_a_wrong_question_gets_an_error_in_json(local):
    client = local()
    await client.post("/items", json=TEXTS)
    wrong = ["?limit=0", "?limit=1001", "?offset=-1", "?order=age", "?sort=size", "/x"]
    missing = ["/99", "/-1", f"/{10**30}", "/0?key=x", "/0/more"]
    for status, tails in ((400, wrong), (404, missing)):
        for tail in tails:
            reply = await client.get(f"/clusters{tail}")
            assert (tail, reply.status_code) == (tail, status) and reply.json()["error"]


async def test_a_keyed_cluster_is_named_by_its_key(local):
    client = local(key="room")
    await client.post("/items", json=[{"room": room, "text": "hello"} for room in ("a/b", 7, 7)])
    listed = (await get(client, "/clusters"))["clusters"]
    assert [(c["key"], c["id"], c["size"]) for c in listed] == [(7, 0, 2), ("a/b", 0, 1)]
    assert (await get(client, "/clusters", key="a/b"))["clusters"] == listed[1:]
    assert (await get(client, "/clusters", key="other"))["clusters"] == []
    assert (await get(client, "/clusters/0", key=7))["size"] == 2
    assert "?key=" in (await get(client, "/clusters/0"))["error"]


async def test_no_label_takes_its_value_from_a_request(local):
    client = local()
    for path in ("/clusters/1", "/clusters/2", "/one", "/two"):
        await client.get(path)
    routes = re.findall(r'route="(.*?)"', (await client.get("/metrics")).text)
    assert set(routes) == {"/clusters/{id}", "other"}


async def test_the_description_names_each_route_and_field(local):
    client = local(key="room")
    answer = (await client.post("/items", json=[{"room": 1, "id": 1, "text": "a"}] * 2)).json()[1]
    story, described = await get(client, "/clusters/0", key=1), await get(client, "/openapi.json")
    for path, operations in described["paths"].items():
        for method in operations:
            reply = await client.request(method, path.format(id=0), params={"key": 1}, json=[])
            assert reply.status_code == 200
    fields = {name: set(s["properties"]) for name, s in described["components"]["schemas"].items()}
    assert fields["Answer"] == set(answer) and fields["Member"] == set(story["members"][0])
    assert fields["Cluster"] == set(story) - {"members", "next"}


async def test_the_page_is_rendered_once_for_each_change(local, monkeypatch):
    client, made = local(), []
    monkeypatch.setattr(page.Page, "_render", lambda _: made.append(1) or b"%d" % len(made))
    for expected in ("1", "2"):
        replies = await asyncio.gather(*(client.get("/") for _ in range(5)))
        assert {reply.text for reply in replies} == {expected}
        await client.post("/items", json="news")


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


async def test_a_token_guards_all_but_health(local):
    client = local(b"sesame")
    assert (await client.get("/healthz")).status_code == 200
    for path in ("/", "/clusters", "/clusters/0", "/metrics", "/openapi.json", "/items"):
        assert (await client.get(path)).status_code == 401
    for wrong in (b"Bearer sesam", b"Bearer", b"sesame", b"Basic \xff", b"Bearer \xff"):
        assert (await client.get("/clusters", headers={"Authorization": wrong})).status_code == 401
    right = {"Authorization": "Bearer sesame", "Host": "stories.example.org"}
    assert (await client.post("/items", json="a", headers=right)).status_code == 200
