"""How the map ranks, words and draws a family's patterns. The page gets this as data, and knows no kind by name.

Words are templates such as "{support:count} end to end". Braces hold a property, or several with commas between, and
one of the `FORMATS` in `web/static/patterns.js`. The format `#tile` counts a number or a list, as in "3 tiles". A
template is left out if one of its properties is null or missing.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

_NAME_COLUMNS = ("name", "title", "label")


@dataclass(frozen=True)
class Look:
    style: Literal["shape", "road", "arrows"] = "shape"
    """`shape` draws any geometry as dots, a thin line or an outline. `road` draws a line as wide as its weight, and
    uses `segment_support`, `peak_range` and `rank` if it has them. `arrows` joins a line's positions, and uses
    `places`, `names` and `legs_s`.
    """
    colours: Sequence[str] = ("#7a4fb5", "#8a5a00", "#b0336b")
    """Its miners take these in turn, as #rrggbb. Hues after Okabe and Ito stay apart with any colour blindness."""
    status: str | None = None
    """For a `road`: a property whose value sets a pattern's colour, and ranks it before its weight does. Such a road
    lies to the right of its line, so that both directions show.
    """
    statuses: Mapping[str, str] = field(default_factory=dict)
    """The colour of each of those values, with the most urgent first."""
    weight: str = "support"
    """The property that ranks its patterns, and sets the size of their bars and lines."""
    weight_name: str = "support"
    support_name: str = "Support"
    longer_first: str | None = None
    """A list whose length settles ties."""
    drawn: int = 100
    """How many are drawn at first. More would hide each other."""
    drawn_areas: int | None = None
    """The same for polygons, if it differs."""
    apart: bool = False
    """Whether those drawn at first must share none of their `members`."""
    nouns: Mapping[str, str] = field(default_factory=dict)
    """For the kinds that do not read well as they are."""
    titles: Sequence[str] = ("{id}",)
    """The first that can be filled in is used."""
    hints: Sequence[str] = ()
    """The second line of a row in the list."""
    facts: Mapping[str, str] = field(default_factory=lambda: {"Support": "{support:count}", "Share": "{share:percent}"})
    badge: str | None = None
    """Labels a `shape`. By default it is the weight."""
    legend: Mapping[str, str] = field(default_factory=dict)
    """By what is drawn: a `spot`, `path`, `area`, `road` or `arrows`."""
    searched: Sequence[str] = ()
    """The lists of text that a search looks in. By default it looks in the title."""


def name_column(columns: Iterable[str]) -> str | None:
    """The column of a layer that holds what the map calls its places."""
    found = {column.lower(): column for column in sorted(columns)}
    return next((found[name] for name in _NAME_COLUMNS if name in found), None)
