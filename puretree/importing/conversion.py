"""What the importers share: other libraries' columns, tests and sums, in our records."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from puretree.records.edit import tabulate
from puretree.records.ensemble import Ensemble, Link, classes_of
from puretree.records.features import gathered, only_used
from puretree.records.nodes import Branch, IsMissing, Leaf, Node, Split, Subset, Threshold, preorder
from puretree.records.schema import Feature, as_label, in_order
from puretree.records.table import LEAF
from puretree.records.text import unpadded
from puretree.records.tree import Tree, as_directions, fold, keeps_to
from puretree.values import Array, changed

_MAX_COPIED_NODES = 20_000


def refusal(what: str, remedy: str = "Wrap it with pt.combine instead.") -> ValueError:
    return ValueError(f"The model has {what}, which puretree's records can't hold. {remedy}")


class ImportedColumn(NamedTuple):
    """Another library's column as a feature."""

    feature: Feature
    levels: Mapping[int, Any]  # by the codes that the other library's splits use
    holds_codes: bool = False  # its cells are the codes themselves, as in an array


def column(
    name: str, levels: Mapping[int, Any] | None = None, ordered: bool = False
) -> ImportedColumn:
    """A column of numbers or, given its levels by their codes, of categories."""
    if levels is None:
        return ImportedColumn(Feature(unpadded(name)), {})
    labels: dict[int, Any] = {code: as_label(level, name) for code, level in levels.items()}
    if None in labels.values():
        raise refusal(f"None as a level of column {name!r}", "Refit it with NaN for gaps.")
    listed = labels.values() if ordered else in_order(labels.values())
    return ImportedColumn(Feature(unpadded(name), "category", listed, ordered), labels)


def column_of_codes(name: str, codes: Iterable[int]) -> ImportedColumn:
    """A category whose levels are their own codes."""
    return column(name, {code: code for code in codes})._replace(holds_codes=True)


def past_float32(threshold: Array) -> Array:
    """The ``t`` for which ``x < t`` is ``float32(x) <= threshold``, for every x.

    That is the point halfway to the next float32, or just past it if that point rounds down.
    """
    with np.errstate(over="ignore"):
        nearest = threshold.astype(np.float32)
        below = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        above = np.nextafter(below, np.float32(np.inf))
        halfway = (below.astype(float) + above) / 2
        rounds_up = halfway.astype(np.float32) > below
    strict: Array = np.where(rounds_up, halfway, np.nextafter(halfway, np.inf))
    return strict


class PendingBranch(NamedTuple):
    """A branch that lacks only its test."""

    column: ImportedColumn
    left: Node
    right: Node
    missing_left: bool
    gain: float  # the total, whereas a ``Branch`` holds the gain per unit of weight

    def _branch(self, split: Split, first: Node, second: Node) -> Branch:
        weight = first.weight + second.weight
        return Branch(split, first, second, gain=self.gain / weight if weight else self.gain)

    def among(self, codes: Collection[int], unseen_left: bool) -> Branch:
        """The levels with these codes go left. If unseen ones do too, the children swap sides."""
        feature, levels, _ = self.column
        named = [level for code, level in levels.items() if (code in codes) != unseen_left]
        children = (self.right, self.left) if unseen_left else (self.left, self.right)
        split = Subset(feature.name, named, self.missing_left != unseen_left)
        return self._branch(split, *children)

    def below_code(self, threshold: float, missing_code: float) -> Branch:
        """A category whose codes were compared as numbers. An unseen level goes as a gap does."""
        feature, levels, holds_codes = self.column
        if holds_codes:
            raise refusal(f"splits on {feature.name!r} both as numbers and as categories")
        codes = {c for c in levels if (self.missing_left if c == missing_code else c < threshold)}
        return self.among(codes, unseen_left=self.missing_left and not feature.ordered)

    def below(self, threshold: float, gap: tuple[float, float] | None = None) -> Branch:
        """``x < threshold`` goes left, but ``gap[0] <= x < gap[1]`` counts as missing."""
        name = self.column.feature.name
        if threshold == np.inf and not self.missing_left:  # only missing values go right
            plain = self._branch(IsMissing(name), self.right, self.left)
        else:
            split = Threshold(name, threshold, self.missing_left)
            plain = self._branch(split, self.left, self.right)
        if gap is None or (gap[0] < threshold) == self.missing_left:
            return plain
        if threshold in gap:  # the gap is next to the side that it joins
            return self.below(gap[1] if self.missing_left else gap[0])

        # The gap lies inside the other child's range, so each child is reached in two ways.
        if sum(1 for _ in preorder(plain)) > _MAX_COPIED_NODES:
            raise refusal("a number that stands for missing, in deep trees", "Refit it with NaN.")
        half = self._replace(left=_halved(self.left), right=_halved(self.right), gain=self.gain / 2)
        if self.missing_left:
            lower = half.below(threshold)
            upper = half.below(gap[1])
            between = gap[0]
        else:
            lower = half.below(gap[0])
            upper = half.below(threshold)
            between = gap[1]
        return Branch(Threshold(name, between), lower, upper, rows=plain.rows, gain=0)


