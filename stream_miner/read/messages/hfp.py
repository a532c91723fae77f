"""Helsinki's high-frequency positioning: one field, named after the event, of which `VP` is a vehicle's position."""

from typing import Any

from stream_miner.read.messages.fields import KMH_IN_METRE_A_SECOND, Fields, Preset, Values, speed_kmh
from stream_miner.read.messages.limits import NOT_A_POINT, Refusal

_EVENTS = frozenset(
    {"VP", "DUE", "ARR", "DEP", "ARS", "PDE", "PAS", "WAIT", "DOO", "DOC", "TLR", "TLA"}
    | {"DA", "DOUT", "BA", "BOUT", "VJA", "VJOUT"}
)


def _other_events(fields: Fields) -> dict[int, Refusal]:
    return {row: NOT_A_POINT for row, message in enumerate(fields.objects) if "VP" not in message}


def _vehicle(operator: Any, number: Any) -> str | None:
    """Each operator numbers its own vehicles."""
    return f"{operator}/{number}" if type(operator) in (int, str) and type(number) in (int, str) else None


def _journey(day: Any, route: Any, direction: Any, start: Any) -> str | None:
    return f"{day}/{route}/{direction}/{start}" if start else None


def _roles(fields: Fields) -> dict[str, Values]:
    routes = fields.first_of("VP.route", "VP.desi")
    return {
        "id": list(map(_vehicle, fields["VP.oper"], fields["VP.veh"], strict=True)),
        "time": fields.first_of("VP.tst", "VP.tsi"),
        "lat": fields["VP.lat"],
        "lon": fields["VP.long"],
        "trip": list(map(_journey, fields["VP.oday"], routes, fields["VP.dir"], fields["VP.start"], strict=True)),
    }


HFP = Preset(
    recognises=lambda names: not _EVENTS.isdisjoint(names),
    refusals=_other_events,
    roles=_roles,
    speeds_kmh=lambda fields: [speed_kmh(speed, KMH_IN_METRE_A_SECOND) for speed in fields["VP.spd"]],
    bases=("VP",),
)
