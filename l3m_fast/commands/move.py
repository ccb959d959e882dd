"""`l3m move`: put items into another story."""

import click

from l3m_fast.commands.correcting import (
    changed_state,
    correcting,
    items_named,
    key_option,
    positions_option,
)


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@changed_state
@key_option
@positions_option
@click.option("--to", metavar="STORY", type=int, help="Where to.  [default: a new story]")
def move(
    ids: tuple[str, ...], state: str, key: str | None, positions: bool, to: int | None
) -> None:
    """Move items to a story, and print its id.

    Without --to they start a new story, which splits them off. Later items follow them, and the
    model never merges the two stories again.
    """
    with correcting(state) as clusterer:
        click.echo(clusterer.move(items_named(ids, positions), to, key=key))
