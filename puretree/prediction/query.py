"""Rows to predict, read once and shared by all of a model's members."""

import copy
from collections.abc import Set
from typing import Any

import numpy as np

from puretree.data.dataset import Dataset
from puretree.data.matrix import matching_columns, to_matrix
from puretree.data.tables import read_rows
from puretree.records.schema import Feature
from puretree.threads import Threads
from puretree.values import Array


class Query:
    """``X`` as the user gave it, and as a matrix laid out for ``features``.

    With ``used``, columns of other names may be absent.
    """

    def __init__(
        self, X: Any, features: tuple[Feature, ...], workers: int = 1, used: Set[str] | None = None
    ) -> None:
        self.X = X
        self.features = features
        self.matrix = to_matrix(X, features, used)
        self.threads = Threads(workers)

    def matrix_for(self, features: tuple[Feature, ...]) -> Array:
        """The matrix for a member, whose columns and levels are among this query's."""
        if self._serves(features):
            return self.matrix
        place = {feature.name: j for j, feature in enumerate(self.features)}
        matrix = self.matrix.take([place[feature.name] for feature in features], axis=1)
        for j, feature in enumerate(features):
            shared = self.features[place[feature.name]]
            if feature.kind == "category" and feature is not shared:
                matrix[:, j] = _renumbered(matrix[:, j], shared, feature)
        return matrix

    def _serves(self, features: tuple[Feature, ...]) -> bool:
        """Whether these are its own columns, but for those that a member holds without levels."""
        if features is self.features or len(features) != len(self.features):
            return features is self.features
        pairs = zip(features, self.features, strict=True)
        return all(its is ours or its in (ours.bare, ours) for its, ours in pairs)

    def narrowed(self, features: tuple[Feature, ...]) -> "Query":
        """The query for a nested ensemble, as if the user had asked it directly."""
        if not features or features is self.features or features == self.features:
            return self
        query = copy.copy(self)
        query.features, query.matrix = features, self.matrix_for(features)
        if not isinstance(self.X, Dataset) and not (table := read_rows(self.X)).named:
            columns = matching_columns(table, [feature.name for feature in self.features])
            query.X = np.column_stack([columns[feature.name] for feature in features])
        return query


def _renumbered(column: Array, old: Feature, new: Feature) -> Array:
    """Positions among the levels of ``old`` as positions among those of ``new``.

    Only the levels that occur are looked up, so that a few rows cost little among many levels.
    """
    missing, unseen = len(old.levels) + 1, len(new.levels)
    positions = np.where(np.isnan(column), missing, column).astype(np.intp)
    translation = np.full(missing + 1, float(unseen))
    translation[missing] = np.nan
    for i in np.bincount(positions)[: len(old.levels)].nonzero()[0].tolist():
        translation[i] = new.positions.get(old.levels[i], unseen)
    return translation[positions]
