"""`l3m explain`: say why a stored item went where it did."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
import msgspec

from l3m_fast.commands.correcting import items_named, key_option, positions_option
from l3m_fast.commands.options import read_state, unknown_names
from l3m_fast.commands.terminal import minute, one_line, printable

if TYPE_CHECKING:
    from l3m_fast.store.query.answers import Item
    from l3m_fast.store.query.explanations import Event, Explanation

_OUTRIGHT: dict[str | None, str] = {
    "copy": "as a copy of its link",
    "template": "with the same template as its link",
    "reply": "as a reply to an item there",
    "edit": "as an edit of an item there",
}


@click.command()
@click.argument("id")
@read_state
@key_option
@positions_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def explain(id: str, state: str, key: str | None, positions: bool, as_json: bool) -> None:
    """Say why the item ID went where it did.

    It shows the link, each signal's share of that link's score, the shared terms, and the clusters
    that the item nearly joined. The figures are those of the decision as it was made, by the
    model that made it. Then it tells of edits, merges and moves.
    """
    from l3m_fast import StateReader

    with StateReader(state) as reader, unknown_names(state):
        why = reader.explain(items_named((id,), positions)[0], key)
    if as_json:
        click.echo(msgspec.json.encode(why.to_dict()))
    else:
        click.echo("\n".join([*_decision(why), *_since(why)]))


def _decision(why: "Explanation") -> Iterator[str]:
    item = why.item
    yield _shown(item)
    verb = "Started" if item.new else "Joined"
    grounds = _OUTRIGHT.get(why.outright, f"with probability {item.probability:.2f}")
    model = f"model {printable(why.model)}, " if why.model else ""
    yield f"{verb} cluster {item.cluster} {grounds} ({model}{why.rule} rule)."
    needed = "" if why.needed is None else f"; a cluster needs more than {why.needed:g}"
    measure = "share of the mass" if why.needed is None else "score"
    if why.cluster_score is not None:
        yield f"The cluster's {measure} was {why.cluster_score:.3f}{needed}."
    if why.signals:
        yield from _link(why)
    if why.terms:
        terms = ", ".join(f"{printable(term)} {part:.3f}" for term, part in why.terms)
        yield f"\nShared terms, with their part of the cosine: {terms}"
    if why.runners_up:
        yield f"\nNearly joined, by {measure}{needed if item.new else ''}:"
        for cluster, score, link in why.runners_up:
            yield f"  cluster {cluster}  {score:.3f}  {_shown(link)}"
    elif not why.outright:
        yield "\nNo other cluster came near."


def _link(why: "Explanation") -> Iterator[str]:
    yield f"\n{'Nearest link' if why.item.new else 'Link'}: {_shown(why.link)}"
    if why.outright:
        return
    yield f"  {'share':>8}  {'value':>10}  signal"
    for name, value, share in sorted(why.signals, key=lambda signal: -signal.share):
        if share:
            shown = "" if value is None else f"{value:,.{0 if value % 1 == 0 else 3}f}"
            yield f"  {share:+8.3f}  {shown:>10}  {one_line(name)}"
    yield f"  {why.score:+8.3f}  {'':10}  total"
    if why.rule == "join":
        yield "  A link's total only shortlists its cluster; the cluster's score decides."


def _since(why: "Explanation") -> Iterator[str]:
    if why.events or why.item.story != why.item.cluster:
        yield f"\nIt is now in story {why.item.story}."
    for event in why.events:
        yield from (f"  {line}" for line in _event(event))


def _event(event: "Event") -> Iterator[str]:
    when = "" if event.time is None else f" on {minute(event.time)} UTC"
    if event.kind == "edit":
        yield f"It is an edit, and replaced: {_shown(event.item)}"
    elif event.kind == "move":
        yield f"It was moved by hand from story {event.other} to story {event.story}{when}."
    elif event.kind == "merge":
        yield f"Story {event.other} was merged by hand into story {event.story}{when}."
    else:
        yield f"Story {event.other} was merged automatically into story {event.story}."
        yield f"  The item that showed them to be one: {_shown(event.item)}"
        if event.sizes and event.inputs:
            few, many = event.sizes
            yield f"  They had {few} and {many} items, and the merge scored {event.score:.3f}."
            yield from (f"  {line}" for line in _evidence(event.inputs))


def _evidence(inputs: dict[str, float]) -> Iterator[str]:
    """The merge scorer's inputs that a person can judge."""
    scores = f"{inputs['small_score']:.3f} and {inputs['large_score']:.3f}"
    yield f"That item scored {scores} for joining them."
    for name, value in inputs.items():
        signal, _, measure = name.rpartition(".")
        if measure == "cosine":
            yield f"Their cosine by {signal} was {value:.3f}."
        elif measure == "centroid_distance":
            yield f"By {signal} they were {2**value:.2f} times as far apart as unrelated items."


def _shown(item: "Item | None") -> str:
    if item is None:
        return "(forgotten or pruned)"
    return f"{printable(str(item.id))}  {one_line(item.title or item.text or '')}".strip()
