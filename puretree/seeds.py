"""Randomness as pure functions of a seed.

Draws come from PCG64's raw stream, which NumPy keeps fixed between releases; the methods of
``Generator`` carry no such promise. Stored bags replay these draws, so they can never change.
"""

import hashlib

import numpy as np

from puretree.checks import whole
from puretree.values import Array


def derive(seed: int, *path: int) -> int:
    """An independent seed for the part at ``path``, below 2**32 so that any library accepts it."""
    name = "/".join(map(str, (whole("seed", seed, 0), *path)))
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=4).digest())


def _stream(seed: int) -> np.random.PCG64:
    return np.random.PCG64(whole("seed", seed, 0))


def uniform(seed: int, size: int) -> Array:
    """Draws from [0, 1)."""
    bits = _stream(seed).random_raw(size)
    bits >>= 11  # a double holds 53
    return bits.view(np.int64) * 2.0**-53  # signed integers convert faster


def below(seed: int, size: int, bound: int | Array) -> Array:
    """Draws from 0, ..., bound - 1."""
    draws = uniform(seed, size)
    draws *= bound
    return draws.astype(np.intp)


def raw_draws(seed: int, size: int, start: int = 0) -> Array:
    """Draws of 64 bits. ``start`` skips so many, for a later stretch of the same stream."""
    stream = _stream(seed)
    stream.advance(start)
    return stream.random_raw(size)


def permutation(seed: int, size: int) -> Array:
    """0, ..., size - 1 in random order."""
    return np.argsort(raw_draws(seed, size), kind="stable")
