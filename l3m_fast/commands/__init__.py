"""The `l3m` command: its subcommands, and the one place where failures become messages."""

import importlib
import logging
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import click

from l3m_fast.extras import MissingExtra

# Subcommand -> its line in `l3m --help`. Each is the click command of that name in the module of
# that name, which is imported only when it runs.
COMMANDS = {
    "cluster": "Assign each item of a stream to a cluster.",
    "train": "Learn a model from labelled items.",
    "evaluate": "Score assignments against gold labels.",
    "stories": "List or search the stories of a state.",
    "explain": "Say why a stored item went where it did.",
    "merge": "Make several stories of a state one.",
    "move": "Move stored items to another story, or split them off.",
    "forget": "Erase items from a state.",
    "reconfigure": "Change a state's model, window or other settings.",
    "serve": "Cluster items that are posted over HTTP, and show the clusters.",
    "report": "Write an HTML page of a state's stories.",
}

# What a shell reports for a program that these signals ended.
INTERRUPTED, CLOSED_PIPE = 130, 141


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(self.format(record), err=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name
        )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        if sys.stderr is None:  # closed, as by `2>&-`
            sys.stderr = open(os.devnull, "w")  # noqa: SIM115
        logger, handler = logging.getLogger("l3m_fast"), _StandardError()
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_: logger.warning(f"Warning: {message}")
                return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            # Python flushes standard output once more as it exits, and would complain then.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(CLOSED_PIPE)
        except OSError as error:
            named = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(named) from error
        except (ValueError, MissingExtra) as error:
            raise click.ClickException(str(error)) from error
        finally:
            logger.removeHandler(handler)


def _show_version(ctx: click.Context, param: click.Parameter, asked: bool) -> None:
    if not asked:
        return
    import tomllib
    from importlib import metadata

    try:
        version = metadata.version("l3m-fast")
    except metadata.PackageNotFoundError:  # `python cli.py` in a checkout that is not installed
        project = Path(__file__).parents[2] / "pyproject.toml"
        version = tomllib.loads(project.read_text("utf-8"))["project"]["version"]
    click.echo(f"l3m {version}")
    ctx.exit()


@click.group("l3m", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and exit.",
)
def main() -> None:
    """Cluster a stream of documents or vectors in one pass, under ids that never change."""
