import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from l3m_fast import Clusterer, Model
from l3m_fast.report import render

FEED = Path(__file__).parents[2] / "examples" / "feed.jsonl"


@pytest.fixture
def records():
    return [json.loads(line) for line in FEED.read_text("utf-8").splitlines()]


@pytest.fixture
def state_of(tmp_path):
    """Clusters items into a new state. Gives its path and the answers."""

    def build(items, model=0.15, **settings):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.db"
        model = Model.threshold(model) if isinstance(model, float) else model
        with Clusterer(model, state=path, **settings) as feed:
            answers = feed.add_many(items)
        return path, answers

    return build


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("playwright")
    from tests.report.browser import CHROMIUM, chromium

    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def opener(browser, state_of):
    """Opens a page on some items: "offline", "served" or "read-only".

    The page gets their `answers` and, if served, the `feed`. It may not raise, break its policy,
    or fetch from anywhere else.
    """
    from tests.service.in_process import application, listening

    page, faults = browser.new_page(), []
    page.set_default_timeout(20_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Failed to load" in message.text or faults.append(message))
    page.on("request", lambda request: request.url.startswith(page.home) or faults.append(request))

    def open_page(kind, *arguments, filters=None, **settings):
        path, page.answers = state_of(*arguments, **settings)
        if kind == "offline":
            path.with_suffix(".html").write_text(render(path, **filters or {}), "utf-8")
            page.home = path.with_suffix(".html").as_uri()
        else:
            page.feed = Clusterer(state=path)
            app = stack.enter_context(application(path, lambda: page.feed, kind == "served"))
            page.home = stack.enter_context(listening(app))
        page.goto(page.home)
        return page

    with ExitStack() as stack:
        yield open_page
        page.close()
    assert not faults
