"""Trips, supporters and episodes beside the plain commands, and trips beside MovingPandas.

`python -m benchmarks.exports [small] [large] [peer]`. Each command is a new process, from a CSV file to GeoParquet.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import stream_miner
from benchmarks.common import PORTO, cost_of, print_table, read, repeated, target, timed
from stream_miner.config.notation import as_toml
from stream_miner.run.core import Run
from stream_miner.run.sources import LogSource
from stream_miner.write.formats import file_sink
from stream_miner.write.logs import write_log

COPIES = {"small": 1, "large": 8}
NOISE_M, SEED = 3, 1
PEER_POINTS = 30_000
PORTO_UTM = 32629
"""MovingPandas measures a little faster in metres than in degrees."""

CLEANING = """
import pathlib, sys
from stream_miner import load_config
from stream_miner.run import core, sources
core.Run(sources.LogSource([pathlib.Path(sys.argv[1])]), load_config()).clean()
"""
"""What every command does first. It stands in for a plain `trips`."""
ROUTES = {"kind": "route", "tolerance": "60m", "min_support": "5%"}
JOURNEYS = {"kind": "sequence", "places": "h3:7", "visit": "trip_ends", "min_support": "1%"}


def run(log, miner, command, *options):
    config = log.with_name("config.toml")
    config.write_text(as_toml({"window": {"slide": "5min"}, "miners": {"m": miner}}))
    return cost_of("-m", "stream_miner", command, log, "--config", config, *options)


def trips(log):
    """Each of these three gives the costs without and with the export, and its rows."""
    out = log.with_name("trips.parquet")
    costs = cost_of("-c", CLEANING, log), cost_of("-m", "stream_miner", "trips", log, "--out", out)
    rows = pl.read_parquet(out, columns=["trip"])
    assert rows["trip"].is_unique().all()
    return *costs, len(rows)


def supporters(log):
    """It joins the file of `trips`."""
    out, export = log.with_name("routes.parquet"), log.with_name("supporters.parquet")
    plain = log, ROUTES, "mine", "--out", out
    costs = run(*plain), run(*plain, "--supporters", export)
    names = pl.read_parquet(log.with_name("trips.parquet"), columns=["trip"])
    rows = pl.read_parquet(export, columns=["id", "trip"]).join(names, on="trip")
    assert dict(rows["id"].value_counts().rows()) == dict(pl.read_parquet(out, columns=["id", "support"]).rows())
    return *costs, len(rows)


def episodes(log):
    out, export = log.with_name("events.ndjson"), log.with_name("episodes.parquet")
    plain = log, JOURNEYS, "replay", "--out", out
    costs = run(*plain), run(*plain, "--episodes", export)
    rows, events = pl.read_parquet(export, columns=["reason"]), out.read_bytes()
    assert len(rows) == events.count(b'"event":"appeared"')
    assert (rows["reason"] != "end_of_log").sum() == events.count(b'"event":"ended"')
    return *costs, len(rows)


EXPORTS = {"`trips`": trips, "`mine --supporters`": supporters, "`replay --episodes`": episodes}


def beside_the_plain_commands(points, sizes, folder):
    write_log([points[:20_000]], log := folder / "log.csv")
    for job, miner in ((stream_miner.mine, ROUTES), (stream_miner.replay, JOURNEYS)):
        list(job(log, {"miners": {"m": miner}}))  # so that no timed process compiles a kernel
    table = []
    for size in sizes:
        fleet = repeated(points, COPIES[size], NOISE_M, SEED)
        write_log([fleet], log)
        for name, export in EXPORTS.items():
            plain, cost, rows = export(log)
            assert rows
            cells = [f"{each.cpu_s:.1f} s, {each.peak_mb:,.0f} MB" for each in (plain, cost)]
            table.append([name, f"{len(fleet):,}", f"{rows:,}", *cells, f"{cost.cpu_s / plain.cpu_s:.2f}×"])
    header = ["Export", "Points", "Rows", "Plain command", "With the export", "Ratio"]
    print_table("CPU time and peak memory, with start-up", header, table)


def our_trips(log, out):
    Run(LogSource([log]), stream_miner.load_config(), [file_sink(out)]).trips()


def their_trips(log, out):
    """It does no cleaning, and leaves out the trips of one point."""
    import geopandas
    import movingpandas
    import pandas

    rows = pandas.read_csv(log, dtype={"id": str, "trip": str}, parse_dates=["time"])
    frame = geopandas.GeoDataFrame(rows, geometry=geopandas.points_from_xy(rows["lon"], rows["lat"]), crs=4326)
    collection = movingpandas.TrajectoryCollection(frame.to_crs(PORTO_UTM), "trip", obj_id_col="id", t="time")
    collection.to_traj_gdf().to_crs(4326).to_parquet(out)


def beside_movingpandas(points, folder):
    """In this process, so that neither is charged for its imports."""
    log, ours, theirs = folder / "log.csv", folder / "ours.parquet", folder / "theirs.parquet"
    for count in (500, PEER_POINTS):  # the first round warms both up
        write_log([points[:count]], log)
        ours_s, theirs_s = timed(our_trips, log, ours)[0], timed(their_trips, log, theirs, repeats=1)[0]
    found = pl.read_parquet(ours, columns=["trip_id", "length_m"])
    expected = pl.read_parquet(theirs, columns=["trip", "length"])
    both = found.join(expected, left_on="trip_id", right_on="trip")
    agreeing = np.isclose(both["length_m"], both["length"], rtol=0.001, atol=0.1).sum()
    assert agreeing > 0.9 * len(expected)  # the others have a jump, which only we leave out
    target("Trips: against MovingPandas", theirs_s / ours_s, at_least=20)
    table = [
        [name, f"{len(rows):,}", f"{seconds:.2f} s", f"{seconds / ours_s:.0f}×"]
        for name, rows, seconds in (("stream-miner", found, ours_s), ("MovingPandas", expected, theirs_s))
    ]
    title = f"The trips of {PEER_POINTS:,} points; {agreeing:,} have the same length in both, to 0.1%"
    print_table(title, ["", "Trips", "Time", "Ratio"], table)


def main(parts):
    warnings.simplefilter("ignore")
    points = read(PORTO)
    with tempfile.TemporaryDirectory() as folder:
        if sizes := [size for size in COPIES if size in parts]:
            beside_the_plain_commands(points, sizes, Path(folder))
        if "peer" in parts:
            beside_movingpandas(points, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:] or [*COPIES, "peer"])
