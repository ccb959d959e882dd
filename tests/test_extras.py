"""With no optional library installed, each feature that needs one names its extra."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"][
    "optional-dependencies"
]
FOR_DEVELOPERS = {"test", "bench", "dev"}
USES = {
    "l3m('cluster', 'items.parquet')": "parquet",
    "l3m('cluster', 'items.txt', '--threshold', '0.5', '--embed', 'some/model')": "embed",
    "l3m('serve', '--state', 'feed.db', '--port', '0')": "serve",
    "l3m('cluster', topic)": "kafka",
    "l3m('cluster', 'items.txt', '-o', topic)": "kafka",
    "l3m('cluster', 'items.txt', '--workers', '2')": "dask",
    "import l3m_fast.sklearn": "sklearn",
    "Clusterer().add_many([]).to_pandas()": "frames",
    "Clusterer().add_many([]).to_polars()": "frames",
    "Clusterer().add_many([]).to_arrow()": "frames",
}
CORE = "l3m('cluster', 'items.txt', '--state', 'core.db', '-o', 'out.csv')"
SCRIPT = """
import json, socket, sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))  # None makes an import fail
import click
from l3m_fast import Clusterer
from l3m_fast.commands import main

broker = socket.create_server(("127.0.0.1", 0))
topic = "kafka://%s:%d/items" % broker.getsockname()

def l3m(*arguments):
    main(arguments, standalone_mode=False)

for use in sys.argv[2:]:
    try:
        exec(use)
    except (ImportError, click.ClickException, SystemExit) as error:
        print(json.dumps([use, str(error)]))
"""


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    (folder / "items.txt").write_text("some words\n")
    (folder / "items.parquet").write_bytes(b"PAR1")
    needs = [need for extra in EXTRAS.keys() - FOR_DEVELOPERS for need in EXTRAS[extra]]
    names = [re.match(r"[\w-]+", need)[0].replace("-", "_") for need in needs]
    hidden = " ".join([*names, "sklearn", "dask"])
    script = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{SCRIPT}"
    command = [sys.executable, "-c", script, hidden, *USES, CORE]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, timeout=300)
    assert done.returncode == 0, done.stderr
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("use", USES)
def test_a_missing_extra_is_named_with_its_install_command(messages, use):
    assert f'pip install ".[{USES[use]}]"' in messages[use]


def test_clustering_needs_no_extra(messages):
    assert messages[CORE] == "0"


def test_every_extra_is_tried_here():
    assert set(USES.values()) == EXTRAS.keys() - FOR_DEVELOPERS
