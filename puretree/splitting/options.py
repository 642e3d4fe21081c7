"""The options of growth: one checked record, and its keywords for a type checker."""

import inspect
import math
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

import attrs

from puretree import checks
from puretree.records.tree import Directions

F = TypeVar("F", bound=Callable[..., Any])
MaxFeatures: TypeAlias = int | float | Literal["sqrt", "log2"] | None
Monotone: TypeAlias = Mapping[str, int] | Directions | None
NO_LIMIT = 2**31 - 1


class Limits(TypedDict, total=False):
    """``GrowthOptions`` without ``max_features``, for a function that has its own."""

    max_depth: int | None
    max_nodes: int | None
    max_leaf_nodes: int | None
    min_samples_leaf: float
    min_samples_split: float
    min_samples_level: int | None
    min_impurity_decrease: float
    monotone: Monotone


class GrowthOptions(Limits, total=False):
    """The fields of ``Options``, for ``**options: Unpack[GrowthOptions]``."""

    max_features: MaxFeatures


def _directions(monotone: Monotone) -> Directions:
    if isinstance(monotone, tuple) and all(isinstance(pair, tuple) for pair in monotone):
        monotone = dict(monotone)  # as a model holds them
    if not isinstance(monotone, Mapping | None):
        raise TypeError(
            f"monotone is a {type(monotone).__name__}, not a Mapping. "
            'Pass a dict such as {"rate": 1, "age": -1}.'
        )
    if monotone is None:
        return ()
    given = sorted(monotone.items(), key=lambda pair: str(pair[0]))
    return tuple((name, checks.whole(f"monotone[{name!r}]", sign, -1, 1)) for name, sign in given)


@attrs.frozen(kw_only=True)
class Options:
    """The options of ``grow``, checked. Its methods say what they come to on a table's size."""

    max_depth: int | None = None
    max_nodes: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_leaf: float = 1
    min_samples_split: float = 2
    min_samples_level: int | None = None
    min_impurity_decrease: float = 0.0
    max_features: MaxFeatures = None
    monotone: Directions = attrs.field(default=None, converter=_directions)

    def __attrs_post_init__(self) -> None:
        checks.real("min_impurity_decrease", self.min_impurity_decrease, 0)
        # Each method checks the options that it reads.
        self.depth()
        self.leaves()
        self.level_rows()
        self.split_rows(1)
        self.columns(NO_LIMIT)

    def depth(self) -> int:
        """The greatest depth of a leaf."""
        return _limit("max_depth", self.max_depth, 0)

    def leaves(self) -> int | None:
        """The most leaves, if there is a limit. Growth is then best-first."""
        if self.max_nodes is None and self.max_leaf_nodes is None:
            return None
        by_nodes = (_limit("max_nodes", self.max_nodes, 1) + 1) // 2
        return min(by_nodes, _limit("max_leaf_nodes", self.max_leaf_nodes, 1))

    def leaf_rows(self, rows: int) -> int:
        """The fewest rows in a leaf, of a tree on this many."""
        return _number_of_rows("min_samples_leaf", self.min_samples_leaf, 1, rows)

    def split_rows(self, rows: int) -> int:
        """The fewest rows in a branch, of a tree on this many."""
        asked = _number_of_rows("min_samples_split", self.min_samples_split, 2, rows)
        return max(asked, 2 * self.leaf_rows(rows))

    def level_rows(self) -> int:
        """With fewer rows than this for each level, many levels are scored by leave-one-out."""
        return _limit("min_samples_level", self.min_samples_level, 1)

    def columns(self, columns: int) -> int | None:
        """How many of this many columns a split draws; ``None`` for all of them, in order."""
        value = self.max_features
        if value is None:
            return None
        if isinstance(value, str):
            if checks.one_of("max_features", value, ("sqrt", "log2")) == "sqrt":
                return max(1, math.isqrt(columns))
            floor_of_log2 = columns.bit_length() - 1
            return max(1, floor_of_log2)
        if isinstance(value, Integral):
            most = math.inf if columns == NO_LIMIT else columns
            return checks.whole("max_features", value, 1, most)
        return max(1, int(checks.real("max_features", value, 0, 1, ends="(]") * columns))

    def columns_to_draw(self, columns: int, seed: int) -> int | None:
        """``columns`` for a seed. Drawing every column only shuffles ties, which seed 0 skips."""
        count = self.columns(columns)
        return None if count == columns and not seed else count


def _limit(name: str, value: int | None, least: int) -> int:
    return NO_LIMIT if value is None else min(checks.whole(name, value, least), NO_LIMIT)


def _number_of_rows(name: str, value: float, least: int, rows: int) -> int:
    """A number of rows, given as one or as a fraction of them all.

    1.0 is a fraction only for an option that can't be 1 row.
    """
    if isinstance(value, float) and (0 < value < 1 or (value == 1 and least > 1)):
        return max(least, math.ceil(value * rows))
    return min(checks.whole(name, value, least), NO_LIMIT)


def takes_options(record: type[Options] = Options) -> Callable[[F], F]:
    """Spell out a function's ``**options`` in ``help``, as the fields of this record."""

    def spelt_out(function: F) -> F:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        fields = inspect.signature(record).parameters.values()
        options = [field for field in fields if field.name not in signature.parameters]
        function.__signature__ = signature.replace(parameters=own + options)  # type: ignore[attr-defined]
        return function

    return spelt_out
