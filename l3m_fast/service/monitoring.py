"""Prometheus metrics. No label takes its value from a request, so the series stay few."""

from functools import cache

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from l3m_fast.results import Assignments

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.held = Gauge("l3m_waiting_bytes", "Bytes not yet answered.", registry=registry)
        requests = Counter("l3m_requests", "Replies.", ["route", "status"], registry=registry)
        seconds = Histogram(
            "l3m_request_seconds", "Time to reply.", ["route"], registry=registry, buckets=_SECONDS
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        items = Counter("l3m_items", "Items answered.", ["outcome"], registry=registry)
        self._items = [items.labels(name) for name in ("new", "joined", "repeat", "edit", "error")]
        sizes = [4**power for power in range(7)]
        self._blocks = Histogram(
            "l3m_block_items", "Items in a transaction.", registry=registry, buckets=sizes
        )

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def count_block(self, answers: Assignments) -> None:
        edit, size = answers.edit, len(answers)
        flags = answers.new & ~answers.repeat & ~edit, answers.repeat, edit
        new, repeats, edits = (int(np.count_nonzero(column)) for column in flags)
        errors = len(answers.errors)
        counts = new, size - new - repeats - edits - errors, repeats, edits, errors
        for counter, count in zip(self._items, counts, strict=True):
            if count:
                counter.inc(count)
        self._blocks.observe(size)
