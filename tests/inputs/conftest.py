import pytest

from tests.inputs.logs import reader


@pytest.fixture
def read(tmp_path):
    return reader(tmp_path)
