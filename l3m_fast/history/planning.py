"""Write a model into the engine's plan."""

import math
from collections.abc import Sequence

import numpy as np

from l3m_fast.engine import plan as engine
from l3m_fast.engine.decide import named_inputs as named
from l3m_fast.engine.decide.rarity import LEVELS, PLACES
from l3m_fast.engine.decide.scorer import UNITS
from l3m_fast.engine.runtime.memory import Struct
from l3m_fast.history.wiring import Wiring
from l3m_fast.model import Model, kinds
from l3m_fast.model.model import JoinScorer, Network
from l3m_fast.model.window import Window

_RULES = {"best": engine.BEST, "mass": engine.MASS, "sample": engine.SAMPLE, "sum": engine.SUM}
_SHORT_WINDOW = 256
"""A text index is not worth keeping for so few items."""
_ALWAYS_LIVE = 4096
"""The latest items that a horizon spares, so that a slow feed still knows its common words."""


def lay_out(plan: engine.Plan, model: Model, window: Window, labelled: bool = False) -> Wiring:
    """Fill an empty plan with all that stays fixed for the life of a history."""
    wiring = Wiring(plan, model.signals, labelled)
    plan.window, plan.duration = window
    plan.needs_times = window.seconds < math.inf
    if model.horizon and window == Window():
        plan.duration, plan.least = model.horizon, _ALWAYS_LIVE
    plan.vectors = wiring.inputs.vector is not None
    plan.copies = -1 if model.copies is None else model.copies
    content = (kinds.Bag, kinds.Vector)
    plan.content_only = any(isinstance(s, content) and s.link for s in model.signals) and all(
        isinstance(s, (*content, kinds.Length))
        or (isinstance(s, kinds.Gap) and s.field in ("time", "position"))
        for s in model.signals
    )
    offset = 1
    for signal, place in zip(model.signals, wiring.places, strict=True):
        plan.signals[place].offset = offset
        plan.signals[place].size = signal.size * signal.link
        offset += signal.size * signal.link

    plain = [s for s in model.signals if s.link and not s.when and not s.unless]
    leads: list[kinds.Signal] = [s for s in plain if isinstance(s, kinds.Vector)]
    leads += [s for s in plain if isinstance(s, kinds.Text) and window.count > _SHORT_WINDOW]
    plan.lead = wiring.places[model.signals.index(leads[0])] if leads else -1
    if leads and isinstance(leads[0], kinds.Text):
        plan.channels[plan.signals[plan.lead].left].indexed = True
    return wiring


def link_weights(model: Model) -> list[float]:
    """The constant's weight, then those of each signal in the link scorer."""
    parts = (s.weights or [0.0] * s.size for s in model.signals if s.link)
    return [model.bias, *(weight for part in parts for weight in part)]


def most_added(signal: kinds.Signal) -> float:
    """An upper bound on what a signal adds to any link's score."""
    weights = signal.weights if signal.link and signal.weights else (0.0,)
    top = max(weights)
    if isinstance(signal, kinds.Vector):
        # Above the highest background, 0.85, a cosine of -1 comes to -1.85 / 0.15.
        return max(top, -top * (13 if signal.background else 1))
    if isinstance(signal, kinds.Overlap | kinds.Given):
        return math.inf if top > 0 or isinstance(signal, kinds.Given) else 0.0
    always = isinstance(signal, kinds.Curve | kinds.Table) and not (signal.when or signal.unless)
    return top if always else max(top, 0.0)


def set_scorers(wiring: Wiring, model: Model, seed: int = 0) -> None:
    """Write the weights and the rule. Training calls this again as they change."""
    plan = wiring.plan
    plan.weights.assign([*link_weights(model), 0.0])
    plan.gamma, plan.seed = model.gamma, (seed + 2**63) % 2**64 - 2**63
    plan.dummy = plan.floor = model.granularity
    is_cosine = model.rule == "best" and link_weights(model)[1:] == [1.0]
    plan.zero = model.bias if is_cosine else 0.0
    plan.shortlist = 1
    plan.rule = _RULES.get(model.rule, engine.JOIN)
    if model.rule == "mass" and model.gamma == 0:
        plan.rule = engine.BEST
    others = [s for s, at in zip(model.signals, wiring.places, strict=True) if at != plan.lead]
    plan.ceiling = model.bias + sum(map(most_added, others))
    if model.rule == "join" and model.join is not None:
        _set_join(plan, model, model.join)


def _inputs_of(signal: kinds.Signal, recent: int, context: bool) -> list[str]:
    records: list[type[Struct]] = [named.RecentInputs] * (recent > 0)
    if isinstance(signal, kinds.Text):
        records = [named.TextInputs, named.TermInputs][: 1 + (context and signal.link)]
        records += [named.RarityInputs] * (context and signal.terms == "long")
    elif isinstance(signal, kinds.Vector):
        records = [named.VectorInputs, named.DistanceInputs][: 1 + context]
    return ["value", *named.names_of(*records)]


def input_names(
    signals: Sequence[kinds.Signal], places: Sequence[int], recent: int, context: bool = False
) -> list[str]:
    """The join scorer's inputs in order, as "log_size" or, for the second signal, "2.cosine".

    `places` orders the signals, as `Wiring.places` does.
    """
    return named.names_of(named.ClusterInputs, *[named.ActivityInputs] * context) + [
        f"{at + 1}.{name}"
        for at in np.argsort(places).tolist()
        for name in _inputs_of(signals[at], recent, context)
    ]


def feature_count(signals: Sequence[kinds.Signal], recent: int, context: bool = False) -> int:
    return len(input_names(signals, range(len(signals)), recent, context))


def merge_input_names(signals: Sequence[kinds.Signal]) -> list[str]:
    """The merge scorer's inputs, named as in `input_names`. Linked signals come first."""
    records = {kinds.Text: named.TextPairInputs, kinds.Vector: named.VectorPairInputs}
    return named.names_of(named.PairInputs) + [
        f"{number}.{name}"
        for number, signal in sorted(enumerate(signals, 1), key=lambda pair: not pair[1].link)
        if type(signal) in records
        for name in named.names_of(records[type(signal)])
    ]


def _set_join(plan: engine.Plan, model: Model, join: JoinScorer) -> None:
    plan.shortlist, plan.candidates, plan.recent = join.shortlist, join.candidates, join.recent
    plan.share, plan.context = join.share, join.context
    plan.floor = -math.inf if join.floor is None else join.floor
    plan.common.stretch(0)
    if join.common:
        places, levels = np.divmod(join.common, LEVELS)
        plan.common.resize(PLACES)
        plan.common.view()[places] = levels
    plan.calibration.assign(join.calibration)
    _set_network(
        plan.network, join, "join", feature_count(model.signals, join.recent, join.context)
    )
    plan.rival = model.merge.rival if model.merge else math.inf
    if model.merge:
        _set_network(plan.merger, model.merge, "merge", len(merge_input_names(model.signals)))


def _set_network(network: engine.Network, scorer: Network, name: str, inputs: int) -> None:
    if len(scorer.low) != inputs:
        raise ValueError(
            f"the {name} scorer has {len(scorer.low)} inputs, but its signals give {inputs}"
        )
    spare = -len(scorer.first) % UNITS
    network.inputs = inputs
    network.low.assign(scorer.low)
    network.high.assign(scorer.high)
    first = np.pad(np.array(scorer.first), ((0, spare), (0, 0)))
    network.first.assign(first.reshape(-1, UNITS, inputs + 1).transpose(0, 2, 1))
    network.second.assign([*scorer.second[:-1], *[0.0] * spare, scorer.second[-1]])
