"""One pass over a table, for what has to be known of all its rows before the first round."""

import attrs
import numpy as np

from puretree.boosting.parts import is_partitioned
from puretree.data.binning import bin_ends, edges_between, tallies, weight_of_one_row
from puretree.data.dataset import Dataset, rows_at
from puretree.data.fingerprints import fingerprint_of
from puretree.data.tally import Tally, to_bits
from puretree.records.schema import Feature
from puretree.records.tree import Fingerprint
from puretree.splitting.splits import is_unordered
from puretree.splitting.sums import MOST_REPEATS, Grid, power_of_two
from puretree.values import Array, changed


@attrs.frozen(eq=False)
class Survey:
    """Of the rows of positive weight. Those of the parts of a table add up to the whole's."""

    rows: int
    originals: dict[int, Array]  # by a part's first index, its rows in each class, copies apart
    weight: float
    log_weight: float  # the sum of the logarithms
    heaviest: float
    are_whole: bool  # the weights
    least: Array  # of each target
    greatest: Array
    tallies: list[Tally]  # of each column
    has_missing: Array
    fingerprint: Fingerprint

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            rows=self.rows + other.rows,
            originals=self.originals | other.originals,
            weight=self.weight + other.weight,
            log_weight=self.log_weight + other.log_weight,
            heaviest=max(self.heaviest, other.heaviest),
            are_whole=self.are_whole and other.are_whole,
            least=np.minimum(self.least, other.least),
            greatest=np.maximum(self.greatest, other.greatest),
            tallies=[a + b for a, b in zip(self.tallies, other.tallies, strict=True)],
            has_missing=self.has_missing | other.has_missing,
            fingerprint=self.fingerprint | other.fingerprint,
        )

    @property
    def mean_weight(self) -> float:
        return float(to_bits(self.weight / self.rows, 24))

    @property
    def usual_weight(self) -> float:
        """The geometric mean, which a few very heavy rows can't carry away."""
        return float(to_bits(np.exp(self.log_weight / self.rows), 24))

    def grid(self) -> Grid:
        """The grid of the weights, as ``sums.grid_for`` has it, with no statistics yet."""
        repeats = self.are_whole and (self.weight <= MOST_REPEATS or self.heaviest == 1)
        most_weight = self.weight if repeats else self.heaviest * self.rows
        return Grid(repeats, float(power_of_two(most_weight)) * 2.0**-52, np.zeros(0), np.ones(0))

    def features(self, declared: tuple[Feature, ...]) -> tuple[Feature, ...]:
        """The columns with only the levels that these rows have, unless their order is declared."""

        def seen(feature: Feature, tally: Tally, has_missing: bool) -> Feature:
            levels = feature.levels
            if is_unordered(feature) and len(tally.least) < len(levels):
                levels = tuple(levels[int(position)] for position in tally.least)
            return changed(feature, levels=levels, has_missing=has_missing)

        return tuple(map(seen, declared, self.tallies, self.has_missing.tolist()))

    def edges(self, data: Dataset, max_bins: int | None) -> list[Array]:
        """The thresholds between the bins of each column of numbers; of a category, none."""
        one_row = weight_of_one_row(self.weight, self.rows, self.are_whole)
        bins = None if is_partitioned(data) else data.bins

        def of_column(j: int, feature: Feature) -> Array:
            if feature.kind == "category":
                return np.zeros(0)
            if bins is not None:
                return edges_between(bins.least_of(j)[1:], bins.greatest_of(j)[1:], feature)
            return edges_between(*bin_ends(self.tallies[j], max_bins, one_row), feature)

        return [of_column(j, feature) for j, feature in enumerate(data.features)]


def surveyed(data: Dataset, max_bins: int | None) -> Survey:
    data = with_weight(data)
    strata, n_strata = strata_of(data)
    _, first = ranks_of(data)
    return Survey(
        rows=len(data),
        originals={int(data.index[0]): np.bincount(strata[first], minlength=n_strata)},
        weight=float(data.weights.sum()),
        log_weight=float(np.log(data.weights).sum()),
        heaviest=float(data.weights.max()),
        are_whole=bool((data.weights == np.rint(data.weights)).all()),
        least=data.targets.min(axis=0),
        greatest=data.targets.max(axis=0),
        tallies=[tally for _, tally in tallies(data, max_bins)],
        has_missing=data.columns.codes.min(axis=1) == 0,
        fingerprint=fingerprint_of(data),
    )


def with_weight(data: Dataset) -> Dataset:
    """The rows of positive weight."""
    return data if data.weights.all() else rows_at(data, np.flatnonzero(data.weights))


def strata_of(data: Dataset) -> tuple[Array, int]:
    """Each row's class, and the number of classes. Regression has one."""
    if data.classes is None:
        return np.zeros(len(data), np.int16), 1
    return data.targets.astype(np.int16), len(data.classes)


def ranks_of(data: Dataset) -> tuple[Array, Array]:
    """Each row's rank in its table, which copies share, and the position of a row of each rank."""
    if (data.origin[1:] > data.origin[:-1]).all():
        in_order = np.arange(len(data))
        return in_order, in_order
    _, first, ranks = np.unique(data.origin, return_index=True, return_inverse=True)
    return ranks, first
