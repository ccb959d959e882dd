"""Choose a link method's gamma, lambda, passes and threshold by the score on held-out streams."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.joining import shifted
from l3m_fast.learn.tuning import PENALTIES, Job, Scored, best_shift
from l3m_fast.model import Model
from l3m_fast.model.window import Window

GAMMAS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
MOST_PASSES = 5

_SEARCH_LINKS = 3e7
"""Settings are compared on no more links than this: there are dozens of passes to make."""
_FINAL_LINKS = 1e9
"""A large set gets no further pass beyond this many links, unless the passes are given."""
_FEW = 300

_score = attrgetter("score")


@dataclass
class Search:
    """`gamma` and `passes` are chosen unless given. Every method gets the same search."""

    method: str
    gamma: float | None
    passes: int | None
    seed: int

    def best(
        self, like: Model, corpus: Corpus, dev: Corpus, tick: Callable[[], object] = lambda: None
    ) -> Scored:
        """Choose gamma, then lambda; for each, the passes and the threshold."""

        def attempt(gamma: float, penalty: float) -> Scored:
            found: list[Scored] = []
            for done, model in enumerate(self._models(like, corpus, gamma, penalty), 1):
                if self.passes not in (None, done):
                    continue
                settings = {"gamma": gamma, "lambda": penalty, "passes": done}
                if not found:
                    found.append(with_threshold(Scored(0, model, settings), dev))
                    continue
                # Later passes are compared at the threshold that suited the first.
                shift = settings["shift"] = found[0].settings["shift"]
                model = shifted(model, shift)
                found.append(Scored(dev.score(model), model, settings))
                if len(found) > 2 and max(found, key=_score) is found[-3]:
                    break
            tick()
            best = max(found, key=_score)
            return best if best is found[0] else with_threshold(best, dev)

        best = max((attempt(gamma, PENALTIES[0]) for gamma in self._gammas()), key=_score)
        others = [attempt(best.settings["gamma"], penalty) for penalty in PENALTIES[1:]]
        return max([best, *others], key=_score)

    def again(self, like: Model, corpus: Corpus, chosen: Scored) -> Scored:
        """Train on other streams with the chosen settings."""
        settings = chosen.settings
        models = self._models(like, corpus, settings["gamma"], settings["lambda"])
        for _ in range(int(settings["passes"])):
            model = next(models)
        return chosen._replace(model=shifted(model, settings["shift"]))

    def finish(self, job: Job) -> Scored:
        """The whole job: search, on the latest part if the data is large, then train on it all."""
        like, held, window = job.like, job.held, Window.parse(job.like.window).count
        head = job.head.trimmed(window, _SEARCH_LINKS)
        tail = held.trimmed(window, _SEARCH_LINKS)
        large = head is not job.head or tail is not held
        share = (0.5 if large else 1) / (len(self._gammas()) + len(PENALTIES))

        def corpus(examples: Examples) -> Corpus:
            return job.dev if examples is held else Corpus(like, examples, job.threads)

        best = self.best(like, corpus(head), corpus(tail), lambda: job.progress(share))
        if large:
            if self.passes is None:
                affordable = _FINAL_LINKS // job.head.links(window, np.arange(len(job.head)))
                passes = min(best.settings["passes"], max(int(affordable), 1))
                best = best._replace(settings=best.settings | {"passes": passes})
            best = self.again(like, corpus(job.head), best)
            job.progress(0.25)
            # The mass of a cluster's links grows with the stream, and so must the threshold.
            return _climbed(best, job.dev)
        return best if job.head is job.whole else self.again(like, corpus(job.whole), best)

    def _gammas(self) -> Sequence[float]:
        return GAMMAS if self.gamma is None and self.method == "l3m" else [self.gamma or 0.0]

    def _models(self, like: Model, corpus: Corpus, gamma: float, penalty: float) -> Iterator[Model]:
        """The model after each pass. A single pass goes in arrival order, as it would online."""
        fit = corpus.fit(like.untrained(), self.method, gamma, penalty)
        order = None if self.passes == 1 else np.random.default_rng(self.seed)
        for _ in range(self.passes or MOST_PASSES):
            fit.run(len(corpus), order)
            yield fit.model()


def with_threshold(found: Scored, dev: Corpus) -> Scored:
    """Move the bias to where dev scores best, searching further while that is at an edge."""
    step = _step(found.model)
    for _ in range(5):
        score, shift = best_shift(found.model, dev, step)
        found = _moved(found, shift)._replace(score=score)
        if abs(shift) < 4.5 * step:
            break
    return found


def steadied(found: Scored, whole: Examples, held: Examples, threads: int) -> Scored:
    """Tune the threshold again on all labelled items, if the held-out ones were too few."""
    if (held.labels >= 0).sum() >= _FEW:
        return found
    part = whole.trimmed(Window.parse(found.model.window).count, _SEARCH_LINKS)
    unshifted = _moved(found, -found.settings["shift"])
    return with_threshold(unshifted, Corpus(found.model, part, threads))._replace(score=found.score)


def _climbed(found: Scored, dev: Corpus) -> Scored:
    """As `with_threshold`, but by hill climbing, for dev so large that its score is smooth."""
    best = first = found._replace(score=dev.score(found.model))
    for direction in (-1, 1):
        for _ in range(8):
            tried = _moved(best, 2 * direction * _step(best.model))
            if (score := dev.score(tried.model)) <= best.score:
                break
            best = tried._replace(score=score)
        if best is not first:
            break
    return best


def _step(model: Model) -> float:
    """Under the sum rule a shift counts once for each member of a cluster."""
    return 0.04 if model.rule == "sum" else 0.2


def _moved(found: Scored, shift: float) -> Scored:
    settings = found.settings | {"shift": found.settings.get("shift", 0) + shift}
    return Scored(found.score, shifted(found.model, shift), settings)
