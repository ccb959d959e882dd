"""Seeded streams and models for property tests."""

import numpy as np

from l3m_fast import Assignments, Clusterer, Model
from l3m_fast.history.planning import feature_count, merge_input_names
from l3m_fast.model import kinds


def vectors(rng, count, width, shape="blobs"):
    """Rows in clusters, with copies and zero rows among them."""
    centres = rng.normal(size=(max(count // 8, 1), width))
    rows = centres[rng.integers(len(centres), size=count)]
    rows = rows + rng.normal(size=rows.shape) * rng.uniform(0.1, 1.2, (count, 1))
    if shape == "signs":
        rows = np.sign(rows)
    elif shape == "one-hot":
        rows = np.eye(width)[rng.integers(min(width, count), size=count)]
    elif shape == "offset":
        rows = rows + 3 * rng.normal(size=width)
    rows[rng.integers(count, size=count // 10)] = rows[rng.integers(count, size=count // 10)]
    rows[rng.integers(count, size=count // 30)] = 0
    return rows.astype(np.float32)


def records(rng, count, width=12):
    """Items with every kind of field, some missing, and times that are not quite in order."""
    topics = rng.integers(300, size=(max(count // 10, 1), 8))
    items, time = [], 1.7e9
    for vector in vectors(rng, count, width):
        topic = rng.integers(len(topics))
        words = [f"w{w}" for w in rng.choice(topics[topic], rng.integers(7))]
        words += rng.choice(
            ["the", "of", "in", "ana", "@bo", "cy", "why?"], rng.integers(4)
        ).tolist()
        time += rng.exponential(600)
        item = {
            "time": round(time + rng.normal() * 900),
            "author": str(rng.choice(["Ana", "bo", "cy", "di"])),
            "kind": str(rng.choice(["a", "b", "c"])),
            "page": int(rng.integers(40)),
        }
        item = {name: value for name, value in item.items() if not items or rng.random() > 0.1}
        text = items[-1]["text"] if items and rng.random() < 0.1 else " ".join(words)
        items.append(item | {"text": text, "vector": vector, "label": int(topic)})
    return items


def model_of(rng, entries, **fields):
    """A model with random weights for the signals that bring none."""
    signals = [
        entry if signal.weights else entry | {"weights": rng.normal(size=signal.size).tolist()}
        for entry, signal in zip(entries, kinds.parse_signals(entries), strict=True)
    ]
    return Model.from_dict({"format": 1, "signals": signals, **fields})


def joining(rng, model, shortlist=8, floor=None, recent=0, context=False):
    """The model under the join rule, with a random network that leans on the link score."""
    inputs = feature_count(model.signals, recent, context)
    first = rng.normal(size=(6, inputs + 1)) * 0.1
    first[0, 0] = 1
    join = {
        "shortlist": shortlist,
        "floor": floor,
        "candidates": 4,
        "recent": recent,
        "context": context,
        "low": [-50.0] * inputs,
        "high": [50.0] * inputs,
        "first": first.tolist(),
        "second": [1, 0.3, -0.3, 0.3, -0.3, 0.1, -0.7],
    }
    return model.replace(rule="join", join=join)


def merging(rng, model, **settings):
    """As `joining`, with a merge scorer that merges clusters whose first cosine is high."""
    model = joining(rng, model, context=True, **settings)
    join, names = model.to_dict()["join"], merge_input_names(model.signals)
    first = np.array(join["first"]) / 10  # or all items might join one cluster
    first[0, 0] = 0.3
    units = rng.normal(size=(2, len(names) + 1)) * 0.005
    units[0, [name.endswith("1.cosine") for name in names].index(True)] = 3
    bounds = {"low": [-50.0] * len(names), "high": [50.0] * len(names)}
    merge = {"rival": -1.0, "first": units, "second": [1, 1, -0.8], **bounds}
    return model.replace(join=join | {"first": first}, merge=merge)


def in_blocks(model, items, size, **settings):
    feed = Clusterer(model, **settings)
    parts = [feed.add_many(items[at : at + size]) for at in range(0, len(items), size)]
    return Assignments.concatenate(parts)
