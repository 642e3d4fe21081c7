"""One pass over a table, for what has to be known of all its rows before the first round."""

import attrs
import numpy as np

from puretree.boosting.bins import Bins
from puretree.data.binning import bin_ends, edges_between, sketches, weight_of_one_row
from puretree.data.dataset import Dataset, rows_with_weight
from puretree.data.fingerprints import fingerprint_of
from puretree.data.sketch import QuantileSketch, round_to_bits
from puretree.partitioned.dataset import PartitionedDataset
from puretree.records.schema import Feature
from puretree.splitting.splits import is_unordered
from puretree.splitting.sums import MOST_REPEATS, Grid, power_of_two
from puretree.values import Array, changed, read_only

# A sum over shards is rounded to this many bits, so that the order of its terms doesn't show.
SUM_BITS = 24


@attrs.frozen(eq=False)
class TableStatistics:
    """Of the rows of positive weight. Those of a table's shards add up to the table's."""

    shard_rows: dict[int, int]  # how many each shard has, by the index of its first
    weight: float
    log_weight: float  # the sum of the weights' logarithms
    heaviest: float
    weights_are_whole: bool
    least: Array  # of each target
    greatest: Array
    sketches: list[QuantileSketch]  # of each column
    has_missing: Array
    row_hashes: tuple[int, ...]  # each shard's fingerprint, in a form that a worker can send

    def __add__(self, other: "TableStatistics") -> "TableStatistics":
        return TableStatistics(
            shard_rows=self.shard_rows | other.shard_rows,
            weight=self.weight + other.weight,
            log_weight=self.log_weight + other.log_weight,
            heaviest=max(self.heaviest, other.heaviest),
            weights_are_whole=self.weights_are_whole and other.weights_are_whole,
            least=np.minimum(self.least, other.least),
            greatest=np.maximum(self.greatest, other.greatest),
            sketches=[a + b for a, b in zip(self.sketches, other.sketches, strict=True)],
            has_missing=self.has_missing | other.has_missing,
            row_hashes=self.row_hashes + other.row_hashes,
        )

    @property
    def rows(self) -> int:
        return sum(self.shard_rows.values())

    @property
    def rows_before(self) -> dict[int, int]:
        """How many rows precede each shard, by the index of its first."""
        before = {}
        count = 0
        for first_index, rows in sorted(self.shard_rows.items()):
            before[first_index] = count
            count += rows
        return before

    @property
    def n_targets(self) -> int:
        return self.least.size

    @property
    def mean_weight(self) -> float:
        return float(round_to_bits(self.weight / self.rows, SUM_BITS))

    @property
    def typical_weight(self) -> float:
        """The geometric mean, which a few very heavy rows can't carry away."""
        return float(round_to_bits(np.exp(self.log_weight / self.rows), SUM_BITS))

    @property
    def weight_grid(self) -> Grid:
        """What ``sums.grid_for`` gives for these weights, with no statistics yet."""
        repeats = self.weights_are_whole and (self.weight <= MOST_REPEATS or self.heaviest == 1)
        most_weight = self.weight if repeats else self.heaviest * self.rows
        step = float(power_of_two(most_weight)) * 2.0**-52
        return Grid(repeats, step, centre=read_only([]), scale=read_only([]))


def statistics_of(shard: Dataset, max_bins: int | None) -> TableStatistics:
    data = rows_with_weight(shard)
    return TableStatistics(
        shard_rows={int(data.index[0]): len(data)},
        weight=float(data.weights.sum()),
        log_weight=float(np.log(data.weights).sum()),
        heaviest=float(data.weights.max()),
        weights_are_whole=bool((data.weights == np.rint(data.weights)).all()),
        least=data.targets.min(axis=0),
        greatest=data.targets.max(axis=0),
        sketches=[sketch for _, sketch in sketches(data, max_bins)],
        has_missing=data.columns.codes.min(axis=1) == 0,
        row_hashes=fingerprint_of(data).hashes,
    )


def bins_for(data: Dataset, statistics: TableStatistics, max_bins: int | None) -> Bins:
    """Bins of about equal weight, or the data's own if it went through ``pt.binned``."""
    one_row = weight_of_one_row(statistics.weight, statistics.rows, statistics.weights_are_whole)
    given = None if isinstance(data, PartitionedDataset) else data.bins
    features = []
    edges = []
    for j, feature in enumerate(data.features):
        sketch = statistics.sketches[j]
        features.append(_as_seen(feature, sketch, bool(statistics.has_missing[j])))
        if feature.kind == "category":
            edges.append(np.zeros(0))
        elif given is not None:
            edges.append(edges_between(given.least_of(j)[1:], given.greatest_of(j)[1:], feature))
        else:
            edges.append(edges_between(*bin_ends(sketch, max_bins, one_row), feature))
    return Bins(data.features, tuple(features), tuple(map(read_only, edges)))


def _as_seen(feature: Feature, sketch: QuantileSketch, has_missing: bool) -> Feature:
    """The column with only the levels that the rows have, unless their order is declared."""
    levels = feature.levels
    if is_unordered(feature) and len(sketch.least) < len(levels):
        levels = tuple(levels[int(position)] for position in sketch.least)
    return changed(feature, levels=levels, has_missing=has_missing)
