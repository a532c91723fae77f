"""Discovered stays and places, beside trackintel and MovingPandas: `python -m benchmarks.places [--quick]`.

Each goes from the same CSV file of clean points to a table of stays. No silence ends a stay, as in MovingPandas.

- trackintel has the same definition of a stay: fixes within `STILL_M` of the first, for `MIN_STAY`. It counts the time
  up to the first fix outside, so its stays are cut back to their last fix inside; that step is not timed. Its places
  are DBSCAN clusters, which join any chain of stays that are `STILL_M` apart.
- MovingPandas asks that the fixes fit in a diameter, here twice `STILL_M`. That is the nearest that it comes, so its
  stays are compared by overlap. It finds no places, and its time has none.
"""

import sys
import tempfile
import warnings
from datetime import timedelta
from pathlib import Path

import polars as pl

from benchmarks.common import DATA, print_table, read, target, timed
from benchmarks.memberships import tdrive_rows
from benchmarks.sequences import cleaned, tdrive_points
from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.miners.sequences.answer import answer
from stream_miner.plan import load_config

STILL_M, MIN_STAY = 100, timedelta(minutes=5)
NO_SILENCE = timedelta(days=1000)
DISCOVER = {"kind": "sequence", "places": "discover"}
STAYS = {"still_within": f"{STILL_M}m", "leave_after": "0s", "max_silence": f"{NO_SILENCE.days}d"}
AS_THE_PEERS = {
    "trips": {"gap": f"{NO_SILENCE.days}d"},
    "miners": {"m": {**DISCOVER, **STAYS, "query": "[]", "max_stops": 1}},
}
CLAIMS = {
    "Stays with the same start and end as trackintel's": 0.98,
    "Returns to a place that trackintel also finds": 0.95,
    "trackintel's returns that are also found": 0.5,
    "Stays that those of MovingPandas cover by half": 0.9,
    "Its stays that are covered by half": 0.5,
}
"""The least agreement. A *return* is a stay at a place where its object has stayed before."""


def gotrack_points(folder):
    """A phone is an object."""
    phones = pl.read_csv(DATA / "gotrack" / "go_track_tracks.csv").select(track_id="id", id="id_android")
    rows = pl.read_csv(DATA / "gotrack" / "go_track_trackspoints.csv").join(phones, "track_id")
    rows.drop("track_id").write_csv(folder / "phones.csv")
    return read(folder / "phones.csv")


def write_clean(points, path):
    """The peers do no cleaning. Returns the number of rows."""
    points = cleaned(points, load_config(AS_THE_PEERS)).points
    rows = pl.DataFrame({"id": points.id.texts.tolist(), "time": points.time_ms, "lat": points.lat, "lon": points.lon})
    rows.cast({"time": pl.Datetime("ms")}).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return len(rows)


def stay_table(ids, starts, ends, places=None):
    import pandas

    seconds = [[time.timestamp() for time in pandas.to_datetime(list(times), utc=True)] for times in (starts, ends)]
    table = pl.DataFrame({"id": list(map(str, ids)), "start_s": seconds[0], "end_s": seconds[1]})
    return table if places is None else table.with_columns(place=pl.Series(list(map(str, places))))


def with_stream_miner(path):
    """The seconds, and the stays. This is the work of the `query` command, and includes cleaning."""

    def job():
        config = load_config(AS_THE_PEERS)
        return answer(cleaned(read(path), config), config.miners["m"], config.resources, config.trips.gap_ms).stops

    job()  # loads the kernels
    seconds, stops = timed(job)
    columns = ([stop["properties"][name] for stop in stops] for name in ("member", "ts", "tf", "place"))
    return seconds, stay_table(*columns)


def frame_of(path):
    import geopandas
    import pandas

    rows = pandas.read_csv(path)
    columns = {"user_id": rows["id"], "tracked_at": pandas.to_datetime(rows["time"], utc=True)}
    return geopandas.GeoDataFrame(columns, geometry=geopandas.points_from_xy(rows["lon"], rows["lat"]), crs=4326)


def with_trackintel(path):
    """Short stays are dropped before they are clustered, which also saves it time."""
    import trackintel

    def find():
        limits = {"time_threshold": MIN_STAY.seconds / 60, "gap_threshold": NO_SILENCE.total_seconds() / 60}
        fixes = trackintel.Positionfixes(frame_of(path))
        return fixes.generate_staypoints(dist_threshold=STILL_M, include_last=True, **limits)

    stays_s, (fixes, stays) = timed(find, repeats=1)
    stays["finished_at"] = fixes.groupby("staypoint_id")["tracked_at"].max()
    stays = trackintel.Staypoints(stays[stays["finished_at"] - stays["started_at"] >= MIN_STAY])
    places_s, (stays, _) = timed(lambda: stays.generate_locations(epsilon=STILL_M, agg_level="dataset"), repeats=1)
    table = stay_table(*(stays[name] for name in ("user_id", "started_at", "finished_at", "location_id")))
    centres = stays.geometry.to_crs(stays.estimate_utm_crs())
    return stays_s + places_s, table.with_columns(x=centres.x.to_numpy(), y=centres.y.to_numpy())


