"""What librdkafka's mock broker cannot show, against Apache Kafka itself: `make test-kafka`."""

import json
import os
import secrets
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition, admin

from l3m_fast.io.sources import backlog
from tests.io.apache_kafka import node

SETTINGS = Path("kafka.conf")
STATE = ("--state", "feed.db")
QUICK = "consumer.fetch.wait.max.ms=50\nconsumer.fetch.error.backoff.ms=50\n"
GROUP = "consumer.group.id={}\nconsumer.heartbeat.interval.ms=100\n"
OUT = Path("out.jsonl")


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    if not (jars := os.environ.get("KAFKA_JARS")):
        pytest.skip("needs Java and Maven: run `make test-kafka`")
    with node.running(jars, tmp_path_factory.mktemp("kafka")) as running:
        yield running


class Topic:
    """A new topic, and what a test does to it from outside."""

    def __init__(self, kafka, until, partitions, config):
        self.name, self._until, self._config = f"t{secrets.token_hex(4)}", until, config
        self.address = f"kafka://{kafka.plain}/{self.name}"
        self.client = {"bootstrap.servers": kafka.plain, "log_level": 0}
        self.admin = admin.AdminClient(self.client)
        self.create(partitions)

    def create(self, partitions):
        done(self.admin.create_topics([admin.NewTopic(self.name, partitions, config=self._config)]))
        self._wait_for(partitions)

    def grow(self, partitions):
        done(self.admin.create_partitions([admin.NewPartitions(self.name, partitions)]))
        self._wait_for(partitions)

    def recreate(self):
        done(self.admin.delete_topics([self.name]))
        self.create(1)

    def delete_before(self, offset):
        done(self.admin.delete_records([TopicPartition(self.name, 0, offset)]))

    def send(self, ids, partition=0, producer=None, more=lambda id: {}, **options):
        producer = producer or Producer(self.client)
        for id in ids:
            record = {"id": id, "text": f"story {id}"} | more(id)
            producer.produce(self.name, json.dumps(record), partition=partition, **options)
        assert not producer.flush(30)

    def allow(self, *operations):
        rights = [
            admin.AclBinding("TOPIC", self.name, "LITERAL", f"User:{node.USER}", "*", o, "ALLOW")
            for o in operations
        ]
        done(self.admin.create_acls(rights))

    def _wait_for(self, partitions):
        def served():
            self.admin = admin.AdminClient(self.client)  # an older one remembers the old layout
            with suppress(KafkaException):
                last = {TopicPartition(self.name, partitions - 1): admin.OffsetSpec.latest()}
                return done(self.admin.list_offsets(last))

        self._until(served)


def done(futures):
    return [future.result() for future in futures.values()]


@pytest.fixture
def new_topic(kafka, until):
    SETTINGS.write_text(QUICK)
    return lambda partitions=1, **config: Topic(
        kafka, until, partitions, {name.replace("_", "."): v for name, v in config.items()}
    )


@pytest.fixture
def consume(run):
    return lambda topic, *options: run(topic.address, "--kafka-config", SETTINGS, *options)


@pytest.fixture
def follow(start):
    options = "--kafka-config", SETTINGS, "--follow", "-o", OUT, *STATE
    return lambda topic: start(topic.address, *options)


@contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    yield
    process.send_signal(signal.SIGCONT)


def written():
    return (
        [json.loads(line)["id"] for line in OUT.read_text().split("\n")[:-1]]
        if OUT.exists()
        else []
    )


def test_only_committed_transactions_are_read_and_an_open_one_is_not_waited_for(new_topic, consume):
    topic = new_topic()
    producer = Producer(topic.client | {"transactional.id": topic.name})
    producer.init_transactions(60)
    for ids, end in [("ab", producer.commit_transaction), ("xy", producer.abort_transaction)]:
        producer.begin_transaction()
        topic.send(ids, producer=producer)
        end(60)
    producer.begin_transaction()
    topic.send("c", producer=producer)
    result = consume(topic, *STATE)
    assert result.ids == ["a", "b"] and "Warning" not in result.stderr
    producer.commit_transaction(60)
    assert consume(topic, *STATE).ids == ["c"] and consume(topic, *STATE).ids == []


def test_the_gaps_of_a_compacted_topic_are_no_loss(new_topic, consume, until):
    topic = new_topic(cleanup_policy="compact", segment_ms="1", min_cleanable_dirty_ratio="0")
    topic.send("a", key="same")
    assert consume(topic, *STATE).ids == ["a"]
    for id in "bcd":
        topic.send(id, key="same")
    topic.send("e", key="other")
    until(lambda: consume(topic).ids == ["d", "e"])
    result = consume(topic, *STATE)
    assert result.ids == ["d", "e"] and "Warning" not in result.stderr


@pytest.mark.parametrize("settings", ["", GROUP, GROUP + "consumer.auto.offset.reset=latest"])
def test_deleted_messages_are_reported_and_the_retained_ones_read(new_topic, consume, settings):
    topic = new_topic()
    SETTINGS.write_text(QUICK + settings.format(topic.name))
    topic.send("a")
    assert consume(topic, *STATE).exit_code == 0
    topic.send("bcde")
    topic.delete_before(3)
    result = consume(topic, *STATE)
    assert result.ids == ["d", "e"] and "deleted offsets 1 to 2" in result.stderr


