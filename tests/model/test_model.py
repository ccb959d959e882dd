import json

import pytest

from l3m_fast import Clusterer, Model


@pytest.mark.parametrize("name", Model.presets())
def test_a_preset_can_be_sampled_and_survives_saving(name, tmp_path):
    model = Model.preset(name)
    model.save(tmp_path / "model.json")
    assert Model.load(tmp_path / "model.json") == model
    assert model.name == name
    assert model.gamma > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "newer l3m-fast"),
        ({"format": None}, "not a model"),
        ({"gamma": 2}, "gamma"),
        ({"rule": "join"}, "trained join scorer"),
        ({"signals": [{"kind": "text"}, {"kind": "txet"}]}, "signal 2.*txet.*the kinds are"),
        ({"signals": [{"kind": "same", "feild": "a"}]}, "signal 1.*feild"),
        ({"signals": [{"kind": "same", "field": "id"}]}, "no signal may read 'id'"),
        ({"signals": [{"kind": "matches", "pattern": "("}]}, "bad pattern"),
        ({"signals": [{"kind": "gap", "weights": [1]}]}, "takes 13 weights"),
        ({"signals": [{"kind": "same", "field": "Label"}]}, "no signal may read 'Label'"),
        ({"signals": [{"kind": "matches", "pattern": "a{99999999999}"}]}, "bad pattern"),
        ({"signals": [{"kind": "text", "weights": [1e308]}]}, "signal 1.*weights"),
        ({"signals": [{"kind": "table", "field": "a", "link": False}]}, "table needs 'link'"),
        ({"signals": [{"kind": "table", "field": "a", "values": ["v"] * 1001}]}, "length <= 1000"),
        ({"signals": [{"kind": "text"}] * 5000}, "at most 4,096"),
        ({"bias": -1e308}, "bias"),
    ],
)
def test_a_wrong_model_file_is_refused_by_name(change, message, tmp_path):
    (tmp_path / "bad.json").write_text(json.dumps(Model.threshold(0.5).to_dict() | change))
    with pytest.raises(ValueError, match=f"bad.json: .*{message}"):
        Model.load(tmp_path / "bad.json")


def test_a_weight_from_python_must_be_a_number():
    with pytest.raises(ValueError, match="signal 1"):
        Model.threshold(0.5).replace(signals=[{"kind": "text", "weights": [float("nan")]}])


@pytest.mark.parametrize("wrong", [{"rule": "nearest"}, {"gamma": -1}, {"signals": ()}])
def test_a_model_built_by_hand_is_checked_before_it_runs(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Clusterer(Model(**{"signals": Model.threshold(0.5).signals} | wrong))
