"""Answer posted items in JSON: cluster several posts as one block, or only look items up."""

from typing import NamedTuple

from l3m_fast.clusterer import Clusterer
from l3m_fast.io.sinks import json_lines
from l3m_fast.records import Chunk
from l3m_fast.service.monitoring import Metrics


class Answers(NamedTuple):
    """For one post: a JSON object for each item, and whether any of them is an error."""

    lines: list[bytes]
    any_bad: bool


def add_posts(feed: Clusterer, posts: list[Chunk], metrics: Metrics) -> list[Answers]:
    """Cluster and store the posts in one transaction."""
    block, starts = Chunk([]), []
    for post in posts:
        starts.append(start := len(block))
        block.errors.update((start + row, why) for row, why in post.errors.items())
        block.rows += post.rows
    answers = feed.add_chunk(block)
    metrics.count_block(answers)
    lines, errors = json_lines.encode(answers, block, story=True).split(b"\n"), answers.errors
    parts = []
    for start, post in zip(starts, posts, strict=True):
        own = lines[start : start + len(post)]
        bad = [row for row in range(len(own)) if start + row in errors] if errors else []
        for row in bad:
            own[row] = _error(errors[start + row], row)
        parts.append(Answers(own, bool(bad)))
    return parts


def look_up(feed: Clusterer, post: Chunk) -> Answers:
    """Where each item would go if it were the next to arrive."""
    lines, any_bad = [], False
    for row, item in enumerate(post.rows):
        found = feed.lookup_row(item)
        if found.errors:
            lines.append(_error(post.errors.get(row, found.errors[0]), row))
            any_bad = True
        else:
            answer = found[0]._asdict() | {"story": int(found.story[0])}
            lines.append(json_lines.ENCODER.encode(answer))
    return Answers(lines, any_bad)


def _error(why: str, row: int) -> bytes:
    return json_lines.ENCODER.encode({"error": why, "index": row})
