"""Cluster a small fictional news feed, one item at a time, print its stories and draw them."""

import json
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from l3m_fast import Clusterer
from l3m_fast.report import render

lines = Path(__file__).with_name("feed.jsonl").read_text(encoding="utf-8").splitlines()

stories = defaultdict(list)
with TemporaryDirectory() as folder, Clusterer(state=Path(folder, "feed.db")) as feed:
    for item in map(json.loads, lines):
        stories[feed.add(item).cluster].append(item)
    page = render(Path(folder, "feed.db"))


def show(item):
    when = datetime.fromisoformat(item["time"])
    print(f"  {when:%a %H:%M}  {item['source']:<16}  {item['title']}")


print(f"{len(lines)} items of fictional news fell into {len(stories)} clusters.")
for cluster, items in stories.items():
    if len(items) > 1:
        print(f"\nStory {cluster}, {len(items)} items")
        for item in items:
            show(item)

print("\nOn their own")
for items in stories.values():
    if len(items) == 1:
        show(items[0])

report = Path("build", "report.html")
report.parent.mkdir(exist_ok=True)
report.write_text(page, encoding="utf-8")

print("\nFor a file of your own:")
print("  .venv/bin/l3m cluster FILE --state feed.db")
print("  .venv/bin/l3m report --state feed.db -o report.html")
print(f"\nOpen this feed's report in a browser: {report.absolute().as_uri()}")
