"""The manual's configurations and links are real."""

import re
import tomllib

import pytest

from stream_miner.settings import read_settings
from tests.support import PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_configurations_load_and_its_links_lead_somewhere(page):
    text = page.read_text()
    for block in re.findall(r"```toml\n(.*?)```", text, re.S):
        assert read_settings(tomllib.loads(block)).miners
    for target in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / target).exists(), target
