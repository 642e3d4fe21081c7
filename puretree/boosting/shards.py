"""The rounds of ``round.py`` in the histogram engine, on rows that may be in many shards.

The run asks every shard the same question and adds up the answers, which are exact. So the trees
don't depend on how the rows are divided among threads or machines.
"""

from typing import NamedTuple

import attrs
import numpy as np

from puretree import seeds
from puretree._engine.histogram.booster import Counter, Grower
from puretree._engine.histogram.state import Shape, Shared
from puretree.boosting.derivatives import Residuals, Tallies, derivatives, step_to_the_total, totals
from puretree.boosting.parts import Local
from puretree.boosting.rows import Judge, Rows, Some
from puretree.boosting.setting import Setting
from puretree.losses.loss import checked
from puretree.losses.rates import keeps_the_total
from puretree.records.tree import Tree
from puretree.values import Array

# Scores whose derivatives are found together. They stay in the cache, and each array stays under
# the 128 kB from which a Dask worker maps fresh memory for it.
_BLOCK = 2**13
_NONE = np.zeros(0)


class Largest(NamedTuple):
    """The size of the largest gradient and Hessian of each output."""

    sizes: Array

    def __add__(self, other: "Largest") -> "Largest":  # type: ignore[override]
        return Largest(np.maximum(self.sizes, other.sizes))


class Shard(Counter):
    """Some rows and their running scores, which are all that it keeps from round to round."""

    def __init__(
        self,
        rows: Rows,
        fold: int | None,
        setting: Setting,
        shape: Shared[Shape],
        trains: bool,
        is_local: bool,
    ) -> None:
        self.rows = rows = rows.in_fold(fold, inside=not trains)
        self.setting, self._baseline = setting, np.array(setting.start.baseline)
        self._total, self._lanes = np.array(rows.total.T, order="C"), shape.struct.lanes
        weights = rows.weights if trains else None
        super().__init__(shape, rows.narrow, rows.wide, self._total, weights, has_room=is_local)

    def scores(self, rows: slice = slice(None)) -> Array:
        scores: Array = self._total[:, rows].T + self._baseline
        return scores

    def tally_residuals(self) -> Tallies:
        self._residuals = Residuals(self.rows.y, self.scores(), self.rows.weights)
        return self._residuals.by_leaf()

    def derive(self, medians: Array, seed: int, drawn: Array | None) -> Largest:
        """Find each row's derivatives, and whether it is drawn."""
        loss, share, size = self.setting.loss, self.setting.recipe.subsample, len(self.rows)
        self.choose(self.rows.drawn(share, seed) if drawn is None and share < 1 else drawn)
        largest = np.zeros(self._lanes)
        block = max(_BLOCK // len(self._baseline), 256) if loss.pointwise else size + 1
        for start in range(0, size, block):
            rows = slice(start, start + block)
            gradient, hessian = derivatives(loss, self.rows.y[rows], self.scores(rows), medians)
            if not self.keep(start, gradient, hessian, largest):
                checked(loss, "gradient", gradient), checked(loss, "hessian", hessian)
        return Largest(largest)

    def totals(self) -> Array:
        return totals(self.rows.y, self.scores(), self.rows.weights)

    def tally_leaves(self, shape: Shared[Shape]) -> Tallies:
        return self._residuals.by_leaf(self.leaves(shape), shape.struct.n_splits + 1)

    def judged(self, judge: Judge) -> float:
        return judge(self.rows, self.scores()) if len(self.rows) else 0.0


class EngineRun:
    """A ``Run`` in the engine."""

    def __init__(self, setting: Setting, train: Some, held: Some | None = None) -> None:
        bins, coarsening, steps = setting.encoder.bins, setting.coarsening, setting.steps
        directions, on_spare = dict(setting.growth.monotone), coarsening.ordered_on_spare
        columns = {
            "place": bins.places,
            "codes": bins.sizes,
            "ranges": coarsening.most_ranges,
            "stride": coarsening.strides,
            "hash": coarsening.hashes,
            "fewest_rows": coarsening.fewest_rows,
            "is_plain": np.where(coarsening.is_unordered, ~on_spare, coarsening.strides == 1),
            "is_category": np.array([feature.kind == "category" for feature in bins.features]),
            "is_unordered": coarsening.is_unordered,
            "may_shuffle": coarsening.may_shuffle,
            "ordered_on_spare": on_spare,
            "direction": np.array([directions.get(feature.name, 0) for feature in bins.features]),
        }
        edges = np.zeros(bins.sizes.sum())  # each is below the code at its place
        for end, own in zip(bins.sizes.cumsum().tolist(), bins.edges, strict=True):
            edges[end - len(own) : end] = own + 0.0
        is_local = isinstance(train.parts, Local)
        self._is_one_shard = isinstance(train.parts, Local) and len(train.parts.parts) == 1
        wave_bytes = 0 if self._is_one_shard else 2**25  # to stay in the cache, or to save trips
        grid = {"step": setting.grid.step, "repeats": setting.grid.repeats, "rate": setting.rate}
        rules = attrs.asdict(steps)
        self._grower = Grower(columns, edges, setting.growth, rules, grid, setting.rows, wave_bytes)
        self._setting, shape = setting, self._grower.shape
        self._shards = train.parts.derive(Shard, train.fold, setting, shape, True, is_local)
        self._held = held and held.parts.derive(Shard, held.fold, setting, shape, False, False)

    def step(self, number: int, drawn: Array | None = None) -> None:
        loss, shards, grower, shape = (
            self._setting.loss,
            self._shards,
            self._grower,
            self._grower.shape,
        )
        shape.struct.seed = seed = seeds.derive(self._setting.recipe.seed, number)
        medians = shards.total(Shard.tally_residuals).medians() if loss.line_search else _NONE
        shape.arrays["largest"][:] = shards.total(Shard.derive, medians, seed, drawn).sizes
        if self._is_one_shard:
            spare = shards.total(Shard.do_all, grower)
        else:
            grower.begin(shards.total(Shard.draw, shape))
            while shape.struct.n_wanted:
                grower.advance(shards.total(Shard.count, shape))
            spare = shards.total(Shard.sum_spare, shape)
        steps = (
            shards.total(Shard.tally_leaves, shape).best_steps(loss) if loss.line_search else None
        )
        root = step_to_the_total(shards.total(Shard.totals)) if keeps_the_total(loss) else _NONE
        grower.finish(spare, steps, root)
        shards.total(Shard.add, shape)
        if self._held is not None:
            self._held.total(Shard.add, shape)

    def trees(self, count: int) -> list[Tree]:
        return [self._setting.tree(table) for table in self._grower.tables(count)]

    def judged(self, judge: Judge) -> float:
        assert self._held is not None
        return self._held.total(Shard.judged, judge)
