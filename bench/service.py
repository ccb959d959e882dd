"""A real `l3m serve` on loopback, clients for it, and its front end for `bench.kills`."""

import asyncio
import http.client
import os
import re
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec

from bench import streams
from l3m_fast import Clusterer

L3M = (sys.executable, Path(__file__).parent.parent / "cli.py")
encode, decode = msgspec.json.encode, msgspec.json.decode


class Service:
    """Started on a free port, and ready. Leaving a `with` block stops it with SIGTERM."""

    def __init__(self, state, *options, token="", **popen):
        self.process = subprocess.Popen(
            [*L3M, "serve", "--state", state, "--port", "0", *map(str, options)],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"L3M_TOKEN": token},
            **popen,
        )
        self.log = []
        for line in self.process.stderr:
            if found := re.match(r"Serving on (http://.*:(\d+))", line):
                break
            self.log.append(line)
        else:
            raise RuntimeError("".join(self.log))
        self.url, self.port = found[1], int(found[2])
        self._logging = threading.Thread(target=self.log.extend, args=(self.process.stderr,))
        self._logging.start()

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait()
        self._logging.join()
        self.process.stderr.close()


def post_all(port, bodies, clients):
    """Post the bodies, with one in flight on each of `clients` connections. Returns the seconds
    that each took. A plain stream costs a fraction of an HTTP library, on cores that it shares."""
    waiting, seconds = iter(bodies), []
    head = b"POST /items HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b"

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in waiting:
            start = time.perf_counter()
            writer.write(head % (len(body), body))
            reply = await reader.readuntil(b"\r\n\r\n")
            answers = await reader.readexactly(int(re.search(rb"content-length: (\d+)", reply)[1]))
            seconds.append(time.perf_counter() - start)
            assert reply.startswith(b"HTTP/1.1 200") and b'"error"' not in answers, answers
        writer.close()

    async def together():
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(together())
    return seconds


# With ids or without, and the settings.
CASES = [
    (True, {}),
    (False, {"window": 3000}),
    (False, {"window": 200, "sample": True, "seed": 7}),
    (True, {"window": "10m", "key": "room"}),
]


def killed_service(folder, random, kills):
    """Four clients post while the service is killed. Those with ids send unanswered posts again.

    Every answer must be in the state, and the state must be that of an unbroken run over the same
    items in the same order.
    """
    ids, settings = CASES[random.integers(len(CASES))]
    options = [f"--{name}" + f"={value}" * (value is not True) for name, value in settings.items()]
    items = [
        item | {"room": at % 5, "url": str(at), "id": item["id"] if ids else None}
        for at, item in enumerate(streams.records(40_000 * kills, int(random.integers(1 << 20))))
    ]
    cuts = random.choice([1, 1, 10, 100], len(items)).cumsum().tolist()
    posts = (items[a:b] for a, b in zip([0, *cuts], cuts, strict=False) if a < len(items))
    state, answered, unanswered, lock = folder / "feed.db", {}, [], threading.Lock()

    def client(service, fresh):
        with service.connect() as connection:
            while True:
                with lock:
                    post = unanswered.pop() if unanswered else next(fresh, None)
                if post is None:
                    return
                try:
                    connection.request("POST", "/items", encode(post))
                    answers = decode(connection.getresponse().read())
                except (OSError, http.client.HTTPException):
                    unanswered.extend([post] * ids)
                    return
                answered.update(zip((item["url"] for item in post), answers, strict=True))

    for _ in range(kills):
        with Service(state, *options) as service, ThreadPoolExecutor(4) as pool:
            clients = [pool.submit(client, service, posts) for _ in range(4)]
            time.sleep(random.uniform(0.02, 0.4))
            service.process.kill()
            for finished in clients:
                finished.result()
    with Service(state, *options) as service:
        client(service, iter([next(posts, [])]))
    assert not unanswered
    _check(state, settings, items, answered)
    return kills


def _check(state, settings, items, answered):
    names = "id", "cluster", "new", "link", "probability"
    with closing(sqlite3.connect(state)) as db:
        rows = db.execute(f"SELECT url, {', '.join(names)} FROM items").fetchall()
    stored = {url: tuple(answer) for url, *answer in rows}
    assert len(stored) == len(rows), f"an item was counted twice: {settings}"
    for url, answer in answered.items():
        given = tuple(answer[name] for name in names)
        assert _same(stored.get(url), given), f"an answer was lost or changed: {settings}"
    unbroken = Clusterer(**settings).add_many([items[int(url)] for url in stored])
    for kept, expected in zip(stored.values(), unbroken, strict=True):
        assert _same(kept, expected[:5]), f"an unbroken run differs: {settings}"


def _same(kept, given):
    """SQLite's own reading of a JSON number may be off in the last bit."""
    return kept is not None and kept[:4] == given[:4] and abs(kept[4] - given[4]) < 1e-12
