"""GTFS-realtime: a protobuf `FeedMessage`, with a point for each entity that holds a vehicle's position."""

from functools import cache
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from google.transit import gtfs_realtime_pb2

from stream_miner.model.reasons import Reason
from stream_miner.read.messages import limits
from stream_miner.read.messages.batch import Json
from stream_miner.read.messages.fields import KMH_IN_METRE_A_SECOND, SPEED, speed_kmh
from stream_miner.read.messages.limits import Refusal

_NOT_A_FEED = Refusal(Reason.malformed, "not a GTFS-realtime FeedMessage")
_ENTITY_TAGS = b"\x12\x92"
"""The bytes that may begin an entity."""
_STATUSES = {number: name for name, number in gtfs_realtime_pb2.VehiclePosition.VehicleStopStatus.items()}
_OCCUPANCIES = {number: name for name, number in gtfs_realtime_pb2.VehiclePosition.OccupancyStatus.items()}


@cache
def _feed_message(*, only_to_count: bool = False) -> Any:
    """The official schema less every list but the entities, so that predictions and alerts stay unparsed bytes."""
    schema = descriptor_pb2.FileDescriptorProto.FromString(gtfs_realtime_pb2.DESCRIPTOR.serialized_pb)
    for kind in schema.message_type:
        for field in [field for field in kind.field if field.label == field.LABEL_REPEATED and field.name != "entity"]:
            kind.field.remove(field)
        for field in [field for field in kind.field if field.name == "entity" and only_to_count]:
            field.type = field.TYPE_BYTES
            field.ClearField("type_name")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("transit_realtime.FeedMessage"))


def unpack(message: bytes, received_ms: int | None = None) -> Refusal | list[Json | Refusal]:
    at_most = sum(map(message.count, _ENTITY_TAGS))
    if at_most > limits.MAX_VALUES:
        return limits.TOO_MANY_VALUES
    try:
        # A parsed entity takes hundreds of bytes, however few it had.
        counter = _feed_message(only_to_count=True)
        if at_most > limits.MAX_POINTS and len(counter.FromString(message).entity) > limits.MAX_POINTS:
            return limits.TOO_MANY_POINTS
        feed = _feed_message().FromString(message)
    except DecodeError:
        return _NOT_A_FEED
    if not feed.header.gtfs_realtime_version:  # protobuf accepts many bytes that were never a message
        return _NOT_A_FEED
    header_s = feed.header.timestamp or None
    items = [_point(entity, header_s) for entity in feed.entity]
    points = [item for item in items if isinstance(item, dict)]
    for name in ("lat", "lon"):
        # The shortest decimal that gives the same float32: 44.81045, not 44.81045150756836.
        degrees = np.array([point[name] for point in points], np.float32).astype(str).astype(float)
        for point, value in zip(points, degrees.tolist(), strict=True):
            point[name] = value
    return items or limits.NOT_A_POINT


def _point(entity: Any, header_s: int | None) -> Json | Refusal:
    report = entity.vehicle
    if entity.is_deleted or not report.HasField("position"):
        return limits.NOT_A_POINT
    position, vehicle, trip = report.position, report.vehicle, report.trip
    return {
        "id": _text(vehicle.id or vehicle.label or vehicle.license_plate or entity.id),
        "time": report.timestamp or header_s,
        "lat": _given(position, "latitude"),
        "lon": _given(position, "longitude"),
        "trip": _text(trip.trip_id),
        "route_id": _text(trip.route_id),
        "direction_id": _given(trip, "direction_id"),
        "label": _text(vehicle.label),
        "stop_id": _text(report.stop_id),
        "current_status": _STATUSES.get(_given(report, "current_status")),
        "occupancy_status": _OCCUPANCIES.get(_given(report, "occupancy_status")),
        "bearing": _given(position, "bearing"),
        SPEED: speed_kmh(_given(position, "speed"), KMH_IN_METRE_A_SECOND),
    }


def _given(part: Any, name: str) -> Any:
    """Protobuf reads an absent number as 0, which is a direction, a speed and a longitude."""
    return getattr(part, name) if part.HasField(name) else None


def _text(value: str | bytes) -> str | None:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value or None
