import threading
from contextlib import ExitStack

import httpx
import pytest

from bench import service
from l3m_fast import Clusterer, Model
from tests.service.in_process import application


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "feed.db"


@pytest.fixture
def local(state):
    """Makes a client of the application in this process. `client.feeds` are its clusterers."""
    with ExitStack() as stack:

        def start(token=b"", model=None, writable=True, encoders=(), **settings):
            feeds = []

            def reopen():
                feeds.append(Clusterer(model or Model.threshold(0.5), state=state, **settings))
                return feeds[-1]

            app = stack.enter_context(application(state, reopen, writable, token, encoders))
            client = httpx.AsyncClient(
                transport=httpx.ASGITransport(app), base_url="http://localhost:8000"
            )
            client.feeds = feeds
            return client

        yield start


@pytest.fixture
def hold():
    """`hold(feed)` keeps its blocks waiting. It gives two events: one has come, and let them go."""
    entered, released = threading.Event(), threading.Event()

    def wrap(feed):
        add = feed.add_chunk

        def held(chunk):
            entered.set()
            released.wait(20)
            return add(chunk)

        feed.add_chunk = held
        return entered, released

    return wrap


@pytest.fixture
def running(state):
    """Starts a real service on the state. It gives the service and a client."""
    with ExitStack() as stack:

        def start(*options, **more):
            served = stack.enter_context(service.Service(state, *options, **more))
            client = httpx.Client(base_url=served.url, trust_env=False, timeout=120)
            return served, stack.enter_context(client)

        yield start
