"""``grow``: the tree of ``reference.py``, from the engine wherever that is worth loading."""

from threading import Lock
from typing import TYPE_CHECKING, Any, Unpack

import attrs
import numpy as np

from puretree import checks, reference
from puretree._engine.loading import is_compiled
from puretree.criteria.choice import CriterionLike, as_criterion, stored_name
from puretree.data.confining import Confiner
from puretree.data.dataset import Dataset, as_dataset, with_weights
from puretree.data.fingerprints import fingerprint_of
from puretree.records.tree import NO_FINGERPRINT, Tree
from puretree.splitting.candidates import MOST_LEVELS
from puretree.splitting.monotone import directions_of
from puretree.splitting.options import GrowthOptions, Options, takes_options
from puretree.splitting.splits import is_unordered
from puretree.values import Array, assembled, changed

if TYPE_CHECKING:
    from puretree._engine.exact.grower import Engine
    from puretree._engine.exact.workspace import Plan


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
        checks.known_options("grow", given, [*attrs.fields_dict(Options), "criterion", "seed"])
        self._data = as_dataset(data)
        self._criterion = as_criterion(criterion, data.classes is not None)
        monotone = directions_of(given.get("monotone"), data, self._criterion)
        self._options = Options(**given | {"monotone": monotone})
        self._seconds = _seconds_in_numpy(data, self._options)
        self._trees, self._deciding = trees, Lock()
        self._confine, self._name = Confiner(data), stored_name(self._criterion)
        self._plan: Plan | None = None
        self._idle: list[Engine] = []

    def __call__(self, weights: Array, seed: int) -> Tree:
        if not self._uses_engine():
            data, options = with_weights(self._data, weights), attrs.asdict(self._options)
            tree = reference.grow(data, criterion=self._criterion, seed=seed, **options)
            return self._confine(tree)
        engine = self._engine()
        table = engine.grow(weights, seed)
        self._idle.append(engine)  # not after an error, which leaves it in no state to go on
        tree = assembled(
            Tree,
            features=self._data.features,
            classes=self._data.classes,
            criterion=self._name,
            table=table,
            custom_value=self._criterion.value is not None,
            target_names=self._data.target_names,
            monotone=self._options.monotone,
            fingerprint=NO_FINGERPRINT,
        )
        return self._confine(tree)

    def _uses_engine(self) -> bool:
        """The first call decides for all the trees to come, and other threads wait for it."""
        with self._deciding:
            trees, self._trees = self._trees, 1
            return self._plan is not None or is_compiled("growing", trees * self._seconds)

    def _engine(self) -> "Engine":
        try:
            return self._idle.pop()
        except IndexError:
            from puretree._engine.exact.grower import Engine  # these import numba
            from puretree._engine.exact.workspace import plan_for

            self._plan = self._plan or plan_for(self._data, self._criterion, self._options)
            return Engine(self._plan)


def _seconds_in_numpy(data: Dataset, options: Options) -> float:
    """Roughly how long ``reference.grow`` takes: a cost for each node, cell and subset."""
    rows, classes = int(np.count_nonzero(data.weights)), len(data.classes or "1")
    columns = options.columns(len(data.features)) or len(data.features)
    impure = 1 if data.classes is None else min(classes / 32, 1)  # classes make leaves pure early
    natural = int(impure * rows / (options.split_rows(rows) - 1))
    splits = min(natural, options.leaves() or rows, 2 ** min(options.depth(), 31)) + 1
    levels = [len(feature.levels) for feature in data.features if is_unordered(feature)]
    subsets = sum(2 ** min(q, MOST_LEVELS) for q in levels) * columns / len(data.features)
    cells = rows * columns * splits.bit_length() + (classes > 2) * subsets * splits**0.5
    return float(splits * (1e-3 + 1.5e-4 * columns) + 1e-7 * cells * classes)
