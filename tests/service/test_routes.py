"""Queries and corrections over HTTP, with the application in this process."""

from urllib.parse import quote

import pytest

from l3m_fast import Model

pytestmark = pytest.mark.anyio
TEXTS = ["red apple pie", "train strike", "red apple tart pie", "red apple pie again", "rain"]
NEWS = [
    {"id": "a", "title": "ferry aground in fog", "source": "Post", "time": "2031-03-01T08:00Z"},
    {"id": "b", "title": "ferry aground, fog lifts", "source": "Wire", "time": "2031-03-01T09:00Z"},
    {"id": "c", "title": "fog: ferry aground", "source": "Wire", "time": "2031-03-01T10:00Z"},
    {"id": "d", "title": "cheese stolen", "source": "Post", "time": "2031-03-05T08:00Z"},
    {"id": "e", "title": "cheese stolen again", "source": "Post", "time": "2031-03-05T09:00Z"},
    {"id": "f", "title": "comet seen", "source": "Post", "time": "2031-03-05T10:00Z"},
]


async def get(client, path, **parameters):
    return (await client.get(path, params=parameters or None)).json()


async def listed(client, **parameters):
    return [story["id"] for story in (await get(client, "/clusters", **parameters))["clusters"]]


@pytest.fixture
async def news(local):
    client = local(model=Model.threshold(0.2))
    answers = (await client.post("/items", json=NEWS)).json()
    assert [answer["story"] for answer in answers] == [0, 0, 0, 1, 1, 2]
    return client


async def test_clusters_are_paged_by_size_or_recency(local):
    client = local(model=Model.threshold(0.2))
    assert await get(client, "/clusters") == {"clusters": [], "next": None}
    await client.post("/items", json=TEXTS)
    first = await get(client, "/clusters", limit=2)
    assert [(c["id"], c["size"]) for c in first["clusters"]] == [(0, 3), (2, 1)]
    last = await get(client, "/clusters", limit=1, offset=first["next"])
    assert [c["example"]["text"] for c in last["clusters"]] == [TEXTS[1]] and last["next"] is None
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
    for reply in await client.get("/clusters/0"), await client.delete("/items/0"):
        assert reply.status_code == 400 and "?key=" in reply.json()["error"]


async def test_each_filter_narrows_the_stories(news):
    assert await listed(news, search="CHEESE") == [1]
    assert await listed(news, since="6h") == await listed(news, since="2031-03-04") == [1, 2]
    assert await listed(news, order="growth") == [1, 2, 0]
    assert await listed(news, min_size=2) == [0, 1]
    assert await listed(news, min_sources=2) == [0]
    blank = "/clusters?search=&since=&order=&min_size=&min_sources=&changed_after="
    assert await get(news, blank) == await get(news, "/clusters")
    assert "since" in (await get(news, "/clusters", since="soon"))["error"]


async def test_a_cursor_finds_the_stories_that_changed(news):
    cursor = (await get(news, "/totals"))["cursor"]
    assert await listed(news, changed_after=cursor) == []
    await news.post("/items", json="comet seen again")
    await news.delete("/items/b")
    assert await listed(news, changed_after=cursor) == [2, 0]


async def test_a_story_has_sources_activity_and_members_to_search(news):
    assert await get(news, "/clusters/0/sources") == {"sources": [["Wire", 2], ["Post", 1]]}
    activity = await get(news, "/clusters/0/activity")
    assert (activity["end"] - activity["start"], sum(activity["counts"])) == (7200, 3)
    assert [m["id"] for m in (await get(news, "/clusters/0", search="lifts"))["members"]] == ["b"]


async def test_a_merged_id_leads_to_the_survivor_and_later_items_follow(news):
    assert (await news.post("/clusters/2/merge", json={"with": [1]})).json() == {"story": 1}
    story, item = await get(news, "/clusters/2"), await get(news, "/items/f")
    assert (story["id"], story["size"], story["merged"]) == (1, 3, [2])
    assert (item["cluster"], item["story"]) == (2, 1)
    assert (await news.post("/lookup", json=NEWS[5])).json()["story"] == 1
    again = (await news.post("/items", json=[NEWS[5], {"title": "comet seen twice"}])).json()
    assert [(answer["cluster"], answer["story"]) for answer in again] == [(2, 1), (1, 1)]


async def test_items_move_to_a_story_or_split_off_together(news):
    assert (await news.post("/items/f/move", json={"to": 0})).json() == {"story": 0}
    assert (await news.post("/items/b/move", json={"with": ["c"]})).json() == {"story": 3}
    assert (await news.post("/items/e/move")).json() == {"story": 4}
    stories = [(await get(news, f"/items/{id}"))["story"] for id in "abcdef"]
    assert stories == [0, 3, 3, 1, 4, 0]


async def test_a_forgotten_item_is_in_no_reply_and_no_file(news, state):
    assert await listed(news, search="lifts") == [0]
    assert (await news.delete("/items/b")).json() == {"forgotten": ["b"]}
    assert not any(b"lifts" in path.read_bytes() for path in state.parent.iterdir())
    assert (await news.get("/items/b")).status_code == 404
    assert await listed(news, search="lifts") == []
    assert (await get(news, "/clusters/0"))["size"] == 2


@pytest.mark.parametrize("id", [7, 2**62 + 1, "https://example.org/a?b=1#c", "x/move", "50% é"])
async def test_any_id_can_be_read_moved_and_forgotten(local, id):
    client, path = local(key="room"), f"/items/{quote(str(id), safe='')}"
    await client.post("/items", json=[{"room": 1, "text": "a b", "id": i} for i in ("first", id)])
    assert (await get(client, f"{path}?key=1"))["id"] == id
    assert (await client.post(f"{path}/move?key=1")).json() == {"story": 1}
    assert (await client.delete(f"{path}?key=1")).status_code == 200
    assert (await client.get(f"{path}?key=1")).status_code == 404


