"""The named places, and the patterns that were planted. Positions are longitude and latitude."""

from collections.abc import Iterator
from dataclasses import dataclass

from stream_miner.arrays import Floats
from stream_miner.model.patterns import Json
from stream_miner.model.window import format_time


@dataclass(frozen=True)
class Place:
    id: str
    category: str
    lon: float
    lat: float

    def feature(self) -> Json:
        geometry = {"type": "Point", "coordinates": [self.lon, self.lat]}
        return {"type": "Feature", "geometry": geometry, "properties": {"id": self.id, "categoryName": self.category}}


@dataclass(frozen=True, eq=False)
class PlantedRoute:
    line: Floats
    trips: int
    """Those that began and ended within the run."""


@dataclass(frozen=True, eq=False)
class PlantedConvoy:
    """One outing. Its members meet again every hour, or as soon after as they can get back."""

    line: Floats
    members: tuple[str, ...]
    start_ms: int
    end_ms: int


@dataclass(frozen=True, eq=False)
class PlantedSequence:
    line: Floats
    """The roads from place to place, which are frequent routes too."""
    places: tuple[str, ...]
    tours: int
    """Those that reached the first place and the last within the run."""


@dataclass(frozen=True)
class PlantedIncident:
    """On the first of the routes."""

    start_ms: int
    end_ms: int
    factor: float

    def properties(self) -> Json:
        start, end = format_time(self.start_ms), format_time(self.end_ms)
        return {"incident_start": start, "incident_end": end, "incident_factor": self.factor}


@dataclass(frozen=True)
class Truth:
    routes: list[PlantedRoute]
    convoys: list[PlantedConvoy]
    sequences: list[PlantedSequence]
    incident: PlantedIncident | None

    def features(self) -> Iterator[Json]:
        for number, route in enumerate(self.routes):
            incident = self.incident.properties() if self.incident and number == 0 else {}
            yield _feature(route.line, kind="route", trips=route.trips, **incident)
        for convoy in self.convoys:
            start, end = format_time(convoy.start_ms), format_time(convoy.end_ms)
            yield _feature(convoy.line, kind="convoy", members=list(convoy.members), start=start, end=end)
        for sequence in self.sequences:
            yield _feature(sequence.line, kind="sequence", places=list(sequence.places), tours=sequence.tours)


def _feature(line: Floats, **properties: object) -> Json:
    geometry = {"type": "LineString", "coordinates": line.round(6).tolist()}
    return {"type": "Feature", "geometry": geometry, "properties": properties}
