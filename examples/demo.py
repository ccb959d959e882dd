"""Cluster a small fictional news feed, one item at a time, and print its stories."""

import json
from collections import defaultdict
from datetime import datetime
from pathlib import Path

from l3m_fast import Clusterer

lines = Path(__file__).with_name("feed.jsonl").read_text(encoding="utf-8").splitlines()

stories = defaultdict(list)
with Clusterer() as feed:
    for item in map(json.loads, lines):
        stories[feed.add(item).cluster].append(item)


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

print("\nNow try a file of your own: .venv/bin/l3m cluster FILE")
