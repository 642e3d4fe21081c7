"""The random numbers of ``splitting/chance.py``, whose constants these equal."""

import numpy as np

from puretree._engine.jit import helper

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIXER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIXER = np.uint64(0x94D049BB133111EB)

_LCG_MULTIPLIER = np.uint64(6364136223846793005)
_LCG_INCREMENT = np.uint64(1442695040888963407)


@helper
def mix(key: int, step: int) -> int:
    """Output number ``step`` of the SplitMix64 generator that starts at ``key``."""
    z = np.uint64(key) + np.uint64(step + 1) * _GOLDEN_GAMMA
    z = (z ^ (z >> np.uint64(30))) * _FIRST_MIXER
    z = (z ^ (z >> np.uint64(27))) * _SECOND_MIXER
    return int(np.int64(z ^ (z >> np.uint64(31))))


@helper
def next_state(state: int) -> int:
    """The next state of Knuth's 64-bit linear congruential generator."""
    return int(np.int64(np.uint64(state) * _LCG_MULTIPLIER + _LCG_INCREMENT))


@helper
def random_below(state: int, bound: int) -> int:
    """A random number below ``bound``, by Lemire's multiply and shift of the state's top half."""
    top_half = (state >> 32) & 0xFFFFFFFF
    return (top_half * bound) >> 32
