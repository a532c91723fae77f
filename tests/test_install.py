"""The product as others get it: installed outside the checkout, in a folder that it cannot write to."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import orjson
import pytest

from benchmarks.common import PORTO
from tests.support import PAPER, ROOT, named


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files as they are now, committed or not, as a git repository."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    shutil.copytree(ROOT / "stream_miner", folder / "stream_miner", ignore=shutil.ignore_patterns("__pycache__"))
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "--message=All"]):
        call("git", *words, cwd=folder)
    return folder


def install(source, home):
    """Into a new environment that borrows only the dependencies of this one. Returns its command and its caches."""
    call(sys.executable, "-m", "venv", "--clear", "--without-pip", home / "venv")
    packages = Path(sysconfig.get_path("purelib", vars={"base": home / "venv"}))
    options = ["--no-deps", "--no-compile", "--no-build-isolation", "--ignore-installed"]
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    call(home / "venv" / "bin" / "python", "-m", "pip", "install", *options, source, cwd=home)
    caches = {path.parent / "__pycache__" for path in (packages / "stream_miner").rglob("*.py")}
    for cache in caches:
        cache.touch()  # permissions would not stop root, but a file in the folder's place does
    return home / "venv" / "bin" / "stream-miner", {cache: cache.relative_to(packages) for cache in caches}


def borrow_kernels(caches):
    """Those that the other tests have compiled, which saves minutes."""
    for cache, name in caches.items():
        cache.unlink()
        cache.mkdir()
        for kernel in (ROOT / name).glob("*.nbc"):
            shutil.copy(kernel, cache)


def test_a_wheel_and_a_git_url_run_the_demo_and_a_replay_and_compile_once(repository, tmp_path):
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=repository)
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "NUMBA_CACHE_DIR")}
    options = {
        "cwd": tmp_path,
        "env": {**environment, "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")},
    }
    (tmp_path / "slides.toml").write_text('[window]\nsize = "2h"\nslide = "30min"')
    notices, events = [], []
    for source in (next(tmp_path.glob("*.whl")), f"git+{repository.as_uri()}"):
        command, caches = install(source, tmp_path)
        notices.append("Compiling" in call(command, "simulate", "--vehicles", 20, "--out", "log.csv", **options).stderr)
        borrow_kernels(caches)
        call(command, "demo", "--out", "demo.html", **options)
        replay = call(command, "replay", PORTO if PORTO.exists() else PAPER, "--config", "slides.toml", **options)
        assert "maplibregl" in (tmp_path / "demo.html").read_text()
        events.append(list(map(orjson.loads, replay.stdout.splitlines())))
    assert notices == [True, False]
    assert named(events[0], "appeared" if PORTO.exists() else "slide")
    assert events[0] == events[1]
