"""Start and stop the service: bind the port, open the state, and serve until a signal comes."""

import gc
import logging
import os
import signal
import socket
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import uvicorn

from l3m_fast.clusterer import Clusterer
from l3m_fast.service.access import TOKEN, Access, is_loopback
from l3m_fast.service.app import App
from l3m_fast.service.monitoring import Metrics
from l3m_fast.service.warm_up import warm_up
from l3m_fast.service.write_queue import WriteQueue
from l3m_fast.store.query.reader import StateReader

DRAIN_SECONDS = 25


class NeedsToken(ValueError):
    """Other machines could reach the address, and no token is set."""


def serve(
    state: str,
    host: str,
    port: int,
    open_feed: Callable[[], Clusterer] | None,
    reopen: Callable[[], Clusterer],
    encoders: Collection[str] = (),
) -> None:
    """Run until SIGTERM or Ctrl-C. Without `open_feed` the service is read-only.

    `reopen` is used after a failed write. It must leave out the settings that the state stores,
    since a request may have changed them. `encoders` are those that a request may choose.
    """
    token, metrics, writes = os.fsencode(os.environ.get(TOKEN, "").strip()), Metrics(), None
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port, bool(token)))
        if open_feed is not None:
            feed = stack.enter_context(open_feed())
            warm_up(feed)
            writes = WriteQueue(feed, reopen, metrics)
            stack.callback(writes.close)
        reader = stack.enter_context(StateReader(state))
        reading = stack.enter_context(ThreadPoolExecutor(1, "l3m-read"))
        reading.submit(reader.catch_up)  # so that the first query finds the items indexed
        _run(App(reader, reading, writes, metrics, Access(token, host, encoders)), listener)


def _listen(host: str, port: int, has_token: bool) -> socket.socket:
    """Bind the port. The token rule applies to the address that `host` resolves to."""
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
    # Connections inherit this. Without it, TCP holds a reply's body until its header is acked.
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
    # After stopping, Uvicorn raises the signal again. These handlers absorb it, so that the
    # process lives on to close the state.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    # A full garbage collection would stall all requests while it visited every imported object.
    gc.freeze()
    gc.set_threshold(100_000)
    address, port = listener.getsockname()[:2]
    shown = f"[{address}]" if ":" in address else address
    logging.getLogger("l3m_fast").info("Serving on http://%s:%d", shown, port)
    server.run([listener])
