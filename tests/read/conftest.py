import pytest

from tests.read.logs import reader


@pytest.fixture
def read(tmp_path):
    return reader(tmp_path)
