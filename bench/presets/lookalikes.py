"""Make items that look like a story's and are not: by other names, or by one name in common."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from bench.data import text_of
from bench.presets.feeds import WORD, Feed, Rng, log_uniform, reworded, shuffled, stories
from bench.presets.languages import letters

_LEAD = 600
"""Characters in which a text says whom it is about."""


def names_in(sets: Sequence[Feed]) -> frozenset[str]:
    """The words that the sets nearly always write with a capital, in lower case."""
    uses = Counter(w for feed in sets for r in feed for w in WORD.findall(text_of(r)))
    return frozenset(
        word.lower()
        for word, count in uses.items()
        if len(word) > 2 and word[0].isupper() and count > 10 * uses[word.lower()]
    )


def _count_names(items: Feed, names: frozenset[str]) -> Counter[str]:
    """How many of the items have each name."""
    leads = (WORD.findall(text_of(record)[:_LEAD].lower()) for record in items)
    return Counter(name for words in leads for name in sorted(names.intersection(words)))


def _renamed(items: Feed, names: frozenset[str], main: str, rng: Rng) -> Feed:
    """The items with new names in place of the `main` one, and of most others."""
    kept_share = rng.uniform(0, 0.3)

    @cache
    def other(name: str) -> str:
        kept = name != main and rng.random() < kept_share
        return (name if kept else letters(rng, len(name), len(name))).title()

    return reworded(items, lambda word: other(word.lower()) if word.lower() in names else word)


def formulas(records: Feed, names: frozenset[str], rng: Rng) -> Feed:
    """Headlines of one pattern, each about someone else: alone, or among other news.

    Each takes a story's names out of its first item. Some then get more of its items, named alike.
    """
    found = [
        (story, counts.most_common(1)[0][0])
        for story in stories(records)
        if (counts := _count_names(story[:1], names)) and counts.total() <= 3
    ]
    feed = []
    for at in rng.integers(len(found), size=rng.integers(1, 4)):
        story, main = found[at]
        told = [story[0], *(r for r in story[1:20] if main in _count_names([r], names))]
        for twin in range(int(log_uniform(rng, 2, 12))):
            more = rng.permutation(len(told) - 1)[: rng.integers(4) * (rng.random() < 0.4)] + 1
            items = _renamed([told[0], *(told[place] for place in more)], names, main, rng)
            feed += [r | {"label": f"{r['label']} {twin}"} for r in items]
    if rng.random() < 0.4:
        used, size = {record["label"].split()[0] for record in feed}, int(log_uniform(rng, 3, 200))
        feed += [r for r in records[rng.integers(len(records)) :][:size] if r["label"] not in used]
    return shuffled(feed, rng)


def with_strays(feed: Feed, names: frozenset[str], rng: Rng) -> Feed:
    """With a few items on other matters, in unknown words, that mention one name of a story."""
    found, share = [], log_uniform(rng, 0.01, 0.1)
    for at, record in enumerate(feed):
        found.append(record)
        if rng.random() < share and (known := _count_names([feed[rng.integers(at + 1)]], names)):
            words = [letters(rng, 3, 9) for _ in range(rng.integers(3, 9))]
            words.insert(rng.integers(len(words)), rng.choice(list(known)).title())
            found.append(record | {"title": None, "text": " ".join(words), "label": f"stray {at}"})
    return found


def with_lookalikes(feed: Feed, names: frozenset[str], rng: Rng) -> Feed:
    """Some stories are split in two, and one part happens to other people in another place.

    Only stories whose items mostly share a name are split, or nothing would tell the parts apart.
    """
    twins = {}
    for story in stories(feed):
        counts = _count_names(story, names)
        main, uses = counts.most_common(1)[0] if counts else ("", 0)
        if len(story) > 1 and uses >= 0.7 * len(story) and rng.random() < 0.6:
            part = [story[at] for at in rng.permutation(len(story))[: rng.integers(1, len(story))]]
            for record, twin in zip(part, _renamed(part, names, main, rng), strict=True):
                twins[id(record)] = twin | {"label": f"{record['label']} again"}
    return [twins.get(id(record), record) for record in feed]
