"""Reading logs, against polars alone; and replaying a log that is not held in memory.

python -m benchmarks.inputs [SCALE]    # such as 0.1, for a tenth of the points
"""

import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import DATA, cost_of, print_table, read, target, timed
from stream_miner.model.points import FOREVER_MS
from stream_miner.plan import load_config
from stream_miner.track.trips import Tracks, cut_trips

TDRIVE = DATA / "tdrive" / "tdrive_all_taxis_2008-02-04.tar.gz"
POINTS = 3_000_000
VEHICLES = 5000
INTERVAL_S = 10
START_S = 1_704_096_000

CHEAP_MINER = """
[window]
size = "10min"
slide = "5min"

[miners.visits]
kind = "sequence"
places = "h3:6"
visit = "trip_ends"
min_support = 1000
"""


def fleet(points: int) -> Iterator[pl.DataFrame]:
    """Vehicles that circle at about 36 km/h, in time order. More points is the same fleet for longer."""
    random = np.random.default_rng(1)
    ids = pl.Series([f"vehicle-{number}" for number in range(VEHICLES)])
    lat, lon = random.uniform(41.0, 41.3, VEHICLES), random.uniform(-8.8, -8.4, VEHICLES)
    phase, delay_s = random.uniform(0, 2 * np.pi, VEHICLES), np.arange(VEHICLES) * INTERVAL_S // VEHICLES
    for start in range(0, points, 1_000_000):
        step, vehicle = np.divmod(np.arange(start, min(start + 1_000_000, points)), VEHICLES)
        angle = phase[vehicle] + step / 20
        yield pl.DataFrame(
            {
                "id": ids.gather(vehicle),
                "time": pl.Series(1000 * (START_S + INTERVAL_S * step + delay_s[vehicle])).cast(pl.Datetime("ms")),
                "lat": np.round(lat[vehicle] + 0.018 * np.sin(angle), 6),
                "lon": np.round(lon[vehicle] + 0.024 * np.cos(angle), 6),
            }
        )


def tdrive(points: int) -> Iterator[pl.DataFrame]:
    """As it is, one taxi after another, with its duplicates and bad positions."""
    with tarfile.open(TDRIVE) as archive:
        rows = b"".join(archive.extractfile(member).read() for member in archive if member.isfile())
    table = pl.read_csv(b"id,time,lon,lat\n" + rows, try_parse_dates=True)
    yield table if points >= POINTS else table.head(points)


def save(tables: Iterator[pl.DataFrame], path: Path) -> Path:
    if path.suffix == ".parquet":
        pl.concat(tables).write_parquet(path)
        return path
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            table.write_csv(file, include_header=not number, datetime_format="%Y-%m-%d %H:%M:%S")
    return path


def with_polars(path: Path, *order: str) -> pl.DataFrame:
    return (pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, try_parse_dates=True)).sort(order)


def to_trips(path: Path):
    return cut_trips(Tracks(), read(path), load_config().trips, 0, FOREVER_MS)


def reading(folder: Path, points: int) -> None:
    rows = []
    for name, make in {"fleet": fleet, **({"T-Drive": tdrive} if TDRIVE.exists() else {})}.items():
        for suffix in (".csv", ".parquet"):
            path = save(make(points), folder / f"{name}{suffix}")
            to_trips(path)  # compiles, and warms the page cache
            by_object_s, table = timed(with_polars, path, "id", "time")
            by_time_s, read_s, trips_s = (
                timed(with_polars, path, "time")[0],
                timed(read, path)[0],
                timed(to_trips, path)[0],
            )
            seconds = [f"{value:.2f}" for value in (by_object_s, by_time_s, read_s, trips_s)]
            ratios = [f"{trips_s / polars_s:.1f}×" for polars_s in (by_object_s, by_time_s)]
            target(f"{path.name} to cleaned trips: against polars, sorting by time", trips_s / by_time_s, at_most=3)
            target(f"{path.name} to cleaned trips: against polars, by id and time", trips_s / by_object_s, at_most=3)
            rows.append([path.name, f"{len(table):,}", *seconds, *ratios])
            path.unlink()
    header = ["File", "Rows", "polars, sorting by id and time (s)", "polars, by time (s)", "To points (s)"]
    header += ["To cleaned trips (s)", "Against by id and time", "Against by time"]
    print_table("From a file to cleaned trips. The target is at most 3× polars", header, rows)


def replay(log: Path, config: Path) -> tuple[float, float]:
    """The command's seconds, and its peak resident memory in GB."""
    cost = cost_of("-m", "stream_miner", "replay", log, "--config", config, "--out", log.with_suffix(".ndjson"))
    return cost.seconds, cost.peak_mb / 1000


def replaying(folder: Path, points: int) -> None:
    (config := folder / "config.toml").write_text(CHEAP_MINER)
    replay(save(fleet(20 * VEHICLES), folder / "log.csv"), config)  # compiles
    sizes = (points, 10 * points)
    runs = [replay(save(fleet(size), folder / "log.csv"), config) for size in sizes]
    rows = [
        [f"{size:,}", f"{seconds:.1f}", f"{seconds / runs[0][0]:.1f}×", f"{peak_gb:.2f}"]
        for size, (seconds, peak_gb) in zip(sizes, runs, strict=True)
    ]
    target(f"Replay, memory for {sizes[1]:,} points", runs[1][1], at_most=2, unit=" GB")
    target("Replay, time for 10× the points", runs[1][0] / runs[0][0], at_most=12)
    title = "Replaying a CSV log. The targets are under 2 GB, and at most 12× the time for 10× the points"
    print_table(title, ["Points", "Seconds", "Against the first", "Peak memory (GB)"], rows)


def main(scale: float = 1.0) -> None:
    with tempfile.TemporaryDirectory() as folder:
        replaying(Path(folder), round(scale * POINTS))
        reading(Path(folder), round(scale * POINTS))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:2]))
