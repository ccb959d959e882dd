"""`l3m merge`: make several stories one."""

import click

from l3m_fast.commands.correcting import changed_state, correcting, key_option


@click.command()
@click.argument("stories", metavar="STORY STORY...", nargs=-1, type=int)
@changed_state
@key_option
def merge(stories: tuple[int, ...], state: str, key: str | None) -> None:
    """Merge two or more stories, and print the id that survives.

    That is the largest story's id. The others lead to it from now on.
    """
    if len(stories) < 2:
        raise click.UsageError("give two stories or more")
    with correcting(state) as clusterer:
        click.echo(clusterer.merge(*stories, key=key))
