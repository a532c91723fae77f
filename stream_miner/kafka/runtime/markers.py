"""Lets every aiokafka consumer in this process pass over a control batch that has no record.

Compaction removes a transaction's marker once its records are gone, but may keep the empty batch: for instance when a
new owner has aborted a crashed worker's transaction, and the batch is all that remembers the producer's epoch.
aiokafka raises an error at such a batch. Kafka's own client takes it for no abort, and so do we.
"""

from typing import Any

from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord


def _contains_abort_marker(_: PartitionRecords, batch: Any) -> bool:
    marker = next(batch, None)
    return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


def pass_over_empty_markers() -> None:
    PartitionRecords._contains_abort_marker = _contains_abort_marker
