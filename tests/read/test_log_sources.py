import gzip
import io
import sys
from compression import zstd
from pathlib import Path

import pytest

from stream_miner.errors import InputError
from stream_miner.model.reasons import Reason
from stream_miner.plan import load_config
from stream_miner.read.logs import log_files, open_logs
from stream_miner.read.tally import Tally
from tests.read.logs import CLEAN, RECORDS, ROWS, TABLE, parquet, read_paths, tarred, write, zipped

FILES = {
    "a/first.CSV.gz": gzip.compress(CLEAN[: CLEAN.index("\n7")].encode()),
    "b/second.json": RECORDS[1:],
    "b/.hidden.csv": CLEAN,
    "README.md": "# Logs",
    "notes.txt": "Collected in January.",
    "stands.csv": "id,name,lat,lon\n1,Station,41.5,-8.5\n",
}
LONG = CLEAN + "".join(f"a,{1_704_096_020 + number},41,-8.{number}\n" for number in range(20_000))


def test_a_folder_gives_its_logs_and_says_what_it_skipped(tmp_path):
    found, tally = read_paths(write(tmp_path, FILES))
    assert found == ROWS
    assert sorted(Path(name).name for name in tally.skipped) == ["README.md", "notes.txt", "stands.csv"]
    assert len(tally.skipped) == 3


@pytest.mark.parametrize("broken", [CLEAN.replace("time", "when"), CLEAN.replace("lat", "north"), CLEAN[16:]])
def test_a_broken_log_in_a_folder_is_not_skipped(tmp_path, broken):
    with pytest.raises(InputError, match=r"c\.csv"):
        read_paths(write(tmp_path, {**FILES, "c.csv": broken}))


def test_globs_and_a_file_named_twice(tmp_path):
    write(tmp_path, {**FILES, "[x].csv": CLEAN})
    paths = [tmp_path / "**" / "*.gz", tmp_path / "b", tmp_path / "a" / ".." / "b" / "second.json"]
    assert log_files(paths) == [tmp_path / "a/first.CSV.gz", tmp_path / "b/second.json"]
    assert read_paths(*paths)[0] == read_paths(tmp_path / "[x].csv")[0] == ROWS
    for path, message in [("*.tsv", "no file matches"), ("c.csv", "No such file"), ("notes.txt", "no column is")]:
        with pytest.raises(InputError, match=message):
            read_paths(tmp_path / path)


@pytest.mark.parametrize(
    "archive",
    [
        zipped(FILES),
        *(tarred(FILES, compression) for compression in ("", "gz", "bz2", "xz")),
        zstd.compress(tarred(FILES)),
        tarred({"inner.zip": zipped({"log.parquet": parquet(TABLE)})}),
        zipped({"../outside.csv": CLEAN}),
    ],
    ids=range(8),
)
def test_an_archive_is_read_where_it_lies(read, tmp_path, archive):
    assert read(archive, "deep/logs")[0] == ROWS
    assert [path.name for path in tmp_path.rglob("*")] == ["deep", "logs"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tarred({"a.csv": CLEAN, "b.csv": CLEAN})[:1024], "cut short"),
        (tarred({"a.csv": CLEAN})[:1024] + b"x" * 1024, "damaged"),
        (tarred({"a.csv": LONG}, "gz")[:-4], "cannot be read"),
        (zstd.compress(LONG.encode())[:-50], "cannot be read"),
        (zipped({"a.csv": CLEAN})[:-9], "cannot be read"),
        (zipped({"[Content_Types].xml": "<a/>"}), "save it as CSV"),
        (zipped({"README.md": "# Logs"}), "no file is a log"),
        (zipped({"a.csv": CLEAN.replace("time", "when")}), "logs/a.csv: line 1: no column is the time"),
        (
            zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"d.zip": zipped(FILES)})})})}),
            "more than 4 times",
        ),
    ],
    ids=range(9),
)
def test_an_unusable_archive_gets_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, "logs")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: zipped({"a.csv": data})])
def test_standard_input(monkeypatch, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(LONG.encode() + b"a,noon,41,-8\n"))))
    found, tally = read_paths(Path("-"))
    assert (found[:2], len(found)) == (ROWS, 20_002)
    assert "standard input" in tally.explain(Reason.bad_time)


def test_a_file_may_name_its_object(tmp_path):
    write(tmp_path, {"007.csv": TABLE[:1].drop("id").write_csv(), "7.parquet": parquet(TABLE[1:].drop("id"))})
    assert read_paths(tmp_path, input={"id": "$file"})[0] == ROWS


def test_progress_rises_to_the_size_of_the_files(tmp_path):
    write(tmp_path, {"a.csv": LONG, "b.csv.gz": gzip.compress(LONG.encode())})
    calls = []
    with open_logs([tmp_path], load_config(), Tally(), lambda *call: calls.append(call)):
        total = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert calls == sorted(calls)
    assert calls[0][0] < total
    assert calls[-1] == (total, total)
