"""Laws for a sampler, ``f(data, seed) -> counts``."""

import numpy as np

from puretree import seeds
from puretree.data.dataset import Dataset
from puretree.ensembles.samplers import Sampler
from puretree.laws.comparing import call, close, require
from puretree.values import Array


def _bags(sampler: Sampler, data: Dataset, seed: int, size: int) -> Array:
    """Each member's counts for the rows of positive weight, under the seeds that ``bag`` gives."""
    counts = [call(sampler, data, seeds.derive(seed, member)) for member in range(size)]
    return np.array(counts)[:, data.weights > 0]


def counts_are_valid(sampler: Sampler, data: Dataset, seed: int) -> None:
    """The counts multiply the weights, so each row needs one that is finite and not negative."""
    counts = call(sampler, data, seed)
    require(counts.shape == (len(data),), f"it gave shape {counts.shape} for {len(data)} rows")
    require(np.isfinite(counts) & (counts >= 0), "a row's count is {count}", count=counts)


def same_seed_same_sample(sampler: Sampler, data: Dataset, seed: int) -> None:
    """Out-of-bag scores replay each member's seed, and workers draw the samples in any order."""
    first, _, again = (call(sampler, data, s) for s in (seed, seed + 1, seed))
    require(close(first, again, 0), "a row's count was {a} and then {b}", a=first, b=again)


def counts_are_not_positions(sampler: Sampler, data: Dataset, seed: int) -> None:
    """Row numbers would be taken for counts, and leave few rows out. Use np.bincount on them."""
    counts = call(sampler, data, seed)
    rows = len(data)
    positions = (counts % 1 == 0).all() and rows / 4 < counts.mean() and counts.max() < rows
    require(rows < 100 or not positions, f"it drew each of {rows} rows {counts.mean():.0f} times")


def draws_some_rows(sampler: Sampler, data: Dataset, seed: int) -> None:
    """A member can't be grown on no rows."""
    require(_bags(sampler, data, seed, 16).any(), "16 members drew no row of positive weight")


def seed_matters(sampler: Sampler, data: Dataset, seed: int) -> None:
    """Members that all see one sample make the same errors, which averaging can't remove."""
    bags = _bags(sampler, data, seed, 24)
    whole_table = np.ptp(bags) == 0
    require(whole_table or (bags != bags[0]).any(), "24 members all drew the same sample")


def reaches_every_row(sampler: Sampler, data: Dataset, seed: int) -> None:
    """A row that is never drawn teaches the ensemble nothing."""
    drawn = _bags(sampler, data, seed, 200).any(axis=0)
    rows = np.flatnonzero(data.weights)
    require(drawn, "none of 200 members drew row {row}", row=rows)
