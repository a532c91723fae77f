import orjson
import pyogrio
import pytest
from typer.testing import CliRunner

from stream_miner.cli.commands import app
from stream_miner.engine.logs import mine_points
from stream_miner.errors import InputError
from stream_miner.model.points import Points
from stream_miner.model.reasons import Reason
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from stream_miner.simulate import Scenario, Simulation, simulate
from stream_miner.simulate.faults import FaultyRun
from stream_miner.write.logs import write_log
from tests.simulate.test_roads import grid
from tests.simulate.test_simulation import SMALL, columns
from tests.support import named

AS_SMALL = ["--vehicles", "40", "--duration", "30min", "--city", "4km"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    return CliRunner().invoke(app, ["simulate", *arguments], catch_exceptions=False)


def test_with_no_options_the_default_miners_find_routes_and_convoys(tmp_path):
    assert "Wrote 144,000 points of 200 vehicles" in command("--out", "trips.csv").stderr
    config = load_config()
    found = named(mine_points(read_logs([tmp_path / "trips.csv"], config, Tally()), config).events, "appeared")
    assert {pattern["kind"] for pattern in found} == {"route", "convoy"}


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".ndjson"])
def test_a_log_written_in_batches_reads_back_as_it_was(tmp_path, suffix):
    scenario = Scenario(vehicles=6, duration_ms=60_000, interval_ms=2500, operators=2, city_km=2)
    write_log(Simulation(scenario).batches(50), path := tmp_path / f"fleet{suffix}")
    config = load_config({"miners": {"routes": {"kind": "route", "split_by": "operator"}}})
    read, made = read_logs([path], config, Tally()), simulate(scenario).points
    assert columns(read) == columns(made)
    assert read.attributes["operator"].tolist() == made.attributes["operator"].tolist()


@pytest.mark.parametrize("name", ["fleet.csv", "fleet.parquet", "fleet.ndjson"])
def test_cleaning_undoes_the_faults(tmp_path, name):
    command("--out", name, "--faults", "0.05", *AS_SMALL)
    config, tally, clean = load_config(), Tally(), simulate(SMALL).points
    slide = mine_points(read_logs([tmp_path / name], config, tally), config)
    assert slide.events == mine_points(clean, config).events
    assert tally.rows - len(clean) == tally.rejected.total() + len(slide.rejected) == pytest.approx(360, rel=0.2)
    assert {Reason.bad_id, Reason.bad_position, Reason.future} <= set(tally.rejected)


def test_faults_for_kafka_keep_the_order_of_time():
    run = FaultyRun(Simulation(SMALL), 0.05, in_time_order=True)
    times_ms = Points.join(list(run.batches())).time_ms.tolist()
    assert len(times_ms) > run.count and times_ms == sorted(times_ms)
    assert (times_ms[0], times_ms[-1]) == (run.first_ms, run.last_ms)


def test_the_settings_find_the_truth_from_another_folder(tmp_path):
    (tmp_path / "conf").mkdir()
    files = ["--truth", "truth.geojson", "--places", 'my "places".geojson', "--settings", "conf/fleet.toml"]
    command("--out", "fleet.csv", "--vehicles", "100", *files)
    config = load_config(tmp_path / "conf" / "fleet.toml")
    found = named(mine_points(read_logs([tmp_path / "fleet.csv"], config, Tally()), config).events, "appeared")
    truth = [feature["properties"] for feature in orjson.loads((tmp_path / "truth.geojson").read_bytes())["features"]]
    assert pyogrio.read_info("truth.geojson")["features"] == len(truth)
    for key in ("members", "places"):
        planted = {tuple(pattern[key]) for pattern in truth if key in pattern}
        assert planted and planted <= {tuple(pattern[key]) for pattern in found if key in pattern}


def test_roads_come_from_a_file_or_a_configured_layer(tmp_path):
    features = [{"type": "Feature", "geometry": line.__geo_interface__, "properties": {}} for line in grid().geometries]
    (tmp_path / "streets.geojson").write_bytes(orjson.dumps({"type": "FeatureCollection", "features": features}))
    (tmp_path / "town.toml").write_text('timezone = "Asia/Tokyo"\n[layers.town]\npath = "streets.geojson"')
    size = ["--vehicles", "5", "--duration", "1min"]
    command("--out", "a.csv", "--roads", "streets.geojson", "--start", "2020-05-01T00:00Z", *size)
    command("--out", "b.csv", "--roads", "town", "--config", "town.toml", "--start", "2020-05-01 09:00", *size)
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert abs(read_logs([tmp_path / "a.csv"], load_config(), Tally()).lat - 10.004).max() < 0.005


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "choose one of"),
        ("--out a.xlsx", "must end in"),
        ("--out a.csv --speed 2", "--speed needs --to-kafka"),
        ("--out a.csv --duration 5", "--duration: '5' needs a number and a unit"),
        ("--out a.csv --start soon", "--start: "),
        ("--out a.csv --start 2098-01-01", "in the future"),
        ("--out a.csv --faults 2", "--faults must be"),
        ("--out a.csv --vehicles 1000000 --interval 1s", "7,200,000,000 points"),
        ("--out a.csv --settings a.toml", "--settings needs --places"),
        ("--out a.csv --truth a.geojson --places a.geojson", "choose another name"),
        ("--out a.csv --roads a.geojson --truth a.geojson", "choose another name"),
        ("--out a.csv --roads absent.pbf", "absent.pbf: no such file"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        command(*arguments.split())
    assert not list(tmp_path.iterdir())
