"""`l3m reconfigure`: change a state's settings."""

from typing import Any

import click

from l3m_fast.commands.correcting import changed_state, correcting
from l3m_fast.commands.options import embed_option, fields_option


@click.command()
@changed_state
@click.option("--model", metavar="NAME|FILE", help="A preset, as it is now, or a model file.")
@click.option("--threshold", metavar="T", type=float, help="Instead of a model: a cosine to beat.")
@click.option("--window", metavar="5000|7d|all", help="How far back an item may link.")
@click.option("--granularity", type=float, help="Above 0 makes clusters finer, below 0 coarser.")
@fields_option
@embed_option
def reconfigure(state: str, **changes: Any) -> None:
    """Change a state's settings from now on. Those that are left out stay.

    Every id and story is kept. The items in the window are encoded again for the new model or
    encoder, so that later items can still join them.
    """
    if all(value in (None, {}) for value in changes.values()):
        raise click.UsageError("give a setting to change")
    with correcting(state) as clusterer:
        clusterer.reconfigure(**changes)
    click.echo(f"{state} goes on under the new settings.", err=True)
