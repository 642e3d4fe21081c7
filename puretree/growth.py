"""``grow``: the definition's tree, from the engine where that pays."""

from threading import Lock
from typing import TYPE_CHECKING, Any, Unpack

import attrs
import numpy as np

from puretree import checks, reference
from puretree._engine.loading import SECONDS_A_CELL, SECONDS_A_COLUMN, is_compiled
from puretree.criteria.choice import CriterionLike, as_criterion, stored_name
from puretree.data.confining import Confiner
from puretree.data.dataset import Dataset, as_dataset, with_weights
from puretree.data.fingerprints import fingerprint_of
from puretree.option_names import known_options
from puretree.records.tree import NO_FINGERPRINT, Tree
from puretree.splitting.candidates import MOST_LEVELS
from puretree.splitting.monotone import directions_of
from puretree.splitting.options import GrowthOptions, Options, takes_options
from puretree.splitting.splits import is_unordered
from puretree.values import Array, assembled, changed

if TYPE_CHECKING:
    from puretree._engine.exact.grower import ExactGrower
    from puretree._engine.exact.workspace import GrowthPlan

# Roughly what the definition costs, for deciding whether the engine is worth it.
_SECONDS_A_NODE = 1e-3
_MANY_CLASSES = 32  # with so many, a full tree has about as many splits as in regression
_DEEPEST_FULL_TREE = 31  # a deeper one would have more leaves than a table can have rows


@takes_options()
def grow(
    data: Dataset,
    *,
    criterion: CriterionLike = None,
    seed: int = 0,
    **options: Unpack[GrowthOptions],
) -> Tree:
    """Grow a tree by splitting each region where ``criterion`` gains most.

    The criterion defaults to Gini or squared error, and the limits mean what they do in
    scikit-learn. With a limit on nodes or leaves, growth is best-first. A column with more
    than 12 levels is judged as if each row were new, except in a region that has
    ``min_samples_level`` rows for each level. ``monotone`` maps columns to 1 or -1, for a
    prediction that never falls, or never rises, as they do. ``seed`` matters only with
    ``max_features``.

    >>> from puretree import classification
    >>> grow(classification([[1], [2], [3], [4]], ["a", "a", "b", "b"])).root.split
    Threshold(feature='x0', threshold=2.5, missing_left=False)
    """
    grower = Grower(data, criterion=criterion, **options)
    tree = grower(data.weights, checks.whole("seed", seed, 0))
    return changed(tree, fingerprint=fingerprint_of(data))


class Grower:
    """``grow`` on fixed rows, as a function of their weights and a seed. Threads may share it.

    It checks, traces and allocates once for about ``trees`` calls. A row that has no weight in
    ``data`` must be given none.
    """

    def __init__(
        self, data: Dataset, *, criterion: CriterionLike = None, trees: int = 1, **given: Any
    ) -> None:
        known_options("grow", given, [*attrs.fields_dict(Options), "criterion", "seed"])
        self._data = as_dataset(data)
        self._criterion = as_criterion(criterion, data.classes is not None)
        given["monotone"] = directions_of(given.get("monotone"), data, self._criterion)
        self._options = Options(**given)
        self._seconds = _seconds_in_numpy(data, self._options)
        self._trees = trees
        self._deciding = Lock()
        self._confine = Confiner(data)
        self._template = assembled(  # all that the trees share, which is all but their nodes
            Tree,
            all_features=data.features,
            classes=data.classes,
            criterion=stored_name(self._criterion),
            table=None,
            custom_value=self._criterion.value is not None,
            target_names=data.target_names,
            monotone=self._options.monotone,
            fingerprint=NO_FINGERPRINT,
        )
        self._plan: GrowthPlan | None = None
        self._idle: list[ExactGrower] = []  # each is used by one thread at a time

    def __call__(self, weights: Array, seed: int) -> Tree:
        if not self._uses_engine():
            data = with_weights(self._data, weights)
            options = attrs.asdict(self._options)
            tree = reference.grow(data, criterion=self._criterion, seed=seed, **options)
            return self._confine(changed(tree, fingerprint=NO_FINGERPRINT))
        engine = self._take_engine()
        table = engine.grow(weights, seed)
        self._idle.append(engine)  # not after an error, which leaves it in no state to go on
        return self._confine(changed(self._template, table=table))

    def _uses_engine(self) -> bool:
        """The first call decides for all the trees to come, and other threads wait for it."""
        with self._deciding:
            trees = self._trees
            self._trees = 1
            return self._plan is not None or is_compiled("growing", trees * self._seconds)

    def _take_engine(self) -> "ExactGrower":
        try:
            return self._idle.pop()
        except IndexError:
            from puretree._engine.exact.grower import ExactGrower  # these import numba
            from puretree._engine.exact.workspace import plan_for

            if self._plan is None:
                self._plan = plan_for(self._data, self._criterion, self._options)
            return ExactGrower(self._plan)


def _seconds_in_numpy(data: Dataset, options: Options) -> float:
    """Roughly how long ``reference.grow`` takes: a cost for each node, cell and subset."""
    rows = int(np.count_nonzero(data.weights))
    classes = len(data.classes) if data.classes else 1
    columns = options.columns(len(data.features)) or len(data.features)

    # Few classes make leaves pure early.
    impure_share = 1 if data.classes is None else min(classes / _MANY_CLASSES, 1)
    unlimited_splits = int(impure_share * rows / (options.split_rows(rows) - 1))
    full_tree = 2 ** min(options.depth(), _DEEPEST_FULL_TREE)
    splits = min(unlimited_splits, options.leaves() or rows, full_tree) + 1

    depth = splits.bit_length()
    cells: float = rows * columns * depth
    if classes > 2:  # then no order of the levels is known to hold the best subset
        levels = [len(feature.levels) for feature in data.features if is_unordered(feature)]
        subsets = sum(2 ** min(q, MOST_LEVELS) for q in levels) * columns / len(data.features)
        cells += subsets * splits**0.5
    seconds_a_split = _SECONDS_A_NODE + SECONDS_A_COLUMN * columns
    return float(splits * seconds_a_split + SECONDS_A_CELL * cells * classes)
