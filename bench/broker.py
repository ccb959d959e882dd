"""librdkafka's own mock cluster on loopback. It speaks the real protocol, from memory."""

import msgspec
from confluent_kafka import Consumer, Producer, TopicPartition

PARTITIONS = 4
QUICK = "fetch.wait.max.ms=20\n"
"""The mock waits out every fetch that finds nothing."""
GROUP = "group.id=readers\nsession.timeout.ms=4000\nheartbeat.interval.ms=200\n"


class Broker:
    """It lives inside a producer, and dies with it."""

    def __init__(self):
        self._producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (only,) = self._producer.list_topics(timeout=10).brokers.values()
        self.host = f"{only.host}:{only.port}"
        self._consumers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        while self._consumers:
            self._consumers.popitem()[1].close()
        self._producer = None

    def address(self, topic):
        return f"kafka://{self.host}/{topic}"

    def create(self, *topics):
        for topic in topics:
            self._producer.list_topics(topic, 10)

    def send(self, topic, messages, **options):
        """Pairs of a value and its partition. Bytes and None go as they are, and others as JSON."""
        for count, (value, partition) in enumerate(messages, 1):
            raw = value if isinstance(value, bytes | None) else msgspec.json.encode(value)
            self._producer.produce(topic, raw, partition=partition, **options)
            if not count % 500:  # the mock hands out whole batches
                self._producer.flush(10)
        assert not self._producer.flush(10)

    def read(self, topic):
        consumer, messages, ended = self.consumer("onlooker"), [], set()
        consumer.assign(self._places(topic, 0))
        while len(ended) < PARTITIONS:
            for message in consumer.consume(10_000, 0.01):
                ended.add(message.partition()) if message.error() else messages.append(message)
        consumer.unassign()
        return messages

    def committed(self, group, topic):
        """How many of a topic's messages a group has acknowledged."""
        places = self.consumer(group).committed(self._places(topic), 10)
        return sum(max(place.offset, 0) for place in places)

    def consumer(self, group):
        if group not in self._consumers:
            settings = dict(line.split("=") for line in (QUICK + GROUP).split())
            settings |= {"bootstrap.servers": self.host, "group.id": group, "log_level": 0}
            settings |= {"enable.auto.commit": False, "enable.partition.eof": True}
            self._consumers[group] = Consumer(settings)
        return self._consumers[group]

    def _places(self, topic, *offset):
        return [TopicPartition(topic, partition, *offset) for partition in range(PARTITIONS)]
