"""Each patch to Faust or aiokafka, beside the library's code that it replaces or leans on.

When one of these fails after an upgrade, read that code again and adapt the patch, or delete it if the library no
longer needs it. Then take the new digest from the failure. What the patches achieve is tested on the real broker.
"""

import ast
import hashlib
import inspect
import subprocess
import sys
import textwrap
from pkgutil import resolve_name

import pytest

import stream_miner.kafka.runtime.application  # noqa: F401 (it lets Faust's driver be imported)
from tests.support import ROOT

DRIVER = "faust.transport.drivers.aiokafka"
LEANS_ON = {
    "application": {
        "faust:App._new_transport": "803c06c1",
        "faust:App._create_directories": "2ba9fff4",
        "faust:App._producer_flush": "7a493f88",
        "faust.app.base:BootStrategy.kafka_producer": "ca2e4a06",
        "faust:Schema.loads_value": "8c5dd057",
    },
    "batches": {
        "aiokafka.consumer.fetcher:FetchResult": "1d234ebb",
        "aiokafka.consumer.fetcher:PartitionRecords": "ffaf0fc5",
        "aiokafka.consumer.fetcher:Fetcher._proc_fetch_request": "67dcfef6",
    },
    "clients": {
        "aiokafka.client:AIOKafkaClient.coordinator_lookup": "56ec7fd6",
        "aiokafka.producer.sender:Sender._find_coordinator": "ded2a141",
        "aiokafka:AIOKafkaConsumer.stop": "99ac8030",
        "aiokafka.consumer.group_coordinator:GroupCoordinator.fetch_committed_offsets": "8f2984df",
    },
    "fetches": {
        "aiokafka:AIOKafkaConsumer.start": "84c36585",
        "aiokafka.consumer.subscription_state:TopicPartitionState": "ba1c8f34",
        f"{DRIVER}:AIOKafkaConsumerThread._create_worker_consumer": "23bdff27",
        f"{DRIVER}:AIOKafkaConsumerThread._fetch_records": "2f7b103f",
        f"{DRIVER}:AIOKafkaConsumerThread.on_thread_stop": "5a7298cc",
        f"{DRIVER}:Consumer._new_consumer_thread": "877e2653",
        f"{DRIVER}:Consumer._to_message": "6ee9242a",
        f"{DRIVER}:Consumer.getmany": "c520cffc",
        f"{DRIVER}:Consumer.highwater": "bc385a84",
        f"{DRIVER}:Consumer.verify_event_path": "67770280",
        f"{DRIVER}:Consumer.seek_to_committed": "953c48a6",
    },
    "markers": {"aiokafka.consumer.fetcher:PartitionRecords._unpack_records": "199c3088"},
}


def digest(name):
    """Comments and layout do not count."""
    code = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(resolve_name(name)))))
    return hashlib.sha256(code.encode()).hexdigest()[:8]


@pytest.mark.parametrize("patch", LEANS_ON)
def test_the_library_is_as_the_patch_expects(patch):
    assert {name: digest(name) for name in LEANS_ON[patch]} == LEANS_ON[patch]


def test_every_patch_is_watched():
    modules = {path.stem for path in (ROOT / "stream_miner" / "kafka" / "runtime").glob("[a-z]*.py")}
    assert modules == {*LEANS_ON, "bridge"}


def test_the_bridge_is_still_needed():
    result = subprocess.run([sys.executable, "-c", f"import {DRIVER}"], capture_output=True, text=True)
    assert "cannot import name 'parse_kafka_version'" in result.stderr
