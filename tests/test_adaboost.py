"""AdaBoost and its parts."""

import math
from functools import partial
from itertools import islice

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

import puretree as pt
from tests.toys import dataset, nested_spheres, table


def test_the_parts_are_the_textbook_formulas():
    assert pt.samme.say(0.2, 2) == pytest.approx(math.log(4))
    assert pt.samme.say(0.6, 4) == pytest.approx(math.log(2))
    assert (pt.samme.say(0, 2), pt.samme.say(1, 2)) == (math.inf, -math.inf)
    assert pt.samme.update([0.5, 0.25], [False, True], math.log(4)) == pytest.approx([0.5, 1])
    assert pt.weighted_error([3, 0, 1], [True, True, False]) == 0.75
    with pytest.raises(ValueError, match=r"error=1\.5"):
        pt.samme.say(1.5, 2)


@pytest.mark.parametrize("weights", [[1], [1, 1, 1], [0, 0], [2, -0.5]])
def test_the_weighted_error_needs_a_weight_for_each_row(weights):
    with pytest.raises(ValueError, match="one for each row"):
        pt.weighted_error(weights, [True, False])


@pytest.mark.parametrize("say", [500, 650, 700])
def test_the_update_keeps_its_ratio_where_it_scales_down(say):
    right, wrong = np.log(pt.samme.update([1.0, 1.0], [False, True], say))
    assert wrong - right == pytest.approx(say)


@pytest.mark.parametrize(("classes", "depth", "rate"), [(2, 1, 1.0), (4, 1, 1.0), (3, 2, 0.5)])
def test_the_says_and_predictions_are_scikit_learns(classes, depth, rate):
    (X, y, weights), new = table(300, classes=classes), table(seed=1)[0]
    theirs = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=depth), n_estimators=25, learning_rate=rate, random_state=0
    ).fit(X, y, sample_weight=weights)
    data, learner = pt.classification(X, y, weights=weights), partial(pt.grow, max_depth=depth)
    ours = pt.adaboost(data, learner=learner, rounds=25, learning_rate=rate)
    np.testing.assert_allclose(ours.weights, theirs.estimator_weights_)
    assert pt.predict(ours, new).tolist() == theirs.predict(new).tolist()


def test_four_hundred_stumps_have_the_known_error_on_nested_spheres():
    model = pt.adaboost(nested_spheres(2000, 0), rounds=400)
    assert 0.105 < 1 - pt.score(model, nested_spheres(10_000, 1)) < 0.125


def test_the_model_is_the_vote_weighted_by_say():
    data = dataset(classes=3)
    model = pt.adaboost(data, rounds=8)
    votes = sum(
        say * np.eye(3)[pt.predict(m, data)] for m, say in zip(model, model.weights, strict=True)
    )
    np.testing.assert_allclose(pt.decision_function(model, data), votes)
    np.testing.assert_allclose(pt.predict_proba(model, data), votes / sum(model.weights))


@pytest.mark.parametrize("classes", [2, 3])
def test_each_round_leaves_its_member_at_chance(classes):
    data, weights = dataset(classes=classes), np.ones(200)
    for state in islice(pt.adaboost_rounds(data), 10):
        wrong = pt.predict(state.members[-1], data) != data.y
        assert state.error == pytest.approx(np.average(wrong, weights=weights))
        assert state.say == pt.samme.say(state.error, classes)
        assert state.weights.sum() == pytest.approx(1)
        assert state.weights[wrong].sum() == pytest.approx(1 - 1 / classes)
        weights = state.weights


def test_the_training_error_stays_under_its_bound():
    data = dataset(classes=2, weighted=True)
    for state in islice(pt.adaboost_rounds(data), 30):
        bound = math.prod(2 * math.sqrt(e * (1 - e)) for e in state.errors)
        assert 1 - pt.score(state.model, data) <= bound
    assert bound < 0.5


