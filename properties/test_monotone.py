"""Under a constraint, a prediction never moves the wrong way."""

from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from properties.problems import directions, limits, some_rows, tables, times

one_score = st.sampled_from([2, "number", "count"]).flatmap(partial(tables, ordered=True))


def assert_is_monotone(model, data, monotone):
    """Each row, gaps and all, with one constrained column set to each value of a grid."""
    for feature in data.features:
        if not (direction := monotone.get(feature.name)):
            continue
        cells = data.X[feature.name]
        grid = feature.levels or np.unique(np.r_[-np.inf, cells[cells == cells], np.inf])
        X = {name: np.tile(column, len(grid)) for name, column in data.X.items()}
        X[feature.name] = np.repeat(grid, len(data))
        heights = pt.predict_proba(model, X)[:, 1] if data.classes else pt.predict(model, X)
        rises = np.diff(heights.reshape(len(grid), len(data)), axis=0)
        assert (direction * rises >= 0).all()


@times(2)
@given(one_score, limits, st.data())
def test_a_constrained_tree_is_monotone_however_it_is_pruned_or_refitted(data, options, draws):
    monotone = draws.draw(directions(data))
    tree = pt.grow(data, monotone=monotone, **options)
    alpha, _ = draws.draw(st.sampled_from(pt.pruning_path(tree)))
    other = pt.reweight(data, draws.draw(some_rows(data, [1, 9, 0.1])))
    renewed = pt.refit(tree, other, monotone=monotone)
    for model in tree, pt.prune_at(tree, alpha), pt.prune(tree, other), renewed:
        assert_is_monotone(model, data, monotone)
    assert pt.refit(tree, data, monotone=monotone) == tree


@given(one_score, st.data())
def test_constrained_forests_and_boosted_models_are_monotone(data, draws):
    monotone = draws.draw(directions(data))
    losses = [pt.losses.exponential] if data.classes else [pt.losses.quantile(0.3)]
    boost = partial(pt.gradient_boost, rounds=4, learning_rate=0.7, min_samples_leaf=1)
    loss = draws.draw(st.sampled_from([None, *losses]))
    for learner in partial(pt.random_forest, size=3), partial(boost, loss=loss):
        assert_is_monotone(learner(data, monotone=monotone), data, monotone)


@given(st.lists(st.integers(0, 9), min_size=2, max_size=30), st.sampled_from([1, -1]))
def test_a_constraint_that_the_data_obeys_changes_nothing(steps, direction):
    data = pt.regression({"x": range(len(steps))}, direction * np.cumsum(steps))
    assert pt.grow(data, monotone={"x": direction}) == pt.grow(data)
    assert pt.grow(data, monotone={"x": -direction}).n_leaves == 1


@given(tables("number", ordered=True, max_levels=20), limits)
def test_an_ordered_column_is_cut_as_its_positions_would_be(data, options):
    X = dict(data.X)
    for feature in data.features:
        if feature.ordered:
            X[feature.name] = [feature.positions.get(level) for level in X[feature.name]]
    unordered = [f.name for f in data.features if f.levels and not f.ordered]
    coded = pt.regression(X, data.y, weights=data.weights, categorical=unordered)
    options = options | {"min_samples_level": 1}
    trees = pt.grow(data, **options), pt.grow(coded, **options)
    assert pt.apply(trees[0], data).tolist() == pt.apply(trees[1], coded).tolist()
