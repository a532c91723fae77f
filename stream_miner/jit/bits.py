"""Steps on 64-bit words and on bitsets made of them, for kernels."""

import numpy as np

from stream_miner.arrays import Words
from stream_miner.jit.decorators import inline


@inline
def widen(number: int) -> int:
    """A record's 32-bit field as the 64-bit integer that kernels take."""
    return int(np.int64(number))


@inline
def popcount(word: np.uint64) -> int:
    """The number of set bits. LLVM recognises this sequence and emits one instruction."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56)))


@inline
def lowest_bit(word: np.uint64) -> int:
    """The position of the lowest set bit."""
    return popcount(~word & (word - np.uint64(1)))


@inline
def has(bits: Words, bit: int) -> bool:
    return bool(bits[bit >> 6] >> np.uint64(bit & 63) & np.uint64(1))


@inline
def put(bits: Words, bit: int, value: bool) -> None:
    mask = np.uint64(1) << np.uint64(bit & 63)
    bits[bit >> 6] = bits[bit >> 6] | mask if value else bits[bit >> 6] & ~mask


@inline
def mix(key: int, number: int) -> int:
    """The SplitMix64 hash of a key and a number. Stored ids depend on it, so it must never change."""
    word = np.uint64(np.int64(key)) + np.uint64(np.int64(number)) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(word ^ (word >> np.uint64(31))))
