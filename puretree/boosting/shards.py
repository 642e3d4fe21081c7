"""The rounds of ``round.py`` in the histogram engine, on rows that may be in many shards.

The run asks every shard the same question and adds up the answers, which are exact. So the trees
don't depend on how the rows are divided among threads or machines.
"""

from typing import NamedTuple

import attrs
import numpy as np

from puretree import seeds
from puretree._engine.histogram.booster import Counter, Grower, leaves_of
from puretree._engine.histogram.state import Shape, Shared
from puretree.boosting.derivatives import Residuals, Tallies, derivatives, step_to_the_total, totals
from puretree.boosting.parts import Local
from puretree.boosting.rows import Judge, Rows, Some
from puretree.boosting.setting import Setting
from puretree.losses.loss import checked
from puretree.losses.rates import keeps_the_total
from puretree.records.tree import Tree
from puretree.values import Array

_BLOCK = 2**14  # scores whose derivatives are found together, so that they stay in the cache
_NONE = np.zeros(0)


class Largest(NamedTuple):
    """The size of the largest gradient and Hessian of each output."""

    sizes: Array

    def __add__(self, other: "Largest") -> "Largest":  # type: ignore[override]
        return Largest(np.maximum(self.sizes, other.sizes))


class Shard(Counter):
    """Some rows and their running scores, which are all that it keeps from round to round."""

    def __init__(
        self, rows: Rows, fold: int | None, setting: Setting, shape: Shared[Shape], trains: bool
    ) -> None:
        self.rows = rows = rows.in_fold(fold)
        self.setting, self._baseline = setting, np.array(setting.start.baseline)
        self._total = np.array(rows.total.T, order="C")
        super().__init__(shape, rows.narrow, rows.wide, rows.weights, trains)

    def scores(self, rows: slice = slice(None)) -> Array:
        scores: Array = self._total[:, rows].T + self._baseline
        return scores

    def tally_residuals(self) -> Tallies:
        self._residuals = Residuals(self.rows.y, self.scores(), self.rows.weights)
        return self._residuals.by_leaf()

    def derive(self, medians: Array) -> Largest:
        loss, size, outputs = self.setting.loss, len(self.rows), len(self._baseline)
        largest = np.zeros(2 * outputs)
        block = max(_BLOCK // outputs, 256) if loss.pointwise else size + 1
        for start in range(0, size, block):
            rows = slice(start, start + block)
            gradient, hessian = derivatives(loss, self.rows.y[rows], self.scores(rows), medians)
            if not self.keep(start, gradient, hessian, largest):
                checked(loss, "gradient", gradient), checked(loss, "hessian", hessian)
        return Largest(largest)

    def totals(self) -> Array:
        return totals(self.rows.y, self.scores(), self.rows.weights)

    def start_tree(
        self, shape: Shared[Shape], largest: Array, seed: int, drawn: Array | None
    ) -> Array:
        drawn = self.rows.drawn(self.setting.recipe.subsample, seed) if drawn is None else drawn
        return self.draw(shape, drawn, largest, self.setting.grid, seed % len(self._baseline))

    def tally_leaves(self, shape: Shared[Shape]) -> Tallies:
        leaves, leaf = leaves_of(shape), np.zeros((1, len(self.rows)))
        numbers = np.zeros(2 * len(leaves))
        numbers[leaves] = np.arange(len(leaves))
        self.spread(shape, numbers, 1.0, leaf)
        return self._residuals.by_leaf(leaf[0].astype(np.intp), len(leaves))

    def add(self, shape: Shared[Shape]) -> int:
        """Add a finished tree to the scores."""
        self.spread(shape, shape.arrays["steps"], self.setting.rate, self._total)
        self.restart()
        return 0

    def judged(self, judge: Judge) -> float:
        return judge(self.rows, self.scores()) if len(self.rows) else 0.0


class EngineRun:
    """A ``Run`` in the engine."""

    def __init__(self, setting: Setting, train: Some, held: Some | None = None) -> None:
        bins, coarsening, steps = setting.encoder.bins, setting.coarsening, setting.steps
        directions = dict(setting.growth.monotone)
        columns = {
            "place": bins.places,
            "codes": bins.sizes,
            "slots": coarsening.most_ranges + 2,
            "ranges": coarsening.most_ranges,
            "stride": coarsening.strides,
            "hash": coarsening.hashes,
            "fewest_rows": coarsening.fewest_rows,
            "is_plain": (coarsening.strides == 1) & ~coarsening.is_unordered,
            "is_category": np.array([feature.kind == "category" for feature in bins.features]),
            "is_unordered": coarsening.is_unordered,
            "ordered_on_spare": coarsening.ordered_on_spare,
            "direction": np.array([directions.get(feature.name, 0) for feature in bins.features]),
        }
        edges = np.zeros(bins.sizes.sum())  # each is below the code at its place
        for end, own in zip(bins.sizes.cumsum().tolist(), bins.edges, strict=True):
            edges[end - len(own) : end] = own + 0.0
        self._is_one_shard = isinstance(train.parts, Local) and len(train.parts.parts) == 1
        wave_bytes = 0 if self._is_one_shard else 2**25  # to stay in the cache, or to save trips
        self._grower = Grower(
            columns, edges, setting.growth, attrs.asdict(steps), setting.rows, wave_bytes
        )
        self._setting, shape = setting, self._grower.shape
        self._shards = train.parts.derive(Shard, train.fold, setting, shape, True)
        self._held = held and held.parts.derive(Shard, held.fold, setting, shape, False)

    def tree(self, number: int, drawn: Array | None = None) -> Tree:
        """The tree of round ``number``, which is then added to the scores."""
        setting, shards, grower = self._setting, self._shards, self._grower
        seed, shape = seeds.derive(setting.recipe.seed, number), grower.shape
        loss, searches = setting.loss, setting.loss.line_search
        medians = shards.total(Shard.tally_residuals).medians() if searches else _NONE
        largest = shards.total(Shard.derive, medians).sizes
        grower.begin(shards.total(Shard.start_tree, shape, largest, seed, drawn), seed)
        if self._is_one_shard:
            shards.total(grower.advance_to_the_end)
        while shape.struct.n_wanted:
            grower.advance(shards.total(Shard.count, shape))
        steps = shards.total(Shard.tally_leaves, shape).best_steps(loss) if searches else None
        root = step_to_the_total(shards.total(Shard.totals)) if keeps_the_total(loss) else _NONE
        table = grower.finish(shards.total(Shard.sum_spare, shape), steps, root)
        shards.total(Shard.add, shape)
        if self._held is not None:
            self._held.total(Shard.add, shape)
        return setting.tree(table)

    def judged(self, judge: Judge) -> float:
        assert self._held is not None
        return self._held.total(Shard.judged, judge)
