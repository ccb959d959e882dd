"""What `l3m cluster` says on standard error: progress, a hint, the first error, the summary."""

import sys
import time
from typing import TYPE_CHECKING, Any, Self

import click

from l3m_fast.commands.terminal import printable
from l3m_fast.records import ROLES, Chunk
from l3m_fast.records.roles import CONTENT

if TYPE_CHECKING:
    from l3m_fast import Assignments, Clusterer

LONG_RUN = 300_000
"""From about this many items, comparing each with all before it can take minutes."""


class Progress:
    """Counts a run's answers, and reports on them. `quiet` leaves only errors and warnings."""

    def __init__(self, clusterer: "Clusterer", quiet: bool, to_file: bool, resumed: bool) -> None:
        self.rows = self.errors = self.repeats = self.edits = self.replayed = 0
        self.started = self.merged = 0
        self._resumed, self._picks_model = resumed, clusterer.model is None
        self._clusterer, self._quiet = clusterer, quiet
        self._may_hint = not (quiet or clusterer.settings.window or clusterer.fields.key)
        self._began = time.perf_counter()
        self._bar: Any = None
        # Answers that scroll by on the same terminal are progress enough.
        if not quiet and sys.stderr.isatty() and (to_file or not sys.stdout.isatty()):
            from tqdm import tqdm

            self._bar = tqdm(unit=" items", unit_scale=True, delay=1, leave=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self, answers: "Assignments", chunk: Chunk) -> None:
        if answers.errors and not self.errors:
            row, why = min(answers.errors.items())
            source, line = chunk.place(row)
            self._say(f"Error: {source}, line {row if line is None else line}: {why}")
        self.rows += len(chunk)
        self.replayed += len(chunk) * answers.replayed
        self.errors += len(answers.errors)
        self.repeats += int(answers.repeat.sum())
        self.edits += int((answers.edit & ~answers.repeat).sum())
        self.started += int((answers.new & ~answers.repeat).sum())
        self.merged += sum(map(len, answers.merged.values()))
        expected = round(self.rows / chunk.progress) if chunk.progress else None
        if self._bar is not None:
            self._bar.total = expected
            self._bar.update(len(chunk))
        model = self._clusterer.model
        if self._may_hint and (expected or 0) >= LONG_RUN and model and model.window is None:
            self._may_hint = False
            self._say(
                f"About {int(float(f'{expected:.2g}')):,} items, each compared with all before it, "
                "may take long. --window (such as 50000 or 7d) or --key makes it shorter."
            )

    def summarise(self, left_over: int) -> None:
        """One line on the run, after any warnings about its fields."""
        model, fields = self._clusterer.model, self._clusterer.fields
        if model and self.replayed < self.rows:
            self._warn_of_unread_fields()
        if self._quiet:
            return
        oddities = [
            _count(self.merged, "merge"),
            _count(self.edits, "edit"),
            _count(self.repeats, "repeat"),
            _count(self.errors, "bad record"),
            f"{self.replayed:,} replayed from the state and counted here",
            f"{_count(left_over, 'more answer')} that an earlier run had not delivered",
        ]
        used = [
            role if names == [role] else f"{role}={'|'.join(names)}"
            for role, names in fields.used.items()
        ]
        parts = [
            self._headline(),
            ", ".join(text for text in oddities if not text.startswith("0")),
            f"{'picked ' * self._picks_model}model {model.name}" if model else "",
            f"fields {', '.join(used)}" if used else "",
        ]
        self._say("; ".join(filter(None, parts)))

    def _warn_of_unread_fields(self) -> None:
        fields = self._clusterer.fields
        for role, name in fields.mapping.items():
            if name and role not in (*fields.used, "label"):
                self._say(
                    f"Warning: --field {role}={name} had no effect: no record has a value for "
                    f"{name!r}, or the model does not read {role!r}."
                )
        content = fields.used.keys() - {*ROLES, "records", fields.key}.difference(CONTENT)
        if self.errors + self.replayed < self.rows and not content:
            self._say("Warning: every text was empty; --field text=NAME reads another field.")

    def _headline(self) -> str:
        """A resumed run's items also join earlier stories, so it counts those that they start."""
        items = _count(self.rows - self.errors, "item")
        took = f"{time.perf_counter() - self._began:.1f} s"
        if self._resumed:
            started = _count(self.started, "story", "stories")
            return f"Clustered {items} in {took}; they started {started} in a resumed state"
        stories = _count(self.started - self.merged, "story", "stories")
        return f"Clustered {items} into {stories} in {took}"

    def _say(self, message: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        click.echo(printable(message), err=True)  # it may quote the names of files and fields


def _count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
