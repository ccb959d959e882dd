import json
import subprocess
import time

import pytest
from click.testing import CliRunner

from bench.kills import L3M
from l3m_fast.commands import main


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def run():
    """`l3m cluster` in this process. The result also has `answers` and their `ids`."""

    def run(*arguments, stdin=None):
        result = CliRunner().invoke(main, ["cluster", *map(str, arguments)], stdin)
        if not isinstance(result.exception, SystemExit | None):
            raise result.exception
        result.answers = [json.loads(line) for line in result.stdout.splitlines()]
        result.ids = [answer.get("id") for answer in result.answers]
        return result

    return run


@pytest.fixture
def start():
    """`l3m cluster` as a process, which does not outlive the test."""
    processes = []

    def start(*arguments):
        command = [*L3M, "cluster", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def until():
    def until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return until


@pytest.fixture
def failing_output(monkeypatch):
    """Call it with a share: the next answers are written only that far, as on a full disk."""
    from l3m_fast.io.sinks import json_lines

    write = json_lines.JsonLinesWriter.write

    def arm(share):
        def fail(self, rows):
            if rows.columns["id"]:
                monkeypatch.setattr(json_lines.JsonLinesWriter, "write", write)
                data = json_lines.encode_rows(rows)
                self._file.write(data[: int(share * len(data))])
                raise OSError("No space left on device")

        monkeypatch.setattr(json_lines.JsonLinesWriter, "write", fail)

    return arm
