"""`l3m forget`: erase items."""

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
def forget(ids: tuple[str, ...], state: str, key: str | None, positions: bool) -> None:
    """Erase every item with one of these ids, in all its versions, from the state's files.

    It cannot be undone. No other item changes its story.
    """
    with correcting(state) as clusterer:
        count = clusterer.forget(items_named(ids, positions), key=key)
    click.echo(f"Forgot {count:,} item{'s' * (count > 1)}.", err=True)
