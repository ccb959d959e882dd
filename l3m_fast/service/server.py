"""Listen, open the state, serve until a signal comes, and drain."""

import gc
import logging
import os
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import uvicorn

from l3m_fast.clusterer import Clusterer
from l3m_fast.service.access import TOKEN, Access, is_loopback
from l3m_fast.service.app import App
from l3m_fast.service.ingest import Ingest
from l3m_fast.service.metrics import Metrics
from l3m_fast.service.warm import warm_up
from l3m_fast.store.query.reader import StateReader

DRAIN_SECONDS = 25


class NeedsToken(ValueError):
    """Other machines could reach this address."""


def serve(state: str, open_feed: Callable[[], Clusterer] | None, host: str, port: int) -> None:
    """Run until SIGTERM or Ctrl-C. Without `open_feed` the service is read-only."""
    token, metrics, ingest = os.fsencode(os.environ.get(TOKEN, "").strip()), Metrics(), None
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port, bool(token)))
        if open_feed is not None:
            feed = stack.enter_context(open_feed())
            warm_up(feed)
            ingest = Ingest(feed, open_feed, metrics)
            stack.callback(ingest.close)
        reader = stack.enter_context(StateReader(state))
        reader.clusters(limit=1)  # builds the index, and loads the kernels for key terms
        reading = stack.enter_context(ThreadPoolExecutor(1, "l3m-read"))
        _run(App(reader, reading, ingest, metrics, Access(token, host)), listener)


def _listen(host: str, port: int, has_token: bool) -> socket.socket:
    """The address that is checked is the one that is bound, whatever the name says."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not (has_token or is_loopback(str(address[0]))):
            raise NeedsToken(
                f"other machines could reach {host}, so it needs a token: "
                f"set the environment variable {TOKEN} to a long random text"
            )
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise OSError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, a reply's body waits for its header's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _run(app: App, listener: socket.socket) -> None:
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
    )
    # Uvicorn raises a signal again once it has drained, which must not stop the state's closing.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    # A full collection would stall every request while it walked the libraries' objects.
    gc.freeze()
    gc.set_threshold(100_000)
    address, port = listener.getsockname()[:2]
    shown = f"[{address}]" if ":" in address else address
    logging.getLogger("l3m_fast").info("Serving on http://%s:%d", shown, port)
    server.run([listener])
