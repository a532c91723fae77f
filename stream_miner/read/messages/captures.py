"""Files of messages: which format one has, and where its messages begin and end."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import PurePath
from typing import IO, NamedTuple

import orjson

from stream_miner.config.inputs import MessageFormat
from stream_miner.read.messages.batch import past_limits
from stream_miner.read.messages.hfp import HFP
from stream_miner.read.messages.limits import MAX_MESSAGE_BYTES
from stream_miner.read.messages.owntracks import RECORDER_PREFIX

HEAD_BYTES = 1 << 16
_BLOCK_BYTES = 2 << 20

_FEED_HEADER = re.compile(rb"\n.\n[\x01-\x09]\d[.\d]", re.DOTALL)
"""A FeedMessage begins with its header, and that with a version."""
_AIS_SENTENCE = re.compile(rb"![A-Z-]{2}VD[MO],\d,\d,")
_FIRST_NAME = re.compile(rb'[\[\s]*\{\s*"(\w+)"\s*:\s*\{')
_OWNTRACKS = re.compile(rb'"_type"\s*:\s*"(?:location|lwt|transition)"')
_LIST_OF_OBJECTS = re.compile(rb":\s*\[\s*\{")
_TRACCAR = (re.compile(rb'"fixTime"\s*:'), re.compile(rb'"device"\s*:\s*\{'), re.compile(rb'"uniqueId"\s*:'))
_GEOMETRY = re.compile(rb'"type"\s*:\s*"(?:Feature|FeatureCollection|MovingFeature\w*)"')
_SUFFIXES: dict[str, MessageFormat] = {".pb": "gtfs-rt", ".rec": "owntracks", ".nmea": "nmea", ".ais": "nmea"}


class Batch(NamedTuple):
    messages: list[bytes]
    where: Callable[[int], str]
    """From a message's place in the batch to its place in the file."""


def message_format_of(name: str, head: bytes) -> MessageFormat | None:
    """The format of a file of messages, from its name and first bytes. None for any other file.

    >>> message_format_of("x.txt", b"!AIVDM,1,1,,B,?3oL?R0p<6I0D00,2*12"), message_format_of("x.csv", b"id,time")
    ('nmea', None)
    """
    suffixes = [suffix.lower() for suffix in PurePath(name).suffixes[-2:]]
    text = head.removeprefix(codecs.BOM_UTF8).lstrip()
    is_table = bool({".csv", ".tsv"}.intersection(suffixes))  # under a header, the sentence may be one column of many
    if _FEED_HEADER.match(head):
        return "gtfs-rt"
    if RECORDER_PREFIX.match(text):
        return "owntracks"
    if text.lstrip(b"[ \t\r\n").startswith(b"{"):
        if preset := _json_preset(text):
            return preset
        if text.startswith(b"{") and _is_json(text.partition(b"\n")[0]) and not _GEOMETRY.search(text):
            return "json"
    elif _AIS_SENTENCE.search(b"\n".join(text.split(b"\n", 20)[: 1 if is_table else 20])):
        return "nmea"
    if {".ndjson", ".jsonl"}.intersection(suffixes) and not _GEOMETRY.search(text):
        return "json"
    return next((_SUFFIXES[suffix] for suffix in suffixes if suffix in _SUFFIXES), None)


def _json_preset(text: bytes) -> MessageFormat | None:
    if (found := _OWNTRACKS.search(text)) and not _LIST_OF_OBJECTS.search(text, 0, found.start()):
        return "owntracks"
    if all(mark.search(text) for mark in _TRACCAR):
        return "traccar"
    first = _FIRST_NAME.match(text)
    return "hfp" if first and HFP.recognises([first[1].decode()]) else None


def _is_json(text: bytes) -> bool:
    if past_limits(text):
        return False
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def split_file(head: bytes, file: IO[bytes], layout: MessageFormat) -> Iterator[Batch]:
    """`head` is what was already read from `file`."""
    start = head.removeprefix(codecs.BOM_UTF8)
    first_line = start.lstrip().partition(b"\n")[0]
    if layout == "gtfs-rt" or (first_line.startswith((b"{", b"[")) and not _is_json(first_line)):
        start += file.read(MAX_MESSAGE_BYTES + 1)
        if layout == "gtfs-rt" or first_line.strip() == b"[" or _is_json(start):  # one message, perhaps indented
            yield Batch([start], lambda _: "the message")
            return
    indented = first_line.strip() == b"{"
    blocks = _blocks(chain([start], iter(lambda: file.read(_BLOCK_BYTES), b"")), b"\n}" if indented else b"\n")
    number, held = 1, b""
    for block in blocks:
        if layout == "nmea":
            block, held = _keep_stamp_with_sentence(held + block)
        pieces = re.split(rb"(?<=\n\})", block) if indented else _lines(block, layout)
        yield _batch(pieces, number, layout)
        number += block.count(b"\n")
    if held:
        yield _batch([held], number, layout)


def _blocks(chunks: Iterator[bytes], end: bytes) -> Iterator[bytes]:
    """Runs of whole messages. Of one that is past the limit, only enough is kept to show that it is."""
    rest = b""
    for chunk in chunks:
        whole, found, rest = (rest + chunk).rpartition(end)
        if found:
            yield whole + found
        rest = rest[: MAX_MESSAGE_BYTES + 1]
    if rest:
        yield rest


def _keep_stamp_with_sentence(block: bytes) -> tuple[bytes, bytes]:
    """A Gatehouse line dates the next one, so a block must not end with it."""
    last = block.rfind(b"\n", 0, -1) + 1
    return (block[:last], block[last:]) if block.startswith(b"$PGHP", last) else (block, b"")


def _lines(block: bytes, layout: MessageFormat) -> list[bytes]:
    if layout == "nmea":
        return re.findall(rb"(?:\$PGHP.*\n)?.*\n?", block)
    return block.splitlines(keepends=True)


def _batch(pieces: list[bytes], first_line: int, layout: MessageFormat) -> Batch:
    kept = [place for place, piece in enumerate(pieces) if piece and not piece.isspace()]
    messages = [pieces[place] for place in kept]
    if layout == "owntracks":
        messages = [line[found.end() :] if (found := RECORDER_PREFIX.match(line)) else line for line in messages]
    lines: list[int] = []

    def where(place: int) -> str:
        if not lines:
            number = first_line
            for piece in pieces:
                lines.append(number + piece.count(b"\n", 0, len(piece) - len(piece.lstrip())))
                number += piece.count(b"\n")
        return f"line {lines[kept[place]]}"

    return Batch(messages, where)
