import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from l3m_fast.commands import main

ROOT = Path(__file__).parents[2]
FEED = ROOT / "examples" / "feed.jsonl"


def answers(*options):
    result = CliRunner().invoke(main, ["cluster", str(FEED), "-q", *options])
    assert result.exit_code == 0, result.output
    return result.stdout


def noise(stderr):
    return [line for line in stderr.splitlines() if not line.startswith("Compiling")]


@pytest.mark.parametrize("options", [[], ["--key", "source"]])
def test_the_command_uses_a_scheduler_and_leaves_it_running(three, options):
    assert answers("--scheduler", three.scheduler.address, *options) == answers(*options)
    assert len(three.nthreads()) == 3


def test_a_rule_that_cannot_be_sharded_is_wrong_usage():
    result = CliRunner().invoke(main, ["cluster", str(FEED), "--workers", "2", "--sample"])
    assert result.exit_code == 2
    assert "cannot shard" in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="signals a process group")
def test_local_workers_listen_on_loopback_and_end_quietly_on_ctrl_c():
    command = [sys.executable, ROOT / "cli.py", "cluster", "--workers", "2", "-q"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as run:
        run.stdin.write('{"text": "red apple"}\n')
        run.stdin.flush()
        assert json.loads(run.stdout.readline())["new"]
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        hosts = {link.laddr.ip for process in family for link in process.net_connections()}
        os.killpg(run.pid, signal.SIGINT)
        assert (run.wait(60), noise(run.stderr.read())) == (130, [])
    assert len(family) >= 3
    assert hosts == {"127.0.0.1"}
    alive = psutil.wait_procs(family[1:], 1)[1]
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_a_script_needs_no_main_guard_and_no_close(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from l3m_fast import Clusterer\n"
        "feed = Clusterer(workers=1)\n"
        "print(feed.add_many(['red apple', 'red apple']).cluster)\n"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path)}
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
    assert (run.returncode, run.stdout, noise(run.stderr)) == (0, "[0 0]\n", [])
    assert list(tmp_path.iterdir()) == [script]
