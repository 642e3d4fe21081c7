"""``Condition``: all that some splits say about one column."""

import attrs

from puretree.inspection.wording import plain, quoted
from puretree.records.nodes import Split, Subset, Threshold
from puretree.records.schema import Label, Point, in_order, to_number


@attrs.frozen
class Condition:
    """Holds where ``low <= x < high``, ``x in among`` and ``x not in outside``.

    ``None`` sets no bound, and ``missing`` says whether it holds for a missing value.

    >>> print(Condition("age", low=18, missing=True) & Condition("age", high=65, missing=True))
    18 <= age < 65 or missing
    """

    feature: str
    low: Point | None = None
    high: Point | None = None
    among: frozenset[Label] | None = None
    outside: frozenset[Label] = frozenset()
    missing: bool = False

    def __and__(self, other: "Condition") -> "Condition":
        both, missing = (self, other), self.missing and other.missing
        low = max((c.low for c in both if c.low is not None), key=to_number, default=None)
        high = min((c.high for c in both if c.high is not None), key=to_number, default=None)
        outside, lists = (
            self.outside | other.outside,
            [c.among for c in both if c.among is not None],
        )
        if low is not None and high is not None and to_number(low) >= to_number(high):
            lists = [frozenset()]
        if lists:
            return Condition(self.feature, among=lists[0] & lists[-1] - outside, missing=missing)
        return Condition(self.feature, low, high, None, outside, missing)

    def __str__(self) -> str:
        name = plain(self.feature)
        if self.among == frozenset():
            return f"{name} is {'missing' if self.missing else 'impossible'}"
        if self.among or self.outside:
            listed = [quoted(level) for level in in_order(self.among or self.outside)]
            one, several = ("=", "in") if self.among else ("!=", "not in")
            test = (
                f"{one} {listed[0]}" if len(listed) == 1 else f"{several} {{{', '.join(listed)}}}"
            )
            text = f"{name} {test}"
        elif self.high is not None:
            above = "" if self.low is None else f"{plain(self.low)} <= "
            text = f"{above}{name} < {plain(self.high)}"
        elif self.low is not None:
            text = f"{name} >= {plain(self.low)}"
        else:
            return f"{name} is {'anything' if self.missing else 'not missing'}"
        return f"{text} or missing" if self.missing else text


def sides(split: Split) -> tuple[Condition, Condition]:
    """What holds on the left of a split, and on the right."""
    match split:
        case Threshold(name, at, left):
            return Condition(name, high=at, missing=left), Condition(name, low=at, missing=not left)
        case Subset(name, levels, left):
            return (
                Condition(name, among=levels, missing=left),
                Condition(name, outside=levels, missing=not left),
            )
    return Condition(split.feature, among=frozenset(), missing=True), Condition(split.feature)


def narrowed(known: dict[str, Condition], new: Condition) -> dict[str, Condition]:
    """What is known of each column, once ``new`` holds too."""
    return known | {new.feature: known.get(new.feature, new) & new}
