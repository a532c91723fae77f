import bz2
import gzip
import lzma
from compression import zstd

import polars as pl
import pytest

from stream_miner.errors import InputError
from stream_miner.model.reasons import Reason
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from tests.read.logs import CLEAN, ROWS, TABLE, read_paths, write
from tests.support import route_config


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
        CLEAN.replace(",", "|").rstrip(),
        CLEAN.replace(",", " "),
        TABLE.write_csv(quote_style="always").replace(",", ", ").replace('\n"7', '\n "7'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'Report "January, 2024\nlat and lon are in degrees\n' + CLEAN,
        CLEAN.replace("id,time,lat,lon", "Device,Time (UTC),Latitude (°),Longitude [deg]"),
        CLEAN.replace("41.5", '"41,5"').replace("41.75", "41°45'N").replace("-8.25", "8.25 W").replace("-8.5", "−8.5"),
        CLEAN.replace("lon", "lon,E/W").replace("-8.25", "8.25,W").replace("-8.5", "8.5,W"),
        CLEAN.replace("lon", "lon,*,^a$,a,a,,c1"),
        "id,time,WKT\n007,1704096000,POINT (-8.25 41.5)\n7,1704096010000,SRID=4326;POINT Z(-8.5 41.75 3)\n",
        "id,date,time,lat,lon\n007,2024-01-01,8:00,41.5,-8.25\n7,2024-01-01 00:00:00,08:00:10,41.75,-8.5\n",
        "id,date,time,lat,lon\n007,20240101,080000,41.5,-8.25\n7,20240101,080010,41.75,-8.5\n",
        CLEAN.replace("id,", "date,id,").replace("\n0", "\n2023-12-31,0").replace("\n7", "\n2023-12-31,7"),
        "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
    ],
)
def test_a_csv_saved_another_way_reads_the_same(read, text):
    found, tally = read(text)
    assert (found, tally.rejected) == (ROWS, {})


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress), (".zst", zstd.compress)],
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
        ("a,2024-01-01T08:00:05Z,0,0", Reason.bad_position),
        ("a,2024-01-01T08:00:05Z,41,181", Reason.bad_position),
        ("a,2024-01-01T08:00:05Z,NaN,-8", Reason.bad_position),
        ("a,2024-01-01T08:00:05Z,null,-8", Reason.bad_position),
        ("a,2024-02-30T08:00:05Z,41,-8", Reason.bad_time),
        ("a" * 257 + ",2024-01-01T08:00:05Z,41,-8", Reason.too_large),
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
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "log.csv.gz", "cannot be read"),
        ("id,time,lat,lon\na,03/04/2024 08:00,41,-8\n", "log.csv", "'03/04/2024 08:00'; set `input.time_format`"),
        ("id,time,lat,lon\na,24/03/13 08:00,41,-8\n", "log.csv", "set `input.time_format`"),
        ("id,time,lat,lon\na,13/04/2024 8:00,41,-8\na,04/14/2024 8:00,41,-8\n", "log.csv", "has the day first and"),
        ("id,time,lat,lon\na,45292.3333,41,-8\n", "log.csv", '`input.time_format = "spreadsheet"`'),
        ("id,time,lat,lon\na,20240101,41,-8\n", "log.csv", "no time of day"),
        ("id,date,time,lat,lon\na,2024-01-01,800,41,-8\n", "log.csv", "write them as 08:00:15"),
        ("id,time,lat,lon\na,1.7041E+12,41,-8\n", "log.csv", "a spreadsheet has rounded it"),
        ("imei,time,lat,lon\n3.5978E+14,1704096000,41,-8\n", "log.csv", "a spreadsheet has rounded it"),
        (
            "id,time,lat,lon\n" + "".join(f"{n},{1704096000 + n},41,-8\n" for n in range(60)),
            "log.csv",
            "number the rows",
        ),
        ("id,time,lat,lon\n" + "".join(f"a,{n},-{80 + n % 14},35\n" for n in range(200)), "log.csv", "look swapped"),
        ("a,2024-01-01 08:00:00,41.5,-8.25\n", "log.csv", "set `input.columns`"),
        ("id,time,lat,lon" + ",x" * 1000, "log.csv", "the limit is 1,000"),
        (CLEAN, "log.parquet", "cannot be read"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_unusable_file_gets_its_cause(read, content, name, message):
    with pytest.raises(InputError) as caught:
        read(content, name)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "time",
    [
        *("2024-03-14T13:05:00Z", "2024-03-14t13:05:00z", "2024-03-14 14:05:00+01", "2024-03-14T09:05-0400"),
        *("2024-03-14 13:05:00 UTC", "2024-03-14 13:05:00.0000000", "2024/3/14 13:05", '"2024-03-14 13:05:00,0"'),
        *("14/03/2024 13:05:00", "3/14/2024 1:05 PM", "3/14/24 13:05", "14.03.24 13.05.00", "14-Mar-2024 13:05:00"),
        *('"March 14, 2024, 1:05:00 pm"', '"Thu, 14 Mar 2024 13:05:00 GMT"', "14 March 2024 13:05"),
        *("20240314T130500Z", "20240314 130500", "20240314130500", "202403141305"),
        *("1710421500", "1710421500.0", "1710421500000", "1710421500000000", "1710421500000000000", " 1710421500 "),
    ],
)
def test_a_time_is_read_in_any_usual_spelling_alone_or_among_others(read, time):
    assert read(f"id,time,lat,lon\na,{time},41,-8\n")[0][0][1] == 1_710_421_500_000
    found, _ = read(f"id,time,lat,lon\nb,2024-03-14T13:05:00.000Z,41,-8\na,{time},41,-8\n")
    assert [row[1] for row in found] == [1_710_421_500_000] * 2


