"""Retake docs/report.png from the served page of the example feed. `make screenshot` runs it."""

import json
import tempfile
from pathlib import Path

from l3m_fast import Clusterer
from tests.report.browser import chromium
from tests.service.in_process import application, listening

WIDTH = 1240

with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    feed = Clusterer(state=(state := Path(folder, "feed.db")))
    feed.add_many(map(json.loads, Path("examples/feed.jsonl").read_text("utf-8").splitlines()))
    with application(state, lambda: feed) as app, listening(app) as address:
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.25)
        page.goto(address)
        page.get_by_text("Live", exact=True).wait_for()
        card = page.locator(".card").first.bounding_box()
        page.set_viewport_size({"width": WIDTH, "height": int(card["y"] + card["height"]) + 12})
        page.screenshot(path="docs/report.png")
        page.close()
