"""What only reads or makes topics starts at once: it imports no numba, reads no layer and compiles no query."""

import socket
import subprocess
import sys

import pytest

SETTINGS = """
kafka.bootstrap_servers = "127.0.0.1:{port}"
layers.shops.path = "absent.geojson"
miners.visits = {{kind = "sequence", places = ["shops"], query = "[].[]"}}
"""
SCRIPT = """
import asyncio, sys, stream_miner
from stream_miner.cli.commands import app
try:
    {call}
except stream_miner.ServiceError:
    print("no broker; imported:", *sorted(set(sys.modules) & {{"numba", "polars", "shapely", "lark", "faust"}}))
"""
COMMANDS = ["subscribe", "subscribe --rejected", "topics create", "topics check"]
CALLS = {line: f"app({[*line.split(), '--config', 'c.toml']})" for line in COMMANDS}
CALLS["Python"] = "asyncio.run(anext(stream_miner.subscribe('c.toml')))"


@pytest.mark.parametrize("name", CALLS)
def test_it_gets_as_far_as_the_broker_with_nothing_heavy(name, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        (tmp_path / "c.toml").write_text(SETTINGS.format(port=deaf.getsockname()[1]))
        script = SCRIPT.format(call=CALLS[name])
        printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True, timeout=120)
    assert printed == "no broker; imported:\n"


def test_help_imports_no_library_but_the_parser():
    script = "import sys, stream_miner.cli.commands; print(*{'numpy', 'pydantic', 'asyncio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
