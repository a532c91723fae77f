"""The map on real topics."""

import os
import re
from urllib.request import urlopen

import orjson
import psutil
from playwright.sync_api import expect

from tests.support import drive
from tests.web.browser import browser, tab
from tests.web.scenes import serving_command

__all__ = ["browser", "tab"]


def test_the_demo_runs_through_kafka_and_stops_its_worker(broker):
    environment = {**os.environ, "STREAM_MINER_KAFKA__BOOTSTRAP_SERVERS": broker.address}
    with serving_command("demo", "--kafka", "--speed", 300, env=environment) as (process, url):
        with urlopen(f"{url}messages", timeout=300) as messages:
            assert any(re.search(rb'"item":"pattern"', line) for line in messages)
        (worker,) = psutil.Process(process.pid).children()
    assert (process.returncode, worker.is_running()) == (0, False)


def test_a_late_page_shows_patterns_vehicles_and_rejections(service, request, tmp_path):
    running = service('[miners.busy]\nkind = "route"\nmin_support = 3')
    fixes = sorted((fix for number in range(4) for fix in drive(f"van-{number}", 20 * number)), key=lambda fix: fix[1])
    points = ({"id": name, "time": ms / 1000, "lat": float(lat), "lon": float(lon)} for name, ms, lat, lon, *_ in fixes)
    (tmp_path / "vans.ndjson").write_bytes(b"\n".join(map(orjson.dumps, points)))
    running.start("worker")
    assert running.run("replay", tmp_path / "vans.ndjson", "--to-kafka").returncode == 0
    running.send([b"not a point"])
    running.wait_for(lambda: any(event["properties"].get("support") == 4 for event in running.events()))

    tab = request.getfixturevalue("tab")  # only now, because the steps above use `asyncio.run`
    with serving_command("map", "--config", running.file) as (process, url):
        tab.open(url)
        expect(tab(".pattern .value")).to_have_text(["4"])
        expect(tab("#state")).to_have_text("Live")
        for figure, value in (("fleet", "4"), ("lag", "0"), ("rejected", "1")):
            expect(tab(f"#{figure} dd")).to_have_text(value)
        tab.until(lambda: tab.drawn("patterns-stretch") and tab.drawn("traces"))
        tab.page.close()
    assert process.returncode == 0
