"""Compile or load the kernels at start, so that the first request does not wait for them."""

from l3m_fast.clusterer import Clusterer
from l3m_fast.history.history import History
from l3m_fast.model import Model
from l3m_fast.model.window import Window
from l3m_fast.store.database import MEMORY


def warm_up(feed: Clusterer) -> None:
    """Run the model on a scratch state. If the first item is to pick one, run each candidate."""
    settings, tried = feed.settings, []
    for preset in ("news", "logs", "chat", "tickets", "vectors"):
        model = settings.find_model(preset).settled(vectors=preset == "vectors")
        if model not in tried:
            tried.append(model)
            _rehearse(settings.adjusted(model).replace(embed=None), settings.window_of(model))


def _rehearse(model: Model, window: Window) -> None:
    wants = History(model, window, 1).inputs.wants
    item: dict[str, object] = dict.fromkeys(wants.strings, "some words")
    item |= dict.fromkeys(wants.numbers, 1_900_000_000)
    item |= {wants.vector: [1.0, 0.0]} if wants.vector else {}
    with Clusterer(model, window=window.spelled() or "all", state=MEMORY) as scratch:
        scratch.add_many([item, item])
        scratch.lookup(item)
        scratch.merge(0, scratch.move(1))
        scratch.stored.review()
        scratch.forget(1)
