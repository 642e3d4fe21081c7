"""Rows to predict, read once and shared by all of a model's members."""

import copy
from typing import Any

import numpy as np

from puretree.data.dataset import Dataset
from puretree.data.matrix import matching_columns, to_matrix
from puretree.data.tables import read_table
from puretree.records.schema import Feature
from puretree.threads import Threads
from puretree.values import Array


class Query:
    """``X`` as the user gave it, and as a matrix laid out for ``features``."""

    def __init__(self, X: Any, features: tuple[Feature, ...], workers: int = 1) -> None:
        self.X, self.features, self.matrix = X, features, to_matrix(X, features)
        self.threads = Threads(workers)

    def matrix_for(self, features: tuple[Feature, ...]) -> Array:
        """The matrix for a member, whose columns and levels are among this query's."""
        if features is self.features or features == self.features:
            return self.matrix
        place = {feature.name: j for j, feature in enumerate(self.features)}
        matrix = self.matrix.take([place[feature.name] for feature in features], axis=1)
        for j, feature in enumerate(features):
            if feature.kind == "category":
                unseen, levels = len(feature.levels), self.features[place[feature.name]].levels
                own = [*(feature.positions.get(x, unseen) for x in levels), unseen, np.nan]
                matrix[:, j] = np.take(own, np.nan_to_num(matrix[:, j], nan=-1).astype(int))
        return matrix

    def narrowed(self, features: tuple[Feature, ...]) -> "Query":
        """The query for a nested ensemble, as if the user had asked it directly."""
        if not features or features is self.features or features == self.features:
            return self
        query = copy.copy(self)
        query.features, query.matrix = features, self.matrix_for(features)
        if not isinstance(self.X, Dataset) and not (table := read_table(self.X)).named:
            names = (feature.name for feature in self.features)
            columns = dict(zip(names, matching_columns(table, self.features), strict=True))
            query.X = np.column_stack([columns[feature.name] for feature in features])
        return query
