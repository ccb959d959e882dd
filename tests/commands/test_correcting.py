"""`l3m merge`, `move`, `forget` and `reconfigure`."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from l3m_fast import Clusterer
from l3m_fast.commands import main
from tests.store.states import STATE, stories

TEXTS = ["storm closes bridge", "rail strike called", "rail strike ends", "ferry sinks at dawn"]


def encoder(texts):
    return np.array(
        [[word in text for word in ("storm", "rail", "ferry")] for text in texts], float
    )


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """Its encoder is a function, which the commands cannot be given and do not need."""
    monkeypatch.chdir(tmp_path)
    with Clusterer(threshold=0.5, embed=encoder, state=STATE, key="room") as feed:
        feed.add_many([{"id": 10 + at, "text": text, "room": 1} for at, text in enumerate(TEXTS)])


def run(command, *arguments, state=str(STATE)):
    result = CliRunner().invoke(main, [command, "--state", state, *arguments])
    assert isinstance(result.exception, SystemExit | None), result.exception
    return result


def test_each_command_changes_the_state_and_prints_the_story():
    assert run("merge", "--key", "1", "0", "1").stdout == "1\n"
    assert run("move", "--key", "1", "11").stdout == "3\n"
    assert run("move", "--key", "1", "--to", "0", "--positions", "3").stdout == "1\n"
    assert run("forget", "--key", "1", "12").exit_code == 0
    assert run("reconfigure", "--threshold", "0.9", "--window", "99").exit_code == 0
    assert stories() == {10: 1, 11: 3, 13: 1}
    with Clusterer(threshold=0.9, window=99, embed=encoder, state=STATE) as feed:
        assert feed.add({"text": "rail", "room": 1}).cluster == 3


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["merge", "--key", "1", "0"], 2, "two stories or more"),
        (["merge", "--key", "1", "0", "7"], 1, "feed.db: there is no cluster 7"),
        (["merge", "0", "1"], 1, "give the key's value"),
        (["move", "--key", "2", "10"], 1, "no item has the key '2'"),
        (["forget", "--key", "1", "10", "99"], 1, "no item has the id '99'"),
        (["reconfigure"], 2, "give a setting"),
        (["reconfigure", "--model", "nwes"], 1, "neither a file nor a preset"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(arguments, status, message):
    result = run(*arguments)
    assert (result.exit_code, message in result.stderr) == (status, True), result.stderr
    assert stories() == {10: 0, 11: 1, 12: 1, 13: 2}


def test_a_missing_state_is_not_created():
    assert "no such state file" in run("forget", "10", state="typo.db").stderr
    assert list(Path().iterdir()) == [STATE]
