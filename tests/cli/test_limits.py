"""Input past each stated limit is turned away by a process that the system caps in memory and time."""

import resource

import orjson
import pytest

from stream_miner.simulate import Scenario, Simulation
from stream_miner.write.logs import write_log
from tests.support import run

GOOD = b'{"id":"a","time":1704096000,"lat":41,"lon":-8}\n'
WIDE = orjson.dumps({**orjson.loads(GOOD), **{f"field {number}": 0 for number in range(100_000)}})
FLOOD = b"".join(GOOD.replace(b'"a"', b"%d" % number) for number in range(50_000))
CASES = {
    "size": ("log.ndjson", GOOD + b'{"id":"' + b"x" * (40 << 20) + b'"}\n', "1 too_large"),
    "nesting": ("log.ndjson", GOOD + b"[" * 500_000 + b"\n", "1 malformed"),
    "attributes": ("log.ndjson", GOOD + WIDE + b"\n", "1 too_large"),
    "objects": ("log.ndjson", FLOOD, "49,990 too_many_objects"),
    "line": ("log.csv", b"id,time,lat,lon\n" + b"x" * (40 << 20), "a line is longer than 16 MiB"),
    "columns": ("log.csv", b"a," * 20_000, "the limit is 1,000"),
}


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_within_the_caps(case, tmp_path, monkeypatch):
    name, content, message = CASES[case]
    (tmp_path / name).write_bytes(content)
    monkeypatch.setenv("STREAM_MINER_TRIPS__MAX_OBJECTS", "10")
    for variable in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"):  # each thread's stack counts as memory
        monkeypatch.setenv(variable, "2")
    run("query", tmp_path / name, "[]")  # compiles
    result = run("query", tmp_path / name, "[]", preexec_fn=cap)
    assert (result.returncode in (0, 2), message in result.stderr) == (True, True), result.stderr


def test_mine_fails_if_a_miner_is_overloaded_and_keeps_the_other_patterns(tmp_path):
    log, config, out = tmp_path / "log.csv", tmp_path / "wide.toml", tmp_path / "out.ndjson"
    write_log(Simulation(Scenario(vehicles=300, duration_ms=1_800_000)).batches(), log)
    config.write_text('[miners.wide]\nkind = "convoy"\nspace = "near:5km"\n[miners.close]\nkind = "convoy"\n')
    done = run("mine", log, "--config", config, "--out", out)
    assert done.returncode == 1
    assert "shorten the `near` distance" in done.stderr
    assert '"miner":"close"' in out.read_text()