def test_a_topic_made_anew_is_read_from_its_start_though_it_has_grown(new_topic, consume):
    topic = new_topic()
    topic.send("ab")
    consume(topic, *STATE)
    topic.recreate()
    topic.send("cde")
    result = consume(topic, *STATE)
    assert result.ids == list("cde") and "made anew" in result.stderr


@pytest.mark.parametrize("settings", ["", GROUP], ids=["alone", "group"])
def test_follow_goes_on_past_retention_a_new_topic_and_new_partitions(
    new_topic, follow, until, settings
):
    topic = new_topic()
    SETTINGS.write_text(QUICK + settings.format(topic.name))
    topic.send("a")
    process = follow(topic)
    until(lambda: written() == ["a"])
    with stopped(process):
        topic.send("b")  # the fetch that was under way may still bring this one
        topic.send("xxxc")
        topic.delete_before(5)
    until(lambda: written()[-1] == "c")
    with stopped(process):
        topic.recreate()
        topic.send("defghijk")
    until(lambda: written()[-1] == "k")
    topic.grow(2)
    topic.send("l", partition=1)
    until(lambda: written()[-1] == "l")
    process.terminate()
    told = process.stderr.read()
    assert process.wait() == 0 and "to 4 before they were read" in told and "made anew" in told
    assert [id for id in written() if id not in "bx"] == list("acdefghijkl")


@pytest.mark.parametrize("strategy", ["range", "cooperative-sticky"])
def test_a_rebalance_hands_a_partition_over_and_back(new_topic, follow, until, strategy):
    topic = new_topic(2)
    group = {"group.id": topic.name, "partition.assignment.strategy": strategy}
    group |= {"heartbeat.interval.ms": 100, "enable.auto.commit": False}
    SETTINGS.write_text(QUICK + "".join(f"{name}={value}\n" for name, value in group.items()))
    topic.send("a", 0), topic.send("b", 1)
    follow(topic)
    until(lambda: len(written()) == 2)
    other = Consumer(topic.client | group)
    other.subscribe([topic.name])
    until(lambda: (other.poll(0.05), other.assignment())[1])
    theirs = other.assignment()[0].partition
    topic.send("c", 1 - theirs), topic.send("xd", theirs)
    until(lambda: len(written()) == 3)
    other.commit(offsets=[TopicPartition(topic.name, theirs, 2)], asynchronous=False)
    other.close()
    until(lambda: len(written()) == 4)
    assert sorted(written()) == list("abcd")


@pytest.mark.parametrize("time_in", ["record", "message"])
def test_a_backlog_on_uneven_partitions_comes_in_order_of_time(
    new_topic, consume, monkeypatch, time_in
):
    monkeypatch.setattr(backlog, "HELD_BYTES", 0)
    topic, start = new_topic(3, retention_ms="-1"), 1_700_000_000
    producer = Producer(topic.client)
    for id in range(20_000):
        partition, timestamp = (id % 10 == 0) + (id % 500 == 0), 1000 * (start + id)
        record = {"id": id, "text": f"w{id} " * 20, "time": start + id}
        if time_in == "message":
            del record["time"]
        timestamp *= time_in == "message"
        producer.produce(topic.name, json.dumps(record), None, partition, timestamp=timestamp)
    assert not producer.flush(30)
    assert consume(topic, "--threshold", 0.9, "--window", 10).ids == list(range(20_000))


def test_an_answer_over_the_topics_limit_loses_only_its_carried_fields(new_topic, consume):
    items, answers = new_topic(), new_topic(max_message_bytes="2000")
    items.send(range(40), more=lambda id: {"page": "long " * 500 * (id == 7)})
    result = consume(items, *STATE, "--carry", "-o", answers.address)
    assert result.exit_code == 0 and "too large" in result.stderr
    given = consume(answers, "--carry", "--field", "text=id", "--field", "id=").answers
    assert [answer["input_id"] for answer in given] == list(range(40))
    assert [answer["input_id"] for answer in given if "page" not in answer] == [7]


def test_a_login_over_tls_needs_rights_only_to_its_topics(kafka, new_topic, run):
    items, answers = new_topic(), new_topic()
    items.send("ab")
    login = f"security.protocol=SASL_SSL\nssl.ca.location={kafka.certificate}\n"
    login += f"sasl.mechanism=SCRAM-SHA-512\nsasl.username={node.USER}\nsasl.password="

    def attempt(password, *options):
        SETTINGS.write_text(QUICK + login + password)
        source, target = (f"kafka://{kafka.secure}/{topic.name}" for topic in (items, answers))
        return run(source, "-o", target, "--kafka-config", SETTINGS, *STATE, *options)

    result = attempt("hunter2", "--timeout", 2)
    assert result.exit_code == 1 and "hunter2" not in result.stderr
    assert "Authentication failed" in result.stderr
    answers.allow("WRITE"), items.allow("DESCRIBE")
    result = attempt(node.PASSWORD, "--follow")
    assert result.exit_code == 1 and "authorization failed" in result.stderr
    items.allow("READ")
    result = attempt(node.PASSWORD)
    assert result.exit_code == 0 and "Warning" not in result.stderr
    assert run(answers.address, "--field", "text=id").ids == ["a", "b"]
