import bz2
import gzip
import lzma

import polars as pl
import pytest
import zstandard

from stream_miner.config import load_config
from stream_miner.errors import InputError
from stream_miner.inputs.logs import read_logs
from stream_miner.inputs.tally import Tally
from stream_miner.tracks.reasons import Reason
from tests.inputs.test_messages import rows
from tests.support import real_data

CLEAN = "id,time,lat,lon\n007,2024-01-01T08:00:00Z,41.5,-8.25\n7,2024-01-01T08:00:10Z,41.75,-8.5\n"
ROWS = [("007", 1_704_096_000_000, 41.5, -8.25, ""), ("7", 1_704_096_010_000, 41.75, -8.5, "")]
TABLE = pl.read_csv(CLEAN.encode(), schema_overrides={"id": pl.String})


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **tables):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        tally = Tally()
        points = read_logs([tmp_path / name], load_config(tables), tally)
        assert tally.rows == len(points) + tally.rejected.total()
        return rows(points), tally

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        "Fleet export, January\n\n" + CLEAN.replace("\n7", "\n\n,,,\n7"),
        CLEAN.replace("id,time,lat,lon", '"Vehicle ID",Timestamp,LATITUDE,Longitude'),
        CLEAN.replace("\n", ",\n"),
        "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
    ],
)
def test_a_csv_saved_another_way_reads_the_same(read, text):
    found, tally = read(text)
    assert (found, tally.rejected) == (ROWS, {})


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress), (".zst", zstandard.compress)],
)
def test_every_format_compressed_or_not(read, tmp_path, suffix, compress):
    TABLE.with_columns(pl.col("time").str.to_datetime(time_zone="UTC")).write_parquet(tmp_path / "table")
    contents = {
        ".csv": CLEAN.encode(),
        ".ndjson": TABLE.write_ndjson().encode(),
        ".parquet": (tmp_path / "table").read_bytes(),
    }
    for kind, content in contents.items():
        assert read(compress(content), f"log{kind}{suffix}")[0] == ROWS


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("a,2024-01-01T08:00:05Z,91,0", Reason.bad_position),
        ("a,2024-01-01T08:00:05Z", Reason.bad_position),
        ("a,2024-01-01T08:00:05Z,41,5,-8,25", Reason.malformed),
        ('"a,2024-01-01T08:00:05Z,41,-8', Reason.bad_time),
        (",2024-01-01T08:00:05Z,41,-8", Reason.bad_id),
        ("id,time,lat,lon", Reason.bad_time),
        ("7,1970-01-01T00:00:00Z,41,-8", Reason.stray_time),
        ("7,2004-05-17T08:00:00Z,41,-8", Reason.stray_time),
        ("7,2099-01-01T00:00:00Z,41,-8", Reason.future),
    ],
)
def test_a_bad_row_is_counted_and_the_rest_are_kept(read, line, reason):
    found, tally = read(CLEAN.replace("\n7,", f"\n{line}\n7,"))
    assert (found, tally.rejected) == (ROWS, {reason: 1})


def test_two_stray_quotes_swallow_no_row_but_a_note_may_have_two_lines(read):
    found, tally = read(CLEAN.replace("\n007", '\n"a,1704096000,41,-8\n007') + 'b",1704096000,91,-8\n')
    assert (found, tally.rejected.total()) == (ROWS, 2)
    found, tally = read(CLEAN.replace("lon\n", "lon,note\n").replace("-8.25", '-8.25,"one, and\ntwo"'))
    assert (found, tally.rejected) == (ROWS, {})


def test_ids_that_are_not_utf_8_stay_distinct(read):
    found, _ = read(CLEAN.replace("007", "é").replace("\n7", "\nè").encode("latin-1"))
    assert [row[0] for row in found] == ["\\xe9", "\\xe8"]


def test_a_rejection_says_which_line(read):
    assert "log.csv line 5" in read(f"Title\n{CLEAN}a,noon,41,-8\n")[1].explain(Reason.bad_time)
    assert "log.ndjson line 4" in read(TABLE.write_ndjson() + "\n{bad\n", "log.ndjson")[1].explain(Reason.malformed)


@pytest.mark.parametrize("order", [1, -1])
def test_local_times_across_a_clock_change_lose_and_double_no_hour(read, order):
    times = ["00:10", "00:50", "01:10", "01:30", "01:50", "01:10", "01:30", "01:50", "02:10", "02:30"]
    lines = [f"a,2023-10-29 {time}:00,41,{number + 1}" for number, time in enumerate(times)][::order]
    found, _ = read("\n".join(["id,time,lat,lon", *lines]), timezone="Europe/Lisbon")
    assert [row[3] for row in found] == list(range(1, 11))
    assert found[-1][1] - found[0][1] == (3 * 60 + 20) * 60_000


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "log.csv", "the file is empty"),
        ("id,time,lat,lon\n", "log.csv", "no usable point"),
        (CLEAN.replace("lat", "north"), "log.csv", "no column is the lat; set `input.lat`"),
        (CLEAN.replace("id,", "vehicle,mmsi,"), "log.csv", "could be 'vehicle' or 'mmsi'; set `input.id`"),
        ("id,time,lat,lon\na,1704096000,116.4,39.9\n", "log.csv", "look swapped"),
        ("id,time,y,x\na,1704096000,4555000,532000\n", "log.csv", "look like metres"),
        ("a,1704096000,41,-8\n", "log.csv", "there is no header"),
        ("id,vehicle,time,lat,lon\n1,a,1,41,-8\n2,a,2,41,-8\n", "log.csv", 'set `input.id = "vehicle"`'),
        ("id,time,lat,lon\na,noon,41,-8\n", "log.csv", "bad_time"),
        (CLEAN.encode("utf-16"), "log.csv", "not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "log.csv.gz", "cannot be read"),
        (CLEAN, "log.parquet", "cannot be read"),
    ],
)
def test_an_unusable_file_gets_its_cause(read, content, name, message):
    with pytest.raises(InputError) as caught:
        read(content, name)
    assert message in str(caught.value)


def test_the_porto_layout(read):
    header = "TRIP_ID,TAXI_ID,TIMESTAMP,POLYLINE\n"
    text = header + 't1,9,1000,"[[-8.5,41.5], [-8.25,41.25]]"\nt2,9,2000,[]\nt3,9,3000,"[[1,"\n'
    found, tally = read(text)
    assert found == [("9", 1_000_000, 41.5, -8.5, "t1"), ("9", 1_015_000, 41.25, -8.25, "t1")]
    assert tally.rejected == {Reason.empty_trip: 1, Reason.malformed: 1}


def test_all_of_porto_is_read():
    tally = Tally()
    points = read_logs([real_data("porto/porto_7733_trips.csv.gz")], load_config(), tally)
    assert (len(points), tally.rejected) == (374_163, {Reason.empty_trip: 32})
