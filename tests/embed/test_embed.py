import json
import pickle
import shutil

import numpy as np
import pytest

from bench import data
from l3m_fast import Clusterer
from l3m_fast.embed import load_encoder
from l3m_fast.embed.model_files import ModelFiles
from tests.shared_data import needs_data

pytest.importorskip("onnxruntime", reason="needs the embed extra")

TEXTS = ["Quake hits Chile", "Earthquake strikes Chilean coast", "Apple unveils a phone"]


def folder_of(name):
    try:
        return ModelFiles.find(name).folder
    except ValueError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def exported():
    return folder_of("Xenova/all-MiniLM-L6-v2")


@pytest.fixture(scope="module")
def encoder(exported):
    return load_encoder(exported, threads=2)


def altered(source, folder, files):
    """A model's folder with some JSON files replaced."""
    shutil.copytree(source, folder, copy_function=lambda a, b: (folder / b).symlink_to(a))
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_text(json.dumps(content))
    return folder


def test_texts_on_one_story_are_closest(encoder):
    vectors = encoder(TEXTS)
    assert vectors.shape == (3, 384)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert vectors[0] @ vectors[1] > 0.6 > 0.3 > vectors[0] @ vectors[2]


def test_a_vector_depends_on_neither_batch_nor_threads(encoder, exported):
    texts = [*TEXTS, "long " * 2000, "half a pair \ud83d", TEXTS[0]]
    random = np.random.default_rng(0)
    words = " ".join(TEXTS).split()
    texts += [" ".join(random.choice(words, random.integers(1, 6))) for _ in range(60)]
    serial = load_encoder(exported, threads=1)
    assert (encoder(texts) == np.vstack([serial([text]) for text in texts])).all()


def test_a_cached_model_loads_without_calling_the_hub(exported, monkeypatch):
    def refuse(*arguments, **options):
        pytest.fail("the hub was called")

    monkeypatch.setattr("httpx2.Client.send", refuse)
    assert ModelFiles.find("Xenova/all-MiniLM-L6-v2").folder == exported


def test_the_digest_follows_the_files_content_and_not_their_place(encoder, exported, tmp_path):
    def digest(name, files):
        return ModelFiles(name, altered(exported, tmp_path / name, files)).digest()

    assert digest("copy", {}) == encoder.digest
    assert digest("weights", {"onnx/model.onnx": "other"}) != encoder.digest
    assert digest("pooling", {"1_Pooling/config.json": {"pooling_mode": "cls"}}) != encoder.digest


def test_other_kinds_of_model_run_under_onnx_runtime_to_the_same_end(encoder, exported, tmp_path):
    other = load_encoder(
        altered(exported, tmp_path / "model", {"config.json": {"model_type": "x"}})
    )
    texts = [*TEXTS, "Quake hits Peru", "Storm hits Chile", "long " * 100]
    vectors = other(texts)
    assert (vectors == np.vstack([other([text]) for text in texts])).all()
    assert 0 < np.linalg.norm(vectors - encoder(texts), axis=1).max() < 3e-3


def test_an_export_that_is_not_the_bert_of_its_config_runs_as_it_is(encoder, exported, tmp_path):
    config = json.loads((exported / "config.json").read_text()) | {"num_hidden_layers": 5}
    other = load_encoder(altered(exported, tmp_path / "model", {"config.json": config}))
    np.testing.assert_allclose(other(TEXTS), encoder(TEXTS), atol=2e-4)


def test_an_encoder_can_be_pickled(encoder):
    assert (pickle.loads(pickle.dumps(encoder))(TEXTS) == encoder(TEXTS)).all()


def test_blank_texts_give_zero_vectors(encoder):
    assert encoder(["", "word", " \n"]).any(axis=1).tolist() == [False, True, False]
    assert encoder([]).shape == (0, 384)


def test_safetensors_give_the_vectors_of_the_published_onnx_export(encoder, tmp_path):
    original = folder_of("sentence-transformers/all-MiniLM-L6-v2")
    if not (original / "model.safetensors").exists():
        hub = pytest.importorskip("huggingface_hub")
        hub.hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    folder = altered(original, tmp_path / "model", {})
    shutil.rmtree(folder / "onnx", ignore_errors=True)
    np.testing.assert_allclose(load_encoder(folder)(TEXTS), encoder(TEXTS), atol=1e-5)


def test_the_models_length_limit_and_prompt_are_honoured(encoder, exported, tmp_path):
    files = {
        "sentence_bert_config.json": {"max_seq_length": 5},
        "config_sentence_transformers.json": {"prompts": {"p": "one "}, "default_prompt_name": "p"},
    }
    short = load_encoder(altered(exported, tmp_path / "model", files))
    assert (short(["two three four five"]) == encoder(["one two three"])).all()


def test_the_models_pooling_is_honoured(encoder, exported, tmp_path):
    modes = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": True}
    both = load_encoder(altered(exported, tmp_path / "model", {"1_Pooling/config.json": modes}))
    first, mean = (half / np.linalg.norm(half) for half in np.split(both(TEXTS)[0], 2))
    np.testing.assert_allclose(mean, encoder(TEXTS)[0], atol=1e-6)
    assert first @ mean < 0.9


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"modules.json": [{"type": "models.Dense"}]}, "Dense module is not supported"),
        ({"1_Pooling/config.json": {"pooling_mode": "median"}}, "pooling mode 'median'"),
        ({"config.json": []}, "config.json: Expected `object`"),
        ({"onnx/model.onnx": "damaged"}, "cannot use the embedding model"),
    ],
)
def test_a_model_that_cannot_be_run_is_refused(exported, tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        load_encoder(altered(exported, tmp_path / "model", files))


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"has no tokenizer\.json"):
        load_encoder(tmp_path)
    with pytest.raises(ValueError, match="is not a folder"):
        load_encoder(tmp_path / "absent")


@needs_data
@pytest.mark.parametrize("name", ["gun_violence", "allsides"])
def test_no_story_swallows_embedded_titles_on_one_beat(encoder, name):
    titles = [record["title"] for record in data.load(name, "dev") if record["title"]]
    assert np.bincount(Clusterer(embed=encoder).add_many(titles).story).max() < 0.08 * len(titles)
