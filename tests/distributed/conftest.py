from contextlib import ExitStack

import pytest
from distributed import Client

from l3m_fast.distributed import local


def _client(workers):
    with ExitStack() as stack:
        cluster = local.start(workers, 1, stack)
        yield stack.enter_context(Client(cluster, set_as_default=False, direct_to_workers=True))


@pytest.fixture(scope="session")
def three():
    """A client of three worker processes on loopback."""
    yield from _client(3)


@pytest.fixture
def doomed():
    """The same, for a test that kills them."""
    yield from _client(3)


@pytest.fixture
def client_of(three, monkeypatch):
    """`client_of(n)` shows only n of the workers, until it is called again."""
    everyone = sorted(three.nthreads().items())

    def narrow(count):
        monkeypatch.setattr(three, "nthreads", lambda: dict(everyone[:count]))
        return three

    return narrow
