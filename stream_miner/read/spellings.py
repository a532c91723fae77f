"""Which strptime pattern a written time has. Python looks at one value of each shape; polars reads the rest."""

import re
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from stream_miner.errors import InputError

_ZEROS = str.maketrans("123456789", "0" * 9)
_YEAR = r"(?:(?P<Y>0000)|(?P<y>00))"
_MONTH = r"(?P<B>(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DATES = (
    r"(?P<Y>0000)[-/.](?P<m>00?)[-/.](?P<d>00?)",
    r"(?P<Y>0000)(?P<m>00)(?P<d>00)",
    rf"(?P<first>00?)[-/.](?P<second>00?)[-/.]{_YEAR}",
    rf"(?P<d>00?)(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*{_YEAR}",
    rf"{_MONTH}[-. ]+(?P<d>00?)(?:st|nd|rd|th)?[-, ]+{_YEAR}",
)
_CLOCKS = (
    r"(?P<H>00?)(?P<colon>[:.h-])(?P<M>00)(?:(?P=colon)(?P<S>00)(?P<f>[.,]0{1,9})?)?",
    r"(?P<H>00)(?P<M>00)(?P<S>00)?(?P<f>\.0+)?",
)
_WEEKDAY = r"(?:(?P<A>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),? +)?"
_ENDING = r"(?:\s*(?P<p>[ap]m))?\s*(?P<utc>z|utc|gmt)?(?P<z>[+-]00(?::?00)?)?"
_SHAPES = [
    re.compile(rf"{_WEEKDAY}{date}(?:[t_]|,?\s+(?:at )?){clock}{_ENDING}", re.I) for date in _DATES for clock in _CLOCKS
]
_DAY_AND_MONTH = r"^\s*(?:[A-Za-z]+,? +)?(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)[\sT_,]"
_LONGEST = 64

SET_THE_ORDER = 'set `input.time_format` to "day-first", "month-first" or a pattern such as "%y/%m/%d %H:%M"'


class Spelling(NamedTuple):
    pattern: str
    local: bool
    """Whether it leaves the time zone unsaid."""


def spelling_of(text: str, time_format: str | None) -> Spelling | None:
    """None if it is not a date and a time, or if only `time_format` could say which number is the month.

    >>> spelling_of("1 July 2013, 8:00 PM", None)
    Spelling(pattern='%d %B %Y, %I:%M %p', local=True)
    >>> spelling_of("03/04/2024 08:00Z", "month-first"), spelling_of("03/04/2024 08:00Z", None)
    (Spelling(pattern='%m/%d/%Y %H:%MZ', local=False), None)
    """
    return _spelling_of_shape(text.translate(_ZEROS), time_format) if len(text) <= _LONGEST else None


@lru_cache(maxsize=4096)
def _spelling_of_shape(shape: str, time_format: str | None) -> Spelling | None:
    found = next(filter(None, (form.fullmatch(shape) for form in _SHAPES)), None)
    if not found:
        return None
    parts = {name: text for name, text in found.groupdict().items() if text and name != "colon"}
    codes = {"H": "%I" if "p" in parts else "%H", "z": "%#z", "utc": parts.get("utc", "")}
    if "first" in parts:
        dotted = shape[found.end("first")] == "."  # no country writes the month first with dots
        if time_format not in ("day-first", "month-first") and not dotted:
            return None
        codes["first"], codes["second"] = ("%m", "%d") if time_format == "month-first" else ("%d", "%m")
    if fraction := parts.get("f"):  # polars is four times as fast when every field has a fixed width
        codes["f"] = f"{fraction[0]}%{len(fraction) - 1}f" if len(fraction) in (4, 7, 10) else "%.f"
    pattern = shape
    for name in sorted(parts, key=found.start, reverse=True):
        pattern = pattern[: found.start(name)] + codes.get(name, f"%{name}") + pattern[found.end(name) :]
    return Spelling(pattern, "utc" not in parts and "z" not in parts)


def has_day_and_month(texts: pl.Series) -> bool:
    """Whether any begins with two numbers, of which one is the day and one the month."""
    return texts.dtype == pl.String and bool(texts.str.contains(_DAY_AND_MONTH).any())


class DateOrder:
    """What the dates of one log say about which number is the month."""

    def __init__(self) -> None:
        self._proofs: dict[str, str] = {}
        self.doubtful: str | None = None
        """A date that reads differently in the two orders."""
        self.harmless: str | None = None
        """Either order, once there have been such dates: 01/01/2024 is the same day in both."""

    @property
    def proven(self) -> str | None:
        return next(iter(self._proofs), None)

    def learn(self, texts: pl.Series) -> None:
        texts, self.harmless = texts.unique(maintain_order=True), "day-first"
        dates = texts.str.extract_groups(_DAY_AND_MONTH).struct.unnest().with_columns(text=texts)
        first, second = pl.col("1").cast(pl.Int32, strict=False), pl.col("3").cast(pl.Int32, strict=False)
        dotted, long_year = pl.col("2") == ".", pl.col("4").str.len_bytes() == 4  # 24/03/13 may begin with its year
        tests = {
            "day-first": (second <= 12) & (dotted | (first.is_between(13, 31) & long_year)),
            "month-first": (first <= 12) & second.is_between(13, 31),
        }
        for order, test in tests.items():
            for text in dates.filter(test)["text"][:1]:
                self._proofs.setdefault(order, text)
        for text in dates.filter((first != second) | ~long_year)["text"][:1]:
            self.doubtful = self.doubtful or text
        if len(self._proofs) > 1:
            day_first, month_first = (self._proofs[order][:_LONGEST] for order in tests)
            raise InputError(f"{day_first!r} has the day first and {month_first!r} the month; {SET_THE_ORDER}")
