import numpy as np
import pytest

from l3m_fast import OnlineTrainer
from tests.learn.labelled import LINK_METHODS, TEXT, b3, stories
from tests.streams import records

FIELDS = [
    {"kind": "latest", "field": "author"},
    {"kind": "names"},
    {"kind": "table", "field": "kind", "values": ["a"]},
    {"kind": "text", "terms": "chars", "link": False},
]


@pytest.mark.parametrize("method", LINK_METHODS)
@pytest.mark.parametrize(
    ("like", "window"),
    [([*TEXT, *FIELDS], 20), (TEXT, 260), ([{"kind": "vector", "background": True}], "5h")],
)
def test_the_sizes_of_the_pieces_change_nothing(method, like, window):
    rng = np.random.default_rng(0)
    items = [
        item | {"stream": int(rng.random() < 0.2), "time": item.get("time", 1.7e9)}
        for item in records(rng, 600)
    ]
    items = [item | {"label": None} if rng.random() < 0.1 else item for item in items]
    models = []
    for size in (1, 37, 600):
        trainer = OnlineTrainer(like, method=method, window=window, key="stream")
        for at in range(0, len(items), size):
            trainer.add_many(items[at : at + size])
        models.append(trainer.model())
    assert models[0] == models[1] == models[2]


@pytest.mark.parametrize("method", LINK_METHODS)
def test_one_pass_learns_a_useful_model_and_keeps_only_the_window(method):
    trainer, items = OnlineTrainer(TEXT, method=method, window=80), stories(3000)
    for at in range(0, len(items), 50):
        trainer.add_many(items[at : at + 50])
        stream = trainer._history.core.streams[0]
        assert len(stream.items) <= 200
        assert len(stream.texts[0].vocabulary) <= 400
    dev = stories(400, 1)
    assert b3(trainer.model(), dev) > 0.85
    tuned = trainer.model(dev)
    assert tuned.report["score"] == pytest.approx(b3(tuned, dev), abs=1e-4)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([], "no items"), ([None] * 3, "no item has"), ("aaa", "one label"), ("abc", "no two items")],
)
def test_labels_that_teach_nothing_give_no_model(labels, message):
    trainer = OnlineTrainer(TEXT)
    trainer.add_many([{"text": f"t{at}", "label": label} for at, label in enumerate(labels)])
    with pytest.raises(ValueError, match=message):
        trainer.model()


def test_a_piece_with_a_bad_record_is_not_learned_from():
    clean, other, items = OnlineTrainer(TEXT), OnlineTrainer(TEXT), stories(100)
    clean.add_many(items)
    other.add_many(items[:50])
    with pytest.raises(ValueError, match="row 51: the record has no"):
        other.add_many([items[0], {"label": 1}])
    other.add_many(items[50:])
    assert other.model() == clean.model()


def test_a_table_must_list_its_values():
    with pytest.raises(ValueError, match="signal 3 is a table with no 'values'"):
        OnlineTrainer([*TEXT, {"kind": "table", "field": "kind"}])
