"""The random numbers of ``splitting/chance.py``."""

import numpy as np

from puretree._engine.jit import helper


@helper
def mix(key: int, step: int) -> int:
    """SplitMix64."""
    z = np.uint64(key) + np.uint64(step + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(z ^ z >> np.uint64(31)))


@helper
def following(state: int) -> int:
    next_state = np.uint64(state) * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(next_state))


@helper
def below(state: int, bound: int) -> int:
    return (state >> 32 & 0xFFFFFFFF) * bound >> 32
