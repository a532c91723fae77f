"""No output lands on a file that its run reads, and one that cannot be written leaves nothing behind."""

import errno
import os
import resource
import subprocess
from pathlib import Path

import geopandas
import pytest
from typer.testing import CliRunner

from stream_miner.cli.commands import app
from stream_miner.errors import InputError
from stream_miner.web.page import write_report
from stream_miner.write.formats import SINKS, file_sink, write_events
from stream_miner.write.logs import LOG_SUFFIXES, write_log
from stream_miner.write.sink import opened
from stream_miner.write.tables import table_of
from tests.support import PAPER, command, drive, points_of
from tests.web.scenes import new_board

SETTINGS = """
functions = "functions.py"
kafka = {bootstrap_servers = "127.0.0.1:1", tls = true, ca_file = "ca.pem", cert_file = "me.pem", key_file = "me.key"}
layers = {shops.path = "shops.shp", depots.path = "depots.vrt", zones.path = "zones"}
cubes.sales = {path = "sales.csv", dimensions.shop.name = "shop"}
miners = {flows.kind = "flow", visits = {kind = "sequence", places = "h3:8"}}
"""
VIRTUAL = """<OGRVRTDataSource><OGRVRTLayer name="depots">
<SrcDataSource relativeToVRT="1">depots.csv</SrcDataSource>
<GeometryField encoding="PointFromColumns" x="x" y="y"/>
</OGRVRTLayer></OGRVRTDataSource>"""
NAMED_IN_SETTINGS = [
    *("c.toml", "functions.py", "ca.pem", "me.pem", "me.key", "sales.csv"),
    *("shops.shp", "shops.dbf", "shops.prj", "depots.vrt", "depots.csv", "zones/zones.dbf"),
]
OUTPUTS = [
    "mine logs --out x.csv",
    "mine logs --attractiveness x.csv",
    "mine logs --supporters x.csv",
    "trips logs --out x.csv",
    "replay logs --out x.ndjson",
    "replay logs --episodes x.csv",
    "replay logs --attractiveness x.csv",
    "query logs [] --out x.csv",
    "query logs [] --stops x.csv",
    "inspect logs --out x.toml",
    "map logs/day.csv --out x.html",
    "demo --out x.html",
    "subscribe --no-follow --attractiveness x.csv",
    "subscribe --from-beginning --no-follow --episodes x.csv",
    "simulate --out x.csv",
    "simulate --out new.csv --truth x.geojson",
    "simulate --out new.csv --places x.geojson",
    "simulate --out new.csv --places new.geojson --settings x.toml",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("logs", "site/zones"):
        Path(name).mkdir(parents=True)
    Path("logs/day.csv").write_bytes(PAPER.read_bytes())
    texts = {"c.toml": SETTINGS, "sales.csv": "shop\na\n", "depots.vrt": VIRTUAL, "depots.csv": "x,y\n1,2\n"}
    for name, text in (dict.fromkeys(["functions.py", "ca.pem", "me.pem", "me.key"], "#") | texts).items():
        Path("site", name).write_text(text)
    for name in ("site/shops.shp", "site/zones/zones.shp"):
        geopandas.GeoDataFrame(geometry=geopandas.points_from_xy([1], [2]), crs=4326).to_file(name)
    return tmp_path


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(line):
    before = contents()
    with pytest.raises(InputError, match="one of the logs, layers, settings or outputs"):
        CliRunner().invoke(app, [*line.split(), "--config", "site/c.toml"], catch_exceptions=False)
    assert contents() == before


@pytest.mark.parametrize("line", OUTPUTS)
def test_no_option_may_name_a_link_to_a_file_that_is_read(folder, line):
    output = Path(line.split()[-1])
    for name in [*(f"site/{name}" for name in NAMED_IN_SETTINGS), *["logs/day.csv"] * ("logs" in line)]:
        for link in (output.symlink_to, output.hardlink_to):
            link(name)
            assert_refused(line)
            output.unlink()


@pytest.mark.parametrize("logs", ["logs", "logs/day.csv", "logs/*.csv", "**/d?y.csv", "links", "links/latest.csv"])
@pytest.mark.parametrize("line", ["mine {} --out", "query {} [] --out", "query {} [] --stops"])
def test_a_log_is_safe_however_it_was_named(folder, logs, line):
    Path("links").mkdir()
    Path("links/latest.csv").symlink_to("../logs/day.csv")
    assert_refused(f"{line.format(logs)} links/../logs/day.csv")


def test_roads_are_safe_and_two_outputs_may_not_be_one_file(folder):
    Path("roads.vrt").write_text(VIRTUAL.replace("depots.csv", "logs/day.csv"))
    assert_refused("simulate --roads roads.vrt --out logs/day.csv")
    assert_refused("mine logs --out new.csv --attractiveness logs/../new.csv")
    assert_refused("mine logs --out new.csv --supporters logs/../new.csv")
    assert_refused("replay logs --out new.ndjson --episodes logs/../new.ndjson")


def test_a_new_file_beside_a_layer_is_no_sidecar(folder):
    arguments = ["mine", "logs", "--config", "site/c.toml", "--out", "site/shops.geojson"]
    assert [CliRunner().invoke(app, arguments).exit_code for _ in range(2)] == [0, 0]


def test_standard_output_may_not_add_to_a_log_but_may_be_a_new_file_among_them(folder):
    for name, code in (("logs/day.csv", 2), ("logs/events.ndjson", 0)):
        with Path(name).open("ab") as out:
            assert subprocess.run(command("replay", "logs"), stdout=out, check=False).returncode == code
    assert Path("logs/day.csv").read_bytes() == PAPER.read_bytes()


def test_a_full_standard_output_is_one_line():
    with Path("/dev/full").open("wb") as full:
        result = subprocess.run(command("replay", PAPER), stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (result.returncode, result.stderr.splitlines()[-1]) == (
        1,
        "stream-miner: [Errno 28] No space left on device",
    )
    assert "Traceback" not in result.stderr and "Exception" not in result.stderr


PATTERNS = [
    {
        "id": str(number),
        "geometry": {"type": "Point", "coordinates": [number / 100, 1]},
        "properties": {"miner": miner, "kind": "route"},
    }
    for miner in "ab"
    for number in range(1000)
]


def write_rows(path):
    sink = file_sink(path)
    with opened([sink]):
        sink.take_rows(table_of(PATTERNS, None))


WRITERS = {
    **{f"rows{suffix}": write_rows for suffix in SINKS},
    **{f"patterns{suffix}": lambda path: write_events(PATTERNS, path) for suffix in SINKS},
    **{f"log{suffix}": lambda path: write_log([points_of(drive("a", 0, fixes=500))], path) for suffix in LOG_SUFFIXES},
    "report.html": lambda path: write_report(new_board(), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_wherever_the_room_runs_out_the_error_names_the_file_and_the_older_one_stays(name, tmp_path):
    """A limit on a file's size fails a write as a full disk does, with another number."""
    write, path, limits = WRITERS[name], tmp_path / name, resource.getrlimit(resource.RLIMIT_FSIZE)
    write(path)
    older = path.read_bytes()
    causes = f"({os.strerror(errno.EFBIG)}|No space left on device, or the device has failed)"
    for room in (0, len(older) // 10, len(older) // 2, len(older) - 100):
        with pytest.raises(OSError, match=f"^{path}: cannot be written: {causes}$"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
            try:
                write(path)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], older)
