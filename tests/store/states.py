"""Ways to look into the state `feed.db` of the current folder."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

STATE = Path("feed.db")


def sql(statement, *parameters):
    with closing(sqlite3.connect(STATE, isolation_level=None)) as db:
        return db.execute(statement, parameters).fetchall()


def stories():
    """Each stored item's story, by its id."""
    return dict(sql("SELECT id, story FROM items"))


def raw_bytes():
    """All of the state's files. Another process reads them, as closing one would drop our locks."""
    code = "import sys\nfor name in sys.argv[1:]: sys.stdout.buffer.write(open(name, 'rb').read())"
    files = Path().glob(f"{STATE}*")
    return subprocess.run(
        [sys.executable, "-c", code, *files], capture_output=True, check=True
    ).stdout
