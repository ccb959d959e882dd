"""Fit a scorer's network to logged decisions, by softmax against the dummy's 0."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from l3m_fast.learn.links import rounded
from l3m_fast.model.model import Network

Array = NDArray[np.float32]
AnyNetwork = TypeVar("AnyNetwork", bound=Network)

_BATCH = 256
_TAIL = 1e-4
"""The share of an input's values that is clipped at each end, so that outliers set no scale."""


class Choices(NamedTuple):
    """Decisions, each among some candidate clusters and the dummy."""

    features: Array
    """(candidates of all decisions, inputs)"""
    candidates: NDArray[np.int64]
    """(decisions, most candidates): rows of `features`, or -1."""
    regrets: Array
    """As `candidates`, and then the dummy's: what each choice loses. The best ones lose 0."""
    weights: Array

    @classmethod
    def pooled(cls, parts: Sequence["Choices"]) -> "Choices":
        most, before, padded = max(part.candidates.shape[1] for part in parts), 0, []
        for features, candidates, regrets, weights in parts:
            room = (0, 0), (0, most - candidates.shape[1])
            rows = np.where(candidates < 0, -1, candidates + before)
            rows, regrets = np.pad(rows, room, constant_values=-1), np.pad(regrets, room, "edge")
            padded.append((features, rows, regrets, weights))
            before += len(features)
        return cls(*map(np.concatenate, zip(*padded, strict=True)))


def first_input(inputs: int, weight: float, constant: float) -> dict[str, Any]:
    """The fields of a network: `weight` times relu(its first input), plus `constant`."""
    return {
        "low": (-1e3,) * inputs,
        "high": (1e3,) * inputs,
        "first": ((1.0, *[0.0] * inputs),),
        "second": (weight, constant),
    }


def raised(scorer: AnyNetwork, shift: float) -> AnyNetwork:
    return structs.replace(
        scorer, second=(*scorer.second[:-1], round(scorer.second[-1] + shift, 5))
    )


def mean_of(networks: Sequence[AnyNetwork]) -> AnyNetwork:
    """One network, with all the units of several, whose score is the mean of theirs."""
    units = [weight for network in networks for weight in network.second[:-1]]
    constant = sum(network.second[-1] for network in networks)
    return structs.replace(
        networks[0],
        low=rounded(np.min([network.low for network in networks], axis=0)),
        high=rounded(np.max([network.high for network in networks], axis=0)),
        first=tuple(unit for network in networks for unit in network.first),
        second=rounded(np.array([*units, constant]) / len(networks)),
    )


def loss_gradients(
    layers: list[Array],
    inputs: Array,
    present: NDArray[np.bool_],
    regrets: Array,
    weights: Array,
) -> tuple[float, list[Array]]:
    """The weighted mean of -log P(a best choice), and its gradients.

    Each decision is also weighted by the expected regret of a wrong choice, taken as a constant.
    `inputs` has a row for each true cell of `present`, and ends in a column of ones.
    """
    first, second, bias = layers
    hidden = np.maximum(inputs @ first, 0)
    masses, best = np.zeros(regrets.shape, inputs.dtype), regrets == 0
    masses[:, :-1][present], masses[:, -1] = np.exp(np.clip(hidden @ second + bias, -40, 40)), 1
    right, wrong, lost = ((masses * by).sum(axis=1, keepdims=True) for by in (best, ~best, regrets))
    whole = right + wrong
    shares = (weights / len(weights))[:, None] * lost / (wrong + 1e-30)
    slopes = (shares * masses * (1 / whole - best / right))[:, :-1][present]
    back = np.outer(slopes, second) * (hidden > 0)
    loss = float((shares * np.log(whole / right)).sum())
    return loss, [inputs.T @ back, slopes @ hidden, slopes.sum(keepdims=True)]


def fit(
    start: AnyNetwork,
    choices: Choices,
    rng: np.random.Generator,
    *,
    steps: int,
    warm: bool,
    anchor: AnyNetwork | None,
    decay: float,
    units: int,
    rate: float = 4e-3,
) -> AnyNetwork:
    """Adam on standardised inputs: from `start` if `warm`, and decaying towards `anchor`.

    Decisions are drawn by how much is at stake in them, and weighted to make up for that.
    """
    sample = choices.features[:: 1 + len(choices.features) // 50_000].astype(np.float64)
    low = np.quantile(sample, _TAIL, axis=0, method="lower")
    high = np.quantile(sample, 1 - _TAIL, axis=0, method="higher")
    if anchor is not None:
        low, high = np.minimum(low, anchor.low), np.maximum(high, anchor.high)
    sample = sample.clip(low, high)
    mean, spread = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.03 * (high - low) + 1e-6)

    def standardised(scorer: Network) -> list[Array]:
        weights, second = np.array(scorer.first).T, np.array(scorer.second)
        first = np.vstack([weights[:-1] * spread[:, None], weights[-1] + mean @ weights[:-1]])
        return [part.astype(np.float32) for part in (first, second[:-1], second[-1:])]

    if warm:
        layers = standardised(start)
    else:
        shapes = ((len(mean) + 1, units), (units,), (1,))
        layers = [(rng.normal(size=shape) * 0.1).astype(np.float32) for shape in shapes]
    targets = [np.zeros_like(layer) for layer in layers] if anchor is None else standardised(anchor)
    table = np.ones((len(choices.features), len(mean) + 1), np.float32)
    np.clip(choices.features, low.astype(np.float32), high.astype(np.float32), out=table[:, :-1])
    table[:, :-1] -= mean.astype(np.float32)
    table[:, :-1] /= spread.astype(np.float32)

    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    stakes = choices.weights * choices.regrets.max(axis=1).astype(np.float64) ** 0.7 + 1e-12
    weights = (choices.weights * stakes.mean() / stakes).astype(np.float32)
    draws = rng.choice(len(stakes), (steps, _BATCH), p=stakes / stakes.sum())
    for step, picked in enumerate(draws, 1):
        candidates = choices.candidates[picked]
        present = candidates >= 0
        inputs = table[candidates[present]]
        _, gradients = loss_gradients(
            layers, inputs, present, choices.regrets[picked], weights[picked]
        )
        pace = rate * min(step / 20, 1.01 - step / steps)
        for layer, target, moment, gradient in zip(
            layers, targets, moments, gradients, strict=True
        ):
            gradient += decay * (layer - target)
            moment[0] += 0.1 * (gradient - moment[0])
            moment[1] += max(0.01, 1 / step) * (gradient * gradient - moment[1])
            layer -= pace * moment[0] / (np.sqrt(moment[1]) + 1e-8)
            layer[abs(layer) < 1e-12] = 0  # subnormal numbers are very slow

    first = layers[0][:-1] / spread[:, None]
    first = np.vstack([first, layers[0][-1] - mean @ first])
    return structs.replace(
        start,
        low=rounded(low),
        high=rounded(high),
        first=tuple(map(rounded, first.T)),
        second=rounded(np.concatenate(layers[1:])),
    )
