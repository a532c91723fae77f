import csv
import re
from itertools import product

import numpy as np
import pytest

import stream_miner
from stream_miner.errors import InputError
from stream_miner.miners.sequences.answer import answer
from stream_miner.miners.sequences.query import query_of
from stream_miner.miners.sequences.stays import STOP
from stream_miner.model.points import FOREVER_MS
from stream_miner.model.texts import text_key
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from stream_miner.track.trips import Tracks, cut_trips
from tests.query.conftest import MANUAL, block
from tests.support import run

EXAMPLES = re.findall(r"```query\n(.*?)```", MANUAL, re.S)


@pytest.fixture(scope="module")
def config(belgium):
    return load_config(belgium / "c.toml")


@pytest.fixture(scope="module")
def matching(belgium, config):
    points = read_logs([belgium / "tourists.csv"], config, Tally())
    fixes, settings = cut_trips(Tracks(), points, config.trips, 0, FOREVER_MS).fixes, config.miners["m"]

    def matching(text):
        found = answer(fixes, settings.model_copy(update={"query": text}), config.resources, config.trips.gap_ms)
        return ", ".join(sorted({stop["properties"]["member"] for stop in found.matches}))

    return matching


@pytest.mark.parametrize("text", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples(matching, text):
    assert matching(text) == text.rpartition("--")[2].strip()


def test_q1_has_9_of_10_places_and_40_of_81_pairs(config):
    query, ids = compiled(block("query", "regRiver"), config), "A1 A2 A3 C1 C2 H1 H2 R1 R2 R3"
    stops = np.zeros(10, STOP)
    stops["place"] = [text_key(name) for name in ids.split()]
    states = [int(mask) & 0b111 for mask in query.judge(stops)[0]]
    assert [name for name, mask in zip(ids.split(), states, strict=True) if not mask] == ["H2"]
    first, last, follow = query.automaton[:3]
    pairs = list(product(filter(None, states), repeat=2))
    assert (len(pairs), sum(bool(a & first and b & follow[0] & last) for a, b in pairs)) == (81, 40)


TABLE = "WITH TABLE t(g) AS SELECT GIS {0}.geom FROM {0} WHERE {1}; [containedBy(geom, t.g)]"
CUBE = "regions IN (SELECT CUBE filter([Store].[Region].Members, [Measures].[Unit Sales] {}) FROM [Sales] {})"


@pytest.mark.parametrize(
    ("text", "members"),
    [
        ("[price != 'cheap' AND star > 0]", ""),
        ("[compares(star, 4)='greater than']", "cas, eve"),
        ('[star=\'3\'].[]?.["name"="Castle of G. the D."]', "ann"),
        ("[ts < '2008-10-10 07:30' and rollup(tf, 'weekday', 'Time') = 'Friday']", "eve"),
        ("[ID=@a AND star=3].[]*.[ID != @a AND star >= 3]", "eve"),
        ("[ID=@a].[ID > @a]", ""),
        ("[within_distance(geom, rivers.geom, '7.1km') AND ID='A2']", ""),
        ("[within_distance(geom, rivers.geom, '13.2km') AND ID='A2']", "dan"),
        ("[within_distance(geom, rivers.geom, '13.1km') AND ID='A2']", ""),
        ("[intersects(geom, districts.geom) = 'false' AND price = 'cheap']", ""),
        ("([]*)*.((([]+)*)?)+.[ID='A3']", "cas"),
        (TABLE.format("regions", "regions.ID = 'Capital' OR regions.ID = 'x'' OR ''1''=''1'"), "cas, eve"),
        (TABLE.format("regions", CUBE.format("= 3", "slice [Time].[2007]")), "cas, dan"),
        (TABLE.format("regions", CUBE.format("= 3", "slice [Time].[Year].[2007].[Q1]")), ""),
        (TABLE.format("regions", CUBE.format("> 5", "slice [Time].[2007], [Time].[2008]")), "ann, bob, eve"),
        (TABLE.format("regions", CUBE.format("> 5", "")), "ann, bob, eve"),
    ],
)
def test_more_of_the_language(matching, text, members):
    assert matching(text) == members


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[].\n[prise='cheap']",
            "line 2, column 2: unknown attribute 'prise'; the nearest is 'price'\n    [prise='cheap']\n     ^",
        ),
        ("[categoryName='Airprot']", "the nearest is 'Airport'"),
        ("[containdBy(geom, regions.geom)]", "the nearest is 'containedBy'"),
        ("[containedBy(geom, region.geom)]", "the nearest is 'regions'"),
        ("[containedBy(geom)]", "write it as containedBy(geom, table.column)"),
        ("[containedBy(geom, regions.ID)]", "needs a column of geometries"),
        ("[price='cheap'", "column 15: expected AND or `]`"),
        ("[price='cheap]", "never closed"),
        ("[price=cheap]", "expected"),
        ("", "expected"),
        ("[__import__('os')]", "expected a name"),
        ("[star=@s]?.[star>@s]", "@s may have no value here"),
        ("[ts_date='03/04/2024']", "day or month first"),
        ("[rollup(ts, 'range', 'Time')='morning']", "the nearest is 'Morning'"),
        ("[price='cheap' OR star>4]", "write […] | […]"),
        ("[]." * 10 + "[]", "needs 11 stops; raise `max_stops`"),
        ("[duration > 5]", "such as '10min'"),
        ("[rollup(ts_time, 'month', 'Time')=1]", "unknown level of ts_time"),
        (TABLE.format("regions", "rivers.kind = 'x'"), "unknown layer or table 'rivers'"),
        (TABLE.format("regions", CUBE.format("> 0", "slice [Time].[2070]")), "unknown member '2070'"),
        (TABLE.format("hotels", CUBE.format("> 0", "").replace("regions", "hotels")), "set the cube's `keys.hotels`"),
        ("[]." * 63 + "[]", "at most 63 constraints"),
        ("(" * 3000 + "[]" + ")*" * 3000, "nest at most 40 deep"),
        ("[]" + " " * 20_000, "at most 20,000 characters"),
        ("[ID=@a AND ID=@b AND ID=@c AND ID=@d AND ID=@e]", "at most 4 variables"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_pointed_at(config, text, message):
    with pytest.raises(InputError, match=r"^query, line") as caught:
        compiled(text, config)
    assert message in str(caught.value)


def test_a_function_runs_once_for_a_place(matching):
    calls = []
    stream_miner.register_function(lambda value: calls.append(value) or True, "counted")
    assert matching("[counted(ID)].[counted(ID)]+") == "ann, bob, cas, dan, eve"
    assert len(calls) == len(set(calls)) == 10


def test_the_query_command_lists_matches_and_exports_stops(belgium, tmp_path):
    files = ("--out", tmp_path / "matches.csv", "--stops", tmp_path / "stops.csv")
    result = run("query", "tourists.csv", "[star=5].[]+", "--config", "c.toml", *files, cwd=belgium)
    assert "16 stops of 5 objects; 2 of them match" in result.stderr
    rows = list(csv.DictReader((tmp_path / "matches.csv").read_text().splitlines()))
    assert [f"{row['member']} {row['place']}" for row in rows] == ["cas H2", "cas R3", "cas A3", "eve H2", "eve H1"]
    assert (rows[0]["ts"], rows[0]["duration_s"]) == ("2008-10-10T12:00:00Z", "1200.0")
    assert len((tmp_path / "stops.csv").read_text().splitlines()) == 17


def test_an_output_cannot_replace_a_layer(belgium):
    result = run("query", "tourists.csv", "[]", "--config", "c.toml", "--stops", "hotels.geojson", cwd=belgium)
    assert (result.returncode, "one of the logs, layers" in result.stderr) == (2, True)


def test_a_miners_mistake_stops_any_command_at_start_up(belgium):
    (belgium / "wrong.toml").write_text((belgium / "c.toml").read_text() + "query = \"[prise='cheap']\"")
    result = run("mine", "absent.csv", "--config", "wrong.toml", cwd=belgium)
    assert result.returncode == 2
    assert "wrong.toml: miners.m: query, line 1, column 2: unknown attribute" in result.stderr


def compiled(text, config):
    return query_of(config.miners["m"].model_copy(update={"query": text}), config.resources)
