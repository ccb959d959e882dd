"""`l3m serve`: the clusterer behind HTTP."""

from functools import partial
from typing import Any

import click

from l3m_fast.commands.options import (
    build_clusterer,
    field_options,
    model_options,
    prune_option,
    state_option,
)


@click.command()
@state_option("Keep everything in this file. Omitted settings are the stored ones.", required=True)
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    show_default=True,
    help="Any but a loopback address needs a token in the environment variable L3M_TOKEN.",
)
@click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 picks a free one.",
)
@click.option("--read-only", is_flag=True, help="Change nothing: show a state that another writes.")
@click.option(
    "--allow-embed",
    "encoders",
    metavar="NAME",
    multiple=True,
    help="Let PATCH /settings change to this encoder. Repeat it for several.",
)
@field_options
@model_options
@prune_option
def serve(
    state: str, host: str, port: int, read_only: bool, encoders: tuple[str, ...], **settings: Any
) -> None:
    """Cluster posted items over HTTP, and answer queries and corrections.

    Open / in a browser to read and correct the stories; /openapi.json lists every route.
    SIGTERM or Ctrl-C lets the requests in hand finish.
    """
    if state == ":memory:":
        raise click.UsageError("the service needs a file as its state")
    given = [value for value in settings.values() if value is not False and value not in (None, {})]
    if read_only and (given or encoders):
        raise click.UsageError("--read-only clusters nothing: give only --state, --host and --port")

    from l3m_fast import Clusterer
    from l3m_fast.service import server

    open_feed = None if read_only else partial(build_clusterer, state=state, **settings)
    reopen = partial(Clusterer, state=state, prune=settings["prune"], threads=settings["threads"])
    try:
        server.serve(state, host, port, open_feed, reopen, encoders)
    except server.NeedsToken as error:
        raise click.UsageError(str(error)) from error
