"""``Condition``: all that some splits say about one column."""

from collections.abc import Mapping
from typing import TypeAlias

import attrs

from puretree.inspection.wording import plain, quoted
from puretree.records.nodes import Split, Subset, Threshold
from puretree.records.schema import Feature, Label, Point, in_order, to_number


@attrs.frozen
class Condition:
    """Holds where ``low <= x < high``, ``x in among`` and ``x not in outside``.

    ``None`` sets no bound, and ``missing`` says whether it holds for a missing value.

    >>> print(Condition("age", low=18, missing=True) & Condition("age", high=65, missing=True))
    18 <= age < 65 or missing
    >>> print(Condition("grade", among=frozenset("AB"), order=tuple("ABCD")))
    grade <= 'B'
    """

    feature: str
    low: Point | None = None
    high: Point | None = None
    among: frozenset[Label] | None = None
    outside: frozenset[Label] = frozenset()
    missing: bool = False
    order: tuple[Label, ...] = attrs.field(default=(), repr=False)  # an ordered column's levels

    def __and__(self, other: "Condition") -> "Condition":
        both = (self, other)
        low = max((c.low for c in both if c.low is not None), key=to_number, default=None)
        high = min((c.high for c in both if c.high is not None), key=to_number, default=None)
        lists = [c.among for c in both if c.among is not None]
        outside = self.outside | other.outside
        common = Condition(self.feature, missing=self.missing and other.missing, order=self.order)
        if low is not None and high is not None and to_number(low) >= to_number(high):
            return attrs.evolve(common, among=frozenset())
        if lists:
            return attrs.evolve(common, among=frozenset.intersection(*lists) - outside)
        return attrs.evolve(common, low=low, high=high, outside=outside)

    @property
    def listed(self) -> tuple[Label, ...]:
        """The levels that it allows, or else those that it rules out, in the column's order."""
        levels = self.among or self.outside
        return tuple(x for x in self.order if x in levels) if self.order else in_order(levels)

    @property
    def stretch(self) -> tuple[Label | None, Label | None] | None:
        """``(after, last)`` if it says ``after < x <= last`` of levels. ``None`` sets no bound."""
        if not (self.order and self.among):
            return None
        places = [i for i, level in enumerate(self.order) if level in self.among]
        first, last = min(places), max(places)
        if last - first + 1 != len(places):
            return None
        return (
            self.order[first - 1] if first > 0 else None,
            self.order[last] if last < len(self.order) - 1 else None,
        )

    def __str__(self) -> str:
        name = plain(self.feature)
        if self.among == frozenset():
            return f"{name} is missing" if self.missing else f"{name} is impossible"
        test = self._test_of_levels(name) if self.listed else self._test_of_bounds(name)
        if test is None:
            return f"{name} is anything" if self.missing else f"{name} is not missing"
        return f"{test} or missing" if self.missing else test

    def _test_of_bounds(self, name: str) -> str | None:
        if self.high is None:
            return None if self.low is None else f"{name} >= {plain(self.low)}"
        if self.low is None:
            return f"{name} < {plain(self.high)}"
        return f"{plain(self.low)} <= {name} < {plain(self.high)}"

    def _test_of_levels(self, name: str) -> str | None:
        levels = [quoted(level) for level in self.listed]
        if self.stretch is not None:
            after, last = self.stretch
            if last is None:
                return None if after is None else f"{name} > {quoted(after)}"
            if after is None:
                return f"{name} <= {quoted(last)}"
            if len(levels) > 1:
                return f"{quoted(after)} < {name} <= {quoted(last)}"
        if len(levels) == 1:
            return f"{name} {'=' if self.among else '!='} {levels[0]}"
        return f"{name} {'in' if self.among else 'not in'} {{{', '.join(levels)}}}"


Known: TypeAlias = Mapping[str, Condition]  # what a path says of each column on it


def sides(split: Split, features: Mapping[str, Feature]) -> tuple[Condition, Condition]:
    """What holds on the left of a split, and on the right."""
    feature = features[split.feature]
    order = feature.levels if feature.ordered else ()
    missing_left = split.missing_left if isinstance(split, Threshold | Subset) else True
    left = Condition(feature.name, missing=missing_left, order=order)
    right = Condition(feature.name, missing=not missing_left, order=order)
    match split:
        case Threshold(threshold=at):
            return attrs.evolve(left, high=at), attrs.evolve(right, low=at)
        case Subset(categories=levels) if feature.ordered:  # so it has no unseen levels
            others = frozenset(order) - levels
            return attrs.evolve(left, among=levels), attrs.evolve(right, among=others)
        case Subset(categories=levels):
            return attrs.evolve(left, among=levels), attrs.evolve(right, outside=levels)
    return attrs.evolve(left, among=frozenset()), right


def narrowed(known: Known, new: Condition) -> Known:
    """What is known once ``new`` holds too."""
    merged = known[new.feature] & new if new.feature in known else new
    return {**known, new.feature: merged}
