"""Under a constraint, a prediction never moves the wrong way."""

import pickle
from functools import partial

import attrs
import numpy as np
from hypothesis import assume, given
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
    imposed = pt.refit(pt.grow(data, **options), other, monotone=monotone)
    for model in tree, pt.prune_at(tree, alpha), pt.prune(tree, other), imposed:
        assert_is_monotone(model, data, monotone)
    assert pt.refit(tree, data) == tree


def derivations(model, other):
    """Each public way from a model to another, where ``other`` has rows that go against it."""
    yield lambda: pt.from_data(pt.to_data(model))
    yield lambda: pickle.loads(pickle.dumps(model))
    if isinstance(model, pt.Tree):
        yield lambda: pt.refit(model, other)
        yield lambda: pt.refit(model, other, monotone={x: -way for x, way in model.monotone})
        yield lambda: pt.prune(model, other)
        yield lambda: pt.shrink(model, 3.0)
        yield lambda: pt.prune_at(model, pt.pruning_path(model)[-2:][0][0])
        yield lambda: pt.with_root(model, pt.grow(other).root)
        yield lambda: pt.replace_at(model, ["left"], pt.leaf(other))
        return
    yield lambda: model[:1]
    yield lambda: model + pt.random_forest(other, size=1, seed=1)
    yield lambda: pt.gradient_boost(other, start=model, rounds=2, min_samples_leaf=1)


@times(0.5)
@given(one_score, st.data())
def test_whatever_is_derived_from_a_constrained_model_is_constrained_or_refused(data, draws):
    monotone = {name: way for name, way in draws.draw(directions(data)).items() if way}
    assume(monotone)
    other = attrs.evolve(data, targets=data.targets[::-1])
    boost = partial(pt.gradient_boost, rounds=2, learning_rate=0.7, min_samples_leaf=1)
    for learner in pt.grow, partial(pt.random_forest, size=2), boost:
        made = 0
        for derive in derivations(learner(data, monotone=monotone), other):
            try:
                derived = derive()
            except ValueError:
                continue
            made += 1
            assert dict(derived.monotone) == monotone
            assert_is_monotone(derived, data, monotone)
        assert made >= {pt.grow: 5, boost: 4}.get(learner, 3)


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
    assert pt.grow(data, monotone={"x": direction}).root == pt.grow(data).root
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