@pytest.mark.parametrize(
    ("time", "time_format"),
    [
        ("03/04/2024 08:00", "day-first"),
        ("04/03/2024 08:00", "month-first"),
        ("24/04/03 08:00", "%y/%m/%d %H:%M"),
        ("2404030800", "%y%m%d%H%M"),
        ("45385.33333", "spreadsheet"),
        ("20240403080000", None),
    ],
)
def test_time_format_settles_a_local_time(read, time, time_format):
    found, _ = read(f"id,time,lat,lon\na,{time},41,-8\n", timezone="Europe/Lisbon", input={"time_format": time_format})
    assert found[0][1] == 1_712_127_600_000  # 07:00 UTC on 3 April


def test_a_column_named_utc_ignores_the_timezone(read):
    assert read(CLEAN.replace("time", "time_utc").replace("Z", ""), timezone="Asia/Tokyo")[0] == ROWS


def test_a_later_file_settles_day_and_month_unless_the_files_disagree(tmp_path):
    def log(date, separator):
        return f"id,time,lat,lon\na,{date} 08:00,41,-8\n".replace(",", separator)

    write(tmp_path, {"1.csv": log("03/04/2024", ","), "2.csv": log("13/04/2024", ";")})
    assert read_paths(tmp_path)[0][0][1] == 1_712_131_200_000
    with pytest.raises(InputError, match=r"1.csv: nothing says which is the day"):
        read_paths(write(tmp_path, {"3.csv": log("04/14/2024", "|")}))


@pytest.mark.parametrize("text", [CLEAN, CLEAN.partition("\n")[2], CLEAN.replace(",", ";").replace(".", ",")[16:]])
def test_columns_stands_for_a_header(read, text):
    assert read(text, input={"columns": ["id", "time", "lat", "lon"]})[0] == ROWS
    with pytest.raises(InputError, match="names 5 columns"):
        read(text, input={"columns": ["id", "time", "", "lat", "lon"]})


@pytest.mark.parametrize("text", ["id,index,lat,lon\na,0,1,1\nb,0,2,2\na,1,3,3\n", "id,lat,lon\na,1,1\nb,2,2\na,3,3\n"])
def test_interval_gives_a_clock_to_a_log_with_none(read, text):
    found, _ = read(text, input={"interval": "30s"})
    assert [(name, time_ms - 946_684_800_000) for name, time_ms, *_ in found] == [("a", 0), ("b", 0), ("a", 30_000)]


def test_an_id_that_numbers_the_rows_of_tracks_gives_way_in_each_file(tmp_path):
    text = "id,latitude,longitude,track_id,time\n1,41,-8,{0},1704096000\n2,41,-8,{0},1704096010\n"
    found, tally = read_paths(write(tmp_path, {"a.csv": text.format("x"), "b.csv": text.format("y")}))
    assert [row[0] for row in found] == ["x", "y", "x", "y"]
    assert "id 'track_id'" in min(tally.columns)


