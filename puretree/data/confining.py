"""Dropping the category levels that a model must not reveal. Every learner does this to its models.

A model holds no level of a row that it wasn't trained on, and none of a column that it doesn't use.
Levels whose order the user declared all stay.
"""

from itertools import compress
from typing import TypeVar, cast

import attrs
import numpy as np

from puretree.data.dataset import Dataset, with_gaps
from puretree.records.ensemble import Ensemble, own_members
from puretree.records.features import gathered, narrowing
from puretree.records.schema import Feature, Label
from puretree.records.table import LEVEL_BITS, unpack_subsets
from puretree.records.tree import Tree
from puretree.values import Array, changed, longs

M = TypeVar("M")


def trained_features(data: Dataset) -> tuple[Feature, ...]:
    """The columns as the rows of positive weight show them: their levels, and if any is missing."""
    weighted = slice(None) if data.weights.all() else data.weights > 0

    def trained(feature: Feature, codes: Array) -> Feature:
        feature = with_gaps(feature, feature.has_missing and not codes[weighted].all())
        if feature.ordered or not feature.levels:
            return feature
        occurs = np.bincount(codes[weighted], minlength=len(feature.levels) + 1)[1:]
        if occurs.all():
            return feature
        return changed(feature, levels=tuple(compress(feature.levels, occurs.tolist())))

    return tuple(map(trained, data.features, data.columns.codes))


class Confiner:
    """Gives a model learnt from ``data`` only the levels that it may hold. No prediction changes.

    Make one for a fit, and call it on each tree and then on their ensemble.
    """

    def __init__(self, data: Dataset) -> None:
        self._features = data.features
        self._trained = {feature.name: feature for feature in trained_features(data)}
        self._to_trained = _Relabelling(data.features, tuple(self._trained.values()))

    def __call__(self, model: M) -> M:
        if isinstance(model, Tree):
            return cast("M", self._tree(model))
        if isinstance(model, Ensemble):
            return cast("M", self._ensemble(model))
        return model

    def _tree(self, tree: Tree) -> Tree:
        if tree.all_features is self._features:
            confined = self._to_trained.of(tree)
            if confined is not None:
                return confined
        return self._with_named_levels(tree)

    def _with_named_levels(self, tree: Tree) -> Tree:
        """For a tree with columns of its own, or whose splits name a level that no row has."""
        named: dict[str, set[Label]] = {}
        for node, positions in unpack_subsets(tree.table).items():
            feature = tree.all_features[tree.table.feature[node]]
            named.setdefault(feature.name, set()).update(feature.levels[i] for i in positions)
        in_data = {feature.name: feature for feature in self._features}

        def renewed(own: Feature) -> Feature:
            given = in_data.get(own.name)
            needed = named.get(own.name, set())
            if given is None or own.bare != given.bare or not needed <= given.positions.keys():
                return own
            trained = self._trained[own.name]
            if needed <= trained.positions.keys():
                return trained
            levels = [x for x in given.levels if x in needed or x in trained.positions]
            return attrs.evolve(trained, levels=levels)

        confined = _Relabelling(tree.all_features, tuple(map(renewed, tree.all_features))).of(tree)
        assert confined is not None
        return confined

    def _ensemble(self, model: Ensemble) -> Ensemble:
        """An ensemble holds its members' levels. A foreign member may need all trained ones."""
        members = own_members(model.members)
        first = [self._trained.get(feature.name, feature) for feature in model.all_features]
        if len(members) == len(model):
            first = [feature.bare for feature in first]
        return changed(model, all_features=gathered(members, first))


class _Relabelling:
    """Moves trees from one list of columns to another that differs only in its levels."""

    def __init__(self, old: tuple[Feature, ...], new: tuple[Feature, ...]) -> None:
        self._features_of = narrowing(new)
        # Each old level's position among the new, or -1, for one column after another.
        self._new_positions: Array | None = None
        pairs = list(zip(old, new, strict=True))
        if any(a.levels is not b.levels for a, b in pairs):
            self._new_positions = np.array(
                [b.positions.get(x, -1) for a, b in pairs for x in a.levels]
            )
            self._starts = np.cumsum([0, *(len(feature.levels) for feature in old)])

    def of(self, tree: Tree) -> Tree | None:
        """The tree with the new columns, or ``None`` if those lack a level that it names."""
        table = tree.table
        if self._new_positions is not None and len(table.subsets):
            node, level = np.divmod(table.subsets, 1 << LEVEL_BITS)
            positions = self._new_positions[self._starts[table.feature[node]] + level]
            if positions.min() < 0:
                return None
            table = changed(table, subsets=longs(np.sort(node << LEVEL_BITS | positions)))
        return changed(tree, all_features=self._features_of(table), table=table)
