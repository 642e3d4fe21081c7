"""The public steps of growth: the definition's answers, from the engine where that pays."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from puretree._engine.loading import SECONDS_A_CELL, SECONDS_A_COLUMN, is_compiled
from puretree.criteria.choice import BUILT_IN, CriterionLike, as_criterion
from puretree.criteria.criterion import Criterion
from puretree.data.dataset import Dataset, as_dataset, cache_of
from puretree.records.nodes import Branch, Leaf, Node, Split
from puretree.splitting import steps
from puretree.splitting.choosing import choose
from puretree.splitting.monotone import UNBOUNDED, directions_of
from puretree.splitting.options import Monotone, Options
from puretree.splitting.region import Region, RoundedOnce, Scoring, region_of
from puretree.splitting.splits import columns_named
from puretree.values import changed

if TYPE_CHECKING:
    from puretree._engine.exact.region import EngineRegion

_AnyRegion: TypeAlias = "Region | EngineRegion"

_SECONDS_TO_SET_UP = 5e-4  # the engine
_SECONDS_A_STEP = 5e-5  # roughly what the definition takes for a leaf or a gain

# Limits on the memory that a data set's cache holds on to, for each thread.
_MOST_KEPT = 4  # pairs of a criterion and options
_MOST_BYTES_KEPT = 2**24  # for each of those
_BYTES_A_ROW = 128
_BYTES_A_CELL = 4
_BYTES_AN_OUTPUT = 16  # for each row: a statistic and a term

_DEFAULTS = Options()


def leaf(data: Dataset, criterion: Scoring = None) -> Leaf:
    """The leaf for these rows: their class proportions, their mean, or the criterion's value.

    >>> from puretree import regression
    >>> leaf(regression({"age": [20, 30, 40]}, [1, 2, 6]))
    Leaf(value=3.0, rows=3, weight=3.0)
    """
    return _region(data, criterion).leaf


def gain(data: Dataset, split: Split, criterion: Scoring = None) -> float:
    """How much ``split`` lowers the loss of these rows, for each unit of their weight.

    It is 0 if the rows are pure or all go one way, and ``-inf`` if the criterion forbids it.

    >>> from puretree import Threshold, classification
    >>> gain(classification({"age": [20, 30]}, ["no", "yes"]), Threshold("age", 25))
    0.5
    """
    return steps.gain(_region(data, criterion), data, split)


def branch(
    data: Dataset, split: Split, left: Node, right: Node, criterion: Scoring = None
) -> Branch:
    """The branch with these children, and with the value, rows, weight and gain of these rows."""
    return steps.branch(_region(data, criterion), data, split, left, right)


def best_split(
    data: Dataset,
    criterion: CriterionLike = None,
    features: Iterable[str | int] | None = None,
    min_samples_leaf: float = 1,
    *,
    min_samples_level: int | None = None,
    monotone: Monotone = None,
) -> Split | None:
    """The split with the highest gain; ``None`` if the rows are pure or every gain is negative.

    ``features`` limits the search to those columns. Among equal gains the most even split wins,
    then the one whose column is listed first. The other options are those of ``grow``.

    >>> from puretree import classification
    >>> best_split(classification({"age": [20, 30, 50]}, ["no", "yes", "yes"]))
    Threshold(feature='age', threshold=25.0, missing_left=False)
    """
    columns = columns_named(as_dataset(data), features)
    criterion = as_criterion(criterion, data.classes is not None)
    options = _DEFAULTS
    any_rows = type(min_samples_leaf) is int and min_samples_leaf == 1
    if not any_rows or min_samples_level is not None or monotone is not None:
        options = Options(
            min_samples_leaf=min_samples_leaf,
            min_samples_level=min_samples_level,
            monotone=directions_of(monotone, data, criterion),
        )
    seconds = len(columns) * (SECONDS_A_COLUMN + SECONDS_A_CELL * len(data))
    regions = _kept(data, criterion, options) or _Regions(criterion, options)
    region = regions.of(data, seconds)
    if isinstance(region, Region):
        return choose(region, columns, options, UNBOUNDED)
    return region.best_split(data, columns) if columns else None


class _Regions:
    """One thread's regions in a recursion, under one criterion and one set of options.

    The steps of a node share its region. The engine takes over once NumPy has cost as much time
    as setting it up does.
    """

    def __init__(self, criterion: Criterion, options: Options) -> None:
        self._criterion = criterion
        self._options = options
        self._seconds = 0.0
        self._latest: Region | None = None
        self._engine: EngineRegion | None = None

    def of(self, data: Dataset, seconds: float) -> _AnyRegion:
        """The region for a step that would take about this long in NumPy."""
        engine = self._engine
        if engine is not None and engine.is_at(data):
            return engine
        if engine is None or len(data) > engine.most_rows or not is_compiled("growing", 0):
            if not self._is_worth_engine(data, seconds):
                return self._in_numpy(data)
            from puretree._engine.exact.region import EngineRegion  # which imports numba

            engine = self._engine = EngineRegion(data, self._criterion, self._options)
            self._seconds = 0.0
            self._latest = None
        engine.move_to(data)
        return engine

    def _in_numpy(self, data: Dataset) -> Region:
        if self._latest is None or self._latest.data.targets is not data.targets:
            # The copy lacks the cache that holds this object, so that the two form no cycle.
            self._latest = region_of(changed(data), self._criterion)
        return self._latest

    def _is_worth_engine(self, data: Dataset, seconds: float) -> bool:
        self._seconds += seconds
        if self._seconds < _SECONDS_TO_SET_UP:
            return False
        is_plainly_pure = (data.targets == data.targets[0]).all()  # which NumPy is quick to find
        return not is_plainly_pure and is_compiled("growing", seconds)


def _region(data: Dataset, criterion: Scoring) -> _AnyRegion:
    """The region for a step that is too quick to set up the engine for, by itself."""
    if not isinstance(criterion, RoundedOnce):
        criterion = as_criterion(criterion, as_dataset(data).classes is not None)
        if regions := _kept(data, criterion, _DEFAULTS):
            return regions.of(data, _SECONDS_A_STEP)
    return region_of(data, criterion)


def _kept(data: Dataset, criterion: Criterion, options: Options) -> _Regions | None:
    """The regions in the data's cache, unless they would take too much memory.

    None are kept for a user's criterion, since what it refers to may change between two calls.
    """
    outputs = len(data.classes) if data.classes else data.targets.shape[1]
    row_bytes = _BYTES_A_ROW + _BYTES_A_CELL * len(data.features) + _BYTES_AN_OUTPUT * outputs
    if len(data) * row_bytes > _MOST_BYTES_KEPT or BUILT_IN.get(criterion.name) is not criterion:
        return None
    kept: dict[Any, _Regions] = vars(cache_of(data).of_thread)
    key = criterion.name if options is _DEFAULTS else (criterion.name, options)
    if key not in kept:
        if len(kept) == _MOST_KEPT:
            kept.clear()
        kept[key] = _Regions(criterion, options)
    return kept[key]
