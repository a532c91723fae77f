"""Lets Faust's driver be imported with aiokafka 0.15. Import it from here.

The driver imports a function that aiokafka has dropped. Only Faust's own producer calls it, and only when it is
given a `broker_api_version`. The worker gives none, and never starts that producer.
"""

import importlib
from typing import Any, NoReturn

import aiokafka.util


def _parse_kafka_version(version: str) -> NoReturn:
    raise ValueError(f"aiokafka asks the broker for its version, and cannot be told {version}")


vars(aiokafka.util).setdefault("parse_kafka_version", _parse_kafka_version)
driver: Any = importlib.import_module("faust.transport.drivers.aiokafka")
