"""`l3m stories`: list or search the stories of a state."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click
import msgspec

from l3m_fast.commands.options import read_state, together, unknown_names
from l3m_fast.commands.terminal import minute, one_line, printable

if TYPE_CHECKING:
    from l3m_fast.store.query.answers import Cluster

_SHOWN = 20
_COUNT = click.IntRange(0, 1 << 62)

# Passes the arguments of `StateReader.clusters`.
story_filters = together(
    click.option("--key", metavar="VALUE", help="Only this stream of a state that has a key."),
    click.option(
        "--search",
        metavar="WORDS",
        help='Only stories in which one item has all these words. A "phrase" and a prefix* work.',
    ),
    click.option(
        "--since",
        metavar="6h|DATE",
        help="Only stories with an item since then. 6h counts back from the stream's clock.",
    ),
    click.option(
        "--order",
        type=click.Choice(["size", "recent", "growth"]),
        default="size",
        show_default=True,
        help="The largest first, the last to grow, or by items since --since (else in 24h).",
    ),
    click.option("--min-size", metavar="N", type=_COUNT, help="Only stories of N items or more."),
    click.option(
        "--min-sources", metavar="N", type=_COUNT, help="Only stories from N sources or more."
    ),
    click.option(
        "--changed-after",
        metavar="CURSOR",
        type=_COUNT,
        help="Only stories that changed after this cursor, the oldest change first. Start from 0.",
    ),
)


@click.command()
@read_state
@story_filters
@click.option(
    "--limit",
    metavar="N",
    type=_COUNT,
    help=f"List at most N stories.  [default: {_SHOWN}; all with --json or --changed-after]",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each story.")
def stories(state: str, limit: int | None, as_json: bool, **filters: Any) -> None:
    """List the stories of a state, which may be in use.

    \b
    What is growing now:  l3m stories --state feed.db --since 6h --order growth
    Search every item:    l3m stories --state feed.db --search "ferry aground"
    """
    from l3m_fast import StateReader
    from l3m_fast.store.query.answers import plain

    cut = limit is None and not as_json and filters["changed_after"] is None
    with StateReader(state) as reader, unknown_names(state):
        listed = reader.clusters(limit=_SHOWN + 1 if cut else limit, **filters)
    if as_json:
        for story in listed:
            click.echo(msgspec.json.encode(plain(story)))
        return
    shown = listed[:_SHOWN] if cut else listed
    if shown:
        click.echo("\n".join(_table(shown, filters["changed_after"] is not None)))
    if len(listed) > len(shown) or not shown:
        click.echo("There are more: see --limit." if shown else "No story matches.", err=True)


def _table(stories: list["Cluster"], with_cursor: bool) -> Iterator[str]:
    """Aligned columns, without those that are empty for every story."""
    columns: dict[str, list[Any]] = {
        "key": [story.key for story in stories],
        "story": [story.id for story in stories],
        "items": [story.size for story in stories],
        "growth": [story.growth for story in stories],
        "sources": [story.sources or None for story in stories],
        "latest (UTC)": [None if story.end is None else minute(story.end) for story in stories],
        "cursor": [story.cursor if with_cursor else None for story in stories],
    }
    cells = [
        [name, *("" if value is None else printable(str(value)) for value in values)]
        for name, values in columns.items()
        if any(value is not None for value in values)
    ]
    widths = [max(map(len, column)) for column in cells]
    headlines = ["headline", *(one_line(story.headline) for story in stories)]
    for *row, headline in zip(*cells, headlines, strict=True):
        yield "  ".join([*map(str.rjust, row, widths), headline]).rstrip()
