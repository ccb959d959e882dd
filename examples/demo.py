"""Cluster a small fictional news feed, one item at a time, print its stories and draw them."""

import json
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from l3m_fast import Clusterer
from l3m_fast.report import render

lines = Path(__file__).with_name("feed.jsonl").read_text(encoding="utf-8").splitlines()
items = [json.loads(line) for line in lines]

stories = defaultdict(list)
with TemporaryDirectory() as folder, Clusterer(state=Path(folder, "feed.db")) as feed:
    clusters = [feed.add(item).cluster for item in items]
    for item, cluster in zip(items, clusters, strict=True):
        stories[feed.story(cluster)].append(item)  # later items may have merged its cluster
    page = render(Path(folder, "feed.db"))


def show(item):
    when = datetime.fromisoformat(item["time"])
    print(f"  {when:%a %H:%M}  {item['source']:<16}  {item['title']}")


print(f"{len(lines)} items of fictional news fell into {len(stories)} stories.")
for story, members in stories.items():
    if len(members) > 1:
        print(f"\nStory {story}, {len(members)} items")
        for item in members:
            show(item)

print("\nOn their own")
for members in stories.values():
    if len(members) == 1:
        show(members[0])

report = Path("build", "report.html")
report.parent.mkdir(exist_ok=True)
report.write_text(page, encoding="utf-8")

print("\nFor a file of your own:")
print("  .venv/bin/l3m cluster FILE --state feed.db")
print("  .venv/bin/l3m report --state feed.db -o report.html")
print(f"\nOpen this feed's report in a browser: {report.absolute().as_uri()}")
