"""Folds for the functions that cross-validate."""

from typing import Any

import attrs
import numpy as np

from puretree.data.dataset import Dataset, as_dataset
from puretree.data.rows import fold_numbers, group_codes, take
from puretree.values import Array


def live_folds(data: Dataset, k: int, seed: int, groups: Any) -> tuple[Dataset, Array]:
    """The rows of positive weight, and the fold of each. A row of no weight is as if dropped."""
    live = as_dataset(data).weights > 0
    kept = data if live.all() else take(data, live)
    codes = None if groups is None else group_codes(data, groups)[live]
    return kept, fold_numbers(attrs.evolve(kept, index=np.arange(len(kept))), k, seed, codes)
