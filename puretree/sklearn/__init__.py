"""Estimators for scikit-learn's pipelines and searches, and a way in for its fitted trees."""

# ruff: noqa: E402
from puretree import checks

checks.optional("sklearn", "sklearn")

from puretree.importing.scikit_learn import from_sklearn
from puretree.sklearn.estimators import (
    AdaBoostClassifier,
    ForestClassifier,
    ForestRegressor,
    GradientBoostClassifier,
    GradientBoostRegressor,
    TreeClassifier,
    TreeRegressor,
)

__all__ = [
    "AdaBoostClassifier",
    "ForestClassifier",
    "ForestRegressor",
    "GradientBoostClassifier",
    "GradientBoostRegressor",
    "TreeClassifier",
    "TreeRegressor",
    "from_sklearn",
]
