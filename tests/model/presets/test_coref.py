"""The coref preset on made-up mentions, and on the labelled novels."""

import pytest

from bench import data
from l3m_fast import Clusterer, metrics
from tests.shared_data import needs_data


def test_bare_mentions_are_resolved_by_name_and_gender():
    mentions = ["Mr. Alder", "his", "Mrs. Birch", "she", "her", "Mr. Alder", "he"]
    assert Clusterer("coref").add_many(mentions).cluster.tolist() == [0, 0, 1, 1, 1, 0, 0]


@needs_data
@pytest.mark.parametrize(("fields", "least"), [(None, 0.76), (("text", "stream"), 0.70)])
def test_the_dev_novels_are_resolved_with_all_fields_or_the_text_alone(fields, least):
    items = data.load("litbank", "dev")
    given = [{name: item[name] for name in fields or item} for item in items]
    clusters = Clusterer("coref", key="stream").add_many(given).cluster
    labels, streams = ([item[name] for item in items] for name in ("label", "stream"))
    assert metrics.evaluate(labels, clusters, streams)["conll"] >= least
