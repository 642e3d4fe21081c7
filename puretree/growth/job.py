"""What stays the same while one tree grows, and the batch of regions that changes."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import attrs
import numpy as np

from puretree.criteria.criterion import answer
from puretree.data.columns import Columns
from puretree.data.dataset import Dataset
from puretree.growth.limits import Limits
from puretree.growth.sums import Statistics, Sums
from puretree.kernels.layout import Amounts, Tasks, lanes
from puretree.records.schema import is_timed
from puretree.threads import ONE_THREAD, Threads
from puretree.values import Array, remembered

_MOST_CELLS_KEPT = 2**25  # histogram lanes that may wait for a child to be subtracted from them


@attrs.frozen(eq=False)
class Job:
    data: Dataset
    statistics: Statistics
    limits: Limits
    weight: float  # the root's
    threads: Threads = ONE_THREAD
    keeps_rows: bool = False

    @property
    def kernels(self) -> Any:
        return self.statistics.kernels

    @property
    def columns(self) -> Columns:
        return self.data.bins or self.data.columns

    @cached_property
    def bins(self) -> Array:
        """How many codes each column has, the one for missing included."""
        return np.diff(self.columns.offsets)

    @cached_property
    def categorical(self) -> Array:
        return np.array([feature.kind == "category" for feature in self.data.features])

    @cached_property
    def timed(self) -> Array:
        return np.array([is_timed(feature.kind) for feature in self.data.features])

    @cached_property
    def gaps(self) -> Array:
        """Whether each column has missing values."""
        gaps: Array = remembered(self.columns, "gaps", lambda: self.columns.codes.min(axis=1) == 0)
        return gaps

    @cached_property
    def carried(self) -> Array:
        """The columns that are sorted once and then kept in order as regions divide."""
        wide = np.flatnonzero((self.bins > self.kernels.FEW_CODES) & (self.data.bins is None))
        searched = self.limits.features or len(self.bins)
        return wide if len(self.bins) <= self.kernels.SORT_TO_CARRY * searched else wide[:0]

    @cached_property
    def subtracts(self) -> bool:
        """Whether regions keep histograms, so that the larger child's come by subtraction."""
        leaves = min(self.limits.leaves or len(self.data), 2 ** min(self.limits.depth, 31))
        cells = leaves * int(self.bins.sum()) * lanes(self.statistics.width)
        binned = self.data.bins is not None and self.statistics.fixed is not None
        return binned and cells <= _MOST_CELLS_KEPT

    @cached_property
    def score(self) -> Any:
        """The function that shortlists cuts, as the kernels want it."""
        criterion = self.statistics.criterion
        part = "gain" if criterion.proxy is None else "proxy"
        return self.kernels.prepare(
            getattr(criterion, part), partial(answer, criterion, part), self.statistics.width
        )


class Inheritance(NamedTuple):
    """The parents' sorted keys, and where in them each of the children's rows was."""

    keys: Array
    origin: Array
    left: Array  # whether each region is a left child


class Regions(NamedTuple):
    """Nodes yet to be looked at. ``rows`` lists one region's rows after another's."""

    rows: Array
    sizes: Array
    offset: Array  # the number of rows to the left in the tree: with the depth, a node's name
    depth: Array
    key: Array
    totals: Array | None = None
    histograms: tuple[Array, ...] | None = None
    inheritance: Inheritance | None = None


def select(regions: Regions, chosen: Array) -> Regions:
    """The regions where ``chosen`` is true."""
    if chosen.all():
        return regions
    rows = chosen.repeat(regions.sizes).nonzero()[0]
    kept, old = regions.histograms, regions.inheritance
    return Regions(
        regions.rows.take(rows),
        regions.sizes[chosen],
        regions.offset[chosen],
        regions.depth[chosen],
        regions.key[chosen],
        None if regions.totals is None else regions.totals.compress(chosen, axis=0),
        kept and tuple(kept[i] for i in np.flatnonzero(chosen)),
        old and Inheritance(old.keys, old.origin.take(rows), old.left[chosen]),
    )


@attrs.frozen(eq=False)
class Level:
    """Regions that may be split, with what the search needs of them."""

    job: Job
    regions: Regions
    sums: Sums
    keys: Array | None  # for each carried column, every region's sorted keys

    @cached_property
    def starts(self) -> Array:
        starts: Array = self.regions.sizes.cumsum() - self.regions.sizes
        return starts

    @cached_property
    def amounts(self) -> Amounts:
        """The amounts by position in the rows, which is how keys refer to them."""
        amounts, at = self.sums.amounts, self.sums.at
        if len(at) < len(amounts.table) or (self.job.statistics.fixed and len(self.starts) > 1):
            amounts = self.job.kernels.gather(amounts, at)
        return amounts

    def sort(self, tasks: Tasks) -> Array:
        job, where = self.job, (self.regions.rows, self.starts, self.regions.sizes)
        keys: Array = job.kernels.sort_keys(job.columns.codes, *where, tasks, job.bins)
        return keys
