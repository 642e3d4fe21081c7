"""How gradient boosting finds its own number of rounds, and the parts of its round."""

import io
import pickle
from functools import partial

import attrs
import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import GroupKFold, KFold
from tqdm import tqdm

import puretree as pt
from puretree import boosting
from tests.test_gradient import LOSSES, case
from tests.toys import TEXTBOOK, dataset, table


def written_out(model):
    return {"rounds": len(model), "learning_rate": model.weights[0]}


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_default_model_is_one_run_on_all_the_rows_and_on_the_folds_of_pt_folds(classes):
    data = dataset(300, classes=classes)
    model = pt.gradient_boost(data, seed=3)
    assert model == pt.gradient_boost(data, seed=3, **written_out(model))
    assert model == pt.gradient_boost(data, seed=3, folds=pt.folds(data, seed=3))
    assert model == pt.gradient_boost(data, seed=3, folds=5)
    assert {tree.root.rows for tree in model} == {300} and 0.02 <= model.weights[0] <= 0.1


def test_the_model_goes_further_than_the_folds_least_pooled_loss_at_the_users_rate():
    X, y, weights = table(150)
    data = pt.regression(X.round(1), y, weights=weights)  # so few values that bins lose nothing
    pairs, options = pt.folds(data, 3), TEXTBOOK | {"max_depth": 3, "learning_rate": 0.5}
    model = pt.gradient_boost(data, folds=pairs, patience=60, **options)

    def squared_errors(train, held):
        alone = pt.gradient_boost(train, start=model[:0], rounds=60, **options)
        return pt.staged_scores(alone, held, pt.metrics.rmse) ** 2 * held.weights.sum()

    best = 1 + sum(squared_errors(*pair) for pair in pairs).argmin()
    assert 1 < best < 50 and written_out(model) == {
        "rounds": round(1.3 * (best - 1)),
        "learning_rate": 0.5,
    }
    fewer = pt.gradient_boost(data, folds=pairs, rounds=3, **options)
    assert fewer == model[:3]


def test_a_rate_that_folds_choose_makes_the_most_of_few_rounds():
    model = pt.gradient_boost(dataset(), folds=3, rounds=20)
    assert written_out(model) == {"rounds": 20, "learning_rate": 0.1}


def test_folds_may_be_one_of_scikit_learns_splitters():
    data, groups = dataset(), np.arange(200) // 10
    pairs = list(GroupKFold(3).split(groups, groups=groups))
    model = pt.gradient_boost(data, folds=GroupKFold(3), groups=groups)
    assert model == pt.gradient_boost(data, folds=pairs)
    assert len(pt.cross_validate(data, pt.grow, folds=3).scores) == 3


def test_folds_stop_where_new_rows_would():
    data, new = dataset(400), dataset(4000, seed=1)
    model = pt.gradient_boost(data, learning_rate=0.3)
    errors = pt.staged_scores(pt.gradient_boost(data, learning_rate=0.3, rounds=400), new)
    assert pt.score(model, new) > errors.max() - 0.003


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_pure_noise_is_predicted_no_worse_than_by_a_constant(classes):
    (X, _, _), (_, y, _) = table(3000), table(3000, classes=classes, seed=1)
    train, held = pt.holdout((pt.classification if classes else pt.regression)(X, y), 0.7)
    model, metric = pt.gradient_boost(train), pt.metrics.log_loss if classes else pt.metrics.rmse
    assert pt.score(model, held, metric=metric) < 1.01 * pt.score(model[:0], held, metric=metric)


def test_copies_of_a_row_are_never_on_both_sides_of_a_fold():
    (X, _, _), (_, y, _) = table(200), table(200, seed=1)
    copies = pt.take(pt.regression(X, y), np.arange(200).repeat(4))
    twins = pt.regression(X.repeat(4, axis=0), y.repeat(4))
    fit = partial(pt.gradient_boost, learning_rate=0.2, rounds=100)
    leaky = KFold(5, shuffle=True, random_state=0)
    assert len(fit(copies, folds=5)) < 10 < 90 < len(fit(twins, folds=leaky))
    assert len(fit(twins, folds=5)) < 10
    assert len(fit(twins, groups=np.arange(200).repeat(4))) < 10


def test_under_forward_folds_the_model_learns_from_the_latest_rows():
    rng = np.random.default_rng(0)
    day, x = np.arange(1200), rng.normal(size=1200)
    data = pt.regression({"day": day, "x": x}, x + 5 * (day >= 1100) + rng.normal(size=1200) / 3)
    model = pt.gradient_boost(data, folds=pt.forward_folds(data, by="day"))
    assert pt.predict(model, {"day": [1300], "x": [0]}) == pytest.approx(5, abs=1)
    assert model == pt.gradient_boost(data, **written_out(model))


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("rows", [10, 300])
def test_every_loss_finds_its_rounds_and_gives_an_ordinary_sum(name, rows):
    loss, make, X, y, weights = case(name, rows)
    data = make(X, y, weights=weights)
    model = pt.gradient_boost(data, loss=loss, learning_rate=0.5, patience=5)
    assert pt.from_data(pt.to_data(model)) == model == model[:3] + model[3:]
    assert pt.gradient_boost(data, start=model, rounds=2)[: len(model)] == model
    if rows > 10:
        assert pt.score(model, data) > max(pt.score(model[:0], data), 0.5)


