"""`feed`, against HTTP servers on loopback and the real broker."""

import asyncio
import gzip
import signal
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmarks.messages import START_MS, fixes, gtfs_feed
from deploy.kafka.broker import free_port
from stream_miner.config.inputs import InputSettings
from stream_miner.errors import InputError
from stream_miner.kafka.client.messages import PLAIN_KEY
from stream_miner.kafka.feeder import SeenFixes
from stream_miner.read.messages import poller as polling
from stream_miner.read.messages.decoder import MAX_MESSAGE_BYTES, MessageDecoder
from stream_miner.read.messages.poller import Address, PollError, back_off_s
from tests.support import run

SECRET = "s3cr3t-t0ken"
FLEET = fixes(12)
BODY = gtfs_feed(FLEET).SerializeToString()


@pytest.fixture
def serve():
    """Makes a server that gives each (status, headers, body) in turn, and the last one from then on."""
    servers = []

    def make(*answers):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, body = answers[min(len(server.requests), len(answers) - 1)]
                server.requests.append((self.path, self.headers, time.monotonic()))
                self.send_response(status, f"about {self.path}")
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)
                time.sleep(headers.get("X-Stall", 0))

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield make
    for server in servers:
        server.shutdown()
        server.server_close()


def fetch(url, times=1):
    async def ask():
        async with polling.polling(Address(url, [f"X-Key: {SECRET}"])) as poller:
            return [await poller.fetch() for _ in range(times)]

    return asyncio.run(ask())


def failure(url):
    with pytest.raises(PollError) as caught:
        fetch(f"{url}/{SECRET}?key={SECRET}")
    assert SECRET not in str(caught.value)
    return caught.value


def test_an_unchanged_feed_is_not_sent_again(serve):
    server = serve((200, {"ETag": '"1"', "Last-Modified": formatdate(0, usegmt=True)}, BODY), (304, {}, b""))
    assert fetch(server.url, 3) == [BODY, None, None]
    asked = [(headers["If-None-Match"], headers["If-Modified-Since"]) for _, headers, _ in server.requests]
    assert asked == [(None, None), *[('"1"', "Thu, 01 Jan 1970 00:00:00 GMT")] * 2]


def test_secrets_follow_a_redirect_only_on_their_own_server(serve):
    other = serve((200, {}, BODY))
    own = serve((301, {"Location": "/moved", "Set-Cookie": "a=b"}, b""), (307, {"Location": f"{other.url}/x?y=1"}, b""))
    assert fetch(own.url.replace("//", f"//ann:{SECRET}@") + f"/?key={SECRET}") == [BODY]
    assert [(headers["X-Key"], "Authorization" in headers) for _, headers, _ in own.requests] == [(SECRET, True)] * 2
    [(path, headers, _)] = other.requests
    assert path == "/x?y=1" and not {"X-Key", "Authorization", "Cookie", "Referer"} & set(headers)


@pytest.mark.parametrize("rest", [f"/?key={SECRET}", f"/login?next=%2F%3Fkey%3D{SECRET}"])
def test_a_redirect_that_would_carry_the_key_to_another_server_is_refused(serve, rest):
    other = serve((200, {}, BODY))
    assert "another host" in str(failure(serve((302, {"Location": other.url + rest}, b"")).url))
    assert other.requests == []


@pytest.mark.parametrize(
    ("answer", "said", "lasting"),
    [
        ((401, {}, SECRET.encode()), "HTTP 401 Unauthorized; check the key", True),
        ((429, {}, b""), "HTTP 429", False),
        ((503, {}, b""), "HTTP 503", False),
        ((302, {"Location": "/again"}, b""), "more than 5 times", True),
        ((302, {"Location": "file:feed.pb"}, b""), "not http(s)", True),
        ((200, {"Content-Length": 10_000}, BODY), "cannot be read", False),
        ((200, {"Content-Encoding": "gzip"}, BODY), "cannot be read", False),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(MAX_MESSAGE_BYTES + 1))), "over 16 MiB", True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_explained_without_the_secrets(serve, answer, said, lasting):
    error = failure(serve(answer).url)
    assert (said in str(error), error.lasting) == (True, lasting), error


def test_a_server_that_is_down_stalls_or_lacks_tls(serve, monkeypatch):
    assert str(failure(f"http://127.0.0.1:{free_port()}")) == "cannot connect: Connection refused"
    stalling = serve((200, {"Content-Length": 10_000, "X-Stall": 1}, BODY))
    assert "TLS" in str(failure(stalling.url.replace("http", "https")))
    monkeypatch.setattr(polling, "TIMEOUT_S", 0.2)
    assert "no whole answer" in str(failure(stalling.url))


