import json
import socket
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition

from bench import broker, kills
from l3m_fast import StateReader
from l3m_fast.io.kafka_client import read_settings
from l3m_fast.io.sources.addresses import Topic
from l3m_fast.io.sources.delivery import Options
from l3m_fast.io.sources.topic_reader import Messages

FEED = Path(__file__).parents[3] / "examples" / "feed.jsonl"
SETTINGS = Path("kafka.conf")
STATE = ("--state", "feed.db")
OWN_GROUP = "l3m-fast-feed"


@pytest.fixture
def brokers():
    SETTINGS.write_text(broker.QUICK)
    with broker.Broker() as brokers:
        brokers.create("items", "answers")
        yield brokers


@pytest.fixture
def consume(brokers, run):
    return lambda *options: run(brokers.address("items"), "--kafka-config", SETTINGS, *options)


def spread(numbers):
    return [({"id": n, "text": f"story {n}"}, n % broker.PARTITIONS) for n in numbers]


def test_a_topic_gives_what_the_file_does_and_takes_the_answers(brokers, consume, run):
    brokers.send("items", [(line, 2) for line in FEED.read_bytes().splitlines()])
    expected = run(FEED).answers
    assert consume().answers == expected
    assert consume("-o", brokers.address("answers")).exit_code == 0
    given = {m.key().decode(): json.loads(m.value()) for m in brokers.read("answers")}
    assert given == {answer["id"]: answer for answer in expected}


def test_a_state_goes_on_in_every_partition_and_other_states_miss_nothing(brokers, consume):
    assert consume(*STATE).exit_code == 0
    brokers.send("items", spread(range(10)))
    assert sorted(consume(*STATE).ids) == list(range(10))
    brokers.send("items", spread(range(10, 13)))
    assert sorted(consume(*STATE).ids) == [10, 11, 12]
    assert brokers.committed(OWN_GROUP, "items") == 13
    Path("feed.db").unlink()
    assert len(consume(*STATE).ids) == 13


def test_starting_at_the_end_misses_nothing_between_runs(brokers, consume):
    SETTINGS.write_text(broker.QUICK + "auto.offset.reset=latest")
    brokers.send("items", spread(range(2)))
    assert consume(*STATE).ids == []
    brokers.send("items", spread(range(2, 6)))
    assert sorted(consume(*STATE).ids) == [2, 3, 4, 5]


def test_a_bad_message_gets_an_error_and_a_tombstone_nothing(brokers, consume):
    values = [b'{\n"text": "a"\n}', None, b"{", b"\xff", b"", {"no": 1}, "b", None]
    brokers.send("items", [(value, 1) for value in values])
    result = consume(*STATE)
    assert result.exit_code == 1 and result.ids == [0, None, None, None, None, 1]
    places = [(answer["file"], answer["line"]) for answer in result.answers[1:5]]
    assert places == [(brokers.address("items") + "/1", offset) for offset in (2, 3, 4, 5)]
    assert brokers.committed(OWN_GROUP, "items") == 8 and consume(*STATE).answers == []


def test_messages_may_be_plain_text(brokers, consume):
    brokers.send("items", [(b"ferry runs\naground", 0)] * 2)
    assert [answer["link"] for answer in consume("--format", "lines").answers] == [None, 0]


@pytest.mark.parametrize("output", ["-", "out.jsonl"])
def test_offsets_wait_for_the_output(brokers, consume, failing_output, output):
    brokers.send("items", spread(range(8)))
    failing_output(0)
    assert consume(*STATE, "-o", output).exit_code == 1
    assert brokers.committed(OWN_GROUP, "items") == 0
    assert sorted(consume(*STATE).ids) == list(range(8))
    assert brokers.committed(OWN_GROUP, "items") == 8


def test_answers_that_a_broker_does_not_take_are_kept(brokers, consume):
    brokers.send("items", [({"id": "a", "text": "long " * 500}, 0)])
    SETTINGS.write_text(broker.QUICK + "producer.message.max.bytes=1000")
    result = consume(*STATE, "--carry", "-o", brokers.address("answers"))
    assert result.exit_code == 1 and "too large" in result.stderr
    assert brokers.committed(OWN_GROUP, "items") == 0 and consume(*STATE).ids == ["a"]


