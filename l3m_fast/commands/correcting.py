"""What the commands that change a state have in common."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from l3m_fast.commands.options import state_option, unknown_names

if TYPE_CHECKING:
    from l3m_fast import Clusterer
    from l3m_fast.results import Id, Position

changed_state = state_option("The state file to change. Nothing else may be writing it.", True)
key_option = click.option(
    "--key", metavar="VALUE", help="The stream, if the state is split by a key."
)
positions_option = click.option(
    "--positions", is_flag=True, help="Name items by their positions, where ids are shared."
)


def items_named(ids: tuple[str, ...], positions: bool) -> "list[Id | Position]":
    from l3m_fast.results import Position

    return [Position(click.INT(id)) if positions else id for id in ids]


@contextmanager
def correcting(state: str) -> Iterator["Clusterer"]:
    """An existing state's clusterer, without its encoder. An unknown name becomes a message."""
    from l3m_fast import Clusterer
    from l3m_fast.history.stages import unloaded

    if not os.path.exists(state):
        raise click.ClickException(f"{state}: there is no such state file")
    with Clusterer(state=state, embed=unloaded) as clusterer, unknown_names(state):
        yield clusterer
