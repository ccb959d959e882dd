"""The `logs` preset, on lines made up in the manner of common programs."""

import pickle

import numpy as np
import pytest

from bench import data
from l3m_fast import Clusterer, Model, metrics
from l3m_fast.history.templates import template
from tests.shared_data import needs_data

REQUEST = '192.0.2.1 - - [14/Mar/2026:10:00:00 +0000] "{} HTTP/1.1" {} 512 "-" "{}"'


def clusters(lines, **settings):
    return Clusterer("logs", **settings).add_many(lines).cluster.tolist()


def made_up_words(count):
    letters = np.random.default_rng(0).choice(list("klmprstvwz"), (count, 7))
    return ["".join(word) for word in letters]


@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        ("connection to {} timed out", "10.0.0.7:5432", "db.example.org:80"),
        ("connection to {} timed out", "localhost:5432", "[fe80::1ff:fecd:beef]:80"),
        ("cannot open {}: denied", "/var/lib/app/a.db", r"C:\Data\b.db"),
        ("fetched {} again", "https://example.org/a?b=c", "s3://bucket/key"),
        ("request {} failed", "3f2a9c1e-77b0-4c1d-9e2f-0a1b2c3d4e5f", "deadbeefcafe"),
        ("deleting blocks {} now", "blk_1", "blk_2 blk_3 blk_4 blk_5"),
        ("members are [{}] today", "ana, bo", "cy, di, eli, flo"),
        ("members are [{}] today", "ana", "cy, di, eli"),
        ("run with {}", "--port 1", "--port 2 --port 3"),
        ("sent {} in all", "403 bytes", "1157 bytes (1.13 KB)"),
        ("Invalid user {} from 192.0.2.1", "admin", "ted"),
        ("Failed password for {} from 192.0.2.1", "root", "git"),
        ("backup started on host {}", "alder", "birch"),
        ("table '{}' is missing", "orders", "invoices"),
        ('level=info msg="cache hit" key={} warm=true', "apples", '"two words"'),
        ("lease ends at {} 10:00:00 2026", "Wed Mar 4", "Fri Jun 19"),
        ("用户{}登录失败", "1001", "20002"),
        ("Mar 14 10:00:14 {} cron[7]: job done", "alder", "web-01"),
        ("2026-03-14 10:00:14,120 INFO [{}] org.example.App: ready", "main", "worker 3 of pool"),
    ],
)
def test_lines_that_differ_in_a_value_are_one_story(form, one, other):
    assert clusters([form.format(one), form.format(other)]) == [0, 0]
    assert clusters([form.format(other), form.format(one)]) == [0, 0]


@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        ("2026-03-14 10:00:14 ERROR payment-service: {}", "disk full", "certificate expired"),
        ("session {} for user ana by (uid=0) on terminal 3", "opened", "closed"),
        ("user {} to group 7", "added", "moved"),
        ("link is {} on port 4", "up", "down"),
        ("call failed with {}", "java.io.IOException", "java.lang.NullPointerException"),
        ("level=info msg={} took=3ms", "rollback", "commit"),
        ("10:00:14 INFO {} 7", "user.login", "cart.checkout"),
        ("[Sat Mar 14 04:00:55 2026] [{}] worker 3 gone", "notice", "error"),
    ],
)
def test_a_new_kind_of_message_is_new_at_once(form, one, other):
    assert clusters([form.format(one)] * 50 + [form.format(other)])[-2:] == [0, 1]


@pytest.mark.parametrize("form", ["Setting up {} (1.2) now", "cache miss near {} so reloading"])
def test_a_word_that_keeps_changing_is_learned_to_be_a_value(form):
    assert max(clusters([form.format(word) for word in made_up_words(500)])) < 10


def test_requests_are_grouped_by_method_endpoint_and_status():
    requests = [
        (0, "GET /api/v1/orders/7", 200, "curl"),
        (0, "GET /api/v1/orders?page=2", 200, "Mozilla (Linux)"),
        (1, "GET /api/v1/users/ana", 200, "curl"),
        (2, "POST /api/v1/orders", 200, "curl"),
        (3, "GET /api/v1/orders/8", 500, "curl"),
        (4, "GET /admin", 404, "curl"),
        (4, "GET /backup/old", 404, "curl"),
    ]
    assert clusters([REQUEST.format(*r[1:]) for r in requests]) == [r[0] for r in requests]