def _halved(node: Node) -> Node:
    """One of two copies, which share the weight so that Shapley values stay as they were."""
    return fold(node, lambda leaf: Leaf(leaf.value, 0, leaf.weight / 2), pooled)


def pooled(old: Branch, left: Node, right: Node) -> Node:
    """The same test, with the value and the weight of these children."""
    return Branch(old.split, left, right, gain=old.gain)


def boosted(
    source: Any,
    columns: Sequence[ImportedColumn],
    rounds: Iterable[Sequence[Node]],
    baseline: Sequence[float] | Array,
    objective: tuple[Link, str],
    directions: Iterable[int] = (),
    rate: float = 1.0,
    can_check_directions: bool = True,
) -> Ensemble:
    """The sum of ``rounds``, each of which has the root of one tree, or of one for each output.

    A source names the constraints of its last fit, which earlier rounds or refitted leaves may
    break. So only those that every tree keeps come along, where ``keeps_to`` can tell.
    """
    features = tuple(each.feature for each in columns)
    classes = classes_of(source)
    link, loss = objective
    has_classes = link not in ("identity", "log")
    if hasattr(source, "fit") and has_classes != (classes is not None):
        raise refusal(f"the loss {loss!r} in a {type(source).__name__}", "Pass its booster.")
    if has_classes and classes is None:
        classes = tuple(range(max(len(baseline), 2)))

    def tree(root: Node, outputs: int) -> Tree:
        table = tabulate(root, features, outputs, proportions=False)
        used = {features[j].name for j in table.feature[table.kind != LEAF].tolist()}
        return Tree(only_used(features, used), None, "newton", table, True)

    by_round = [[tree(root, len(baseline) // len(roots)) for root in roots] for roots in rounds]
    monotone = {
        feature.name: sign
        for feature, sign in zip(features, directions, strict=False)
        if sign and (feature.ordered or feature.kind != "category")
    }
    if can_check_directions:
        for own in itertools.chain.from_iterable(by_round):
            monotone = dict(pair for pair in monotone.items() if keeps_to(own, (pair,)))

    def member(trees: list[Tree]) -> Tree | Ensemble:
        trees = [changed(own, monotone=as_directions(monotone)) for own in trees]
        if len(trees) == 1:
            return trees[0]
        return Ensemble(gathered(trees), None, trees, [1.0] * len(trees), "join")

    members = [member(trees) for trees in by_round]
    columns_held = gathered(members, only_used(features, ()))
    weights = [rate] * len(members)
    return Ensemble(
        columns_held, classes, members, weights, "sum", baseline, link, loss=loss, monotone=monotone
    )


def codes_in(bitset: Array) -> set[int]:
    """The positions of the bits that are set, in words of 32."""
    bits = np.unpackbits(bitset.astype("<u4").view(np.uint8), bitorder="little")
    return set(np.flatnonzero(bits).tolist())
