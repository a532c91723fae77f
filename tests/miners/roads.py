"""Lines, and days of traffic along them, for the tests of corridors."""

import tempfile
from pathlib import Path

import numpy as np

from stream_miner.model.points import Points
from stream_miner.model.texts import TextColumn
from stream_miner.plan import load_config
from stream_miner.write.formats import write_events
from tests.support import PORTO, T0_MS, fix, place, points_of

MONDAY_MS = T0_MS - 8 * 3_600_000
HOUR_S, DAY_S = 3600, 86_400


def line_through(corners_m, origin=PORTO):
    return [tuple(round(float(degrees), 7) for degrees in place(*corner, origin)[::-1]) for corner in corners_m]


ROAD = line_through([(0, 0), (2000, 0)])


def write_lines(lines, path):
    geometries = {name: {"type": "LineString", "coordinates": line} for name, line in lines.items()}
    features = [{"type": "Feature", "geometry": one, "properties": {"id": name}} for name, one in geometries.items()]
    write_events(features, path)


def corridor_config(lines=None, tables=None, **miner):
    with tempfile.TemporaryDirectory() as folder:
        write_lines(lines or {"road": ROAD}, path := Path(folder, "lines.geojson"))
        miners = {"c": {"kind": "corridor", "lines": "lines", **miner}}
        usual = {"window": {"slide": "5min"}, "layers": {"lines": {"path": path}}, "miners": miners}
        return load_config(usual | (tables or {}))


def traffic(starts_s, durations_s, fixes=6):
    """Trips from 200 m before `ROAD` to 200 m past it. They enter it at these times after `MONDAY_MS`."""
    starts_s, durations_s = np.broadcast_arrays(starts_s, durations_s)
    east_m = np.linspace(-200, 2200, fixes)
    lat, lon = (np.tile(axis, len(starts_s)) for axis in np.array([place(east, 0) for east in east_m]).T)
    times_ms = MONDAY_MS + np.rint(1000 * (starts_s[:, None] + durations_s[:, None] * east_m / 2000)).astype(np.int64)
    trips = np.repeat(np.arange(len(starts_s)), fixes)
    ids = TextColumn(trips % 97, [f"car-{number}" for number in range(97)])
    names = TextColumn(trips, [f"trip-{number}" for number in range(len(starts_s))])
    operators = {"operator": TextColumn.of(["blue"] * len(trips))}
    return Points(ids, times_ms.ravel(), lat, lon, names, operators)[np.argsort(times_ms.ravel(), kind="stable")]


def standing(entries_s, places_m, leavings_s, name="stood"):
    """Cars with no trip ids, which enter `ROAD` at 10 m/s, stand at these places, and report every two minutes."""
    fixes = []
    for car, (entry_s, place_m, leaving_s) in enumerate(np.broadcast(entries_s, places_m, leavings_s)):
        times_s = [entry_s - 20, entry_s + place_m / 10, leaving_s, leaving_s + (2200 - place_m) / 10]
        for time_s in np.union1d(times_s, np.arange(times_s[1], leaving_s, 120)).tolist():
            east_m = np.interp(time_s, times_s, [-200, place_m, place_m, 2200])
            fixes.append(fix(f"{name}-{car}", round(time_s) - 8 * HOUR_S, east_m))
    return points_of(fixes)


def together(*parts):
    points = Points.join(parts)
    return points[np.argsort(points.time_ms, kind="stable")]


def with_a_van_elsewhere(points):
    """It reports each minute of each hour that has a point, so the feed is not silent then."""
    hours = np.unique((points.time_ms - T0_MS) // 3_600_000).tolist()
    van = [fix("van", HOUR_S * hour + 60 * minute, 0, 9000, "rest") for hour in hours for minute in range(60)]
    return together(points, points_of(van))


def with_a_standstill(days):
    """A car every 4 min. On the last day they all queue from 08:00 to 08:50, and leave as they came."""
    starts_s = mornings(range(days), every_s=240)
    queued = between(starts_s, days - 1, 8, 8.8)
    cars = np.arange(queued.sum())
    queue = standing(starts_s[queued], 1500 - 20 * cars, (days - 1) * DAY_S + 8 * HOUR_S + 3000 + 10 * cars)
    return together(traffic(starts_s[~between(starts_s, days - 1, 8, 8.9)], 200), queue)


def mornings(days, every_s=120):
    """Starts from 07:00 to 10:00 on these days."""
    return np.concatenate([day * DAY_S + np.arange(7 * HOUR_S + 7, 10 * HOUR_S, every_s) for day in days])


def between(starts_s, day, from_hour, to_hour):
    return (starts_s >= day * DAY_S + from_hour * HOUR_S) & (starts_s < day * DAY_S + to_hour * HOUR_S)


def random_days(seed):
    """Some of nine days, each with hours of traffic that may be thin, heavy, slow, or stopped for a time."""
    random = np.random.default_rng(seed)
    first_hour, every_s = random.choice([6, 17, 22]), random.choice([90, 150, 600])
    starts_s, durations_s = [], []
    for day in [[0, 1, 2], [3, 4, 5, 7], [5, 7, 8, 12]][random.integers(3)]:
        for hour in range(first_hour, first_hour + 3):
            rate, pace = random.choice([(1, 1), (1, 1), (1, 1), (0.1, 1), (3, 1), (1, 1.6), (1, 3)])
            count = random.poisson(rate * HOUR_S / every_s)
            starts_s += sorted(day * DAY_S + HOUR_S * random.uniform(hour, hour + 1, count))
            durations_s += list(200 * pace * random.lognormal(0, 0.12, count) * random.choice([1] * 19 + [4], count))
    return traffic(np.array(starts_s), np.array(durations_s), fixes=4)
