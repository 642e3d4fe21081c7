"""``Rows``: what boosting keeps of a part of a table."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias

import attrs
import numpy as np

from puretree import seeds
from puretree.boosting.bins import Bins, hashed, rehashed
from puretree.boosting.parts import Parts
from puretree.boosting.survey import ranks_of, strata_of, with_weight
from puretree.data.dataset import Dataset, rows_at
from puretree.prediction.outputs import raw_outputs
from puretree.prediction.predict import query_for
from puretree.records.ensemble import Ensemble
from puretree.scoring import class_positions
from puretree.splitting.sums import Grid, rounded_terms
from puretree.values import Array


@attrs.frozen(eq=False)
class Rows:
    """The rows of positive weight. ``data`` is kept only by those who will need it."""

    narrow: Array
    wide: Array
    y: Array  # as the loss wants it, but classes are booleans
    weights: Array  # on the grid
    hashes: Array  # of each row's rank
    fold: Array
    total: Array  # the sum of the model's members, without its baseline
    data: Dataset | None

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def dataset(self) -> Dataset:
        assert self.data is not None
        return self.data

    def codes(self, place: int) -> Array:
        """Of the column at one of ``Bins.places``."""
        return self.narrow[:, place] if place >= 0 else self.wide[:, ~place]

    def at(self, rows: Array | slice) -> Self:
        *arrays, data = attrs.astuple(self, recurse=False)
        data = None if data is None else rows_at(data, np.arange(len(self))[rows])
        fields: list[Any] = [*(array[rows] for array in arrays), data]
        return type(self)(*fields)

    def in_fold(self, fold: int | None, inside: bool) -> Self:
        """The rows inside a fold, or those outside it; with no fold, all."""
        return self if fold is None else self.at(np.flatnonzero((self.fold == fold) == inside))

    def drawn(self, share: float, seed: int) -> Array:
        """Whether a round draws each row. Copies of a row go together."""
        drawn: Array = rehashed(self.hashes, seed) <= np.uint32(share * (2**32 - 1))
        return drawn


class Some(NamedTuple):
    """The rows of each part that are ``in_fold``."""

    parts: Parts[Rows]
    fold: int | None = None
    inside: bool = True


Judge: TypeAlias = Callable[[Rows, Array], float]  # of rows and their scores; those of parts add up


@attrs.frozen(eq=False)
class Encoder:
    """Makes the ``Rows`` of any part of a table, for one fit."""

    bins: Bins
    model: Ensemble
    grid: Grid | None  # for the weights, if the rows are to be trained on
    targets: int  # how many columns of them there are
    seed: int
    keeps_data: bool
    folds: int = 1
    # By a part's first index: its first rank, and each class's first place in the deck.
    offsets: dict[int, tuple[int, Array]] = attrs.Factory(dict)


def offsets_of(originals: dict[int, Array]) -> dict[int, tuple[int, Array]]:
    """``Encoder.offsets``. The deck has the rows of one class after another's, each in order."""
    parts = sorted(originals)
    counts = np.array([originals[part] for part in parts])
    in_earlier_parts, class_sizes = counts.cumsum(axis=0) - counts, counts.sum(axis=0)
    places = in_earlier_parts + (class_sizes.cumsum() - class_sizes)
    return {part: (int(in_earlier_parts[i].sum()), places[i]) for i, part in enumerate(parts)}


def rows_of(data: Dataset, encoder: Encoder) -> Rows:
    data, model = with_weight(data), encoder.model
    if (targets := data.targets[0].size) != encoder.targets:
        raise ValueError(
            f"The model is trained on {encoder.targets} targets, but the data has {targets}. "
            "Pass data with the model's targets."
        )
    ranks, first = ranks_of(data)
    first_rank, first_places = encoder.offsets.get(int(data.index[0]), (0, np.zeros(0)))
    fold = np.zeros(len(data), np.int8)
    if encoder.folds > 1:
        fold = _dealt(strata_of(data)[0][first], first_places, encoder.folds, encoder.seed)[ranks]
    weights = data.weights
    if encoder.grid and not encoder.grid.repeats:
        weights = rounded_terms(encoder.grid, np.zeros((len(data), 0)), weights)[:, 0]
    total = np.broadcast_to(0.0, (len(data), len(model.baseline)))
    if len(model):  # added up as prediction does, so that going on equals not stopping
        members = attrs.evolve(model, baseline=total[0])
        total = raw_outputs(members, query_for(members, data))
    hashes = hashed(first_rank + ranks, seeds.derive(encoder.seed))
    kept = data if encoder.keeps_data else None
    return Rows(*encoder.bins.encoded(data), _y(model, data), weights, hashes, fold, total, kept)


def _dealt(strata: Array, first_places: Array, folds: int, seed: int) -> Array:
    """Each hand of ``folds`` cards in the deck goes round the folds, from a random one."""
    sizes = np.bincount(strata, minlength=len(first_places))
    place = np.empty(len(strata), np.int64)
    shifts = (first_places - (sizes.cumsum() - sizes)).repeat(sizes)
    place[strata.argsort(kind="stable")] = np.arange(len(strata)) + shifts
    fold: Array = (place + hashed(place // folds, seeds.derive(seed, 0, 0))) % folds
    return fold.astype(np.int8)


def _y(model: Ensemble, data: Dataset) -> Array:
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
    scored = np.arange(len(model.classes))[-len(model.baseline) :]  # of two classes, the second
    one_hot: Array = (scored[:, None] == position).T
    return one_hot
