"""Give each of a model's signals its inputs, its columns and its place in the engine's plan."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from l3m_fast.engine import plan as engine
from l3m_fast.history import inputs
from l3m_fast.history.inputs import Input, Inputs
from l3m_fast.model import kinds

T = TypeVar("T")

_UNITS = {
    "words": engine.WORDS,
    "stems": engine.STEMS,
    "parts": engine.PARTS,
    "long": engine.LONG,
    "capitals": engine.CAPITALS,
    "chars": engine.GRAMS,
    "template": engine.TEMPLATE,
}

_SHAPE = ("fields", "terms", "limit", "boilerplate", "tokeniser", "floor", "emphasis")
"""The options of a text signal that decide its rows."""


class Tracked(NamedTuple):
    """One of the two number columns that the engine keeps for a tracked value column.

    With `after` 0 it is the position of the next item with the same value. With 1 it is how many
    items back the value last came.
    """

    column: int
    after: int


class Wire(NamedTuple):
    """The fields of an `engine.plan.Signal` that depend on its kind."""

    kind: int
    left: int | Tracked = -1
    right: int | Tracked = -1
    left_count: int = 1
    right_count: int = 1


def _place(known: list[T], value: T) -> int:
    """The index of a value, which is appended if it is new."""
    if value not in known:
        known.append(value)
    return known.index(value)


def _one_side(kind: int, side: str, column: int | Tracked, size: int = 1) -> Wire:
    return Wire(kind, column if side == "i" else -1, -1 if side == "i" else column, 1, size)


class Wiring:
    """Lays out signals in a plan. `places` has each listed signal's index there."""

    def __init__(self, plan: engine.Plan, signals: Sequence[kinds.Signal], labelled: bool) -> None:
        self.plan, plan.templates = plan, -1
        self.inputs = Inputs()
        self.inputs.numbers.append(Input("time"))
        self._texts: list[tuple[int, ...]] = []  # a tokeniser, and then the cells that it reads
        self._channels: list[kinds.Bag] = []
        self._columns: list[tuple[int, int]] = []
        self._tracked: list[int] = []
        self._wires: list[Wire] = []
        self._bare: list[kinds.Signal] = []
        self._named = {
            s.field for top in signals for s in _within(top) if isinstance(s, kinds.Names)
        }
        self._given = 1 + max((s.index for s in signals if isinstance(s, kinds.Given)), default=0)
        self.places = [0] * len(signals)
        for linked in (True, False):
            for at, signal in enumerate(signals):
                if signal.link == linked:
                    self.places[at] = self._add(signal)
                    if plan.signals[self.places[at]].listed:
                        raise ValueError(f"signal {at + 1} repeats an earlier one")
                    plan.signals[self.places[at]].listed = True
            plan.linked = len(plan.signals) if linked else plan.linked
        plan.label = self._column(engine.PLAIN, Input("label")) if labelled else -1
        if labelled:
            self._track(plan.label)
        self._finish()

    def _add(self, signal: kinds.Signal) -> int:
        """Lay out a signal and its gates, unless it is there already, and return its index."""
        bare = replace(signal, weights=(), link=True)
        if bare not in self._bare:
            gates = [[self._add(gate) for gate in some] for some in (signal.when, signal.unless)]
            self._wires.append(self._wire(signal))
            self._bare.append(bare)
            record = self.plan.signals.push()
            record.when.assign(gates[0])
            record.unless.assign(gates[1])
        return self._bare.index(bare)

    def _finish(self) -> None:
        """Write the columns and wires into the plan, now that their numbers are known."""
        plan, cells = self.plan, self.inputs.cells
        plan.content.assign(
            [cells.index(Input(f)) for f in self.inputs.content if Input(f) in cells]
        )
        plan.prose.assign([_place(cells, Input(name)) for name in ("title", "text")])
        plan.cells, plan.inputs = len(cells), len(self.inputs.numbers)
        first = 1 + plan.inputs
        plan.numbers = first + 2 * len(self._tracked)
        for at, (kind, cell) in enumerate(self._columns):
            column = plan.columns.push()
            column.kind, column.cell = kind, cell
            column.number = first + 2 * self._tracked.index(at) if at in self._tracked else -1
        for at, wire in enumerate(self._wires):
            for name, value in wire._asdict().items():
                if isinstance(value, Tracked):
                    value = plan.columns[value.column].number + value.after
                setattr(plan.signals[at], name, value)
        for _, *text in self._texts:
            plan.texts.push().assign(text)

    def _number(self, source: Input) -> int:
        if source == Input("position"):
            return engine.POSITION
        return engine.TIME + _place(self.inputs.numbers, source)

    def _column(self, kind: int, source: Input) -> int:
        return _place(self._columns, (kind, _place(self.inputs.cells, source)))

    def _value(self, field: str, pattern: str | None) -> int:
        if pattern is None and field in self._named:
            return self._people(field, None)
        return self._column(engine.PLAIN, Input(field, inputs.part, (pattern,)))

    def _track(self, column: int, after: int = 0) -> Tracked:
        _place(self._tracked, column)
        return Tracked(column, after)

    def _people(self, field: str, text: str | None, informal: bool = False) -> int:
        """The column of the authors. With `text`, also lay out the columns of `find_names`."""
        cell = _place(self.inputs.cells, Input(field))
        if text is None:
            return _place(self._columns, (engine.HANDLE, cell))
        read = _place(self.inputs.cells, Input(text))
        named = engine.INFORMAL if informal else engine.NAMED
        run = [(engine.FIRST_NAME, cell)] * informal
        run += [(engine.HANDLE, cell), (named, read), *[(engine.FILLED, read)] * 2]
        columns = self._columns
        starts = [at for at in range(len(columns)) if columns[at : at + len(run)] == run]
        if not starts:
            starts.append(len(columns))
            columns += run
        for column in range(starts[0], starts[0] + len(run) - 2):
            self._track(column)
        return starts[0] + informal

    def _channel(self, bag: kinds.Bag) -> int:
        """The index of a signal's channel. Signals that read one text in one way share one."""
        shape = kinds.Bag(**{name: getattr(bag, name) for name in _SHAPE})
        if shape not in self._channels:
            for field in bag.fields:
                _place(self.inputs.content, field)
            cells = (_place(self.inputs.cells, Input(field)) for field in bag.fields)
            text = _place(self._texts, (bag.tokeniser, *cells))
            sentences = -1
            if bag.boilerplate and bag.terms in ("words", "stems"):
                sentences = len(self._channels)
                self._new_channel(kinds.Bag(fields=()), text, engine.SENTENCES, bag.link, -1)
            unit = _UNITS[bag.terms]
            if unit == engine.TEMPLATE:
                if self.plan.templates >= 0:
                    raise ValueError("a model can read templates in only one way")
                self.plan.templates = len(self._channels)
            self._new_channel(shape, text, unit, bag.link, sentences)
        return self._channels.index(shape)

    def _new_channel(
        self, shape: kinds.Bag, text: int, unit: int, link: bool, sentences: int
    ) -> None:
        self._channels.append(shape)
        channel = self.plan.channels.push()
        channel.text, channel.unit, channel.limit = text, unit, shape.limit
        channel.tokeniser, channel.floor = shape.tokeniser, shape.floor
        channel.emphasis = shape.emphasis
        channel.linked, channel.sentences = link, sentences
        channel.indexed = unit == engine.SENTENCES

    def _wire(self, signal: Any) -> Wire:
        match signal:
            case kinds.Text():
                channel = self._channel(signal)
                self.plan.channels[channel].centroids = True
                return Wire(engine.TEXT_COSINE, channel)
            case kinds.Overlap():
                return Wire(engine.OVERLAP, self._channel(signal))
            case kinds.Vector(field=field, background=background):
                if self.inputs.vector is not None:
                    raise ValueError("a model can have only one vector signal")
                self.inputs.vector, self.plan.background = field, background
                self.inputs.content.append(field)
                self.inputs.subject = signal.subject
                return Wire(engine.VECTOR_COSINE)
            case kinds.Gap(field=field, size=size):
                column = self._number(Input(field))
                return Wire(engine.GAP, column, column, 1, size)
            case kinds.Length(field=field, of=side, size=size):
                return _one_side(engine.CURVE, side, self._number(Input(field, inputs.words)), size)
            case kinds.Number(field=field, of=side, size=size):
                return _one_side(engine.CURVE, side, self._number(Input(field)), size)
            case kinds.Since(field=field, pattern=pattern, of=side, size=size):
                return _one_side(
                    engine.CURVE, side, self._track(self._value(field, pattern), 1), size
                )
            case kinds.Matches(field=field, pattern=pattern, of=side):
                return _one_side(
                    engine.NUMBER, side, self._number(Input(field, inputs.flag, (pattern,)))
                )
            case kinds.Latest(field=field, pattern=pattern):
                return Wire(engine.LATEST, right=self._track(self._value(field, pattern)))
            case kinds.Same(field=field, other=other, pattern=pattern):
                if other is not None:
                    sources = (Input(name, inputs.part, (pattern,)) for name in (field, other))
                    return Wire(engine.SAME, *(self._column(engine.PLAIN, s) for s in sources))
                return Wire(engine.SAME, self._value(field, pattern), self._value(field, pattern))
            case kinds.Table(field=field, pattern=pattern, values=values, of=side):
                column = self._number(Input(field, inputs.code, (pattern, values)))
                if side == "both":
                    return Wire(engine.TABLE, column, column, 1, len(values) + 1)
                return _one_side(engine.TABLE, side, column)
            case kinds.Names():
                return self._names(signal)
            case kinds.Given(index=index):
                return Wire(engine.GIVEN, self._number(Input("given")), index, 1, self._given)
        raise ValueError("a 'cosine' signal must be settled as text or vector first")

    def _names(self, signal: kinds.Names) -> Wire:
        people = self._people(signal.field, signal.text, signal.informal)
        named = (people + 3, 1) if signal.carry else (people + 1, 2)
        if signal.whom == "anyone":
            return _one_side(engine.PRESENT, signal.who, named[0])
        # A first name stays as it was written if its bearer had not yet spoken.
        unheard = signal.informal and signal.who == "j"
        other = named if signal.whom == "same" else (people - unheard, 1 + unheard)
        left, right = (named, other) if signal.who == "i" else (other, named)
        return Wire(engine.SAME, left[0], right[0], left[1], right[1])


def _within(signal: kinds.Signal) -> list[kinds.Signal]:
    """A signal and all of its gates, at any depth."""
    return [signal, *(s for gate in (*signal.when, *signal.unless) for s in _within(gate))]
