"""What the page shows, as JSON values. The limits here bound its size for any state."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from l3m_fast.store.pages import Item
from l3m_fast.store.query.survey import Doubt, Story, Survey

ITEMS = 10_000
"""A state of up to this many items is shown whole."""
LARGEST, LATEST, DOUBTS = 400, 100, 50
_ROWS, _BINS = 10, 120
_HEADLINE, _TEXT, _NAME = 200, 280, 100
_WEB_ADDRESS = re.compile(r"https?://\S{1,2000}", re.IGNORECASE | re.ASCII)

Json = dict[str, Any]


def gather(survey: Survey) -> Json:
    totals, settings, times = survey.totals(), survey.settings(), survey.all_times()
    largest = totals.clusters if totals.items <= ITEMS else LARGEST
    doubts = survey.doubts(DOUBTS, ITEMS)
    stories = survey.stories(largest, LATEST, doubts, ITEMS)
    model, span = settings.model, _usual_span(times)
    return {
        "name": Path(survey.path).name.encode(errors="replace").decode(),
        "model": model and model.name,
        "window": model and settings.window_of(model).spelled(),
        "keyField": settings.key,
        "totals": totals._asdict() | {"single": int((survey.sizes() == 1).sum())},
        "span": span,
        "limits": {"largest": LARGEST, "latest": LATEST, "items": ITEMS},
        "timeline": _timeline([s for s in stories[:_ROWS] if s.cluster.size > 1], times),
        "stories": [_story(story) for story in stories],
        "doubts": [_doubt(doubt) for doubt in doubts],
    }


def _story(story: Story) -> Json:
    cluster = story.cluster
    sources = Counter(_clip(item.source, _NAME) for item in story.items if item.source)
    authors = Counter(_clip(item.author, _NAME) for item in story.items if item.author)
    return {
        "ref": f"{story.stream}-{cluster.id}",
        "cluster": cluster.id,
        "key": _clip(cluster.key, _NAME),
        "headline": _item(cluster.example).get("headline"),
        "terms": [_clip(term, _NAME) for term in cluster.terms if not term.isdecimal()],
        "size": cluster.size,
        "start": cluster.start,
        "end": cluster.end,
        "first": int(story.arrivals[0]),
        "last": int(story.arrivals[-1]),
        "sources": [name for name, _ in (sources or authors).most_common()],
        "items": [
            _item(item) | {"parent": parent}
            for item, parent in zip(story.items, story.parents, strict=True)
        ],
    }


def _doubt(doubt: Doubt) -> Json:
    def placed(item: Item | None) -> Json | None:
        return item and _item(item) | {
            "ref": f"{doubt.stream}-{item.cluster}",
            "cluster": item.cluster,
        }

    return {
        "item": placed(doubt.item),
        "key": _clip(doubt.item.key, _NAME),
        "margin": doubt.margin,
        "link": placed(doubt.link),
        "rival": placed(doubt.rival),
    }


def _item(item: Item) -> Json:
    """Ids become text, since JavaScript would round a long number."""
    title, text = _clip(item.title, _HEADLINE), _clip(item.text, _TEXT)
    url = (item.url or "").strip()
    fields = {
        "id": _clip(item.id, 2 * _NAME),
        "link": _clip(item.link, 2 * _NAME),
        "position": item.position,
        "probability": round(item.probability, 4),
        "time": item.time,
        "headline": title or text or None,
        "text": text if title else None,
        "source": _clip(item.source, _NAME),
        "author": _clip(item.author, _NAME),
        "url": url if _WEB_ADDRESS.fullmatch(url) else None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _clip(value: object, length: int) -> str | None:
    if value is None:
        return None
    text = str(value).strip()
    return text if len(text) <= length else f"{text[: length - 1].rstrip()}…"


def _timeline(stories: list[Story], times: NDArray[np.float64]) -> Json | None:
    """Counts of each story's items in equal steps of time or, where that says little, arrivals."""
    if not stories:
        return None
    rows = [times[story.arrivals] for story in stories]
    every = np.concatenate(rows)
    span = _usual_span(every) if np.isnan(every).mean() <= 0.5 else None
    dated = span is not None and span[0] < span[1]
    if span is None or not dated:
        rows = [story.arrivals.astype(np.float64) + 1 for story in stories]
        span = float(min(row[0] for row in rows)), float(max(row[-1] for row in rows))
    counts = [np.histogram(row[row == row], np.linspace(*span, _BINS + 1))[0] for row in rows]
    return {
        "dated": dated,
        "span": span,
        "rows": [row.tolist() for row in counts],
        "outside": len(every) - int(np.sum(counts)),
    }


def _usual_span(times: NDArray[np.float64]) -> tuple[float, float] | None:
    """The first and last time, apart from wild ones, which would squeeze the rest to a point."""
    times = times[times == times]
    if not len(times):
        return None
    low, high = np.quantile(times, 0.02, method="higher"), np.quantile(times, 0.98, method="lower")
    if low < high:
        reach = max(10 * (high - low), 30 * 86_400)
        times = times[(low - reach <= times) & (times <= high + reach)]
    return float(times.min()), float(times.max())
