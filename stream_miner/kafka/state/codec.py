"""The stored form of panes, slides, jobs and checkpoints: JSON values with arrays beside them, and no pickle.

    magic "SMNR" | format version, uint16 | JSON length, uint32 | JSON | the arrays' bytes

All numbers are little-endian. In the JSON, `{"$": [kind, …]}` stands for an array, a text column or `Points`.
"""

import struct
from compression import zstd
from typing import Any

import numpy as np
import orjson

from stream_miner.errors import ServiceError
from stream_miner.model.points import Points
from stream_miner.model.texts import TextColumn

FORMAT_VERSION = 3
_OLDEST_VERSION = 2
"""Its panes only lack fields that have a default. `upgrade` rewrites its checkpoints."""
_MAGIC = b"SMNR"
_HEADER = struct.Struct("<4sHI")
_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


def pack(value: Any) -> bytes:
    """Tuples come back as lists. Keys are any strings."""
    buffers: list[bytes] = []
    size = 0

    def stand_in(leaf: Any) -> Any:
        nonlocal size
        if isinstance(leaf, tuple):
            return list(leaf)
        if isinstance(leaf, Points):
            return {"$": ["points", vars(leaf)]}
        if isinstance(leaf, TextColumn):
            column = leaf.compact()
            codes = column.codes.astype(np.min_scalar_type(len(column.values)))
            return {"$": ["texts", column.values.tolist(), codes]}
        buffers.append(leaf.tobytes())
        size += leaf.nbytes
        return {"$": ["array", np.lib.format.dtype_to_descr(leaf.dtype), leaf.shape, size - leaf.nbytes]}

    text = orjson.dumps(value, stand_in, orjson.OPT_PASSTHROUGH_DATACLASS)
    return b"".join([_HEADER.pack(_MAGIC, FORMAT_VERSION, len(text)), text, *buffers])


def unpack(data: bytes, what: str) -> Any:
    """`what` names the record in an error."""
    magic, version, length = _HEADER.unpack_from(data.ljust(_HEADER.size))
    if magic != _MAGIC:
        raise ServiceError(f"{what} was not written by stream-miner; nothing else may write to that topic")
    if not _OLDEST_VERSION <= version <= FORMAT_VERSION:
        raise ServiceError(
            f"{what} has format version {version}, and this release reads only {_OLDEST_VERSION} to {FORMAT_VERSION}"
        )
    start = _HEADER.size + length
    return _restore(orjson.loads(data[_HEADER.size : start]), memoryview(data)[start:])


def compressed(value: Any) -> bytes:
    return zstd.compress(pack(value), options=_COMPRESSION)


def decompressed(data: bytes, what: str) -> Any:
    try:
        return unpack(zstd.decompress(data), what)
    except zstd.ZstdError:
        raise ServiceError(
            f"{what} is missing or damaged; only the workers may write to or delete from that topic"
        ) from None


def _restore(node: Any, body: memoryview) -> Any:
    """Not a closure: one that calls itself is a cycle, and would hold `body` until the next garbage collection."""
    if type(node) is list:
        return [_restore(item, body) if type(item) in (dict, list) else item for item in node]
    if type(node) is not dict:
        return node
    match node.get("$") if len(node) == 1 else None:
        case ["points", dict(columns)]:
            return Points(**_restore(columns, body))
        case ["texts", list(texts), dict(codes)]:
            return TextColumn(_restore(codes, body), texts)
        case ["array", descr, list(shape), int(start)]:
            dtype = np.dtype(descr if isinstance(descr, str) else [tuple(field) for field in descr])
            return np.frombuffer(body, dtype, int(np.prod(shape)), start).reshape(shape).copy()
    return {key: _restore(item, body) for key, item in node.items()}