def test_another_crs(read):
    text = "id,time,easting,northing\na,1704096000,500000,4649776.22\na,1704096010,0,0\n"
    found, tally = read(text, input={"crs": "EPSG:32629"})
    assert (found[0][2:4], tally.rejected) == (pytest.approx((42, -9)), {Reason.bad_position: 1})
    assert "UTM zone 29N" in min(tally.columns)
    with pytest.raises(InputError, match="look like degrees"):
        read(CLEAN, input={"crs": "EPSG:32629"})


def test_another_encoding(read):
    assert read(CLEAN.replace(",", "\t").encode("utf-16"), input={"encoding": "utf-16"})[0] == ROWS
    assert read(CLEAN.replace("007", "é").encode("cp1252"), input={"encoding": "cp1252"})[0][0][0] == "é"


@pytest.mark.parametrize(
    "setting",
    [{"crs": "EPSG:0"}, {"encoding": "hex"}, {"time_format": "dd/mm"}, {"time_format": "%H"}, {"interval": 5}],
)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(InputError, match=f"input.{min(setting)}"):
        load_config({"input": setting})


def test_valid_device_time_and_the_prime_meridian(read):
    text = "id,time,device_time,lat,lon,valid\na,1000,1000,51.5,0,true\na,1000,1060,51.5,0,\na,1100,,51.5,0,FALSE\n"
    found, tally = read(text)
    assert ([row[1] for row in found], tally.rejected) == ([1_000_000, 1_060_000], {Reason.invalid: 1})


def test_a_row_with_only_a_note_is_counted_and_lines_are_counted_past_a_long_note(read):
    _, tally = read(CLEAN.replace("lon", "lon,note").replace("-8.5", '-8.5,"two\nlines"') + ",,,,checked\n")
    assert "log.csv line 5" in tally.explain(Reason.bad_id)


def test_attributes_are_those_that_miners_read(tmp_path):
    path = (
        write(tmp_path, {"log.csv": CLEAN.replace("lon", "lon,Mode,seats").replace("5\n", "5,bus,31.0\n")}) / "log.csv"
    )
    config = load_config({"miners": {"m": {"kind": "route", "split_by": "mode"}}})
    assert list(read_logs([path], config, Tally()).attributes) == ["mode"]
    assert read_logs([path], route_config(split_by="seats"), Tally()).attributes["seats"].tolist() == ["31", "31"]
    with pytest.raises(InputError, match="no point has the attribute 'fleet'"):
        read_paths(path, miners={"m": {"kind": "route", "split_by": "fleet"}})


def test_an_endless_line_is_refused(read):
    with pytest.raises(InputError, match="a line is longer than 16 MiB"):
        read(zstd.compress(CLEAN.encode() + b"a" * (40 << 20)), "log.csv.zst")


@pytest.mark.parametrize("behind_s", [1024 * 7 * 86_400, 2048 * 7 * 86_400, 1_704_096_000])
def test_a_tracker_whose_clock_is_wrong_for_a_whole_trip_harms_nothing(behind_s, tmp_path):
    times_s = [1_704_096_000 + 10 * step for step in range(5)]
    last_year = [time_s - 365 * 86_400 for time_s in times_s]
    lines = [f"a,{time_s},41,-8" for time_s in last_year + times_s] + [
        f"b,{time_s - behind_s},41,-8" for time_s in times_s
    ]
    (tmp_path / "log.csv").write_text("\n".join(["id,time,lat,lon", *lines]))
    points = read_logs([tmp_path / "log.csv"], load_config(), tally := Tally())
    assert ((points.time_ms // 1000).tolist(), tally.rejected) == (last_year + times_s, {Reason.stray_time: 5})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.csv": CLEAN, "b.csv": "Bus,Zeit,Breite,Laenge\nb,2024-03-14 08:00:00,41.1,-8.6\n"},
            "b.csv: line 1: no column",
        ),
        ({"a.csv": CLEAN + CLEAN.replace("lat,lon", "lon,lat")}, "is a header with its columns in another order"),
        ({"a.csv": "id,time,lat,lon\na,240314080000,41,-8\na,240314080030,41,-8\n"}, "set `input.time_format`"),
    ],
)
def test_a_log_that_would_be_passed_over_or_misread_is_refused(files, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_logs([write(tmp_path, files)], load_config(), Tally())


def test_a_hemisphere_in_a_columns_name_gives_the_sign(tmp_path):
    folder = write(tmp_path, {"a.csv": "id,time,Latitude (°S),Longitude (W)\na,1704096000,33.4,70.6\n"})
    points = read_logs([folder], load_config(), Tally())
    assert (points.lat.tolist(), points.lon.tolist()) == ([-33.4], [-70.6])
