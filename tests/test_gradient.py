"""Gradient boosting."""

from functools import partial
from itertools import accumulate, islice

import attrs
import numpy as np
import pytest
from sklearn import ensemble, metrics
from sklearn.tree import DecisionTreeRegressor

import puretree as pt
from puretree import losses
from tests.toys import TEXTBOOK, dataset, nested_spheres, table

PLAIN = TEXTBOOK | {"min_samples_leaf": 20, "max_leaf_nodes": 5, "learning_rate": 0.3}
boost = partial(pt.gradient_boost, rounds=6, **PLAIN)
LOSSES = {
    "squared": (losses.squared, 0),
    "absolute": (losses.absolute, 0),
    "huber": (losses.huber(0.5), 0),
    "quantile": (losses.quantile(0.8), 0),
    "poisson": (losses.poisson, 0),
    "tweedie": (losses.tweedie(1.3), 0),
    "gamma": (losses.gamma, 0),
    "logistic": (losses.logistic, 2),
    "exponential": (losses.exponential, 2),
    "softmax": (losses.softmax, 3),
}


def case(name, rows=200, seed=0):
    """A loss, what makes its kind of data set, and ``X``, ``y`` and weights that suit it."""
    loss, classes = LOSSES[name]
    X, y, weights = table(rows, classes=classes, seed=seed)
    y = np.exp(y / 4) if loss.link == "log" else y
    return loss, pt.classification if classes else pt.regression, X, y, weights


@pytest.mark.parametrize("l2", [0.0, 3.0])
@pytest.mark.parametrize("name", ["squared", "poisson", "gamma", "logistic"])
def test_newton_losses_give_scikit_learns_histogram_boosting(name, l2):
    loss, make, X, y, weights = case(name)
    # Few enough values that neither library bins them.
    X = np.round(X * 8)
    options = {"max_iter": 6, "l2_regularization": l2, "max_leaf_nodes": 5, "learning_rate": 0.3}
    model = boost(make(X, y, weights=weights), loss=loss, l2=l2)
    if make is pt.classification:
        theirs = ensemble.HistGradientBoostingClassifier(**options).fit(X, y, weights)
        np.testing.assert_allclose(pt.predict_proba(model, X), theirs.predict_proba(X), atol=1e-5)
    else:
        kind = "squared_error" if name == "squared" else name
        theirs = ensemble.HistGradientBoostingRegressor(kind, **options).fit(X, y, weights)
        np.testing.assert_allclose(pt.predict(model, X), theirs.predict(X), atol=1e-5)


@pytest.mark.parametrize("l2", [0.0, 3.0])
def test_one_tree_serves_all_the_classes_with_the_best_sum_of_newton_gains(l2):
    _, make, X, y, weights = case("softmax")
    model = boost(make(X, y, weights=weights), l2=l2, rounds=4, max_leaf_nodes=2)
    for size, stump in enumerate(model):
        p = pt.predict_proba(model[:size], X)
        g, h = weights[:, None] * (p - np.eye(3)[y]), weights[:, None] * p * (1 - p)
        sides = [(x < cut, x >= cut) for x in X.T for cut in np.sort(x)[20:-19]]
        best = max(
            sides, key=lambda two: sum(g[s].sum(0) ** 2 @ (1 / (h[s].sum(0) + l2)) for s in two)
        )
        for side in best:
            steps = -g[side].sum(axis=0) / (h[side].sum(axis=0) + l2)
            np.testing.assert_allclose(pt.predict(stump, X[side]) - steps, 0, atol=1e-9)


@pytest.mark.parametrize("name", ["absolute", "quantile"])
def test_flat_losses_fit_reweighted_least_squares_and_then_take_each_leafs_quantile(name):
    loss, make, X, y, weights = case(name)
    data = make(X, y, weights=weights)
    level = 0.5 if name == "absolute" else 0.8
    model = boost(data, loss=loss, rounds=3)
    scores = np.full(200, np.quantile(y, level, weights=weights, method="inverted_cdf"))
    for tree in model:
        slope = level * (y > scores) - (1 - level) * (y < scores)
        far = np.abs(y - scores)
        median = np.quantile(far[far > 0], 0.5, weights=weights[far > 0], method="inverted_cdf")
        curvature = 1 / np.maximum(far, median)
        theirs = DecisionTreeRegressor(max_leaf_nodes=5, min_samples_leaf=20, random_state=0)
        leaves, step = theirs.fit(X, slope / curvature, weights * curvature).apply(X), np.zeros(200)
        for rows in leaves == np.unique(leaves)[:, None]:
            residuals = (y - scores)[rows]
            step[rows] = np.quantile(residuals, level, weights=weights[rows], method="inverted_cdf")
        np.testing.assert_allclose(pt.predict(tree, X), step, atol=1e-12)
        scores = scores + 0.3 * pt.predict(tree, X)
    np.testing.assert_allclose(pt.predict(model, X), scores)