def with_movingpandas(path):
    """In a projection, which spares it geodesic distances."""
    import movingpandas

    def find():
        frame = frame_of(path)
        trajectories = movingpandas.TrajectoryCollection(
            frame.to_crs(frame.estimate_utm_crs()), "user_id", t="tracked_at"
        )
        return movingpandas.TrajectoryStopDetector(trajectories).get_stop_time_ranges(2 * STILL_M, MIN_STAY)

    seconds, stops = timed(find, repeats=1)
    return seconds, stay_table(*zip(*((stop.traj_id, stop.t_0, stop.t_n) for stop in stops), strict=True))


def overlapped(stays, others):
    """The share of the stays that are at least half covered by the others."""
    common_s = pl.min_horizontal("end_s", "end_s_right") - pl.max_horizontal("start_s", "start_s_right")
    covered = stays.join(others, "id").group_by("id", "start_s", "end_s").agg(common_s=common_s.clip(0).sum())
    return len(covered.filter(2 * pl.col("common_s") >= pl.col("end_s") - pl.col("start_s"))) / len(stays)


def returns(stays, *places):
    """How many stays are at a place where their object has been before, by all of these columns at once."""
    return len(stays) - stays.n_unique(["id", *places])


def widest_m(stays, place):
    """The greatest distance between two stays at one place, by trackintel's centres."""
    pairs = stays.select(place, "x", "y").join(stays.select(place, "x", "y"), place)
    return pairs.select(
        ((pl.col("x") - pl.col("x_right")) ** 2 + (pl.col("y") - pl.col("y_right")) ** 2).sqrt().max()
    ).item()


def compare(name, points, folder):
    """Returns the rows for the table of times, and a column for the table of agreement."""
    count = write_clean(points, path := folder / "clean.csv")
    results = {
        "stream-miner": with_stream_miner(path),
        "trackintel": with_trackintel(path),
        "MovingPandas": with_movingpandas(path),
    }
    (ours_s, ours), (trackintel_s, trackintel), (movingpandas_s, movingpandas) = results.values()
    ratio = min(trackintel_s, movingpandas_s) / ours_s
    target(f"Stays and places, {name}: against the faster of trackintel and MovingPandas", ratio, at_least=20)

    same = ours.join(trackintel, ["id", "start_s", "end_s"])
    common_returns = returns(same, "place", "place_right")
    shares = (
        len(same) / max(len(ours), len(trackintel)),
        common_returns / returns(same, "place"),
        common_returns / returns(same, "place_right"),
        overlapped(ours, movingpandas),
        overlapped(movingpandas, ours),
    )
    for (claim, least), share in zip(CLAIMS.items(), shares, strict=True):
        assert share >= least, f"{name}: {claim}: {share:.1%}"
    widest = [f"{widest_m(same, column):,.0f} m" for column in ("place", "place_right")]

    times = []
    for tool, (seconds, stays) in results.items():
        places = f"{stays['place'].n_unique():,}" if "place" in stays.columns else ""
        times.append(
            [name, f"{count:,}", tool, f"{len(stays):,}", places, f"{seconds:.3g} s", f"{seconds / ours_s:.0f}×"]
        )
    return times, [*(f"{share:.1%}" for share in shares), *widest]


def beside_the_peers(rows, taxis):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = compare("Go!Track", gotrack_points(folder), folder)
        large = compare("T-Drive", tdrive_points(rows.filter(pl.col("taxi") <= taxis)), folder)
    header = ["Log", "Points", "", "Stays", "Places", "Time", "Ratio"]
    print_table("From a file to stays and places (target: at least 20×)", header, small[0] + large[0])
    labels = [*CLAIMS, "The widest place", "trackintel's widest place"]
    print_table("Agreement", ["", "Go!Track", "T-Drive"], zip(labels, small[1], large[1], strict=True))


def growth(rows, taxis):
    """The whole miner, with days as members, on a fleet and on a tenth of it."""
    miner = {**DISCOVER, "member": "day", "min_support": 2}
    config = load_config({"window": {"size": "12h", "slide": "10min"}, "miners": {"m": miner}})
    jobs = {
        "mine": lambda points: len(mine_points(points, config).events),
        "replay": lambda points: sum(len(slide.events) for slide in replay_points(points, config)),
    }
    fleet = rows.filter(pl.col("taxi") <= taxis)
    small, large = tdrive_points(fleet.filter(pl.col("taxi") % 10 == 0)), tdrive_points(fleet)
    table = []
    for name, job in jobs.items():
        job(small)
        (small_s, _), (large_s, events) = timed(job, small), timed(job, large, repeats=1)
        target(f"Discovered places, {name}: time for ten times the taxis", large_s / small_s, at_most=12)
        table.append([name, f"{small_s:.2f} s", f"{large_s:.2f} s", f"{large_s / small_s:.1f}×", f"{events:,}"])
    header = ["", f"{len(small):,} points", f"{len(large):,} points", "Ratio", "Events of the larger"]
    print_table("Ten times the taxis (target: at most 12×)", header, table)


def main(is_quick):
    warnings.simplefilter("ignore")
    rows = tdrive_rows()
    beside_the_peers(rows, taxis=100 if is_quick else 300)
    growth(rows, taxis=1000 if is_quick else rows["taxi"].max())


if __name__ == "__main__":
    main("--quick" in sys.argv)
