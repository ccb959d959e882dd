"""Retake docs/report.png from the demo's report. `make screenshot` runs it."""

import runpy

from tests.report.browser import chromium

report = runpy.run_path("examples/demo.py")["report"]
with chromium() as browser:
    page = browser.new_page(viewport={"width": 1240, "height": 800}, device_scale_factor=1.25)
    page.goto(report.absolute().as_uri())
    first_row = page.locator(".card").first.bounding_box()
    page.set_viewport_size(
        {"width": 1240, "height": int(first_row["y"] + first_row["height"]) + 12}
    )
    page.screenshot(path="docs/report.png")