def test_under_huber_each_leaf_balances_its_clipped_residuals():
    loss, make, X, y, weights = case("huber")
    model = boost(make(X, y, weights=weights), loss=loss, rounds=2, learning_rate=1.0)
    for size, leaves in enumerate([np.zeros(200, int), *(pt.apply(t, X) for t in model)]):
        clipped = (y - pt.predict(model[:size], X)).clip(-0.5, 0.5)
        np.testing.assert_allclose(np.bincount(leaves, weights * clipped), 0, atol=1e-9)


def test_an_exponential_round_is_the_newton_step_worked_by_hand():
    data = pt.classification([[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 1, 1, 1, 1])
    model = boost(data, loss=losses.exponential, rounds=1, learning_rate=0.5, min_samples_leaf=1)
    start = np.log(5 / 3) / 2
    up, down = np.exp(-start), 3 * np.exp(start)
    scores = start + 0.5 * np.array([(up - down) / (up + down), 1])
    np.testing.assert_allclose(pt.decision_function(model, [[0], [1]]), scores)
    np.testing.assert_allclose(
        pt.predict_proba(model, [[0], [1]])[:, 1], 1 / (1 + np.exp(-2 * scores))
    )


def test_four_hundred_exponential_stumps_have_the_textbooks_error_on_nested_spheres():
    options = {"rounds": 400, "learning_rate": 1.0, "max_leaf_nodes": 2, "min_samples_leaf": 1}
    models = [boost(nested_spheres(2000, i), loss=losses.exponential, **options) for i in (0, 2, 3)]
    errors = [1 - pt.score(model, nested_spheres(10_000, 1)) for model in models]
    assert errors == pytest.approx([0.058] * 3, abs=0.012)
    assert np.mean(errors) == pytest.approx(0.058, abs=0.007)


@pytest.mark.parametrize("name", ["squared", "logistic", "softmax"])
def test_the_default_loss_follows_the_task(name):
    loss, make, X, y, _ = case(name)
    assert boost(make(X, y), rounds=2) == boost(make(X, y), rounds=2, loss=loss)


@pytest.mark.parametrize("name", LOSSES)
def test_whole_weights_are_repeated_rows_and_zero_weights_dropped_ones(name):
    loss, make, X, y, _ = case(name, rows=90)
    times, fit = np.arange(90) % 3, partial(boost, loss=loss, rounds=2, min_samples_leaf=1)
    weighted, repeated = make(X, y, weights=times), make(X.repeat(times, axis=0), y.repeat(times))
    ours, theirs = (pt.decision_function(fit(data), repeated) for data in (weighted, repeated))
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("name", LOSSES)
def test_slicing_lazy_rounds_and_going_on_from_a_stored_model_all_agree(name):
    loss, make, X, y, weights = case(name, rows=100)
    data = make(X, y, weights=weights)
    options = PLAIN | {"loss": loss, "subsample": 0.8, "max_features": 2, "seed": 3}
    whole = pt.gradient_boost(data, rounds=3, **options)
    assert list(islice(pt.gradient_rounds(data, **options), 2)) == [whole[:1], whole[:2]]
    stored = pt.from_data(pt.to_data(whole[:1]))
    assert pt.gradient_boost(data, rounds=2, start=stored, **options) == whole
    assert pt.gradient_boost(data, rounds=2, start=whole[:1], **options | {"loss": None}) == whole


def test_a_model_names_its_loss_and_going_on_never_guesses_it():
    data = dataset(50)
    fit = partial(boost, data, rounds=1)
    assert fit(loss=losses.quantile(0.05)).loss == "quantile(0.05)"
    impostor = attrs.evolve(losses.absolute, name="squared")
    mine = fit(loss=impostor)
    with pytest.raises(ValueError, match=r"'custom squared'.* Pass that loss"):
        fit(start=mine)
    assert fit(start=mine, loss=impostor) == fit(loss=impostor, rounds=2)
    for name in (None, "quantile(7)", "huber(x)", "huber"):
        with pytest.raises(ValueError, match="Pass that loss"):
            fit(start=attrs.evolve(mine, loss=name))
    assert fit(start=mine, loss=losses.huber(2)).loss == "huber(2.0)"
    with pytest.raises(ValueError, match="start has the identity link"):
        fit(start=mine, loss=losses.poisson)


def test_a_classifier_that_names_no_loss_goes_on_with_the_usual_one_for_its_link():
    fit = partial(boost, dataset(50, classes=2), rounds=1)
    for loss in (losses.logistic, losses.exponential, losses.softmax):
        assert fit(start=attrs.evolve(fit(loss=loss), loss=None)) == fit(loss=loss, rounds=2)


def test_going_on_with_rows_of_fewer_classes_keeps_the_models_classes():
    X, y, _ = table(classes=3)
    first, fewer = boost(pt.classification(X, y), rounds=1), pt.classification(X[y > 0], y[y > 0])
    model = boost(fewer, start=first, rounds=2)
    assert model.classes == first.classes
    assert pt.predict_proba(model, X)[:, 0].mean() < pt.predict_proba(first, X)[:, 0].mean() - 0.1


@pytest.mark.parametrize("metric", [None, pt.metrics.mae])
def test_the_start_is_kept_when_no_further_round_beats_it(metric):
    X, y, _ = table()
    held = pt.regression(X, y)
    start = boost(held)
    assert boost(pt.regression(X, -y), start=start, validation=held, metric=metric) == start
    assert len(boost(held, start=start, validation=held, metric=metric, rounds=2)) == 8


@pytest.mark.parametrize(
    ("classes", "ours", "theirs"),
    [
        (2, pt.metrics.auc, lambda y, p, **w: -metrics.roc_auc_score(y, p[:, 1], **w)),
        (2, metrics.roc_auc_score, lambda y, p, **w: -metrics.roc_auc_score(y, p[:, 1], **w)),
        (3, pt.metrics.accuracy, lambda y, p, **w: -metrics.accuracy_score(y, p.argmax(1), **w)),
        (0, metrics.mean_absolute_error, metrics.mean_absolute_error),
    ],
)
def test_early_stopping_by_a_metric_keeps_its_best_round(classes, ours, theirs):
    data, held = dataset(80, classes=classes), dataset(classes=classes, seed=1, weighted=True)
    fit = partial(boost, data, rounds=12, learning_rate=0.8, min_samples_leaf=3)
    whole, ask = fit(), pt.predict_proba if classes else pt.predict
    curve = [theirs(held.y, ask(whole[:n], held), sample_weight=held.weights) for n in range(1, 13)]
    assert np.argmin(curve) != np.argmax(curve)
    assert fit(validation=held, metric=ours, patience=12) == whole[: 1 + np.argmin(curve)]


def test_a_metric_that_is_always_infinite_keeps_one_round_and_nan_is_refused():
    def fit(score):
        metric = pt.metrics.Metric(lambda y, p: score, needs="values", higher_is_better=False)
        return boost(dataset(50), validation=dataset(50), metric=metric)

    assert len(fit(np.inf)) == 1
    with pytest.raises(ValueError, match="NaN"):
        fit(np.nan)


def test_going_on_with_new_data_fits_what_the_model_still_gets_wrong():
    first = boost(pt.regression({"c": ["a", "b"]}, [0, 10]), learning_rate=1.0, min_samples_leaf=1)
    new = pt.regression({"c": ["b", "z"], "x": [0, 0]}, [12, 30])
    model = boost(new, start=first, rounds=1, learning_rate=1.0, min_samples_leaf=1)
    assert model.members[:-1] == first.members
    assert pt.predict(model, new) == pytest.approx([12, 30])


@pytest.mark.parametrize("patience", [1, 30])
@pytest.mark.parametrize("classes", [0, 3])
def test_early_stopping_keeps_the_least_weighted_loss_that_patience_reaches(classes, patience):
    data, held = dataset(80, classes=classes), dataset(classes=classes, seed=1, weighted=True)
    fit = partial(boost, data, rounds=16, learning_rate=0.8, min_samples_leaf=3)
    whole, best = fit(), 0
    metric, ask = (
        (metrics.log_loss, pt.predict_proba)
        if classes
        else (metrics.mean_squared_error, pt.predict)
    )
    curve = [
        metric(held.y, ask(whole[: i + 1], held), sample_weight=held.weights) for i in range(16)
    ]
    for i in range(16):
        best = i if curve[i] < curve[best] and i <= best + patience else best
    assert best < 15
    assert fit(validation=held, patience=patience) == whole[: best + 1]


def test_rows_and_columns_are_sampled_afresh_by_the_seed():
    fit = partial(boost, dataset(), rounds=8, learning_rate=0.01, subsample=0.5, max_features=1)
    model, first = fit(), pt.GradientState(dataset(), subsample=0.5)
    assert {tree.root.rows for tree in model} == {200}  # values come from all the rows
    assert len({tree.root.split.feature for tree in model}) > 2
    states = accumulate(range(7), lambda state, _: pt.gradient_step(state), initial=first)
    draws = np.array([pt.boosting.draw_rows(state) for state in states])
    assert draws.mean(axis=1) == pytest.approx([0.5] * 8, abs=0.1)
    assert np.abs(np.corrcoef(draws) - np.eye(8)).max() < 0.25
    assert fit() == model != fit(seed=1)


def test_the_model_is_the_same_on_any_number_of_threads():
    data = dataset(30_000, classes=2)
    assert boost(data, rounds=2, workers=2) == boost(data, rounds=2)


def test_trees_cut_only_between_bins():
    model = boost(dataset(), max_bins=2, min_samples_leaf=1)
    splits = {n.split for tree in model for _, n in pt.nodes(tree) if isinstance(n, pt.Branch)}
    assert len({(split.feature, split.threshold) for split in splits}) <= 4
    assert model == boost(pt.binned(dataset(), max_bins=2), min_samples_leaf=1)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_each_of_several_targets_is_learnt_whatever_its_unit(unit):
    (X, y, _), (new, truth, _) = table(1000), table(1000, seed=1)
    both = pt.predict(pt.gradient_boost(pt.regression(X, np.c_[y, unit * X[:, 3] ** 2])), new)
    assert metrics.r2_score(truth, both[:, 0]) > 0.86
    assert metrics.r2_score(unit * new[:, 3] ** 2, both[:, 1]) > 0.9


def test_named_targets_in_another_order_are_refused():
    X, y, _ = table(50)
    uv, vu = pt.regression(X, {"u": y, "v": -y}), pt.regression(X, {"v": -y, "u": y})
    for options in ({"start": boost(uv, rounds=1)}, {"validation": uv}):
        with pytest.raises(ValueError, match="in the same order"):
            boost(vu, **options)


@pytest.mark.parametrize(("rows", "least"), [(4, 1), (100, 10), (400, 20)])
def test_the_default_leaf_of_a_line_search_shrinks_for_a_small_table(rows, least):
    one_outlier = pt.regression(np.arange(rows)[:, None], np.arange(rows) == 0)
    model = pt.gradient_boost(one_outlier, rounds=1, loss=losses.huber(), max_bins=None, **TEXTBOOK)
    assert model[0].root.left.rows == least


def test_text_columns_and_missing_values_need_no_preparation(penguins):
    train, held = pt.holdout(pt.classification(penguins, "species"), 0.3)
    assert pt.score(pt.gradient_boost(train, rounds=20), held) > 0.94


@pytest.mark.parametrize("subsample", [0.6, 1])
@pytest.mark.parametrize("levels", [300, 2000])
def test_a_column_of_rare_meaningless_levels_does_little_harm(levels, subsample):
    def score(noise):
        X, y, _ = table(2000)
        columns = {f"x{j}": X[:, j] for j in range(4)} | noise
        train, held = pt.holdout(pt.regression(columns, y + 2 * table(2000, seed=1)[0][:, 0]), 0.5)
        return pt.score(
            pt.gradient_boost(train, rounds=20, learning_rate=0.2, subsample=subsample), held
        )

    assert score({"id": [f"n{i % levels}" for i in range(2000)]}) > score({}) - 0.02


@pytest.mark.parametrize("name", LOSSES)
def test_one_value_or_one_class_is_predicted_back(name):
    loss, make, X, y, _ = case(name, rows=50)
    data = make(X, y, weights=y == 1) if make is pt.classification else make(X, np.full(50, 1.1))
    assert pt.predict(boost(data, loss=loss), X) == pytest.approx(data.y[data.weights.argmax()])


@pytest.mark.parametrize("name", ["logistic", "exponential", "softmax"])
def test_separable_classes_stay_finite_under_long_steps(name):
    loss, classes = LOSSES[name]
    data = pt.classification(np.arange(6)[:, None], np.arange(6) % classes)
    limits = {"min_samples_leaf": 1, "max_leaf_nodes": 6, "min_hessian": 0}
    model = boost(data, loss=loss, rounds=25, learning_rate=1.0, **limits)
    assert pt.predict_proba(model, data) == pytest.approx(np.eye(classes)[data.y], abs=1e-6)


@pytest.mark.parametrize("name", ["squared", "poisson", "logistic", "softmax"])
def test_a_loss_without_a_baseline_has_it_found(name):
    loss, make, X, y, weights = case(name)
    data, bare = make(X, y, weights=weights), attrs.evolve(loss, baseline=None)
    ask = pt.predict_proba if data.classes else pt.predict
    mean = np.average(np.eye(y.max() + 1)[y] if data.classes else y, axis=0, weights=weights)
    np.testing.assert_allclose(ask(boost(data, loss=bare, rounds=1)[:0], X[:1])[0], mean)


def test_a_users_loss_is_minimised_and_leaves_no_code_in_the_model():
    def tilt(y, f):
        return np.where(f < y, 9.0, 1.0)

    expectile = pt.Loss(
        lambda y, f: tilt(y, f) * (f - y) ** 2 / 2, lambda y, f: tilt(y, f) * (f - y), tilt
    )
    data = pt.regression([[0], [0], [1], [1]], [0, 10, 100, 200])
    model = boost(data, loss=expectile, rounds=8, learning_rate=1.0, min_samples_leaf=1)
    assert pt.predict(pt.from_data(pt.to_data(model)), [[0], [1]]) == pytest.approx([9, 190])


def broken(**parts):
    return attrs.evolve(losses.squared, name="mine", **parts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 0}, "rounds=0"),
        ({"learning_rate": 0}, "learning_rate=0"),
        ({"l2": -1}, "l2=-1"),
        ({"min_hessian": -1}, "min_hessian=-1"),
        ({"metric": pt.metrics.rmse}, "Pass validation="),
        ({"metric": pt.metrics.auc, "validation": dataset(10)}, "AUC needs probabilities"),
        ({"subsample": 0}, "subsample=0"),
        ({"max_bins": 1}, "max_bins=1"),
        ({"max_cuts": 1}, "max_cuts=1"),
        ({"shrink": -1}, "shrink=-1"),
        ({"patience": 0}, "patience=0"),
        ({"folds": 2.5}, "not a list of pairs"),
        ({"validation": dataset(10), "groups": np.arange(50)}, "one way to stop"),
        ({"max_depth": -1}, "max_depth=-1"),
        ({"workers": 0}, "workers=0"),
        ({"seed": -1}, "seed=-1"),
        ({"n_estimators": 5}, "no option 'n_estimators'.*rounds="),
        ({"loss": "huber"}, "not a Loss"),
        ({"loss": losses.huber}, "not a Loss"),
        ({"loss": losses.logistic}, "doesn't fit"),
        ({"loss": losses.poisson}, "not negative"),
        ({"loss": broken(gradient=lambda y, f: f * np.nan)}, "gradient of loss 'mine'"),
        ({"loss": broken(hessian=lambda y, f: 0 * f - 1)}, "hessian of loss 'mine'"),
        ({"loss": broken(baseline=lambda y, w: [1, 2])}, "baseline of loss 'mine'"),
        ({"validation": dataset(10, classes=2)}, r"pt\.regression"),
        ({"validation": pt.regression(np.eye(4), np.eye(4))}, "the data has 4"),
        ({"start": pt.bag(dataset(10), size=1)}, "start is a mean"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        boost(dataset(50), **options)


def test_the_option_of_a_loss_is_checked_where_it_is_passed():
    bad = [(losses.quantile, 1), (losses.quantile, 90), (losses.huber, 0), (losses.tweedie, 2)]
    for make, value in bad:
        with pytest.raises(ValueError, match="out of range"):
            make(value)
