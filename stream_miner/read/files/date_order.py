"""Which number of a date such as 03/04/2024 is the month. Only the other dates of its log can say."""

import polars as pl

from stream_miner.errors import InputError
from stream_miner.read.times import LONGEST_TIME, SET_THE_ORDER

_DAY_AND_MONTH = r"^\s*(?:[A-Za-z]+,? +)?(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)[\sT_,]"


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
        self.harmless = "day-first"
        texts = texts.unique(maintain_order=True)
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
            day_first, month_first = (self._proofs[order][:LONGEST_TIME] for order in tests)
            raise InputError(f"{day_first!r} has the day first and {month_first!r} the month; {SET_THE_ORDER}")
