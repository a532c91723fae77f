import os
import uuid

import pytest

from deploy.kafka.broker import Broker, missing_tools
from tests.kafka.service import Service, write_fleet


@pytest.fixture(scope="session")
def java():
    if advice := missing_tools():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)


@pytest.fixture(scope="session")
def broker(java, tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka"), settings={"log.cleaner.backoff.ms": "200"}) as running:
        yield running


@pytest.fixture
def service(broker, tmp_path):
    """Makes a `Service` with topics of its own from the tables of a configuration."""
    made = []

    def make(tables=""):
        made.append(Service(f"t{uuid.uuid4().hex[:8]}", broker.address, tables, tmp_path))
        return made[-1]

    yield make
    for each in made:
        each.stop()


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """A small fleet of eight equal operators, as points and as a log."""
    path = tmp_path_factory.mktemp("fleet") / "fleet.csv"
    return write_fleet(path), path