def test_redelivery_without_ids_and_beyond_the_window_changes_nothing(brokers, consume):
    brokers.send("items", [(f"story {n}", n % 2) for n in range(20)])
    assert len(consume(*STATE, "--window", 2).ids) == 20
    brokers.send("items", [("story 0", 0)])
    SETTINGS.write_text(broker.QUICK + broker.GROUP)  # a new group is given everything again
    assert consume(*STATE).ids == [20] and brokers.committed("readers", "items") == 21
    with StateReader("feed.db") as reader:
        assert reader.totals().items == 21


def test_a_rebalance_hands_partitions_over_and_back(brokers, start, until):
    SETTINGS.write_text(broker.QUICK + broker.GROUP)
    brokers.send("items", spread(range(8)))
    options = "--kafka-config", SETTINGS, "--follow", "-o", "out.jsonl"
    process = start(brokers.address("items"), *options, *STATE)
    until(lambda: brokers.committed("readers", "items") == 8)
    other = brokers.consumer("readers")
    other.subscribe(["items"])
    until(lambda: (other.poll(0.05), other.assignment())[1])
    brokers.send("items", spread(range(8, 16)))
    until(lambda: brokers.committed("readers", "items") == 12)
    other.commit(
        offsets=[TopicPartition("items", place.partition, 0) for place in other.assignment()],
        asynchronous=False,
    )
    other.unsubscribe()
    until(lambda: (other.poll(0.05), brokers.committed("readers", "items"))[1] == 16)
    process.terminate()
    assert process.wait() == 0
    lines = Path("out.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["id"] for line in lines) == list(range(16))


@pytest.mark.parametrize("running", [False, True])
def test_a_topic_that_ends_before_the_stored_offset_is_read_anew(brokers, caplog, running):
    brokers.send("items", [("a", 0), ("b", 0)])
    options = Options(None, None, None, False, 1, 10, SETTINGS)
    stored = {} if running else {"0": 50}
    with closing(Messages(Topic(brokers.host, "items"), options, lambda _: stored)) as source:
        if running:  # the mock cannot delete a topic under a consumer
            source._next[0], source._ends[0] = 50, 60
        rows = []
        while not source.finished:
            rows += [row for delivery in source.poll(0.1) for row in delivery.chunk.rows]
    assert rows == ["a", "b"] and "made anew" in caplog.text


def test_a_missing_topic_is_told(brokers, run):
    result = run(brokers.address("typo"))
    assert result.exit_code == 1 and "/typo: Broker: Unknown topic" in result.stderr


@pytest.mark.parametrize("role", [[], [FEED, "-o"]])
def test_a_dead_broker_is_told_once(run, role):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = run(*role, f"kafka://127.0.0.1:{deaf.getsockname()[1]}/items", "--timeout", 0.3)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1 and "no answer from the brokers" in line and "refused" in line


def test_follow_outlives_its_broker(brokers, start, until):
    brokers.send("items", spread(range(4)))
    process = start(brokers.address("items"), "--follow", "-o", "out.jsonl", *STATE)
    until(lambda: brokers.committed(OWN_GROUP, "items") == 4)
    brokers.close()
    assert "trying again" in process.stderr.readline()
    process.terminate()
    assert process.wait() == 0


def test_a_topic_cannot_be_its_own_output(brokers, consume):
    assert consume("-o", brokers.address("items")).exit_code == 2


def test_settings_may_be_for_one_role_and_a_bad_line_is_not_quoted(brokers, consume):
    SETTINGS.write_text("# note\r\nconsumer.a = b=c\r\n\r\na=d\r\nproducer.e=f\r\n")
    assert read_settings(SETTINGS, "consumer") == {"a": "b=c"}
    assert read_settings(SETTINGS, "producer") == {"a": "d", "e": "f"}
    assert 'No such configuration property: "a"' in consume().stderr
    SETTINGS.write_text("sasl.password hunter2==")
    assert consume().stderr == "Error: kafka.conf, line 1: write a setting as NAME=VALUE\n"


def test_a_few_kills_lose_and_change_no_answer():
    kills.run("kafka", 3, seed=4)
