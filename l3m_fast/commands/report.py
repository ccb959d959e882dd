"""`l3m report`: write a page that shows the stories of a state."""

from typing import Any

import click

from l3m_fast.commands.options import read_state, unknown_names
from l3m_fast.commands.stories import story_filters


@click.command()
@read_state
@click.option(
    "-o",
    "--output",
    metavar="PAGE.html",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    required=True,
    help="The page to write, or - for standard output.",
)
@story_filters
@click.option(
    "--limit", metavar="N", type=click.IntRange(min=1), help="Hold only the first N stories."
)
def report(state: str, output: str, **filters: Any) -> None:
    """Write one self-contained HTML page of a state's stories.

    It has a timeline, cards to search and sort, each story's items, and decisions to review.
    The filters are those of `l3m stories`. The state may be in use. The page holds your items'
    text, and loads nothing.
    """
    from l3m_fast.atomic_file import replacing
    from l3m_fast.io.sinks.output_files import STDOUT, protect_state
    from l3m_fast.report import render

    protect_state(output, state)
    with unknown_names(state):
        page = render(state, **filters).encode()
    if output == STDOUT:
        click.echo(page, nl=False)
        return
    with replacing(output) as file:
        file.write(page)
