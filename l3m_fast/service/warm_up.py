"""Compile or load the kernels at start, so that the first request does not wait for them."""

from l3m_fast.clusterer import Clusterer
from l3m_fast.history.history import History
from l3m_fast.model import Model
from l3m_fast.model.window import Window
from l3m_fast.store.database import MEMORY


def warm_up(feed: Clusterer) -> None:
    """Run the model on a scratch state. Before a first item, try it on both text and vectors."""
    settings = feed.settings
    as_text = settings.find_model("news").settled(vectors=False)
    as_vectors = settings.find_model("vectors").settled(vectors=True)
    for model in [as_text] if as_text == as_vectors else [as_text, as_vectors]:
        _rehearse(settings.adjusted(model).replace(embed=None), settings.window_of(model))


def _rehearse(model: Model, window: Window) -> None:
    wants = History(model, window, 1).inputs.wants
    item: dict[str, object] = dict.fromkeys(wants.strings, "some words")
    item |= dict.fromkeys(wants.numbers, 1_900_000_000)
    item |= {wants.vector: [1.0, 0.0]} if wants.vector else {}
    with Clusterer(model, window=window.spelled() or "all", state=MEMORY) as scratch:
        scratch.add_many([item, item])
        scratch.stored.clusters()
