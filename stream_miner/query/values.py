"""How values compare. A missing value, None, makes every comparison false."""

import math
import operator
import re
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from lark import Token

from stream_miner.config.layers import as_text
from stream_miner.config.units import parse_duration_ms
from stream_miner.model.texts import text_key
from stream_miner.query.syntax import Mistake, text_of

OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
TEXT_FROM = 2.0**200
"""A variable holds a float. Those from here up stand for text, and have no order."""


def operator_of(token: Token) -> str:
    return "!=" if token == "<>" else str(token)


def literal(token: Token) -> str | float:
    return float(token) if token.type == "NUMBER" else text_of(token)


def as_number(value: Any) -> float | None:
    try:
        return number if math.isfinite(number := float(value)) else None
    except TypeError, ValueError:
        return None


def compare(value: Any, symbol: str, other: Any) -> bool:
    """Against a number, as numbers. Against text, as text; but two numbers are ordered as numbers.

    >>> compare("007", "=", 7.0), compare("007", "=", "7"), compare("9", "<", "10"), compare(None, "!=", "a")
    (True, False, True, False)
    """
    if isinstance(other, date | time | timedelta):
        return bool(OPERATORS[symbol](value, other))
    if not as_text(value) or not as_text(other):
        return False
    one, two = as_number(value), as_number(other)
    if not isinstance(other, str | bool) or (symbol not in ("=", "!=") and two is not None):
        return one is not None and two is not None and OPERATORS[symbol](one, two)
    return bool(OPERATORS[symbol](as_text(value), as_text(other)))


def encode(value: Any) -> float:
    """For a variable. NaN is a missing value."""
    if isinstance(value, datetime):
        return value.timestamp()
    if isinstance(value, date):
        return value.toordinal()
    if isinstance(value, time):
        return 3600 * value.hour + 60 * value.minute + value.second
    if isinstance(value, timedelta):
        return value.total_seconds()
    if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", text := as_text(value)):
        return float(text)
    return TEXT_FROM * (1 + text_key(text) % 2**52) if text else math.nan


def time_attribute(name: str, ts_ms: int, tf_ms: int, zone: ZoneInfo) -> Any:
    if name == "duration":
        return timedelta(milliseconds=tf_ms - ts_ms)
    moment = datetime.fromtimestamp((ts_ms if name.startswith("ts") else tf_ms) / 1000, zone)
    return {"": moment, "_date": moment.date(), "_time": moment.time().replace(microsecond=0, fold=0)}[name[2:]]


TIME_ATTRIBUTES = ("ts", "tf", "ts_date", "tf_date", "ts_time", "tf_time", "duration")


def time_literal(name: str, token: Token, zone: ZoneInfo) -> Any:
    """A literal as the type that a time attribute has."""
    text = text_of(token)
    if found := re.match(r"(\d\d?)/(\d\d?)/(\d{4})", text):
        day, month, year = map(int, found.groups())
        if day <= 12 and day != month:
            raise Mistake(token, f"{text!r} could be day or month first; write it as {year}-MM-DD")
        text = f"{year}-{month:02}-{day:02}{text[found.end() :]}"
    kind = name if name == "duration" else name[2:]
    try:
        if kind == "":
            moment = datetime.fromisoformat(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(ZoneInfo("UTC"))
        if kind == "duration":
            return timedelta(milliseconds=parse_duration_ms(text))
        return date.fromisoformat(text) if kind == "_date" else time.fromisoformat(text.zfill(5)).replace(tzinfo=None)
    except ValueError, OverflowError:
        example = {"": "2008-10-10 14:05", "duration": "10min", "_date": "2008-10-10", "_time": "14:05"}[kind]
        raise Mistake(token, f"{name} takes a value such as '{example}'") from None
