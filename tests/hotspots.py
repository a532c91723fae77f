"""A whole kind of miner in one file. A *hotspot* is a square of the map that many objects were in during the window."""

from collections import defaultdict
from typing import Annotated, Literal, TypedDict

from stream_miner.config.miners import MinerSettings
from stream_miner.miners.advice import Advice, Limit
from stream_miner.miners.family import Family, Setup
from stream_miner.miners.look import Look
from stream_miner.model.patterns import Changes, Ending, Pattern, pattern_key
from stream_miner.model.points import Fixes
from stream_miner.model.properties import Count, Time, doc
from stream_miner.model.window import Window, format_time

SQUARES_A_DEGREE = 100

type Square = tuple[int, int]


class HotspotSettings(MinerSettings):
    kind: Literal["hotspot"]
    min_objects: int = 3


class HotspotProperties(TypedDict):
    support: Annotated[Count, doc("The objects that were in the square.")]
    last_visit: Annotated[Time, doc("The time of the latest point in it.")]


class HotspotMiner:
    def __init__(self, settings: HotspotSettings) -> None:
        self._settings = settings
        self._visits_ms: dict[tuple[Square, str], int] = {}
        """Each object's latest time in each square."""
        self._entered: set[Square] = set()
        self._keys: set[str] = set()

    def slide(self, entered: Fixes, window: Window) -> None:
        points = entered.points
        for name, time_ms, lon, lat in zip(points.id, points.time_ms.tolist(), points.lon, points.lat, strict=True):
            square = int(lon * SQUARES_A_DEGREE // 1), int(lat * SQUARES_A_DEGREE // 1)
            self._visits_ms[square, name] = time_ms
            self._entered.add(square)
        self._visits_ms = {visit: time_ms for visit, time_ms in self._visits_ms.items() if time_ms >= window.start_ms}

    def mine(self) -> Changes:
        """It lists every hotspot. The ledger works out which have changed."""
        squares: defaultdict[Square, list[int]] = defaultdict(list)
        for (square, _), time_ms in self._visits_ms.items():
            squares[square].append(time_ms)
        patterns = {
            pattern_key(repr(square).encode()): self._describe(square, times_ms)
            for square, times_ms in squares.items()
            if len(times_ms) >= self._settings.min_objects
        }
        ended = dict.fromkeys(self._keys - patterns.keys(), Ending("below_threshold"))
        self._keys = set(patterns)
        self._entered = set()
        return Changes(patterns, ended)

    def carry(self) -> dict:
        return {}

    def memory(self) -> None:
        """Its results depend on the window alone."""

    def recall(self, memory: None) -> None:
        pass

    def _describe(self, square: Square, times_ms: list[int]) -> Pattern:
        x, y = square
        corners = [(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1), (x, y)]
        ring = [[east / SQUARES_A_DEGREE, north / SQUARES_A_DEGREE] for east, north in corners]
        properties = HotspotProperties(support=len(times_ms), last_visit=format_time(max(times_ms)))
        return Pattern(len(times_ms), {"type": "Polygon", "coordinates": [ring]}, properties, square in self._entered)


class Hotspots(Family[HotspotSettings]):
    settings = HotspotSettings
    properties = HotspotProperties
    columns = ("last_visit",)
    noun = "hotspot"
    look = Look(weight_name="objects", titles=("{support:#object} in one square",))

    def new_miner(self, settings: HotspotSettings, setup: Setup) -> HotspotMiner:
        return HotspotMiner(settings)

    def advice(self, settings: HotspotSettings) -> Advice:
        return Advice("lower its `min_objects`", [Limit("min_objects", 1, "the busiest square has {:,} objects")])