def test_rounds_are_lazy_and_equal_steps_and_slices():
    data, seeds = dataset(classes=2), []

    def learner(data, *, seed):
        seeds.append(seed)
        return pt.grow(data, max_depth=1, max_features=1, seed=seed)

    rounds = pt.adaboost_rounds(data, learner=learner, seed=5)
    assert not seeds
    first, second = next(rounds), next(rounds)
    assert len(set(seeds)) == len(seeds) == 2
    assert repr(second) == f"BoostState(2 members, error {second.error:.4g}, say {second.say:.4g})"
    step = partial(pt.boost_step, learner=learner, seed=5)
    assert (step(pt.BoostState(data)), step(first), step(first)) == (first, second, second)
    assert second.model == pt.adaboost(data, learner=learner, rounds=6, seed=5)[:2]


@pytest.mark.parametrize("patience", [1, 40])
def test_validation_keeps_the_first_best_round_that_patience_reaches(patience):
    data, held = dataset(classes=3), dataset(classes=3, seed=1, weighted=True)
    whole, best = pt.adaboost(data, rounds=30), 0
    scores = [pt.score(whole[: i + 1], held) for i in range(30)]
    for i in range(30):
        best = i if scores[i] > scores[best] and i <= best + patience else best
    assert (best == np.argmax(scores)) == (patience == 40)
    assert pt.adaboost(data, rounds=30, validation=held, patience=patience) == whole[: best + 1]


@pytest.mark.parametrize("validated", [False, True])
def test_a_perfect_member_ends_the_rounds_with_every_row_right(validated):
    data = pt.classification(np.arange(7)[:, None], np.arange(7) % 2)
    learner = partial(pt.grow, max_depth=4)
    states = list(pt.adaboost_rounds(data, learner=learner))
    assert len(states[-1].model) == len(states) > 1 and states[-1].error == 0
    model = pt.adaboost(data, learner=learner, validation=data if validated else None)
    assert pt.score(model, data) == 1


@pytest.mark.parametrize("rate", [0.01, 1, 50])
def test_a_perfect_member_outvotes_those_before_it_which_stay(rate):
    data = pt.classification(np.arange(10)[:, None], np.arange(10) == 4)
    members = (pt.grow(data, max_depth=0), pt.grow(data))
    waiting = iter(members)
    model = pt.adaboost(
        data, learner=lambda data, seed: next(waiting), learning_rate=rate, validation=data
    )
    assert model.members == members and pt.score(model, data) == 1


def test_the_members_before_a_perfect_one_still_help_on_new_rows():
    data, learner = pt.classification(*load_wine(return_X_y=True)), partial(pt.grow, max_depth=3)
    gains = []
    for train, held in pt.folds(data, 10):
        model = pt.adaboost(train, learner=learner)
        assert pt.score(model, train) == 1
        gains.append(pt.score(model, held) - pt.score(model[-1], held))
    assert np.mean(gains) > 0.015


def test_members_get_weights_with_the_datas_own_total():
    data, seen = dataset(classes=2, weighted=True), []

    def learner(data, *, seed):
        seen.append(data.weights)
        return pt.gradient_boost(data, rounds=2, l2=1)

    assert pt.adaboost(data, learner=learner, rounds=3)[0] == pt.gradient_boost(
        data, rounds=2, l2=1
    )
    assert np.sum(seen, axis=1) == pytest.approx([data.weights.sum()] * 3)


def test_the_default_stumps_are_those_of_any_learner_of_stumps(penguins):
    data = pt.classification(penguins, "species", weights=np.arange(len(penguins)) % 3)
    slow = pt.adaboost(data, learner=lambda data, seed: pt.grow(data, max_depth=1), rounds=12)
    assert pt.adaboost(data, rounds=12) == slow


@pytest.mark.parametrize(
    ("metric", "best"),
    [(pt.metrics.auc, np.argmax), (pt.metrics.brier, np.argmin), (log_loss, np.argmin)],
)
def test_validation_keeps_the_best_round_by_a_metric(metric, best):
    data, held = dataset(classes=2), dataset(classes=2, seed=1, weighted=True)
    whole = pt.adaboost(data, rounds=20)
    size = 1 + best([pt.score(whole[: i + 1], held, metric=metric) for i in range(20)])
    assert size > 1 and pt.adaboost(data, rounds=20, validation=held, metric=metric) == whole[:size]


@pytest.mark.parametrize("weights", [[1, 1], [1, -1, 1], [1, np.nan, 1]])
def test_a_step_refuses_weights_that_do_not_fit_the_rows(weights):
    with pytest.raises(ValueError, match="weights"):
        pt.boost_step(pt.BoostState(pt.classification(np.eye(3), [0, 1, 1]), weights))


