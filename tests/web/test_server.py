import socket
import time
from dataclasses import replace
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import urlsplit

import pytest
from typer.testing import CliRunner

from stream_miner.cli.commands import app
from stream_miner.errors import InputError
from stream_miner.web import server
from stream_miner.web.page import Basemap
from stream_miner.write.formats import write_events
from tests.support import PAPER
from tests.web.scenes import Story, new_board, route


def served(board, port=0):
    return server.serve(board, "127.0.0.1", port, Basemap.of())


def ask(site, path="/", method="GET", **headers):
    connection = HTTPConnection(urlsplit(site.url).netloc, timeout=60)
    connection.request(method, path, headers={"Connection": "close", **headers})
    return connection.getresponse()


def status(*arguments, **headers):
    with ask(*arguments, **headers) as response:
        return response.status


def test_only_its_own_page_may_read_or_pause():
    board = new_board("replay")
    with served(board) as site:
        for method, path in (("GET", "/"), ("GET", "/messages"), ("POST", "/pause")):
            for host in ("other.example", "127.0.0.1.other.example", "["):
                assert status(site, path, method, Host=host) in (400, 403)
            for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
                assert status(site, path, method, Origin=origin) == 403
        assert (status(site, "/pause"), board.running.is_set()) == (405, True)
        assert (status(site, "/pause", "POST", Origin=site.url[:-1]), board.running.is_set()) == (204, False)
        with ask(site, Host="localhost:9000") as response:  # as through an SSH tunnel
            policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "frame-ancestors 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0", "192.0.2.7"])
def test_on_any_address_it_answers_only_to_addresses_and_listed_names(host, monkeypatch):
    class Loopback(socket.socket):
        """It listens on loopback, and tells the server that it has the address that was asked for."""

        def getsockname(self):
            return host, super().getsockname()[1]

    monkeypatch.setattr(server, "listen", lambda *_: Loopback(fileno=socket.create_server(("127.0.0.1", 0)).detach()))
    with server.serve(new_board(), host, 0, Basemap.of(), ["Fleet.example.org", "map"]) as site:
        site = site._replace(url=f"http://127.0.0.1:{urlsplit(site.url).port}/")
        for name in ("localhost", "192.0.2.7:8750", "[2001:db8::1]:80", "fleet.EXAMPLE.org:443", "map", "map."):
            assert status(site, Host=name) == 200
        for name in ("other.example", "a.fleet.example.org", "192.0.2.7.other.example", "localhost.other.example"):
            with ask(site, "/messages", Host=name) as response:
                assert (response.status, b"--allow-host NAME" in response.read()) == (403, True)


@pytest.mark.parametrize("words", [["demo"], ["replay", PAPER, "--map"], ["map", "events.ndjson"]], ids=lambda w: w[0])
def test_each_command_that_serves_passes_its_names_on(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_events(Story()(busy={"a": route(5)}), tmp_path / "events.ndjson")
    options = ["--allow-host", "map", "--allow-host", "*.example.org", "--allow-host", "depot"]
    with pytest.raises(InputError, match=r"--allow-host takes a name .* got '\*.example.org'"):
        CliRunner().invoke(app, [*map(str, words), *options], catch_exceptions=False)


def test_a_live_map_has_nothing_to_pause():
    with served(new_board()) as site:
        assert status(site, "/pause", "POST") == 409


def test_a_port_in_use_is_avoided_unless_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        with served(new_board(), None) as site:
            assert (site.private, urlsplit(site.url).port != port, status(site)) == (True, True, 200)
        with pytest.raises(InputError, match=f"port {port} is in use"), served(new_board(), port):
            pass


def test_a_stalled_reader_holds_up_nobody_and_is_dropped(monkeypatch):
    board, story = new_board(), Story()
    bulky = replace(route(5), properties={**route(5).properties, "padding": "x" * 1_000_000})
    board.show(story(busy={str(number): bulky for number in range(20)}))
    monkeypatch.setattr(server, "STALLED_S", 2.0)
    with served(board) as site, ask(site, "/messages") as stalled, ask(site, "/messages") as reading:
        board.show(story(busy={"news": route(7)}))
        assert any(b"busy/news" in line for line in reading)
        time.sleep(2.5)
        with pytest.raises((ConnectionError, IncompleteRead)):
            stalled.read()
