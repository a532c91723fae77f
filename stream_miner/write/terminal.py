"""Standard output: a table on a terminal, and NDJSON in a pipe."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable

from stream_miner.config.notation import counted, rough_duration
from stream_miner.miners.registry import family_of
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json
from stream_miner.write.escapes import printable
from stream_miner.write.ndjson import NdjsonPrinter
from stream_miner.write.sink import Sink

_ROW = "{:<20}  {:<8}  {:<32}  {:>7}  {}"
_HEADER = _ROW.format("Window end", "Event", "Pattern", "Support", "Details")


class TablePrinter(Sink):
    """The header waits for the first results, so that it does not stand above an error."""

    def __init__(self, header: str, row: Callable[[Event], str]) -> None:
        self._header = header
        self._row = row

    def take(self, features: Iterable[Event]) -> None:
        if self._header:
            print(self._header)
            self._header = ""
        sys.stdout.writelines(printable(self._row(feature)) + "\n" for feature in features)
        sys.stdout.flush()


def standard_output(table: TablePrinter | None = None) -> Sink:
    """`table` is for features that are no events."""
    return (table or TablePrinter(_HEADER, _row)) if sys.stdout.isatty() else NdjsonPrinter()


def _row(event: Event) -> str:
    properties = event["properties"]
    is_slide = properties["event"] == "slide"
    details = _slide_details(properties) if is_slide else family_of(properties["kind"]).details(event)
    details += "".join(f" ({properties[why]})" for why in ("reason", "advice") if why in properties)
    return _ROW.format(
        properties["window_end"], properties["event"], event["id"], properties.get("support", ""), details
    )


def _slide_details(slide: Json) -> str:
    parts = [counted(slide["patterns"], "pattern"), counted(slide["points"], "point")]
    parts += [flag for flag in ("truncated", "overloaded") if slide[flag]]
    if "silent_s" in slide:
        parts.append(f"feed silent for {rough_duration(1000 * slide['silent_s'])}")
    if "rejected" in slide:
        rejected: Counter[str] = Counter(slide["rejected"])
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in rejected.most_common())
        parts.append(f"{rejected.total():,} rejected ({reasons})")
    if "lost" in slide:
        parts.append(f"{counted(slide['lost'], 'message')} lost")
    return ", ".join(parts)
