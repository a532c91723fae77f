"""Imports point inward, and the manual's configurations and links are real."""

import ast
import re
import tomllib

import pytest

from stream_miner.config import Config
from tests.support import PAGES, ROOT

INWARD = [
    "cli",
    "api",
    "web",
    "kafka",
    "advice",
    "simulate",
    "inputs",
    "engine",
    "outputs",
    "miners",
    "query",
    "spaces",
    "tracks",
]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]


@pytest.mark.parametrize("package", INWARD)
def test_imports_point_inward(package):
    for path in (ROOT / "stream_miner" / package).rglob("*.py"):
        for parts in (name.split(".") for name in imports_of(path)):
            assert parts[0] not in ("faust", "aiokafka") or package == "kafka", path
            assert parts[:2] not in [["stream_miner", outer] for outer in INWARD[: INWARD.index(package)]], path
            if parts[:2] == ["stream_miner", "miners"] and path.parent.parent.name == "miners":
                assert parts[2] not in {"routes", "groups", "sequences"} - {path.parent.name}, path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_configurations_load_and_its_links_lead_somewhere(page):
    text = page.read_text()
    for block in re.findall(r"```toml\n(.*?)```", text, re.S):
        assert Config.of(tomllib.loads(block)).miners
    for target in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / target).exists(), target