JAVA = """java.lang.IllegalStateException: pool closed
\tat org.example.Pool.take(Pool.java:41)
Caused by: java.io.IOException: broken pipe
\tat org.example.Wire.send(Wire.java:7)
\t... 12 more"""
PYTHON = """Traceback (most recent call last):
  File "app.py", line 3, in <module>
    main()
KeyError: 'id'
During handling of the above exception, another exception occurred:
Traceback (most recent call last):
  File "app.py", line 5, in <module>
requests.exceptions.Timeout: too slow"""
GO = "goroutine 1 [running]:\nmain.main()\n\t/app/main.go:8 +0x1d\nexit status 2"


@pytest.mark.parametrize("trace", [JAVA, PYTHON, GO], ids=["java", "python", "go"])
@pytest.mark.parametrize("header", ["2026-03-14 10:00:14 ERROR", "ERROR:root:"])
def test_a_stack_trace_stays_with_its_line(header, trace):
    entries = [f"{header} {what}\n{trace}" for what in ("save failed", "load failed")]
    entries += [f"{header} save failed"]
    size = trace.count("\n") + 2
    assert clusters("\n".join(entries).splitlines()) == [0] * size + [1] * size + [0]
    assert clusters(entries) == [0, 1, 0]


def test_an_uncaught_crash_is_not_hidden_in_the_routine_line_before_it():
    lines = ["10:00:14 INFO served page 3", *PYTHON.splitlines()[:4], "10:00:15 INFO served page 4"]
    assert clusters(lines) == [0, 1, 1, 1, 1, 0]


def test_lines_that_are_all_indented_continue_nothing():
    assert clusters(["  disk full", "  fan stopped", "  disk full"]) == [0, 1, 0]


def test_a_template_outlives_the_window_while_it_recurs():
    lines = [f"job {n} sent to 10.0.0.1 again" for n in range(900)] + ["job 1 sent to alder again"]
    assert set(clusters(lines, window=300)) == {0}


def test_batches_and_pickling_change_no_answer():
    rng = np.random.default_rng(0)
    parts = [*'[]():=,."/@\t\n é語', "  ", "ERROR ", "10:00:01 ", "user ", "for ", "Traceback "]
    parts += [f"{word} " for word in made_up_words(12)]
    lines = ["".join(rng.choice(parts, rng.integers(1, 9))) for _ in range(2000)]
    feed, found = Clusterer("logs", window=400), []
    for at, line in enumerate(lines):
        feed = pickle.loads(pickle.dumps(feed)) if at == 1000 else feed
        found.append(feed.add(line).cluster)
    assert found == clusters(lines, window=400)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["connection to 10.0.0.7:80 timed out"], "connection to <*> timed out"),
        (["Invalid user ana from ::1", "Invalid user bo from ::2"], "Invalid user <*> from ::<*>"),
        (
            ["2026-03-14 10:00:14 [main] ERROR - disk 3 full", "\tat a.B.c(B.java:1)"],
            "ERROR disk <*> full",
        ),
        (["\tat a.B.c(B.java:1)", "Mar 14 10:00:14 alder cron[7]: done"], "cron[<*>]: done"),
        (["freed 3 (1.1 KB) of cache"], "freed <*> of cache"),
        ([REQUEST.format("GET /api/orders/7", 500, "curl")], '"GET /api/orders<*>" 500 <*>'),
    ],
)
def test_a_template_shows_the_fixed_words(lines, expected):
    assert template(Model.preset("logs"), lines) == expected
    assert template(Model.preset("news"), lines) is None


@needs_data
@pytest.mark.parametrize("field", ["text", "raw"])
def test_real_logs_fall_into_their_templates(field):
    records = data.load("loghub_corrected", "dev")
    items = [{"text": record[field], "stream": record["stream"]} for record in records]
    found = Clusterer("logs", key="stream").add_many(items)
    assert metrics.b3([record["label"] for record in records], found.cluster, found.key).f1 > 0.98
