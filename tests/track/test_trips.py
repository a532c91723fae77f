import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.config.top_level import TripSettings
from stream_miner.model.geodesy import geocentric
from stream_miner.model.points import FOREVER_MS, NO_POINTS, NO_TRIP
from stream_miner.model.reasons import Reason
from stream_miner.model.texts import text_key
from stream_miner.track.trips import Tracks, cut_trips, trip_key
from tests.support import GEOD, T0_MS, drive, fix, points_of

FAR_M = 600_000


def seconds(times_ms):
    return ((np.asarray(times_ms) - T0_MS) // 1000).tolist()


def cut(fixes, tracks=None, now_s=None):
    now_ms = FOREVER_MS if now_s is None else T0_MS + 1000 * now_s
    return cut_trips(
        tracks or Tracks(), points_of(fixes, sort=False) if fixes else NO_POINTS, TripSettings(), 0, now_ms
    )


def trips(result):
    """Each trip's times in seconds, and each rejected time's reason."""
    rows = result.fixes.rows
    keys = dict.fromkeys(rows["trip"][rows["trip"] != NO_TRIP].tolist())
    rejected = dict(zip(seconds(result.rejected.time_ms), map(Reason, result.reasons), strict=True))
    return [seconds(rows["time_ms"][rows["trip"] == key]) for key in keys], rejected


def along(*east_m):
    return [fix("a", 10 * step, east) for step, east in enumerate(east_m)]


@pytest.mark.parametrize(
    ("fixes", "expected", "rejected"),
    [
        (along(0, 100, FAR_M, 300), [[0, 10, 30]], [20]),
        (along(FAR_M, 100, 200, 300), [[10, 20, 30]], [0]),
        (along(0, FAR_M, 200, 300), [[0, 20, 30]], [10]),
        (along(0, 100, 200, FAR_M), [[0, 10, 20]], [30]),
        (along(0, 100, FAR_M, -FAR_M, 400), [[0, 10, 40]], [20, 30]),
        (along(0, 100, FAR_M, FAR_M + 100), [[0, 10], [20, 30]], []),
        (along(0), [[0]], []),
    ],
    ids=["between", "first", "second", "last", "two", "persists", "alone"],
)
def test_jumps(fixes, expected, rejected):
    assert trips(cut(fixes)) == (expected, dict.fromkeys(rejected, Reason.too_fast))


def test_a_silence_or_a_new_trip_id_cuts():
    assert trips(cut(drive("a", 0, fixes=2) + drive("a", 86_400, fixes=2)))[0] == [[0, 10], [86_400, 86_410]]
    assert trips(cut([fix("a", 10 * n, 100 * n, trip="xxyy"[n]) for n in range(4)]))[0] == [[0, 10], [20, 30]]


def test_a_spike_that_a_wrong_clock_could_not_make_is_rejected_at_any_rate():
    fixes = [fix("a", n, 10 * n, 300 * (n == 3)) for n in range(6)]
    assert trips(cut(fixes)) == ([[0, 1, 2, 4, 5]], {3: Reason.too_fast})


def starts_s(result):
    return sorted(set(seconds(result.fixes.rows["trip_start_ms"])))


@pytest.mark.parametrize(
    ("later_s", "north_m", "trip", "expected"),
    [(100, FAR_M, "t", [0]), (3600, 0, "t", [0]), (86_400, 0, "t", [0, 86_400]), (3600, 0, "", [0, 3600])],
    ids=["jump", "tunnel", "next day", "no name"],
)
def test_a_named_trip_goes_on_in_a_new_piece(later_s, north_m, trip, expected):
    result = cut(drive("a", 0, trip=trip) + drive("a", later_s, north_m, trip=trip))
    assert (len(trips(result)[0]), starts_s(result)) == (2, expected)


def test_objects_in_a_pause_are_forgotten_before_the_limit_is_passed():
    settings, tracks = TripSettings(max_objects=2), Tracks()
    for hour in range(4):
        start_ms = T0_MS + hour * 3_600_000
        result = cut_trips(tracks, points_of(drive(str(hour), 3600 * hour, trip="t")), settings, start_ms, FOREVER_MS)
        tracks = result.tracks
        assert (len(result.fixes), len(tracks.last) <= 2) == (10, True)


def test_ids_are_text():
    assert len(trips(cut(drive("7", 0) + drive("007", 0)))[0]) == 2


@given(st.randoms())
def test_the_same_one_of_two_positions_is_kept_in_any_order(random):
    fixes = [*along(0, 100, 200), fix("a", 10, 100, 30), fix("a", 10, 100, -FAR_M), *along(0, 100, 200)]
    random.shuffle(fixes)
    result = cut(fixes)
    assert result.fixes.points.lat.tolist() == [row[2] for row in along(0, 100, 200)]
    assert sorted(map(Reason, result.reasons)) == [Reason.duplicate] * 4 + [Reason.too_fast]


def test_a_first_fix_is_held_until_the_next_confirms_it_or_the_gap_passes():
    first = cut(along(0), now_s=60)
    assert (len(first.fixes), len(first.tracks.held)) == (0, 1)
    assert trips(cut([fix("a", 70, 100)], first.tracks, now_s=120))[0] == [[0, 70]]
    assert trips(cut([], first.tracks, now_s=900))[0] == []
    assert trips(cut([], first.tracks, now_s=960))[0] == [[0]]


def test_a_fix_older_than_its_objects_last_is_late():
    assert trips(cut([fix("a", 5, 50)], cut(along(0, 100)).tracks)) == ([], {5: Reason.late})


def parked(trip=""):
    """The stay is within 50 m of its second fix, but not of its first."""
    stay = [fix("a", 60 + 60 * n, east, trip=trip) for n, east in enumerate([460, 500, *[540, 470] * 10])]
    return [fix("a", 0, 0, trip=trip), *stay, fix("a", 1380, 900, trip=trip), fix("a", 1440, 1500, trip=trip)]


def test_a_long_stay_ends_a_trip_and_leaving_starts_one():
    result = cut(parked())
    assert trips(result) == ([list(range(0, 1081, 60)), [1380, 1440]], {})
    assert len(result.fixes) == len(parked())


def test_a_stay_does_not_end_a_named_trip():
    assert len(trips(cut(parked("t")))[0]) == 1


def test_slide_by_slide_gives_the_same_trips_as_all_at_once():
    tracks, rows = Tracks(), []
    for row in parked():
        result = cut([row], tracks, now_s=seconds(row[1]) + 1)
        tracks = result.tracks
        rows += result.fixes.rows.tolist()
    assert rows == cut(parked()).fixes.rows.tolist()


@given(st.floats(-90, 90), st.floats(-180, 180), st.floats(0, 360), st.floats(1, 900_000))
def test_distances_are_right_to_a_thousandth(lat, lon, bearing, distance_m):
    to_lon, to_lat, _ = GEOD.fwd(lon, lat, bearing, distance_m)
    positions = np.array(geocentric(np.array([lat, to_lat]), np.array([lon, to_lon])))
    assert np.linalg.norm(np.diff(positions)) == pytest.approx(distance_m, rel=1e-3)


def test_the_hashes_in_checkpoints_never_change():
    assert (text_key("taxi-7"), trip_key(text_key("taxi-7"), T0_MS)) == (6514005476537960154, 8414132304177878693)
