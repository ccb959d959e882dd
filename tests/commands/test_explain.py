import json

import numpy as np
import pytest
from click.testing import CliRunner

from l3m_fast import Clusterer, Model
from l3m_fast.commands import main
from tests import streams

TEXTS = ["ferry runs aground", "fog lifts", "ferry runs aground, fog lifts \x1b[2J", "bakery wins"]


@pytest.fixture
def explain(tmp_path):
    with Clusterer(Model.threshold(0.3), key="room", state=tmp_path / "feed.db") as feed:
        feed.add_many({"room": 1, "text": text} for text in TEXTS)
    command = ["explain", "--state", str(tmp_path / "feed.db")]
    return lambda *arguments: CliRunner().invoke(main, [*command, *arguments])


def test_it_shows_the_link_the_shares_the_terms_and_the_runners_up(explain):
    shown = explain("--key", "1", "2").stdout
    why = json.loads(explain("--key", "1", "2", "--json").stdout)
    assert f"Joined cluster {why['item']['cluster']} " in shown
    assert f"Link: {why['link']['id']}  {why['link']['text']}" in shown
    assert all(f"{signal['share']:+.3f}" in shown for signal in why["signals"])
    assert all(f"{term} {part:.3f}" in shown for term, part in why["terms"])
    assert f"cluster {why['runners_up'][0]['cluster']}  " in shown
    assert "\\x1b[2J" in shown


def test_a_new_cluster_with_nothing_near_says_so(explain):
    assert explain("--key", "1", "3").stdout.endswith("No other cluster came near.\n")


def test_an_unknown_item_or_a_missing_key_is_an_error(explain):
    for arguments, message in (["--key", "1", "x"], "no item has the id 'x'"), (["2"], "'room'"):
        result = explain(*arguments)
        assert result.exit_code == 1
        assert message in result.stderr


def test_under_the_join_rule_it_says_which_score_decides(tmp_path):
    state = str(tmp_path / "news.db")
    with Clusterer(state=state) as feed:
        feed.add_many(["Storm closes harbour bridge", "Storm closes harbour bridge, closed again"])
    shown = CliRunner().invoke(main, ["explain", "--state", state, "1"]).stdout
    assert "the cluster's score decides" in shown
    terms = json.loads(
        CliRunner().invoke(main, ["explain", "--state", state, "1", "--json"]).stdout
    )
    assert {term for term, _ in terms["terms"]} == {"storm", "closes", "harbour", "bridge"}


def test_it_tells_of_edits_moves_and_merges_and_keeps_the_old_model(tmp_path):
    state, headline = str(tmp_path / "feed.db"), "ferry runs aground off the point in fog"
    with Clusterer(Model.threshold(0.3), state=state) as feed:
        feed.add_many([{"id": "a", "text": headline}, "bakery wins", "choir tours", "choir tours!"])
        feed.add({"id": "a", "text": f"{headline} today"})
        feed.move(["a"], to=1)
        feed.merge(1, 2)
        before = feed.stored.explain("a")
        feed.reconfigure(model="news")
        assert feed.stored.explain("a") == before
    assert [event.kind for event in before.events] == ["edit", "move", "merge"]
    shown = CliRunner().invoke(main, ["explain", "--state", state, "a"]).stdout
    assert f"It is an edit, and replaced: a  {headline}\n" in shown
    assert "It was moved by hand from story 0 to story 1 on 2" in shown
    assert "Story 2 was merged by hand into story 1 on 2" in shown
    assert "best rule" in shown


def test_it_gives_the_reasons_of_an_automatic_merge(tmp_path):
    rng, state = np.random.default_rng(0), str(tmp_path / "feed.db")
    links = streams.model_of(rng, [{"kind": "text", "weights": [6.0]}], bias=-1.0)
    with Clusterer(streams.merging(rng, links), state=state) as feed:
        answers = feed.add_many(streams.records(rng, 200))
        causes = [answer for answer in answers if answer.merged]
        assert causes
        for cause in causes:
            member = next(answer for answer in answers if answer.cluster == cause.merged[0])
            for told in cause, member:
                [event] = [
                    e for e in feed.stored.explain(told.id).events if e.other == member.cluster
                ]
                assert (event.kind, event.story, event.item.id) == ("auto", cause.cluster, cause.id)
                assert event.score > 0
                assert 2 ** event.inputs["log_small"] == pytest.approx(event.sizes[0], rel=0.1)
    shown = CliRunner().invoke(main, ["explain", "--state", state, str(member.id)]).stdout
    assert f"Story {member.cluster} was merged automatically into story {cause.cluster}." in shown
    assert f"Their cosine by text was {event.inputs['text.cosine']:.3f}." in shown
