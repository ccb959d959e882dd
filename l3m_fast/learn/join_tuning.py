"""Train a model under the join rule: afresh or by adapting one, as held-out items favour."""

from functools import partial

import numpy as np

from l3m_fast.learn import joining
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.tuning import PENALTIES, Job, Scored, best_shift
from l3m_fast.model import Model
from l3m_fast.model.window import Window

_JOIN_GAMMA = 0.4
_JOIN_PAIRS = 5e7
"""A link scorer that only shortlists has learned enough after about this many pairs a pass."""
_JOIN_ITEMS = 40_000
"""Fewer items than this are thinned into several streams, for the network to see more cases."""
_ENOUGH, _ENOUGH_RECENT = 150, 5000
"""Labelled items from which a fresh network is about as good; more if it has many inputs."""
_MERGING_LEAD = 0.02
"""One stream holds few merges, so scorers learned from it alone carry over less well."""
_TRUSTED = 60
"""Held-out clusters that count as much as training does."""


def _head_start(model: Model, labelled: int) -> float:
    """What adapting is expected to gain over training afresh, before held-out items are heard.

    They are a noisy guide, and flatter a start that was trained on them.
    """
    if model.merge:
        return _MERGING_LEAD + 0.05 * (labelled < _ENOUGH)
    enough = _ENOUGH_RECENT if model.join and model.join.recent else _ENOUGH
    return float(np.clip(0.02 * np.log2(enough / labelled), -0.05, 0.05))


def _trust(held: Examples) -> float:
    """How far to follow held-out items on the join scorer's threshold, which training nearly sets.

    A few large clusters sway a score as one item each, so they are counted by their shares.
    """
    sizes = np.bincount(held.labels[held.labels >= 0])
    clusters = float(sizes.sum() ** 2 / (sizes @ sizes))
    return clusters / (clusters + _TRUSTED)


def tuned_join(job: Job, gamma: float | None, passes: int | None) -> Scored:
    """Train new scorers and, if the starting model has some, adapt those; take the better."""
    rng, like = np.random.default_rng(job.seed), job.like
    adaptable = like.join is not None and gamma is None
    ways = [False, True] if adaptable else [False]
    share = 1 / (2 + (len(ways) + (job.head is not job.whole)) * joining.ROUNDS)
    labelled = int((job.head.labels >= 0).sum())
    corpus, judge = _varied(job, job.head, rng), job.dev
    if judge.history.content_only:
        judge = _varied(job, _cuttable(job, job.held).from_first_label(), rng)
    merges = corpus.history.content_only and (like.join is None or like.merge is not None)
    fresh = joining.untrained(_links(job, corpus, gamma, passes, rng), corpus, like.join, merges)
    starts = {False: fresh}
    if adaptable:
        starts[True] = joining.widened(joining.levelled(like), fresh)
    job.progress(share)

    def fitted(corpus: Corpus, adapt: bool) -> Model:
        tick = partial(job.progress, share)
        model = joining.fit_join(
            starts[adapt], corpus, rng, adapt=adapt, labelled=labelled, tick=tick
        )
        return joining.shifted(model, joining.CAUTION)

    found = {adapt: fitted(corpus, adapt) for adapt in ways}
    adapt = max(ways, key=lambda way: judge.score(found[way]) + way * _head_start(like, labelled))
    shift = _trust(job.held) * best_shift(found[adapt], judge, 0.25)[1]
    job.progress(share)
    model, settings = joining.shifted(found[adapt], shift), {"adapted": adapt, "shift": shift}
    score = job.dev.score(model)
    if job.head is job.whole:
        return Scored(score, joining.calibrated(model, job.dev), settings)
    corpus = _varied(job, job.whole, rng)
    again = joining.shifted(fitted(corpus, adapt), shift)
    # Averaging adapted networks would double a model's size each time it is retrained.
    model = again if adapt else joining.averaged(model, again)
    return Scored(score, joining.calibrated(model, Corpus(like, job.whole, job.threads)), settings)


def _links(
    job: Job, corpus: Corpus, gamma: float | None, passes: int | None, rng: np.random.Generator
) -> Model:
    gamma = _JOIN_GAMMA if gamma is None else gamma
    fit = corpus.fit(job.like.untrained(), "l3m", gamma, PENALTIES[0])
    reach = np.minimum(corpus.history.arrivals["item"], Window.parse(job.like.window).count)
    share = min(1.0, _JOIN_PAIRS / max(reach[corpus.labels >= 0].sum(), 1))
    for _ in range(passes or 3):
        fit.run(len(corpus), rng, share)
    return fit.model()


def _varied(job: Job, examples: Examples, rng: np.random.Generator) -> Corpus:
    """A corpus with thinned copies, since one early join can sway the score of one stream."""
    copies = min(_JOIN_ITEMS // len(examples), 30) if job.dev.history.content_only else 1
    examples = _cuttable(job, examples) if copies > 1 else examples
    return Corpus(job.like, examples.thinned(max(copies, 1), rng), job.threads)


def _cuttable(job: Job, examples: Examples) -> Examples:
    """Examples of which any may come first. A duration window refuses to start without a time."""
    return examples.dated() if Window.parse(job.like.window).seconds < np.inf else examples
