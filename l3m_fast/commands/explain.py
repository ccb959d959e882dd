"""`l3m explain`: say why a stored item went where it did."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
import msgspec

from l3m_fast.commands.options import state_option

if TYPE_CHECKING:
    from l3m_fast.store.pages import Item
    from l3m_fast.store.query.explanations import Explanation

_WIDTH = 80


@click.command()
@click.argument("id")
@state_option("The state file that `l3m cluster --state` wrote.", required=True)
@click.option("--key", metavar="VALUE", help="The item's stream, if the state is split by a key.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def explain(id: str, state: str, key: str | None, as_json: bool) -> None:
    """Say why the item ID went where it did.

    It shows the link, each signal's share of that link's score, the shared terms, and the clusters
    that the item nearly joined. The figures are those of the decision as it was made.
    """
    from l3m_fast import StateReader

    with StateReader(state) as reader:
        try:
            why = reader.explain(id, key)
        except KeyError as error:
            raise click.ClickException(f"{state}: {error.args[0]}") from None
    click.echo(msgspec.json.encode(why.to_dict()) if as_json else "\n".join(_lines(why)))


def _lines(why: "Explanation") -> Iterator[str]:
    item = why.item
    yield _shown(item)
    verb = "Started" if item.new else "Joined"
    grounds = "as a copy of its link" if why.copy else f"with probability {item.probability:.2f}"
    yield f"{verb} cluster {item.cluster} {grounds} ({why.rule} rule)."
    needed = "" if why.needed is None else f"; a cluster needs more than {why.needed:g}"
    measure = "share of the mass" if why.needed is None else "score"
    if why.cluster_score is not None:
        yield f"The cluster's {measure} was {why.cluster_score:.3f}{needed}."
    if why.signals:
        yield f"\n{'Nearest link' if item.new else 'Link'}: {_shown(why.link)}"
        width = max(len(signal.signal) for signal in why.signals)
        yield f"  {'signal':{width}}  {'value':>10}  {'share':>8}"
        for name, value, share in sorted(why.signals, key=lambda signal: -signal.share):
            if share:
                shown = "" if value is None else f"{value:,.{0 if value % 1 == 0 else 3}f}"
                yield f"  {name:{width}}  {shown:>10}  {share:+8.3f}"
        yield f"  {'total':{width}}  {'':10}  {why.score:+8.3f}"
        if why.rule == "join" and not why.copy:
            yield "  A link's total only shortlists its cluster; the cluster's score decides."
    if why.terms:
        terms = ", ".join(f"{_printable(term)} {part:.3f}" for term, part in why.terms)
        yield f"\nShared terms, with their part of the cosine: {terms}"
    if why.runners_up:
        yield f"\nNearly joined, by {measure}{needed if item.new else ''}:"
        for cluster, score, link in why.runners_up:
            yield f"  cluster {cluster}  {score:.3f}  {_shown(link)}"
    elif not why.copy:
        yield "\nNo other cluster came near."


def _shown(item: "Item | None") -> str:
    if item is None:
        return "(pruned)"
    text = " ".join((item.title or item.text or "").split())
    return _printable(f"{item.id}  {text[:_WIDTH]}{'...' if len(text) > _WIDTH else ''}".strip())


def _printable(text: str) -> str:
    """Users' text must not drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
