"""The strategies reach the awkward cases, obey their options, and shrink to tiny ones."""

from random import Random

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, settings
from hypothesis import strategies as st

import puretree as pt
from puretree import strategies

QUICK = settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def example(strategy, wanted, phases=(Phase.generate,)):
    patient = settings(QUICK, max_examples=500, derandomize=False, phases=phases)
    return find(strategy, wanted, settings=patient, random=Random(0))


def numbers(data):
    return [data.X[f.name] for f in data.features if f.kind == "number"]


@QUICK
@given(strategies.proportions(3), strategies.splits(), strategies.weights(4, "whole"))
def test_arrays_are_what_their_names_say(p, split, weights):
    assert p.shape == (3,) and p.min() >= 0 and p.sum() == pytest.approx(1)
    assert split[0].shape == split[1].shape and split[0].any() and split[1].any()
    assert weights.shape == (4,) and weights.any() and (weights % 1 == 0).all()


@QUICK
@given(
    strategies.datasets(
        n_classes=5, min_rows=2, max_rows=4, max_levels=0, missing=False, weights=("equal",)
    )
)
def test_data_sets_obey_their_options(data):
    assert data.classes == (0, 1, 2, 3, 4) and 2 <= len(data) <= 4 and (data.weights == 1).all()
    assert len(numbers(data)) == len(data.features) and not np.isnan(numbers(data)).any()


@QUICK
@given(strategies.datasets(targets=st.just((1, 2)), extreme=False))
def test_targets_come_from_the_given_strategy(data):
    assert data.y.tolist() == [[1, 2]] * len(data) and not np.isinf(numbers(data)).any()


AWKWARD = {
    "missing": lambda d: np.isnan(numbers(d)).any(),
    "infinite": lambda d: np.isinf(numbers(d)).any(),
    "five levels": lambda d: any(len(f.levels) == 5 for f in d.features),
    "no weight": lambda d: not d.weights.all(),
    "huge target": lambda d: abs(d.targets).max() > 1e8,
    "two outputs": lambda d: d.y.ndim == 2,
}


@pytest.mark.parametrize("case", AWKWARD)
def test_data_sets_reach_awkward_cases(case):
    assert AWKWARD[case](example(strategies.datasets(), AWKWARD[case]))


def levels_present(data):
    return max(len(set(data.X[f.name]) - {None}) if f.levels else 0 for f in data.features)


ON_REQUEST = {
    "ordered": (
        {"ordered": True},
        lambda d: any(f.ordered and list(f.levels) != sorted(f.levels) for f in d.features),
    ),
    "copies": ({"copies": True}, lambda d: len(set(d.origin)) < len(d)),
    "many levels": ({"max_levels": 40, "max_rows": 200}, lambda d: levels_present(d) > 30),
    "many values": ({"max_rows": 3000}, lambda d: d.columns.codes.max() > 1000),
}


@pytest.mark.parametrize("case", ON_REQUEST)
def test_data_sets_reach_further_cases_on_request(case):
    options, wanted = ON_REQUEST[case]
    assert wanted(example(strategies.datasets(**options), wanted))


@QUICK
@given(strategies.datasets(min_rows=500, max_rows=600, ordered=True, copies=True))
def test_large_data_sets_obey_their_sizes(data):
    assert 500 <= len(data) <= 600 and data.weights.any()


@pytest.mark.parametrize("rows", [2, 100])
def test_a_large_data_set_shrinks_to_the_fewest_rows_that_fail(rows):
    large = strategies.datasets(max_rows=2000, max_levels=30, ordered=True, copies=True)
    data = example(large, lambda d: len(d) >= rows, (Phase.generate, Phase.shrink))
    assert (len(data), len(data.features), len(set(data.origin))) == (rows, 1, rows)


@pytest.mark.parametrize("how", ["mean", "vote", "sum"])
def test_ensembles_combine_in_each_way(how):
    assert example(strategies.ensembles(), lambda model: model.how == how).how == how


def test_a_tree_shrinks_to_a_stump_on_two_rows():
    tree = example(strategies.trees(), lambda t: t.n_leaves > 1, (Phase.generate, Phase.shrink))
    assert (tree.root.rows, len(tree.features), tree.root.value) == (2, 1, (0.5, 0.5))


@QUICK
@given(strategies.trees(pt.regression({"size": [1, 2]}, [3, 5])))
def test_trees_grow_on_the_given_data(tree):
    assert (tree.features[0].name, tree.root.value) == ("size", 4)


@pytest.mark.parametrize(
    "options",
    [
        {"task": "ranking"},
        {"n_classes": 1},
        {"n_classes": 2, "task": "regression"},
        {"targets": [1, 2]},
        {"min_rows": 5, "max_rows": 4},
        {"weights": ("heavy",)},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises((TypeError, ValueError), match=list(options)[-1]):
        strategies.datasets(**options)
