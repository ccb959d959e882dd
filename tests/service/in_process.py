"""The service without a process of its own, which is quicker to start."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import uvicorn

from l3m_fast import StateReader
from l3m_fast.service.access import Access
from l3m_fast.service.app import App
from l3m_fast.service.monitoring import Metrics
from l3m_fast.service.write_queue import WriteQueue


@contextmanager
def application(state, open_feed, writable=True, token=b"", encoders=()):
    with ExitStack() as stack:
        feed, metrics, writes = stack.enter_context(open_feed()), Metrics(), None
        if writable:
            writes = stack.enter_context(closing(WriteQueue(feed, open_feed, metrics)))
        reader = stack.enter_context(StateReader(state))
        reading = stack.enter_context(ThreadPoolExecutor(1))
        yield App(reader, reading, writes, metrics, Access(token, "127.0.0.1", encoders))


@contextmanager
def listening(app):
    """Serves `app` from a thread, on a free loopback port. Gives its address."""
    config = uvicorn.Config(app, interface="asgi3", lifespan="off", ws="none", log_config=None)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
