"""The processes that tests start run this checkout's code, whatever their working folder."""

import os
from pathlib import Path

PATHS = str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, PATHS))
