"""Streams of bytes, and those inside them: what is compressed, and the members of archives."""

import bz2
import gzip
import io
import lzma
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self

from stream_miner.errors import InputError

HEAD_BYTES = 1 << 16


def decompressed(head: bytes, file: IO[bytes]) -> Any:
    if head.startswith(b"\x1f\x8b"):
        return gzip.open(file)
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return bz2.open(file)
    if head.startswith(b"\xfd7zXZ\0"):
        return lzma.open(file)
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        return zstd.open(file)
    return None


def members(head: bytes, file: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]] | None:
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return _zip_members(file)
    return _tar_members(file) if head[257:263] in (b"ustar\0", b"ustar ") else None


def _tar_members(file: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=file, mode="r|", errors="backslashreplace", tarinfo=_StrictMember) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield member.name, content
    while file.read(HEAD_BYTES):  # a compressed stream's checksum is at its end
        pass


class _StrictMember(tarfile.TarInfo):
    """`tarfile` takes a damaged or missing header for the archive's end, and so would drop the rest unsaid."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]  # the zeros that end a whole archive
            raise
        except tarfile.HeaderError:
            raise tarfile.ReadError("the archive is damaged or cut short") from None


def _zip_members(file: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    try:
        with seekable(file) as whole, zipfile.ZipFile(whole) as archive:
            if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
                raise InputError("this is a spreadsheet or another office document; save it as CSV")
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                if member.flag_bits & 1:
                    raise InputError("the archive has a password; unpack it")
                if not member.filename.endswith("/"):
                    with archive.open(member) as content:
                        yield member.filename, content
    except (NotImplementedError, ValueError, OverflowError) as error:  # how `zipfile` meets a header that it cannot use
        raise zipfile.BadZipFile(error) from None


@contextmanager
def seekable(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """For the formats whose index is at the end. A large stream is copied to a nameless temporary file."""
    if is_on_disk(file) or isinstance(file, io.BytesIO):
        yield file
    else:
        with tempfile.SpooledTemporaryFile(256 << 20) as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy


def is_on_disk(file: IO[bytes]) -> bool:
    return isinstance(getattr(file, "raw", None), CountedFile) and file.seekable()


class CountedFile(io.FileIO):
    def __init__(self, path: Path, count: Callable[[int], None]) -> None:
        super().__init__(path)
        self._count = count

    def readinto(self, buffer: Any, /) -> int:
        size = super().readinto(buffer) or 0
        self._count(size)
        return size


class Rejoined(io.RawIOBase):
    """A stream with the bytes that were taken from its start put back."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
