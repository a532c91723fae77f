"""What Traccar's position forwarder sends: `{"position": {...}, "device": {...}}`."""

from stream_miner.read.messages.fields import KMH_IN_KNOT, Fields, Preset, Values, speed_kmh
from stream_miner.read.messages.limits import NOT_A_POINT, Refusal

_ROLES = {
    "id": "device.uniqueId",  # `deviceId` is only a row of one server's database
    "time": "position.fixTime",
    "device_time": "position.deviceTime",
    "lat": "position.latitude",
    "lon": "position.longitude",
    "valid": "position.valid",
}


def _events(fields: Fields) -> dict[int, Refusal]:
    """The event forwarder repeats the position that caused the event."""
    return {row: NOT_A_POINT for row, event in enumerate(fields["event"]) if event is not None}


def _roles(fields: Fields) -> dict[str, Values]:
    return {role: fields[path] for role, path in _ROLES.items()}


TRACCAR = Preset(
    recognises=lambda names: "device" in names and ("position" in names or "event" in names) and "lat" not in names,
    refusals=_events,
    roles=_roles,
    speeds_kmh=lambda fields: [speed_kmh(knots, KMH_IN_KNOT) for knots in fields["position.speed"]],
    bases=("position", "position.attributes", "device", "device.attributes"),
)
