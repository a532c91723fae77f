"""AIS as NMEA 0183 text: lines of `!AIVDM` sentences, with whatever their receiver adds to say when it heard them.

A position report fits in one sentence, so fragments are never put together, and no message depends on another.
"""

import re
from functools import reduce
from operator import xor

from pyais import NMEAMessage
from pyais.exceptions import AISBaseException

from stream_miner.model.reasons import Reason
from stream_miner.read.messages import limits
from stream_miner.read.messages.batch import Json
from stream_miner.read.messages.fields import KMH_IN_KNOT, SPEED, speed_kmh
from stream_miner.read.messages.limits import Refusal

_MAX_LINE_BYTES = 1000
_LINE = re.compile(rb"(?P<before>[^!$]*)(?P<sentence>[!$](?P<body>[^*!$]*)\*(?P<sum>[0-9A-Fa-f]{2}))(?P<after>.*)")
_WHOLE_REPORT = re.compile(rb"..VD[MO],1,1,\d*,\w?,(?P<payload>[0-W`-w]+),[0-5]")
_FRAGMENT = re.compile(rb"..VD[MO],[2-9],")
_TAG_BLOCK = re.compile(rb"\\(?P<body>[^\\*]*)\*(?P<sum>[0-9A-Fa-f]{2})\\")
_TAGGED_TIME = re.compile(rb"(?:^|,)c:(\d+(?:\.\d+)?)")
_TRAILING_TIME = re.compile(rb"[,; \t](\d{10}(?:\d{3}|\.\d+)?)(?=[,; \t]|$)")
_GATEHOUSE_TIME = re.compile(rb"PGHP,1,(\d+),(\d+),(\d+),(\d+),(\d+),(\d+),(\d+),")

_SHORTEST = {**dict.fromkeys(b"123B", 27), ord("C"): 51, ord("K"): 16}
"""The characters in a payload of types 1–3 and 18, 19 and 27, by the first of them, which is the type."""
_LONG_RANGE = 27
_NO_SPEED_KNOTS, _NO_LONG_RANGE_SPEED_KNOTS, _NO_COURSE, _NO_HEADING = 102.3, 63, 360, 360

_NOT_NMEA = Refusal(Reason.malformed, "not an NMEA sentence")
_BAD_CHECKSUM = Refusal(Reason.malformed, "the NMEA checksum is wrong")
_BAD_REPORT = Refusal(Reason.malformed, "not a whole AIS report")

type Time = str | float | None


def unpack(message: bytes, received_ms: int | None = None) -> Json | Refusal | list[Json | Refusal]:
    """An item for each line. A report that carries no time has that of its record."""
    if max(message.count(b"\n"), message.count(b"\r")) > limits.MAX_POINTS:
        return limits.TOO_MANY_POINTS
    items: list[Json | Refusal] = []
    announced: Time = None
    for line in filter(None, map(bytes.strip, message.splitlines())):
        parts = _LINE.fullmatch(line) if len(line) <= _MAX_LINE_BYTES else None
        if not parts or not _adds_up(parts):
            items.append(_BAD_CHECKSUM if parts else _NOT_NMEA)
        elif stamp := _GATEHOUSE_TIME.match(parts["body"]):  # it dates the next line
            announced = "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z".format(*map(int, stamp.groups()))
            items.append(limits.NOT_A_POINT)
            continue
        else:
            items.append(_report(parts, announced or received_ms))
        announced = None
    return items[0] if len(items) == 1 else items


def _adds_up(parts: re.Match[bytes]) -> bool:
    return reduce(xor, parts["body"], 0) == int(parts["sum"], 16)


def _report(parts: re.Match[bytes], otherwise: Time) -> Json | Refusal:
    body = parts["body"]
    if not (whole := _WHOLE_REPORT.fullmatch(body)):
        return _BAD_REPORT if body[2:5] in (b"VDM", b"VDO") and not _FRAGMENT.match(body) else limits.NOT_A_POINT
    payload = whole["payload"]
    if payload[0] not in _SHORTEST:
        return limits.NOT_A_POINT
    if len(payload) < _SHORTEST[payload[0]]:
        return _BAD_REPORT
    tags = _TAG_BLOCK.search(parts["before"])
    if tags and not _adds_up(tags):
        return _BAD_CHECKSUM
    try:
        report = NMEAMessage(parts["sentence"]).decode()
    except AISBaseException:
        return _BAD_REPORT
    no_speed = _NO_LONG_RANGE_SPEED_KNOTS if report.msg_type == _LONG_RANGE else _NO_SPEED_KNOTS
    status, heading = getattr(report, "status", None), getattr(report, "heading", _NO_HEADING)
    return {
        "id": report.mmsi or None,  # 0 is every transponder that was never set up
        "time": _own_time(parts, tags) or otherwise,
        "lat": report.lat,  # 91 and 181, for "not available", are out of range
        "lon": report.lon,
        "type": report.msg_type,
        "status": None if status is None else int(status),
        "course": report.course if report.course < _NO_COURSE else None,
        "heading": heading if heading < _NO_HEADING else None,
        SPEED: speed_kmh(report.speed, KMH_IN_KNOT) if report.speed < no_speed else None,
    }


def _own_time(parts: re.Match[bytes], tags: re.Match[bytes] | None) -> Time:
    """From a tag block, from before the sentence, or from after it, as the US Coast Guard writes it."""
    if tags and (tagged := _TAGGED_TIME.search(tags["body"])):
        return float(tagged[1])
    if before := parts["before"].partition(b"\\")[0].strip(b' \t,;:|[]"'):
        return before.decode("latin-1")
    trailing = _TRAILING_TIME.findall(parts["after"])
    return float(trailing[-1]) if trailing else None
