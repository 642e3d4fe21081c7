"""What each option of ``grow`` comes to, and which values are refused."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import puretree as pt
from puretree.splitting.options import Options
from tests.toys import dataset


@pytest.mark.parametrize("columns", [1, 2, 3, 8, 30, 100])
@pytest.mark.parametrize("value", ["sqrt", "log2", 0.01, 0.3, 1.0, 1])
def test_max_features_is_as_many_columns_as_in_scikit_learn(value, columns):
    theirs = DecisionTreeRegressor(max_features=value).fit(np.eye(2, columns), [0, 1])
    assert Options(max_features=value).columns(columns) == theirs.max_features_


def test_sampled_columns_are_equally_likely():
    same = pt.classification(np.arange(4)[:, None].repeat(5, axis=1), [0, 0, 1, 1])
    roots = [pt.grow(same, max_features=1, seed=seed).root.split.feature for seed in range(200)]
    assert min(roots.count(f"x{j}") for j in range(5)) > 20


@pytest.mark.parametrize("limit", [{"max_depth": 0}, {"max_nodes": 1}, {"max_leaf_nodes": 1}])
def test_the_tightest_limits_give_one_leaf(limit):
    assert pt.grow(dataset(20), **limit).n_nodes == 1


def test_a_whole_fraction_to_split_allows_only_the_root():
    assert pt.grow(dataset(20), min_samples_split=1.0).n_leaves == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_depth", -1),
        ("max_nodes", 0),
        ("max_leaf_nodes", 0),
        ("min_samples_leaf", 0),
        ("min_samples_leaf", 0.0),
        ("min_samples_leaf", 1.0),
        ("min_samples_leaf", 2.5),
        ("min_samples_split", 1),
        ("min_samples_split", 1.5),
        ("min_samples_level", 0),
        ("min_impurity_decrease", -0.5),
        ("max_features", 0),
        ("max_features", 0.0),
        ("max_features", 1.5),
        ("max_features", 3),
        ("max_features", "half"),
    ],
)
def test_a_value_out_of_range_is_refused_by_name(name, value):
    with pytest.raises((TypeError, ValueError), match=f"^{name}={value!r}"):
        pt.grow(pt.regression(np.eye(2), [0, 1]), **{name: value})
