"""What a region draws at random. Its *key* depends only on the seed and its path."""

from collections.abc import Iterator

_KEYS = 2**64  # all arithmetic is modulo this, as the engine's is
_DRAWS = 2**32  # each draw is below this
_LCG_MULTIPLIER = 6364136223846793005  # Knuth's constants for MMIX
_LCG_INCREMENT = 1442695040888963407


def root_key(seed: int) -> int:
    return _splitmix64(seed % _KEYS, 0)


def child_keys(key: int) -> tuple[int, int]:
    return _splitmix64(key, 0), _splitmix64(key, 1)


def column_samples(key: int, columns: int, size: int | None) -> Iterator[list[int]]:
    """The columns in random order, ``size`` at a time; or with no size, all of them in order."""
    order = list(range(columns))
    draws = _draws(key)
    if size is None:
        yield order
        return
    for first in range(0, columns, size):
        for slot in range(first, min(first + size, columns)):  # Fisher and Yates's shuffle
            pick = slot + next(draws) * (columns - slot) // _DRAWS
            order[slot], order[pick] = order[pick], order[slot]
        yield order[first : first + size]


def _draws(state: int) -> Iterator[int]:
    """Numbers below 2**32, from the top of Knuth's 64-bit linear congruential generator."""
    while True:
        state = (state * _LCG_MULTIPLIER + _LCG_INCREMENT) % _KEYS
        yield state // _DRAWS


def _splitmix64(key: int, step: int) -> int:
    """Output number ``step`` of the SplitMix64 generator that starts at ``key``."""
    z = (key + (step + 1) * 0x9E3779B97F4A7C15) % _KEYS
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 % _KEYS
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB % _KEYS
    return z ^ (z >> 31)
