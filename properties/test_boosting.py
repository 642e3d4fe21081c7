"""Gradient boosting under every built-in loss, and the bins that it grows on."""

import operator
from functools import partial, reduce

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import puretree as pt
from puretree import losses, strategies
from puretree.data.sketch import bucketed
from tests.toys import table

tables = partial(strategies.datasets, min_rows=2, extreme=False, ordered=True)
TENTHS = st.integers(1, 100).map(lambda n: n / 10)
RESIDUALS = [losses.squared, losses.absolute, losses.quantile(0.05), losses.huber(0.5)]
TABLES = {
    **dict.fromkeys(RESIDUALS, tables("regression")),
    **dict.fromkeys([losses.poisson, losses.tweedie()], tables(targets=st.just(0) | TENTHS)),
    losses.gamma: tables(targets=TENTHS),
    **dict.fromkeys([losses.logistic, losses.exponential], tables(n_classes=2)),
    losses.softmax: tables("classification"),
}
each_loss = pytest.mark.parametrize("loss", TABLES, ids=lambda loss: loss.name)
share = settings(max_examples=settings().max_examples // 3)  # of the examples, for each loss
boost = partial(pt.gradient_boost, max_leaf_nodes=4)
strengths = st.sampled_from([0.01, 1, 5, 1e6])


def training_loss(model, data, loss):
    scores = pt.decision_function(model, data).reshape(len(data), -1)
    y = data.targets
    if data.classes is not None:
        y = np.eye(len(data.classes))[y, -scores.shape[1] :]
    each = np.reshape(loss.value(y, scores), (len(data), -1)).sum(axis=1)
    return np.average(each, weights=data.weights)


@each_loss
@share
@given(st.data(), st.sampled_from([None, 0, 3]))
def test_a_round_at_a_small_rate_lowers_the_training_loss(loss, draws, l2):
    data = draws.draw(TABLES[loss])
    if loss == losses.tweedie():  # as a loss of one's own, whose root steps down the loss too
        loss = attrs.evolve(loss, gradient=partial(loss.gradient))
    model = boost(data, loss=loss, rounds=3, learning_rate=0.01, l2=l2, shrink=0)
    for size, member in enumerate(model):
        before, after = (training_loss(model[:n], data, loss) for n in (size, size + 1))
        assert after <= before + 1e-13 * (1 + abs(before))
        if not loss.line_search and np.abs(pt.predict(member, data)).max() > 0.01:
            assert after < before


@each_loss
@share
@given(st.data())
def test_boosting_does_not_depend_on_the_order_of_the_rows(loss, draws):
    data = draws.draw(TABLES[loss])
    shuffled = pt.take(data, draws.draw(st.permutations(range(len(data))[::-1])))
    assert boost(shuffled, loss=loss, rounds=2) == boost(data, loss=loss, rounds=2)
    # Draws follow a row's place in its table, which a new table forgets.
    afresh = attrs.evolve(shuffled, origin=np.arange(len(data)))
    assert boost(afresh, loss=loss, rounds=2, subsample=1) == boost(
        data, loss=loss, rounds=2, subsample=1
    )


@given(st.sampled_from(list(TABLES)), st.data())
def test_going_on_from_a_model_equals_not_stopping(loss, draws):
    data = draws.draw(TABLES[loss])
    whole = boost(data, loss=loss, rounds=2, subsample=0.7)
    assert boost(data, start=whole[:1], rounds=1, subsample=0.7) == whole


@given(TABLES[losses.tweedie()])
def test_under_tweedies_loss_each_root_steps_towards_the_total(data):
    model = boost(data, loss=losses.tweedie(), rounds=3, learning_rate=0.5)
    for size, tree in enumerate(model):
        ratio = (data.weights @ data.y) / (data.weights @ pt.predict(model[:size], data))
        assert tree.root.value == pytest.approx(min(ratio - 1, 1), abs=1e-6)


@given(strategies.trees(strategies.datasets(extreme=False)))
def test_no_shrinking_changes_nothing_and_endless_shrinking_leaves_the_root(tree):
    assert pt.shrink(tree, 0) == tree
    values = [node.value for _, node in pt.nodes(pt.shrink(tree, 1e30))]
    np.testing.assert_allclose(values, [tree.root.value] * len(values), atol=1e-9)


@given(strategies.trees(strategies.datasets(extreme=False)), strengths)
def test_a_shrunk_value_is_the_weighted_mean_of_its_own_and_its_parents(tree, strength):
    own, shrunk = dict(pt.nodes(tree)), dict(pt.nodes(pt.shrink(tree, strength)))
    assert list(own) == list(shrunk) and shrunk[()].value == own[()].value
    for path, node in own.items():
        ends = np.array([node.value, shrunk[path[:-1]].value])
        value = np.array(shrunk[path].value)
        assert (ends.min(axis=0) <= value).all() and (value <= ends.max(axis=0)).all()
        mean = np.average(ends, axis=0, weights=[node.weight, strength])
        np.testing.assert_allclose(value, mean, atol=1e-9)
        assert getattr(shrunk[path], "split", None) == getattr(node, "split", None)


@given(st.integers(0, 99), st.sampled_from([1, -1]), strengths, st.sampled_from(RESIDUALS))
def test_shrunk_trees_and_further_rounds_keep_their_constraints(seed, way, strength, loss):
    X, y, weights = table(60, seed=seed)
    data, monotone = pt.regression(X, y, weights=weights**4), {"x1": way}
    first = pt.gradient_boost(data, rounds=2, monotone=monotone, shrink=strength, loss=loss)
    stored = pt.from_data(pt.to_data(first))
    derived = [pt.gradient_boost(data, start=start, rounds=3) for start in (stored, first[:0])]
    rows = X.repeat(20, axis=0)
    rows[:, 1] = np.tile(np.linspace(-2.5, 2.5, 20), 60)
    for model in (pt.shrink(pt.grow(data, monotone=monotone), strength), first, *derived):
        assert dict(model.monotone) == monotone
        assert (way * np.diff(pt.predict(model, rows).reshape(60, 20)) >= 0).all()


@given(st.lists(st.floats(allow_nan=False, width=32), min_size=1), st.integers(2, 9), st.data())
def test_the_sketches_of_parts_add_up_to_that_of_the_whole(values, most, draws):
    parts = np.split(values, sorted(draws.draw(st.lists(st.integers(0, len(values)), max_size=3))))
    whole, buckets = bucketed(np.array(values), most)
    added = reduce(operator.add, [bucketed(part, most)[0] for part in parts])
    for field in ("least", "greatest", "sums"):
        assert getattr(added, field).tolist() == getattr(whole, field).tolist()
    assert ((whole.least[buckets] <= values) & (values <= whole.greatest[buckets])).all()
    assert len(whole.least) == len(set(values)) or len(whole.least) <= most < len(set(values))


@given(strategies.datasets(max_rows=400, max_levels=20, ordered=True), st.integers(2, 40))
def test_bins_keep_the_order_of_the_values_and_their_number(data, max_bins):
    bins = pt.binned(data, max_bins=max_bins).bins
    assert bins.codes.dtype == np.int32
    for feature, exact, coarse in zip(data.features, data.columns.codes, bins.codes, strict=True):
        assert ((exact == 0) == (coarse == 0)).all()
        assert (np.diff(coarse[exact.argsort()]) >= 0).all()
        assert (coarse == exact).all() if feature.kind == "category" else coarse.max() <= max_bins
