"""The package works once installed, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGING = ["pyproject.toml", "setup.py", "README.md", "LICENSE", ".gitignore"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done


def pip(action, *arguments):
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]
    run(sys.executable, "-m", "pip", action, *offline, *arguments)


def install(what, target):
    pip("install", "--no-compile", "--target", target, what)
    return target


def package_files(parent):
    paths = (path for path in (parent / "l3m_fast").rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(parent): path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture
def source(tmp_path):
    """A copy of the project, since a build leaves files behind."""
    copy = tmp_path / "source"
    junk = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(ROOT / "l3m_fast", copy / "l3m_fast", ignore=junk)
    for path in ROOT.iterdir():
        if path.name in PACKAGING:
            shutil.copy(path, copy)
    return copy


def lock(folder):
    """Make `folder` read-only. Root ignores modes, so files also take the caches' places."""
    for package in {module.parent for module in folder.rglob("*.py")}:
        (package / "__pycache__").touch()
    for path in [folder, *folder.rglob("*")]:
        path.chmod(path.stat().st_mode & ~0o222)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_git_url_installs_the_command_and_the_same_files_as_the_wheel(source, tmp_path):
    # Equal files cluster equally, which spares this install a cold compile of its own.
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message", "Test")
    site = install(f"git+{source.as_uri()}", tmp_path / "site")
    assert package_files(site) == package_files(source)
    env = {**os.environ, "PYTHONPATH": str(site)}
    assert "cluster" in run(site / "bin/l3m", "--help", env=env, cwd=tmp_path).stdout


def test_a_wheel_clusters_from_a_read_only_install_with_no_writable_home(source, tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, source)
    site = install(next(tmp_path.glob("*.whl")), tmp_path / "site")
    assert package_files(site) == package_files(source)
    lock(site)
    before = set(site.rglob("*"))

    env = {**os.environ, "PYTHONPATH": str(site), "HOME": os.devnull, "TMPDIR": str(tmp_path)}
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        env.pop(name, None)
    find = "import importlib.util as u; print(u.find_spec('l3m_fast').origin)"
    assert run(sys.executable, "-c", find, env=env, cwd=tmp_path).stdout.startswith(str(site))

    feed = ROOT / "examples/feed.jsonl"
    done = run(site / "bin/l3m", "cluster", feed, "--model", "news", env=env, cwd=tmp_path)
    clusters = [json.loads(line)["cluster"] for line in done.stdout.splitlines()]
    assert len(clusters) == len(feed.read_text("utf-8").splitlines())
    assert 10 < len(set(clusters)) < len(clusters) / 2
    assert "compiling" in done.stderr.lower()
    assert set(site.rglob("*")) == before