async def test_a_position_names_one_of_several_items_that_share_an_id(local):
    client = local()
    for day, text in enumerate(["ferry aground", "cheese stolen", "comet seen", "rain due"], 1):
        await client.post("/items", json={"id": 1, "text": text, "time": f"2031-03-0{day}"})
    assert (await get(client, "/items/0", by="position"))["text"] == "ferry aground"
    await client.post("/items/0/move?by=position", json={"to": 3})
    await client.request("DELETE", "/items/1?by=position", json={"with": [2]})
    assert await listed(client) == [3] and (await get(client, "/clusters/3"))["size"] == 2
    assert (await client.get("/items/a?by=position")).status_code == 400


async def test_a_wrong_correction_changes_nothing(news):
    before = await get(news, "/clusters"), await get(news, "/settings")
    for status, method, path, body in [
        (404, "POST", "/clusters/0/merge", {"with": [1, 99]}),
        (404, "POST", f"/clusters/{10**30}/merge", {"with": 1}),
        (404, "POST", "/items/a/move", {"to": 99}),
        (404, "POST", "/items/a/move", {"with": ["nobody"]}),
        (404, "DELETE", "/items/nobody", None),
        (400, "POST", "/clusters/0/merge", {}),
        (400, "POST", "/clusters/0/merge", {"with": []}),
        (400, "POST", "/items/a/move", {"into": 1}),
        (400, "POST", "/items/a/move?to=1", None),
        (400, "PATCH", "/settings", {"window": "soon"}),
        (400, "PATCH", "/settings", {"key": "source"}),
        (400, "PATCH", "/settings", {"model": "mine.json"}),
        (400, "PATCH", "/settings", {"model": {"signals": 5}}),
        (400, "PATCH", "/settings", {"model": "news", "threshold": 0.5}),
    ]:
        reply = await news.request(method, path, json=body)
        assert (path, body, reply.status_code) == (path, body, status) and reply.json()["error"]
    assert (await news.post("/items/a/move", content=r'{"\ud83d": 1}')).status_code == 400
    assert (await get(news, "/clusters"), await get(news, "/settings")) == before
    assert len(news.feeds) == 1


async def test_new_settings_decide_later_items_and_keep_every_id(news):
    changed = (await news.patch("/settings", json={"threshold": 0.99, "window": 50})).json()
    assert changed["window"] == 50 and changed == await get(news, "/settings")
    assert (await news.post("/items", json="ferry aground still")).json()["cluster"] == 3
    await news.patch("/settings", json={"model": Model.threshold(0.1).to_dict()})
    assert (await news.post("/items", json="stolen cheese found")).json()["cluster"] == 1


async def test_a_request_can_have_only_an_allowed_encoder_loaded(local, monkeypatch):
    loaded = []

    def load(name, threads):
        loaded.append(name)
        return lambda texts: [[1, len(text)] for text in texts]

    for module in "reading", "stages":
        monkeypatch.setattr(f"l3m_fast.history.{module}.load_encoder", load)
    client = local(model="news", encoders=["mine"])
    await client.post("/items", json="red apple pie")
    content = Model.preset("news-embed").replace(embed="theirs").to_dict()
    for status, body in [
        (403, {"embed": "theirs"}),
        (403, {"model": "news-embed"}),
        (403, {"model": content}),
        (403, {"model": content, "embed": "mine"}),
        (200, {"embed": "mine"}),
        (200, {"model": "news-embed"}),
    ]:
        assert (await client.patch("/settings", json=body)).status_code == status
    assert set(loaded) == {"mine"} and (await get(client, "/settings"))["embed"] == "mine"


async def test_a_lookup_gives_the_answer_of_a_post_and_stores_nothing(news):
    item = {"id": "g", "title": "ferry aground in thick fog"}
    found, bad = (await news.post("/lookup", json=[item, {"title": 5}])).json()
    assert bad["index"] == 1 and (await news.post("/lookup", json={})).status_code == 422
    assert (await get(news, "/totals"))["items"] == len(NEWS)
    assert (await news.post("/items", json=item)).json().items() <= found.items()
    assert found["story"] == 0 and 0.2 < found["score"] < 1


async def test_an_edit_says_so_and_counts_once(news):
    edited = NEWS[1] | {"title": "ferry aground, fog stays"}
    assert (await news.post("/items", json=edited)).json()["edit"] is True
    assert '{outcome="edit"} 1.0' in (await news.get("/metrics")).text
    assert (await get(news, "/clusters/0"))["size"] == 3


async def test_the_description_names_each_route_and_the_fields_of_its_reply(news):
    described = await get(news, "/openapi.json")
    named = described["components"]["schemas"]
    bodies = {"/items": "a", "/lookup": "a", "/clusters/{id}/merge": {"with": 1}}
    for path, operations in described["paths"].items():
        for method, operation in operations.items():
            id = {"get": "a", "delete": "b"}.get(method, "c") if "items" in path else 0
            reply = await news.request(method, path.format(id=id), json=bodies.get(path, {}))
            assert (path, reply.status_code) == (path, 200)
            if content := operation["responses"]["200"]["content"].get("application/json"):
                schema = content["schema"].get("oneOf", [content["schema"]])[0]
                schema = named[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
                assert set(schema["required"]) <= set(reply.json()) <= set(schema["properties"])
    assert {"repeat", "merged", "edit"} <= set(named["Answer"]["properties"])
