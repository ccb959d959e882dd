import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from bench import streams
from l3m_fast import Clusterer
from l3m_fast.sklearn import StreamClustering

RECORDS = streams.records(300)
TEXTS = [record["text"] for record in RECORDS]
INPUTS = {
    "array": streams.vectors(300, 32),
    "lists": streams.vectors(300, 32).tolist(),
    "texts": TEXTS,
    "array of texts": np.array(TEXTS),
    "series": pd.Series(TEXTS),
    "records": RECORDS,
    "pandas": pd.DataFrame(RECORDS),
    "polars": pl.DataFrame(RECORDS),
}


@parametrize_with_checks([StreamClustering(threshold=0.9), StreamClustering()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", INPUTS)
def test_labels_are_the_clusterers_in_one_go_or_in_pickled_parts(form):
    X = INPUTS[form]
    expected = Clusterer().add_many(X).story.tolist()
    estimator = StreamClustering().fit(X[200:])
    assert estimator.fit_predict(X).tolist() == expected
    first = estimator.fit(X[:100]).labels_
    estimator = pickle.loads(pickle.dumps(estimator)).partial_fit(X[100:])
    assert [*map(estimator.clusterer_.story, first.tolist()), *estimator.labels_] == expected
    assert estimator.n_clusters_ == len(set(expected))


@pytest.mark.parametrize("form", INPUTS)
def test_predict_foretells_the_next_label_and_changes_nothing(form):
    X = INPUTS[form]
    estimator, foretold = StreamClustering().fit(X[:240]), []
    expected = Clusterer().add_many(X)
    for at in range(240, 300):
        foretold.append(estimator.predict(X[at : at + 3])[0])
        assert estimator.partial_fit(X[at : at + 1]).labels_ == expected.cluster[at]
    assert foretold == np.where(expected.new, -1, expected.cluster)[240:].tolist()
    assert min(foretold) == -1 < max(foretold)


def test_it_ends_a_pipeline():
    X = INPUTS["array"]
    pipeline = make_pipeline(StandardScaler(), StreamClustering(threshold=0.6))
    assert np.array_equal(pipeline.fit_predict(X), pipeline.predict(X))


def test_a_narrow_sparse_matrix_is_read_exactly():
    X = TfidfVectorizer(max_features=500).fit_transform(TEXTS)
    fit = StreamClustering(threshold=0.4).fit_predict
    assert np.array_equal(fit(X), fit(X.toarray()))


@pytest.mark.parametrize("vectoriser", [TfidfVectorizer(), HashingVectorizer(stop_words=None)])
def test_a_vectorisers_wide_output_gives_nearly_the_clusters_of_exact_cosines(vectoriser):
    texts = streams.texts(1500, words=60)
    pipeline = make_pipeline(vectoriser, StreamClustering(threshold=0.5))
    labels, X = pipeline.fit_predict(texts), vectoriser.transform(texts)
    exact = []
    for at, row in enumerate(sparse.tril(X @ X.T, -1).toarray()):
        exact.append(exact[row.argmax()] if row.max() > 0.5 else at)
    assert X.shape[1] > 2048 and 100 < len(set(exact)) < 1400
    assert adjusted_rand_score(labels, exact) > 0.9
    assert np.array_equal(pipeline.predict(texts[:20]), labels[:20])


def test_a_bad_record_is_labelled_as_noise_and_a_bad_setting_is_refused():
    with pytest.warns(UserWarning, match="1 of 2"):
        assert StreamClustering().fit_predict([None, "a text"]).tolist() == [-1, 0]
    with pytest.raises(ValueError, match="not both"):
        StreamClustering("news", threshold=0.5).fit(TEXTS)
    with pytest.raises(ValueError, match="not one str"):
        StreamClustering().fit("a single text")


def test_predict_labels_a_bad_record_as_fit_does():
    stories = StreamClustering(threshold=0.5).fit(["red apple pie"])
    with pytest.warns(UserWarning, match="1 of 2 items.*row 0"):
        assert stories.predict([None, "red apple pie"]).tolist() == [-1, 0]


def test_a_known_row_is_predicted_under_its_present_story():
    rows = [{"id": f"n{at}x", "text": text} for at, text in enumerate(["pie", "rail", "rail"])]
    estimator = StreamClustering(threshold=0.5).fit(rows)
    assert estimator.clusterer_.merge(0, 1) == 1
    assert estimator.predict(rows).tolist() == [1, 1, 1]
