import json
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from bench import broker, kills
from l3m_fast import StateReader
from l3m_fast.io.kafka_client import read_settings
from l3m_fast.io.sources.addresses import Topic
from l3m_fast.io.sources.delivery import Options
from l3m_fast.io.sources.topic_reader import TopicReader
from l3m_fast.records import Fields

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


def test_an_answer_that_is_too_large_is_cut_down_and_blocks_no_other(brokers, consume):
    records = [{"id": "a", "text": "long " * 500}, {"id": "b" * 999, "text": "x"}]
    brokers.send("items", [(record, 0) for record in [*records, {"id": "c", "text": "short"}]])
    SETTINGS.write_text(broker.QUICK + "producer.message.max.bytes=1000")
    result = consume(*STATE, "--carry", "-o", brokers.address("answers"))
    assert result.exit_code == 0 and result.stderr.count("too large") == 2
    given = {m.key(): json.loads(m.value()) for m in brokers.read("answers")}
    assert given[b"a"]["new"] and "text" not in given[b"a"] and given[b"c"]["text"] == "short"
    assert "too large" in given[None]["error"] and consume(*STATE).ids == []


def test_json_in_a_schema_registrys_frame_is_read_and_avro_is_named(brokers, consume):
    frame = b"\0\0\0\0\n"
    brokers.send("items", [(frame + b'{"id":"a","text":"x"}', 0), (frame + b"\2x", 0)])
    good, bad = consume().answers
    assert good["id"] == "a" and "Avro" in bad["error"]


@pytest.mark.parametrize(
    ("options", "times"),
    [([], [60, 2]), (["--field", "time=at"], [1, 2]), (["--field", "time="], [None, None])],
)
def test_a_record_without_a_time_takes_its_messages(brokers, consume, options, times):
    brokers.send("items", [({"text": "a", "published": 60}, 0)], timestamp=1000)
    brokers.send("items", [("b", 0)], timestamp=2000)
    consume(*STATE, *options)
    with closing(sqlite3.connect("feed.db")) as state:
        assert [time for (time,) in state.execute("SELECT time FROM items")] == times


def test_partitions_are_merged_by_their_records_times(brokers, consume):
    records = [{"id": n, "text": f"story {n}", "time": 1.7e9 + n} for n in range(3000)]
    for partition in range(3):
        ours = [r for r in records if (r["id"] % 7 == 0) + (r["id"] % 700 == 0) == partition]
        brokers.send("items", [(record, partition) for record in ours])
    assert consume("--threshold", 0.9, "--window", 5).ids == list(range(3000))


@pytest.mark.parametrize("step", ["poll", "get_watermark_offsets"])
def test_a_request_that_times_out_is_tried_again(brokers, consume, monkeypatch, step):
    faults = [KafkaError(KafkaError.REQUEST_TIMED_OUT)]

    class Flaky(Consumer):
        def poll(self, patience):
            return (
                Message(error=faults.pop()) if faults and step == "poll" else super().poll(patience)
            )

        def get_watermark_offsets(self, *arguments, **options):
            if faults and step != "poll":
                raise KafkaException(faults.pop())
            return super().get_watermark_offsets(*arguments, **options)

    monkeypatch.setattr("confluent_kafka.Consumer", Flaky)
    brokers.send("items", spread(range(4)))
    result = consume()
    assert sorted(result.ids) == [0, 1, 2, 3] and "timed out; trying again" in result.stderr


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


def test_a_topic_that_ends_before_a_format_1_offset_is_read_anew(brokers, caplog):
    brokers.send("items", [({"id": id}, 0) for id in "ab"])
    options = Options(None, None, None, False, 1, 10, SETTINGS)
    topic = Topic(brokers.host, "items")
    with closing(TopicReader(topic, options, lambda _: {"0": 50}, Fields())) as source:
        rows = []
        while not source.finished:
            rows += [row for delivery in source.poll(0.1) for row in delivery.chunk.rows]
    assert [row["id"] for row in rows] == ["a", "b"] and "made anew" in caplog.text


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
