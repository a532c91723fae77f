"""What `mine`, `replay` and `trips` return: their results, and an account of every row."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from stream_miner.api.frames import geopandas
from stream_miner.api.tables import RowCollector, Rows
from stream_miner.miners.registry import best_first
from stream_miner.miners.schema import columns_of
from stream_miner.model.events import Event, apply_event
from stream_miner.model.reasons import Reason
from stream_miner.run.core import Run
from stream_miner.run.summary import speed_advice
from stream_miner.write.escapes import printable

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_ALWAYS = ("id", "event", "miner", "kind", "split", "support", "since", "window_start", "window_end")
_DTYPES = {"integer": "Int64", "number": "float64", "string": "string", "boolean": "boolean"}
"""For the properties that may be null, whose types pandas would choose by which of their values are missing."""
_HARMLESS = (Reason.duplicate, Reason.not_a_point)
_WARNING_SHARE = 0.25
_FOLDER = str(Path(__file__).parent)
"""A warning points at the first line outside it, which is the caller's."""


class RunWarning(UserWarning):
    """The results may lack something: files were skipped, or a miner was overloaded or has advice."""


class RejectionWarning(RunWarning):
    """So many rows were rejected that a setting is probably wrong."""


def to_geopandas(events: Iterable[Event]) -> GeoDataFrame:
    """A row for each event but `slide`, in WGS 84, with a column for `id` and for each property."""
    frame = geopandas().GeoDataFrame
    import pandas
    from shapely.geometry import shape

    patterns = [event for event in events if event["properties"]["event"] != "slide"]
    rows = [{"id": event["id"], **event["properties"]} for event in patterns]
    table = pandas.DataFrame(rows, columns=list(dict.fromkeys([*_ALWAYS, *(name for row in rows for name in row)])))
    known = columns_of(row["kind"] for row in rows)
    for name in table.columns.intersection(list(known.times)):
        table[name] = pandas.to_datetime(table[name], format="ISO8601", utc=True)
    table = table.astype({name: _DTYPES.get(own, object) for name, own in known.nullable.items() if name in table})
    shapes = [shape(event["geometry"]) if event["geometry"] else None for event in patterns]
    return frame(table, geometry=shapes, crs="EPSG:4326")


class _Accounted:
    """Once every event has been read, `rows` is `accepted` plus all of `rejected`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._tally = run.tally

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the summary in place of the run, with its points and layers."""
        return {**vars(self), "summary": self.summary, "_run": None}

    @cached_property
    def summary(self) -> str:
        """What the command prints at its end. For a miner that found nothing, it takes seconds to find the cause."""
        return "\n".join(map(printable, self._run.summary()))

    @property
    def rows(self) -> int:
        return self._tally.rows

    @property
    def accepted(self) -> int:
        return self._tally.accepted

    @property
    def rejected(self) -> dict[str, int]:
        """How many rows for each reason, the commonest first."""
        return {reason.name: count for reason, count in self._tally.rejected.most_common()}

    @property
    def skipped(self) -> dict[str, str]:
        """The files of a folder or an archive that are no logs, and why."""
        return dict(self._tally.skipped)

    @property
    def explanations(self) -> dict[str, str]:
        """For each reason in `rejected`: what it means, and its first example."""
        return {reason.name: self._tally.explain(reason) for reason, _ in self._tally.rejected.most_common()}

    def _account(self) -> str:
        return f"{self.rows:,} rows, {self.accepted:,} accepted, {self._tally.rejected.total():,} rejected"

    def _warn(self) -> None:
        problems = [
            f"of {self.rows:,} rows, {self._tally.explain(reason)}"
            for reason, count in self._tally.rejected.items()
            if reason not in _HARMLESS and count > _WARNING_SHARE * self.rows
        ]
        problems += speed_advice(self._tally)
        for category, texts in ((RejectionWarning, problems), (RunWarning, self._run.warnings())):
            for text in texts:
                warnings.warn(printable(text), category, skip_file_prefixes=(_FOLDER,))


class Patterns(_Accounted, Sequence[Event]):
    """The patterns of one window, best first, with routes' branches last. Each is a GeoJSON Feature as a dict."""

    def __init__(self, run: Run, supporters: RowCollector | None = None) -> None:
        super().__init__(run)
        events = run.mine().events
        self._supporters = Rows(supporters.table()) if supporters else None
        self._patterns = best_first(events)
        self.summaries: list[dict[str, Any]] = [
            event["properties"] for event in events if event["properties"]["event"] == "slide"
        ]
        """For each miner and split: its `patterns` and `points`, and whether it is `truncated` or `overloaded`."""
        self._warn()

    @property
    def supporters(self) -> Rows:
        """A row for each pattern and supporter."""
        if self._supporters is None:
            raise AttributeError("the supporters were not kept; call `mine` with `supporters=True`")
        return self._supporters

    @overload
    def __getitem__(self, index: int) -> Event: ...

    @overload
    def __getitem__(self, index: slice) -> list[Event]: ...

    def __getitem__(self, index: int | slice) -> Event | list[Event]:
        return self._patterns[index]

    def __len__(self) -> int:
        return len(self._patterns)

    def __repr__(self) -> str:
        flags = [flag for flag in ("truncated", "overloaded") if any(summary[flag] for summary in self.summaries)]
        return f"<Patterns: {', '.join([f'{len(self):,} found', *flags])}; {self._account()}>"

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        return {"type": "FeatureCollection", "features": list(self)}

    def to_geopandas(self) -> GeoDataFrame:
        """A row for each pattern."""
        return to_geopandas(self)


class Trips(_Accounted, Rows):
    """The cleaned trips, in order of their start."""

    def __init__(self, run: Run, rows: RowCollector) -> None:
        _Accounted.__init__(self, run)
        run.trips()
        Rows.__init__(self, rows.table())
        self._warn()

    def __repr__(self) -> str:
        return f"<Trips: {len(self):,} found; {self._account()}>"


class Replay(_Accounted, Iterator[Event]):
    """The events of a sliding window, mined as they are asked for. The counts grow as it goes."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._slides = run.replay()
        self._events = (event for slide in self._slides for event in slide.events)
        self._open = True
        self.standing: dict[str, Event] = {}
        """The patterns that have appeared and not ended so far, by id."""

    def best(self) -> list[Event]:
        """What stands so far, in the order of `Patterns`."""
        return best_first(self.standing.values())

    def __next__(self) -> Event:
        vars(self).pop("summary", None)  # it was of the slides so far
        event = next(self._events, None)
        if event is None:
            if self._open:
                self._open = False
                self._warn()
            raise StopIteration
        apply_event(self.standing, event)
        return event

    def __repr__(self) -> str:
        return f"<Replay: {len(self.standing):,} patterns stand; {self._account()}>"

    def close(self) -> None:
        """Stop early, and remove the temporary files of a large log."""
        self._open = False
        self._events.close()
        self._slides.close()

    def to_geopandas(self) -> GeoDataFrame:
        """Run to the end, with a row for each event but `slide` that has not been read yet."""
        return to_geopandas(self)