def test_the_wait_doubles_to_a_cap_and_obeys_retry_after(serve):
    for failures, longest_s in [(1, 20), (2, 40), (3, 80), (5, 300), (10_000, 300)]:
        assert 0.75 * longest_s <= back_off_s(10, failures, PollError("")) <= longest_s
    for header, wait_s in [("900", 900), (formatdate(time.time() + 900, usegmt=True), 900), ("9" * 20, 3600)]:
        error = failure(serve((503, {"Retry-After": header}, b"")).url)
        assert back_off_s(10, 1, error) == pytest.approx(wait_s, abs=30)


@pytest.mark.parametrize(
    ("url", "header"),
    [
        *[(url, "A: b") for url in (f"file:{SECRET}", f"ftp://127.0.0.1/{SECRET}", SECRET, f"http://[{SECRET}")],
        *[("http://127.0.0.1", header) for header in (SECRET, f"A: {SECRET}\r\nB: c", f"A B: {SECRET}")],
        (f"http://ann:{SECRET}@127.0.0.1", "authorization: b"),
    ],
)
def test_a_bad_url_or_header_is_refused_without_being_quoted(url, header):
    with pytest.raises(InputError) as caught:
        Address(url, [header])
    assert SECRET not in str(caught.value)


def test_a_header_without_its_quotes_is_not_printed(serve):
    result = run("feed", serve((200, {}, BODY)).url, "--header", "X-Key:", SECRET)
    assert (result.returncode, "quotes" in result.stderr, SECRET in result.stderr) == (2, True, False)


def test_old_fixes_are_forgotten_but_not_one_that_the_feed_repeats():
    seen = SeenFixes(10)
    for time_s in range(1000):
        assert (seen.is_new("moving", time_s), seen.is_new("parked", 0)) == (True, time_s == 0)
    assert seen.is_new("moving", 0)


def test_feed_publishes_each_fix_once_through_failures_and_stops_cleanly(service, serve, monkeypatch):
    moved = [(vehicle, START_MS + 15_000, lat + 0.001, lon) for vehicle, _, lat, lon in FLEET[:5]]
    server = serve(
        (503, {"Retry-After": "1"}, b""),
        (200, {"ETag": '"1"'}, BODY),
        (200, {"ETag": '"page"'}, b"<html>"),
        (403, {}, b""),
        (200, {"ETag": '"2"'}, gtfs_feed(moved + FLEET[5:]).SerializeToString()),
        (200, {"ETag": '"1"'}, BODY),  # a mirror that lags
        (304, {}, b""),
    )
    kafka = service('[input]\nid = "vehicle.id"\nlat = "label"\n[miners.m]\nkind = "route"\nsplit_by = "route_id"\n')
    monkeypatch.setenv("STREAM_MINER_FEED_HEADERS", f"Authorization: Bearer {SECRET}\n")
    feed = kafka.start("feed", f"{server.url}/v?key={SECRET}", "--header", "X-App: me", "--interval", "100ms")
    kafka.wait_for(lambda: len(server.requests) >= 8)
    feed.send_signal(signal.SIGTERM)
    assert feed.wait(30) == 0

    records = kafka.records(kafka.topics.points)
    points, _, rejections = MessageDecoder(kafka.config, InputSettings()).decode([record.value for record in records])
    expected = sorted((str(vehicle), time_ms // 1000 * 1000) for vehicle, time_ms, *_ in FLEET + moved)
    assert (sorted(zip(points.id, points.time_ms.tolist(), strict=True)), rejections) == (expected, [])
    assert set(points.attributes["route_id"]) == {"r1"} and points.lat == pytest.approx(41.15, abs=0.2)
    assert {record.key for record in records} == {PLAIN_KEY}  # so a worker reads them as above, whatever `[input]` says
    assert len({(name, record.partition) for name, record in zip(points.id, records, strict=True)}) == len(FLEET)
    assert len({record.partition for record in records}) > 1

    _, headers, asked_s = zip(*server.requests, strict=True)
    assert asked_s[1] - asked_s[0] >= 1
    assert [each["If-None-Match"] for each in headers[:6]] == [None, None, '"1"', None, None, '"2"']
    assert {(each["Authorization"], each["X-App"]) for each in headers} == {(f"Bearer {SECRET}", "me")}
    said = kafka.log.read_text()
    assert "3 failed: 17 fixes published" in said and "19 repeated" in said, said
    assert SECRET not in said and "Traceback" not in said


def test_one_poll_and_a_feed_that_never_worked(service, serve, monkeypatch):
    kafka = service('[sources.bus]\ntopic = "fed-buses"\n')
    server = serve((200, {}, BODY), (200, {}, b"<html>"), (500, {}, b""))
    monkeypatch.setenv("STREAM_MINER_FEED_URL", f"{server.url}/?key={SECRET}")
    results = [kafka.run("feed", "--source", "bus", *options) for options in (["--once"], [], ["--once"])]
    assert [result.returncode for result in results] == [0, 2, 1]
    assert "--source must name one of the [sources]: bus" in kafka.run("feed").stderr
    assert "not a GTFS-realtime" in results[1].stderr and not any(SECRET in result.stderr for result in results)
    assert len(kafka.records("fed-buses")) == len(FLEET)
