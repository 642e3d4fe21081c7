"""Asking the definition and the engine the same question."""

import os
from unittest import mock


def in_each_layer(ask):
    """What a call gives in NumPy, and in the engine."""
    answers = []
    for kernels in ("numpy", "numba"):
        with mock.patch.dict(os.environ, PURETREE_KERNELS=kernels):
            answers.append(ask())
    return answers
