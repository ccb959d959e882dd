"""Options that several commands share, and the objects that they describe."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

from l3m_fast.io.sources import FORMATS
from l3m_fast.records import ROLES
from l3m_fast.records.times import DATE_ORDERS

if TYPE_CHECKING:
    from l3m_fast import Clusterer

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several click options as one decorator, listed in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _mapping(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in pairs:
        role, equals, name = (part.strip() for part in pair.partition("="))
        if not (role and equals):
            raise click.BadParameter(f"write ROLE=NAME, such as text=body, not {pair!r}")
        if mapping.setdefault(role.lower() if role.lower() in ROLES else role, name) != name:
            raise click.BadParameter(f"the role {role!r} is given two fields")
    return mapping


def _encoding(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    try:
        "a".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"unknown encoding {name!r}; try cp1252 or utf-16") from None
    return name


# Passes `format` and `encoding`.
file_options = together(
    click.option(
        "--format",
        type=click.Choice(list(FORMATS), case_sensitive=False),
        help="The input's format.  [default: by its name or its first lines]",
    ),
    click.option(
        "--encoding", metavar="NAME", callback=_encoding, help="Text encoding.  [default: utf-8]"
    ),
)

fields_option = click.option(
    "--field",
    "fields",
    metavar="ROLE=NAME",
    multiple=True,
    callback=_mapping,
    help=f"Read a role ({', '.join(ROLES)}) from this field, such as text=payload.body.",
)

# Passes `key`, `fields` (a dict) and `date_order`, which make a records.Fields.
field_options = together(
    click.option("--key", metavar="FIELD", help="Cluster each value of this field separately."),
    fields_option,
    click.option(
        "--date-order", type=click.Choice(DATE_ORDERS), help="How to read a date like 03/04/2026."
    ),
)

input_options = together(file_options, field_options)

embed_option = click.option("--embed", metavar="NAME", help="Embed each text with this encoder.")
threads_option = click.option(
    "--threads", metavar="N", type=click.IntRange(min=1), help="Threads.  [default: all cores]"
)

model_options = together(
    click.option(
        "--model",
        metavar="NAME|FILE",
        help="A preset or a model file.  [default: the preset that suits the first record]",
    ),
    click.option(
        "--threshold",
        metavar="T",
        type=float,
        help="Instead of a model: join the nearest earlier item if their cosine is above T.",
    ),
    click.option(
        "--window", metavar="5000|7d", help="Link only to this many items, or this far back."
    ),
    click.option(
        "--sample", is_flag=True, default=None, help="Draw each link from the model's distribution."
    ),
    click.option("--seed", metavar="N", type=int, help="For --sample.  [default: 0]"),
    click.option(
        "--granularity",
        type=float,
        help="Above 0 makes clusters finer, below 0 coarser.  [default: 0]",
    ),
    embed_option,
    threads_option,
)

# Passes `workers` and `client`.
worker_options = together(
    click.option(
        "--workers",
        metavar="N",
        type=click.IntRange(1, 256),
        help="Spread the history over N local Dask workers, with the same answers.",
    ),
    click.option(
        "--scheduler", "client", metavar="ADDRESS", help="Or over this Dask cluster's workers."
    ),
)

prune_option = click.option(
    "--prune", is_flag=True, help="Delete stored answers once their items have left the window."
)


def state_option(help: str, required: bool = False) -> Callable[[Command], Command]:
    kind = click.Path(dir_okay=False, readable=False)
    return click.option("--state", metavar="FILE", type=kind, required=required, help=help)


read_state = state_option("The state file that `l3m cluster --state` wrote.", required=True)


@contextmanager
def unknown_names(state: str) -> Iterator[None]:
    """Turn the KeyError for a key, story or id that a state lacks into a message."""
    try:
        yield
    except KeyError as error:
        raise click.ClickException(f"{state}: {error.args[0]}") from None


def build_clusterer(**settings: Any) -> "Clusterer":
    """A clusterer, for which a bad setting is wrong usage."""
    from l3m_fast import Clusterer, StateError

    try:
        return Clusterer(**settings)
    except StateError:
        raise
    except ValueError as error:
        raise click.UsageError(str(error)) from error
