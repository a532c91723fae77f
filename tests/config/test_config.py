import pytest

from stream_miner.errors import InputError
from stream_miner.plan import load_config


def loaded(tmp_path, text):
    (tmp_path / "c.toml").write_text(text, encoding="utf-8")
    return load_config(tmp_path / "c.toml")


def test_the_defaults():
    config = load_config()
    routes = config.miners["routes"]
    assert (config.window.size_ms, config.window.slide_ms, config.trips.gap_ms) == (3_600_000, 60_000, 900_000)
    assert (routes.tolerance_m, routes.merge_m, str(routes.min_support), routes.match) == (50, 100, "2.5%", "path")


def test_the_environment_overrides_one_key(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAM_MINER_KAFKA__BOOTSTRAP_SERVERS", "127.0.0.1:1")
    monkeypatch.setenv("STREAM_MINER_MINERS__BUSY__MIN_SUPPORT", "7")
    config = loaded(tmp_path, '\ufeff[kafka]\npartitions = 2\n[miners.busy]\nkind = "route"\ntolerance = "0.1km"')
    assert (config.kafka.bootstrap_servers, config.kafka.partitions) == ("127.0.0.1:1", 2)
    assert (config.miners["busy"].min_support.of(1000), config.miners["busy"].tolerance_m) == (7, 100)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('nam = "x"', "nam: unknown key; did you mean 'name'?"),
        ('_env_prefix = "x"', "_env_prefix: unknown key"),
        ('[miners.a]\nkind = "route"\ntolerence = "5m"', "miners.a.tolerence: unknown key; did you mean 'tolerance'?"),
        ('[miners.a]\nkind = "route"\ntolerance = 60', "miners.a.tolerance: 60 needs a number and a unit"),
        ('[miners.a]\nkind = "route"\nmin_support = 0.025', "miners.a.min_support: 0.025 must be a whole number"),
        ('[miners.a]\nkind = "route"\nwindow = "1s"', "miners.a.window must be at least window.slide"),
        ('[miners.a]\nkind = "road"', "'route'"),
        ('[miners.a]\nkind = "flow"\ntime = "1min"', "miners.a: a flow has no `time`"),
        ('[miners.a]\nkind = "flow"\nspace = "near:9m"', "`near` needs a swarm or a convoy"),
        ('[miners.a]\nkind = "flow"\nspace = "layer:x"', "there is no table [layers.x]"),
        ('[miners.a]\nkind = "swarm"\nspace = "h3:8"\ntime = "daily:7h"', "must divide its day or week"),
        ('[miners."a/b"]\nkind = "route"', "letters, digits"),
        ('[window]\nsize = "5m"', "window.size: '5m' needs a number and a unit (ms, s, min, h, d)"),
        ('[window]\nslide = "2h"', "window: slide must be at least 1s and at most size"),
        ('[window]\ngap = "2h"', "window.gap: this key belongs in another table"),
        ('[miners.a]\nkind = "convoy"\ndistance = "9m"', "(the keys of 'convoy' are space, time,"),
        ('[miners.a]\nkind = "sequence"\nplaces = "discovered"', 'or write "discover"'),
        ('[miners.a]\nkind = "sequence"\nplaces = "h3:8"\nmax_gap = "5min"', "max_gap: counts the stops"),
        ('[miners.a]\nkind = "encounter"\nbetween = ["A", "B"]', "between: needs two filters"),
        ('timezone = "Lisbon"', "timezone: 'Lisbon' is not an IANA time zone"),
        ("name = ", "not UTF-8 TOML"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_cure(tmp_path, text, message):
    with pytest.raises(InputError, match=r"c\.toml: ") as caught:
        loaded(tmp_path, text)
    assert message in str(caught.value)