@pytest.mark.parametrize("labels", ["a", "ab", "abc", "aaaaaaaaab", "aaaabbbbbc"])
def test_a_tiny_table_and_a_class_of_one_row_are_boosted(labels):
    data = pt.classification(np.c_[: len(labels)], list(labels))
    probabilities = pt.predict_proba(pt.gradient_boost(data), data)
    assert probabilities.min() > 0 and probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(("rows", "folds"), [(3000, 5), (6000, 3), (20_000, 1)])
def test_the_search_holds_out_three_thousand_rows_if_there_are_so_many(rows, folds):
    seen = []

    def spy(y, values):
        seen.append(len(y))
        return len(seen)

    metric = pt.metrics.Metric(spy, needs="values", higher_is_better=False)
    model = pt.gradient_boost(dataset(rows), metric=metric, learning_rate=1, patience=1)
    assert seen == [rows // 5] * 2 * folds and {tree.root.rows for tree in model} == {rows}


@pytest.mark.parametrize("name", ["squared", "quantile", "huber", "tweedie", "softmax"])
def test_the_baseline_of_a_long_table_is_that_of_all_its_rows_in_any_order(name):
    loss, make, X, y, weights = case(name, rows=70_000)
    fit = partial(pt.gradient_boost, loss=loss, rounds=1, subsample=1)
    model = fit(make(X, y, weights=weights))
    targets = np.eye(3)[y] if name == "softmax" else y[:, None]
    assert model.baseline == pytest.approx(loss.baseline(targets, weights), abs=1e-3)
    assert model == fit(make(X[::-1], y[::-1], weights=weights[::-1]))


def test_a_line_search_on_rounded_residuals_is_within_a_few_hundredths():
    X, y, _ = table(30_000)
    model = pt.gradient_boost(pt.regression(X, y), loss=pt.losses.absolute, rounds=1, shrink=0)
    leaves, steps = pt.apply(model[0], X), pt.predict(model[0], X)
    for rows in leaves == np.unique(leaves)[:, None]:
        median = np.quantile(y[rows], 0.5, method="inverted_cdf") - model.baseline[0]
        assert steps[rows][0] == pytest.approx(median, rel=0.07)


@pytest.mark.parametrize("patience", [None, 10])
def test_a_metric_that_starts_flat_does_not_use_up_the_wait(patience):
    def rare(seed):
        X, y, _ = table(2000, seed=seed)
        return pt.classification(X, y > np.quantile(y, 0.95))

    options = {"metric": metrics.f1_score, "learning_rate": 0.005, "patience": patience}
    model = pt.gradient_boost(rare(0), validation=rare(1), max_depth=3, **options)
    scores = pt.staged_scores(model, rare(1), metrics.f1_score)
    assert not scores[:40].any() and scores[-1] > 0


def test_a_slow_rate_gets_more_rounds(monkeypatch):
    monkeypatch.setattr("puretree.boosting.schedule._LONGEST_DISTANCE", 1)
    sizes = [len(pt.gradient_boost(dataset(), learning_rate=rate)) for rate in (0.2, 0.1, 0.02)]
    assert sizes == [10, 10, 50]


def test_progress_counts_rounds_whose_number_is_unknown(monkeypatch):
    monkeypatch.setattr(tqdm, "monitor_interval", 0)
    screen = io.StringIO()
    model = pt.gradient_boost(dataset(), patience=3, progress=partial(tqdm, file=screen))
    search, final = (bar.split("\r")[-1] for bar in screen.getvalue().strip().split("\n"))
    assert int(search.split("it")[0]) > 3 and "%" not in search
    assert f"{len(model)}/{len(model)}" in final


def test_the_default_call_is_a_learner_for_bags_and_stacks():
    data, new, quick = dataset(), dataset(seed=1), partial(pt.gradient_boost, learning_rate=0.4)
    for model in (pt.bag(data, learner=quick, size=2), pt.stack(data, [quick, pt.grow], k=2)):
        assert pt.score(model, new) > 0.7


def test_different_trees_cut_every_column_at_different_places():
    X = np.random.default_rng(0).random((3000, 2))
    model = pt.gradient_boost(pt.regression(X, np.sin(40 * X).sum(axis=1)), rounds=200)
    splits = {n.split for tree in model for _, n in pt.nodes(tree) if isinstance(n, pt.Branch)}
    for name in ("x0", "x1"):
        assert len({split.threshold for split in splits if split.feature == name}) > 240


def test_a_round_is_the_public_steps_in_turn():
    options = {"l2": 2, "shrink": 7, "max_depth": 6, "min_samples_leaf": 1, "max_leaf_nodes": None}
    state = pt.GradientState(dataset(100), **TEXTBOOK | options)
    grown = pt.grow(
        state.gradients, criterion=pt.newton(2), max_depth=6, min_impurity_decrease=1e-9
    )
    by_hand = pt.predict(pt.shrink(grown, 7), state.data)
    after = pt.gradient_step(state)
    np.testing.assert_allclose(after.scores[:, 0] - state.scores[:, 0], 0.1 * by_hand, atol=1e-12)


def test_a_part_can_be_swapped_and_the_state_is_a_value():
    first = pt.GradientState(dataset(classes=3))

    def stump(state, drawn):
        rows = pt.take(state.gradients, drawn)
        return boosting.fit_values(state, pt.grow(rows, criterion=state.criterion, max_depth=1))

    def largest(state):
        sizes = np.abs(state.gradients.y[:, 0])
        return sizes >= np.median(sizes)

    state = pt.gradient_step(pt.gradient_step(first, learner=stump), draw=largest)
    assert [tree.n_leaves > 2 for tree in state.model] == [False, True]
    assert state != pt.gradient_step(pt.gradient_step(first, learner=stump))
    loss = partial(metrics.log_loss, first.data.y)
    assert loss(pt.predict_proba(state.model, first.data)) < np.log(3) - 0.1
    assert not len(first.model) and not state.scores.flags.writeable
    assert pt.gradient_step(pickle.loads(pickle.dumps(state))) == pt.gradient_step(state)
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        state.round = 0
    with pytest.raises(ValueError, match="a boolean for each of the 200 rows"):
        pt.gradient_step(first, draw=lambda state: np.arange(5))
    with pytest.raises(TypeError, match="no option 'rounds'"):
        pt.GradientState(dataset(), rounds=5)


def test_shrinking_refuses_a_tree_with_no_weights():
    tree = pt.from_root(pt.Branch(pt.IsMissing("x"), pt.Leaf(1.0), pt.Leaf(2.0)))
    with pytest.raises(ValueError, match=r"pt\.refit"):
        pt.shrink(tree, 1)


def test_thousands_of_meaningless_levels_cost_little_over_many_rounds():
    (X, y, _), names = table(16_000), np.random.default_rng(0).integers(1500, size=16_000)
    columns = {f"x{j}": X[:, j] for j in range(4)}
    y = y + 3 * table(16_000, seed=1)[0][:, 0]

    def error(**noise):
        train, held = pt.holdout(pt.regression(columns | noise, y, categorical=list(noise)), 0.5)
        return pt.score(pt.gradient_boost(train, rounds=150), held, metric=pt.metrics.rmse)

    assert error(name=names) < 1.01 * error()


def test_levels_that_matter_only_through_an_interaction_are_found():
    rng = np.random.default_rng(0)
    shop, x = rng.integers(30, size=4000), rng.normal(size=4000)
    data = pt.regression({"shop": shop, "x": x}, x * (-1.0) ** shop, categorical=["shop"])
    train, held = pt.holdout(data)
    assert pt.score(pt.gradient_boost(train, rounds=200), held) > 0.9


def test_histograms_too_large_for_memory_are_refused():
    pytest.importorskip("numba")
    every_cut = TEXTBOOK | {"max_bins": None, "max_leaf_nodes": 10_000}
    with pytest.raises(ValueError, match=r"limit is 8 GB\. Lower max_bins"):
        pt.gradient_boost(dataset(20_000), rounds=1, **every_cut)


@pytest.mark.parametrize(("patience", "rounds"), [(None, 151), (5, 300)])
def test_slight_gains_keep_the_search_going_only_with_a_patience_of_ones_own(patience, rounds):
    # Steep for 120 rounds after the first, so the default waits 30 more.
    curve = iter(np.r_[np.arange(220, 99, -1), 100 - np.arange(1, 180) / 1e3])
    metric = pt.metrics.Metric(lambda y, p: next(curve), needs="values", higher_is_better=False)
    fit = partial(pt.gradient_boost, dataset(20), validation=dataset(20), metric=metric)
    assert len(fit(rounds=300, patience=patience)) == rounds


def test_one_very_heavy_row_does_not_stop_the_others_from_being_learnt():
    X, y, _ = table(600)
    model = pt.gradient_boost(pt.regression(X, y, weights=np.r_[1e9, np.ones(599)]), rounds=100)
    assert pt.score(model, dataset(seed=1)) > 0.8
