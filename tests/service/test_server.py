"""`l3m serve` as a process, on loopback."""

import json
import socket
import sys
import time

import pytest
from click.testing import CliRunner

from bench import kills, streams
from l3m_fast import Clusterer, StateReader
from l3m_fast.commands import main
from l3m_fast.service import server


def serve(state, *options, token=None):
    return CliRunner(env={"L3M_TOKEN": token}).invoke(main, ["serve", f"--state={state}", *options])


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0", "192.0.2.1"])
def test_another_address_than_loopback_needs_a_token(state, monkeypatch, host):
    def never_bind(address, family):
        raise OSError(0, "got as far as binding")

    monkeypatch.setattr(server.socket, "create_server", never_bind)
    for token in (None, "", " "):
        refused = serve(state, "--host", host, token=token)
        assert refused.exit_code == 2 and "L3M_TOKEN" in refused.stderr
    assert "as far as binding" in serve(state, "--host", host, token="sesame").stderr
    assert not state.exists()


def test_a_start_that_cannot_work_says_why_and_leaves_no_file(state):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in serve(state, f"--port={taken.getsockname()[1]}").stderr
    assert "no such state" in serve(state, "--port=0", "--read-only").stderr
    for option in "--window=5", "--granularity=0", "--allow-embed=mine":
        assert serve(state, "--read-only", option).exit_code == 2
    assert serve(state, "--port=0", "--window=soon").exit_code == 2
    assert not list(state.parent.iterdir())


def test_sigterm_lets_a_half_sent_post_finish(running, state):
    served, client = running()
    body = json.dumps(streams.records(500)).encode()
    with served.connect() as connection:
        connection.request("POST", "/items", body[:100], {"Content-Length": len(body)})
        while "l3m_waiting_bytes 0.0" in client.get("/metrics").text:
            time.sleep(0.01)
        served.process.terminate()
        time.sleep(0.4)
        connection.send(body[100:])
        assert len(json.load(connection.getresponse())) == 500
    assert served.process.wait(20) == 0
    assert list(state.parent.iterdir()) == [state]
    with StateReader(state) as reader:
        assert reader.totals().items == 500


def test_a_read_only_service_follows_another_writer_and_shows_its_page(running, state):
    with Clusterer(state=state) as feed:
        _, client = running("--read-only", token="sesame")
        assert client.get("/").headers["www-authenticate"] == 'Basic realm="l3m", charset="UTF-8"'
        client.auth = ("anyone", "sesame")
        assert client.get("/healthz").json() == {"status": "ok"}
        assert client.post("/items", json="a").status_code == 405
        feed.add_many(["Ferry refloated at dawn"] * 2)
        assert client.get("/clusters/0").json()["size"] == 2
        assert client.get("/").headers["content-type"].startswith("text/html")


def test_corrections_and_new_settings_outlive_a_kill(running):
    served, client = running("--threshold=0.5")
    client.post("/items", json=["red apple pie", "train strike", "rain", "rain"])
    client.post("/clusters/1/merge", json={"with": 0})
    client.post("/items/3/move")
    client.delete("/items/2")
    client.patch("/settings", json={"window": 10})
    served.process.kill()
    served.process.wait()
    _, client = running()
    assert [client.get(f"/items/{id}").json().get("story") for id in range(4)] == [0, 0, None, 3]
    assert client.get("/settings").json()["window"] == 10
    assert client.post("/items", json="train strike!").json()["cluster"] == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_on_a_full_disk_just_the_answered_items_are_stored(running, state):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))

    Clusterer("news", state=state).close()
    served, client = running(preexec_fn=limit)
    for answered in range(0, 100_000, 1000):
        if (reply := client.post("/items", json=streams.records(1000, answered))).is_error:
            break
    assert reply.status_code == 503 and str(state) not in reply.text
    served.process.kill()
    with StateReader(state) as reader:
        assert reader.totals().items == answered > 0


def test_a_few_kills_lose_and_change_no_answer():
    kills.run("service", 2)