def test_the_default_seed_is_zero_in_a_step_the_rounds_and_the_model():
    data, learner = dataset(classes=2), partial(pt.bag, size=1)
    expected = pt.adaboost(data, learner=learner, rounds=1, seed=0)
    assert pt.adaboost(data, learner=learner, rounds=1) == expected
    assert next(pt.adaboost_rounds(data, learner=learner)).model == expected
    assert pt.boost_step(pt.BoostState(data), learner=learner).model == expected


def test_a_huge_rate_keeps_every_row_and_finite_weights():
    states = list(islice(pt.adaboost_rounds(dataset(60, classes=2), learning_rate=50), 30))
    assert len(states) == 30
    assert all(np.isfinite(s.says).all() and s.weights.min() > 0 for s in states)


def test_rows_of_no_weight_are_as_if_dropped_even_a_whole_class():
    data = dataset(classes=3, weighted=True)
    kept = data.y < 2
    ours = pt.adaboost(pt.reweight(data, data.weights * kept), rounds=8)
    X, y, weights = (column[kept] for column in table(classes=3))
    theirs = pt.adaboost(pt.classification(X, y, weights=weights), rounds=8)
    assert ours.weights == pytest.approx(theirs.weights)


def test_freund_and_schapires_rule_gives_the_same_members_with_half_the_say():
    rule = pt.BoostRule(
        lambda error, classes: math.log((1 - error) / error) / 2,
        lambda weights, wrong, say: weights * np.exp(np.where(wrong, say, -say)),
    )
    data = dataset(classes=2, weighted=True)
    halved, usual = pt.adaboost(data, rounds=10, rule=rule), pt.adaboost(data, rounds=10)
    assert [m.root.split for m in halved] == [m.root.split for m in usual]
    np.testing.assert_allclose(halved.weights, np.divide(usual.weights, 2))


def test_boosting_stops_at_a_member_no_better_than_chance():
    data = dataset(classes=2)
    stump = pt.grow(data, max_depth=1)
    assert pt.adaboost(data, learner=lambda data, seed: stump).members == (stump,)
    with pytest.raises(ValueError, match="no better than chance"):
        pt.adaboost(pt.classification([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]))


@pytest.mark.parametrize("start", [pt.adaboost, pt.adaboost_rounds])
def test_regression_data_is_sent_to_gradient_boosting(start):
    with pytest.raises(ValueError, match=r"pt\.gradient_boost"):
        start(dataset(10))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 0}, "rounds=0"),
        ({"learning_rate": 0}, "learning_rate=0"),
        ({"patience": 0}, "patience=0"),
        ({"validation": dataset(10)}, r"pt\.classification"),
        ({"metric": pt.metrics.auc}, "validation="),
        ({"seed": -1}, "seed=-1"),
        ({"rule": pt.BoostRule(lambda e, k: [1.0], pt.samme.update)}, "Return one number"),
        ({"rule": pt.BoostRule(pt.samme.say, lambda w, wrong, say: np.r_[w, w])}, "Return 50"),
        ({"rule": pt.BoostRule(pt.samme.say, lambda w, wrong, say: 0 * w)}, "Return 50"),
        ({"rule": pt.BoostRule(pt.samme.say, lambda w, wrong, say: w - wrong / 40)}, "Return 50"),
        ({"rule": "samme"}, "not a BoostRule"),
        ({"rule": pt.BoostRule(lambda e, k: math.nan, pt.samme.update)}, "say.* returned nan"),
        (
            {"rule": pt.BoostRule(pt.samme.say, lambda w, wrong, say: -w)},
            "Return 50 finite weights",
        ),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pt.adaboost(dataset(50, classes=2), **options)


@pytest.mark.parametrize("depth", [0, 1, 2, 3])
def test_each_error_is_that_of_the_members_own_predictions(depth):
    X, y, weights = table(80, classes=3)
    data = pt.classification(X, y, weights=weights)
    state = pt.BoostState(data)
    for after in islice(pt.adaboost_rounds(data, learner=partial(pt.grow, max_depth=depth)), 5):
        wrong = pt.predict(after.members[-1], X) != y
        assert after.error == pytest.approx(np.average(wrong, weights=state.weights))
        state = after
