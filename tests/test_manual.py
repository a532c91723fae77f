"""Runs the commands and the Python in the manual, page by page, as a reader would."""

import os
import re
import shlex
import signal
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from subprocess import DEVNULL
from threading import Thread

import pytest

from benchmarks.common import DATA
from benchmarks.messages import fixes, gtfs_feed
from tests.kafka.conftest import broker, java
from tests.kafka.service import Process
from tests.support import PAGES, ROOT, command, real_data, run

__all__ = ["broker", "java"]

SIGNS_OF_LIFE = {"worker": "working on", "map": "The map is at", "demo": "The map is at", "feed": "new fixes"}


def blocks(page):
    return re.findall(r"```(sh|toml|python)\n(.*?)```", page.read_text(), re.S)


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    path = tmp_path_factory.mktemp("manual") / "trips.csv"
    assert run("simulate", "--out", path, "--vehicles", 100, "--duration", "1h").returncode == 0
    return path


@pytest.fixture
def feed_url(tmp_path):
    (tmp_path / "feed.pb").write_bytes(gtfs_feed(fixes(3)).SerializeToString())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/feed.pb"
        server.shutdown()


def follow(words, running, folder):
    """A command that runs until it is stopped is left running, once it has said that it works."""
    is_endless = words[0] in (*SIGNS_OF_LIFE, "subscribe") or "--speed" in words
    if not is_endless or {"--out", "--no-follow", "--once"} & set(words):
        result = run(*words)
        assert result.returncode == 0, result.stderr
        assert not re.search(r": 0 patterns", result.stderr), result.stderr
        return
    log = folder / f"{len(running)}.log"
    with log.open("wb") as file:
        running.append(Process(command(*words), stdout=file, stderr=file, stdin=DEVNULL))
    sign, deadline_s = SIGNS_OF_LIFE.get(words[0], '"event"' * (words[0] == "subscribe")), time.monotonic() + 240
    while sign not in log.read_text():
        assert all(process.poll() is None for process in running) and time.monotonic() < deadline_s, log.read_text()
        time.sleep(0.2)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if {kind for kind, _ in blocks(page)} - {"toml"}], ids=lambda page: page.name
)
def test_a_pages_commands_work(page, broker, trips, feed_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAM_MINER_KAFKA__BOOTSTRAP_SERVERS", broker.address)
    monkeypatch.setenv("STREAM_MINER_NAME", page.stem.lower())
    (tmp_path / "trips.csv").write_bytes(trips.read_bytes())
    if page.stem == "recipes":
        real_data("porto")
        (tmp_path / "data").symlink_to(DATA)
    if page.stem == "feeds":
        follow(["topics", "create"], [], tmp_path)
    running = []
    try:
        for kind, text in blocks(page):
            if kind == "python":
                exec(text, {})
            elif kind == "toml" and (name := re.match(r"# (\S+\.toml)", text)):
                (tmp_path / name[1]).write_text(text)
            for program, *words in filter(
                None, (shlex.split(line, True) for line in text.splitlines() if kind == "sh")
            ):
                if program == "stream-miner":
                    follow([feed_url if word.startswith("https://") else word for word in words], running, tmp_path)
                elif program == "make":
                    assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
                else:
                    assert program in (".", "export"), f"nothing runs {program}"
    finally:
        for process in reversed(running):
            os.kill(process.pid, signal.SIGTERM)
            assert process.wait(30) in (0, 130)
