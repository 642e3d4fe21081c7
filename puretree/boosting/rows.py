"""``BinnedRows``: what boosting keeps of one shard of a table."""

from typing import Any, Self

import attrs
import numpy as np

from puretree import seeds
from puretree.boosting.bins import Bins
from puretree.boosting.hashing import hashed, rehashed
from puretree.data.dataset import Dataset, rows_at, rows_with_weight
from puretree.prediction.outputs import raw_outputs
from puretree.prediction.predict import query_for
from puretree.records.ensemble import Ensemble
from puretree.scoring import class_positions
from puretree.splitting.sums import Grid, rounded_terms
from puretree.values import Array, read_only


@attrs.frozen(eq=False)
class BinnedRows:
    """The rows of positive weight. Validation rows have no ``hashes`` but zeros."""

    byte_codes: Array  # as in ``Bins``
    wide_codes: Array
    y: Array  # as the loss wants it, except that classes are booleans
    weights: Array
    hashes: Array  # from which each round's bag is drawn
    start_sums: Array  # the raw scores of the model that boosting starts from, less its baseline
    data: Dataset | None  # kept only where the definition or a metric will need it
    rows_before: int = 0  # in the table's earlier shards

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def dataset(self) -> Dataset:
        assert self.data is not None
        return self.data

    def in_bag(self, subsample: float, seed: int) -> Array:
        """Whether each row is in a round's bag, with the chance ``subsample``."""
        is_in: Array = rehashed(self.hashes, seed) <= np.uint32(subsample * (2**32 - 1))
        return is_in

    def at(self, rows: Array | slice) -> Self:
        data = None if self.data is None else rows_at(self.data, np.arange(len(self))[rows])
        arrays = {name: getattr(self, name)[rows] for name in _ARRAYS}
        return attrs.evolve(self, data=data, **arrays)

    def where(self, packed_mask: Array) -> Self:
        """The rows that a mask of the whole table picks. It is packed, as every shard gets it."""
        first_byte, first_bit = divmod(self.rows_before, 8)
        mask = np.unpackbits(packed_mask[first_byte:], count=first_bit + len(self))[first_bit:]
        return self.at(np.flatnonzero(mask))

    def locked(self) -> Self:
        """A copy that can't be changed, for a user's hands."""
        arrays: dict[str, Any] = {name: read_only(getattr(self, name)) for name in _ARRAYS}
        return attrs.evolve(self, **arrays)


_ARRAYS = ("byte_codes", "wide_codes", "y", "weights", "hashes", "start_sums")


def binned_rows(shard: Dataset, bins: Bins, start: Ensemble, keep_data: bool) -> BinnedRows:
    """A shard's rows with their own weights, as validation needs them."""
    data = rows_with_weight(shard)
    byte_codes, wide_codes = bins.encode(data)
    return BinnedRows(
        byte_codes=byte_codes,
        wide_codes=wide_codes,
        y=_targets_for(start, data),
        weights=data.weights,
        hashes=np.broadcast_to(np.uint32(0), len(data)),
        start_sums=_sum_of_members(start, data),
        data=data if keep_data else None,
    )


def training_rows(
    shard: Dataset,
    bins: Bins,
    start: Ensemble,
    keep_data: bool,
    weight_grid: Grid,
    rows_before: dict[int, int],
    seed: int,
) -> BinnedRows:
    """The same with weights on the grid, and with a hash of each row's rank in the whole table.

    The copies that ``take`` made of a row share a rank, so they are in or out of a bag together.
    """
    data = rows_with_weight(shard)
    weights = data.weights
    if not weight_grid.repeats:
        weights = rounded_terms(weight_grid, np.zeros((len(data), 0)), weights)[:, 0]
    before = rows_before[int(data.index[0])]
    hashes = hashed(before + _ranks(data), seeds.derive(seed))
    rows = binned_rows(data, bins, start, keep_data)
    return attrs.evolve(rows, weights=weights, hashes=hashes, rows_before=before)


def _ranks(data: Dataset) -> Array:
    if (data.origin[1:] > data.origin[:-1]).all():
        return np.arange(len(data))
    return np.unique(data.origin, return_inverse=True)[1]


def _sum_of_members(model: Ensemble, data: Dataset) -> Array:
    """Added up as prediction does it, so that a fit in two halves equals the fit in one."""
    zeros = np.broadcast_to(0.0, (len(data), len(model.baseline)))
    if not len(model):
        return zeros
    without_baseline = attrs.evolve(model, baseline=zeros[0])
    return raw_outputs(without_baseline, query_for(without_baseline, data))


def _targets_for(model: Ensemble, data: Dataset) -> Array:
    """The targets, or a boolean for each class that has a score: of two, the second."""
    if model.classes is None:
        is_negative = data.targets[:, : len(model.baseline)] < 0
        if model.link == "log" and is_negative.any():
            row = int(is_negative.any(axis=1).argmax())
            raise ValueError(
                f"y is {data.targets[row].min()} in row {data.index[row]}, but a log link predicts "
                "counts and rates. Pass targets that are not negative, or use another loss."
            )
        return data.targets
    position = class_positions(model.classes, data)
    if position.max() == len(model.classes):
        row = int(position.argmax())
        raise ValueError(
            f"Row {data.index[row]} has class {data.y.tolist()[row]!r}, which the model lacks. "
            "Drop such rows, or train with every class."
        )
    scored_classes = np.arange(len(model.classes))[-len(model.baseline) :]
    one_hot: Array = (scored_classes[:, None] == position).T  # each class's column is contiguous
    return one_hot
