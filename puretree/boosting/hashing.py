"""Random draws that depend only on a seed and on what they are for, so any shard can make them."""

import numpy as np

from puretree.values import Array


def hashed(numbers: Array, seed: int) -> Array:
    """32 random bits for each whole number, by SplitMix64."""
    z = (numbers.astype(np.uint64) + np.uint64((seed << 32) + 1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    bits: Array = (z >> 32).astype(np.uint32)
    return bits


def rehashed(hashes: Array, seed: int) -> Array:
    """Fresh draws below ``2**32`` for each seed, by multiplicative hashing with an odd factor."""
    return hashes * np.uint32(seed | 1)
