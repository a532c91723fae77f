"""Meetings and crowds as people read them."""

from collections.abc import Mapping

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.config import notation
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import kernel
from stream_miner.miners.encounters.properties import EncounterProperties
from stream_miner.miners.encounters.settings import EncounterSettings
from stream_miner.model.geodesy import geographic
from stream_miner.model.patterns import Pattern, number_key
from stream_miner.model.window import format_time


def keys_of(meetings: Records) -> list[str]:
    """A meeting is known by its pair and its start."""
    return list(map(number_key, _numbers(meetings).tolist()))


@kernel
def _numbers(meetings: Records) -> Ints:
    numbers = np.empty(len(meetings), np.int64)
    for row in range(len(meetings)):
        numbers[row] = mix(meetings[row]["pair"], meetings[row]["start_ms"])
    return numbers


def patterns_of(meetings: Records, names: Mapping[int, str]) -> dict[str, Pattern]:
    """By key. Times are cut to whole seconds."""
    places = np.column_stack(geographic(meetings["x"], meetings["y"], meetings["z"])).round(6)
    parties = meetings["one"], meetings["other"]
    times_s = meetings["start_ms"] // 1000, meetings["end_ms"] // 1000
    columns = (column.tolist() for column in (*parties, *times_s, meetings["closest_m"].round(1), places))
    patterns = {}
    for key, one, other, start_s, end_s, closest_m, place in zip(keys_of(meetings), *columns, strict=True):
        properties: EncounterProperties = {
            "members": sorted((names[one], names[other])),
            "support": 2,
            "started": format_time(1000 * start_s),
            "last_seen": format_time(1000 * end_s),
            "duration_s": end_s - start_s,
            "closest_m": closest_m,
        }
        patterns[key] = Pattern(end_s - start_s, {"type": "Point", "coordinates": place}, properties, entered=True)
    return patterns


def crowd_advice(fixes: Records, settings: EncounterSettings) -> str:
    """It names the place that has the most of these fixes, but no count: the worker logs each new wording."""
    lon, lat = geographic(fixes["x"], fixes["y"], fixes["z"])
    places, counts = np.unique(np.round(lat, 2) + 1j * np.round(lon, 2), return_counts=True)
    place = places[counts.argmax()]
    return (
        f"objects were left out while more than {settings.max_crowd} others were within "
        f"{notation.distance(settings.distance_m)} of them, most near latitude {place.real:.2f}, longitude "
        f"{place.imag:.2f}; set `away_from` or `between` to leave such a crowd out, or lower `distance` or raise "
        "`max_crowd` to look into it"
    )
