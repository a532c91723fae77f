"""What to simulate."""

import math
from dataclasses import dataclass

import numpy as np

from stream_miner.config.resources import Layer
from stream_miner.errors import InputError
from stream_miner.track.clock import DAY_MS

MAX_CONVOYS, MAX_VEHICLE_HOURS = 1000, 10_000_000
_LIMITS = {
    "vehicles": (1, 1_000_000, "1 to 1,000,000"),
    "duration_ms": (1000, 366 * DAY_MS, "1s to 366d"),
    "interval_ms": (100, 3_600_000, "100ms to 1h"),
    "seed": (0, 2**63 - 1, "0 to 2^63 - 1"),
    "start_ms": (365 * DAY_MS, 47_482 * DAY_MS, "1971 to 2099"),
    "city_km": (2, 60, "2km to 60km"),
    "noise_m": (0, 1000, "0m to 1km"),
    "operators": (0, 1000, "0 to 1,000"),
    "routes": (0, 20, "0 to 20"),
    "convoys": (0, MAX_CONVOYS, f"0 to {MAX_CONVOYS:,}"),
    "sequences": (0, 8, "0 to 8"),
    "wandering": (0, 1, "0 to 1"),
}
_HOUR_MS = 3_600_000


@dataclass(frozen=True)
class Incident:
    """A slow-down on the roads of the first planted route, in its direction."""

    start_ms: int | None = None
    """By default the run's last noon, in UTC, that leaves room for it; or else the middle of the run."""
    duration_ms: int | None = None
    """By default an hour, or a quarter of the run if that is less."""
    factor: float = 2.0
    """How many times as long those roads take."""


@dataclass(frozen=True)
class Scenario:
    """Equal scenarios give equal fleets. Those that differ only in interval or noise observe the same movement."""

    vehicles: int = 200
    duration_ms: int = 7_200_000
    interval_ms: int = 10_000
    """Between one vehicle's fixes. Each vehicle has a phase of its own."""
    seed: int = 1
    start_ms: int = 1_704_092_400_000  # 2024-01-01T07:00:00Z, an hour before the morning peak
    city_km: float | None = None
    """The city's width. The built-in one otherwise grows with the fleet, and `roads` are otherwise used whole."""
    centre: tuple[float, float] = (39.25, -2.6)
    """The built-in city's latitude and longitude. The default is open country, so no real streets contradict it."""
    roads: Layer | None = None
    """Lines to drive on, in place of the built-in city."""
    noise_m: float = 4.0
    """The standard deviation of the GPS error, east and north."""
    operators: int = 0
    """How many values the attribute `operator` has, each on an equal share of the vehicles."""
    trip_ids: bool = True
    routes: int = 5
    convoys: int | None = None
    """One for every 40 vehicles, if not given. A fleet too small for them has fewer."""
    sequences: int = 4
    wandering: float = 0.15
    """The share of unplanted trips that turn at random at each junction, as in the TrajGrowth paper."""
    incident: Incident | None = None

    def __post_init__(self) -> None:
        for name, (lowest, highest, spelled) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not lowest <= value <= highest:
                raise InputError(f"{name.split('_')[0]} must be from {spelled}")
        if not (abs(self.centre[0]) <= 80 and abs(self.centre[1]) <= 180):
            raise InputError("centre must be a latitude within 80° of the equator, and a longitude")
        if self.interval_ms > self.duration_ms:
            raise InputError("duration must be at least interval, so that every vehicle reports")
        if self.vehicles * self.duration_ms > MAX_VEHICLE_HOURS * 3_600_000:
            raise InputError(f"vehicles times duration must be at most {MAX_VEHICLE_HOURS:,} hours")
        if self.operators > self.vehicles:
            raise InputError("there must be a vehicle for each of the operators")
        if self.incident:
            start_ms, end_ms = self.incident_times_ms
            if not 1 < self.incident.factor <= 100:
                raise InputError("the incident's factor must be above 1, and at most 100")
            if not self.start_ms <= start_ms < end_ms:
                raise InputError("the incident must start within the run, and last for some time")

    @property
    def incident_times_ms(self) -> tuple[int, int]:
        """Its start, and its end or the run's. With no incident they are equal."""
        if not self.incident:
            return self.start_ms, self.start_ms
        start_ms, duration_ms = self.incident.start_ms, self.incident.duration_ms
        if duration_ms is None:
            duration_ms = min(_HOUR_MS, self.duration_ms // 4)
        if start_ms is None:
            latest_ms = self.end_ms - duration_ms
            noon_ms = latest_ms - (latest_ms - 12 * _HOUR_MS) % DAY_MS
            start_ms = noon_ms if noon_ms > self.start_ms else self.start_ms + self.duration_ms // 2
        return start_ms, min(start_ms + duration_ms, self.end_ms)

    @property
    def end_ms(self) -> int:
        return self.start_ms + self.duration_ms

    @property
    def most_points(self) -> int:
        """Exact if the duration is a whole number of intervals."""
        return self.vehicles * -(-self.duration_ms // self.interval_ms)

    @property
    def width_m(self) -> float:
        """The built-in city's: 9 km for 200 vehicles, 16 km for 2,000 and 26 km for 10,000."""
        return 1000 * (self.city_km or min(4 + 0.55 * math.pow(self.vehicles, 0.4), 60))

    def random(self, purpose: str) -> np.random.Generator:
        """Each purpose has its own stream, so that a change to one leaves the others as they were."""
        return np.random.default_rng([self.seed, *purpose.encode()])
