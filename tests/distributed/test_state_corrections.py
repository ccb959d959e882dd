"""Workers change no answer of a state that is corrected, reconfigured and opened again."""

import pytest

from tests.store.test_interleaving import check_against_the_twin, check_runs_agree


@pytest.fixture(autouse=True)
def few_keys_in_memory(monkeypatch):
    monkeypatch.setattr("l3m_fast.store.live_segments.MOST_KEYS", 2)


def test_keys_on_workers_answer_as_the_naive_twin(client_of, tmp_path):
    check_against_the_twin(tmp_path / "feed.db", 4, 99, True, client_of(2))


@pytest.mark.parametrize("key", [None, "room"])
def test_workers_change_no_answer_edit_or_merge(key, client_of, tmp_path):
    check_runs_agree(tmp_path, 6, 40, key, 30, client_of(2))
