"""Rebuild presets from the train splits: `python -m bench.presets [NAME...]`."""

from importlib import import_module
from pathlib import Path

import click

from bench.data import data_option

FOLDER = Path(__file__).resolve().parents[2] / "l3m_fast" / "model" / "presets"
NAMES = ("news", "vectors", "news-embed", "tickets", "tickets-embed", "chat", "coref")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@data_option
def main(names: tuple[str, ...], data: Path) -> None:
    for name in names or NAMES:
        model = import_module(f"bench.presets.{name.replace('-', '_')}").build(data)
        model.replace(name=name).save(FOLDER / f"{name}.json")
        click.echo(f"rebuilt {name}")


if __name__ == "__main__":
    main()
