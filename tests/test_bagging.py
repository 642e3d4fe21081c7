"""Bags, forests and out-of-bag predictions."""

import pickle
from functools import partial

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import accuracy_score, mean_absolute_error, r2_score

import puretree as pt
from tests.toys import dataset, matrix, table

shallow = partial(pt.grow, max_depth=3)


def recorded_bag(data, **options):
    """A bag, and the weights that each member was really grown on."""
    seen = []

    def learner(sample, *, seed):
        seen.append(np.bincount(sample.index, sample.weights, len(data)))
        return shallow(sample)

    return pt.bag(data, learner=learner, **options), np.array(seen)


@pytest.mark.parametrize(("classes", "ask"), [(0, pt.predict), (3, pt.predict_proba)])
def test_a_bag_predicts_the_mean_of_its_members(classes, ask):
    model, new = pt.bag(dataset(60, classes=classes), size=5), table(seed=1)[0]
    assert len(set(model)) == 5
    np.testing.assert_allclose(ask(model, new), np.mean([ask(m, new) for m in model], axis=0))


def test_a_samplers_counts_multiply_the_weights():
    data, counts = dataset(60, weighted=True), np.arange(60) % 3
    (member,) = pt.bag(data, size=1, sampler=lambda data, seed: counts)
    assert member == pt.grow(pt.reweight(data, data.weights * counts))


@pytest.mark.parametrize("learner", [pt.bag, pt.random_forest])
def test_a_forest_grown_in_pieces_is_the_forest_grown_whole(learner):
    data = dataset(40, classes=2)
    whole, first, rest = (
        learner(data, size=5),
        learner(data, size=3),
        learner(data, size=2, first=3),
    )
    assert first + rest == whole and hash(first + rest) == hash(whole)
    assert (whole[:3], whole[3:], whole[-1]) == (first, rest, rest[1])
    assert set(learner(data, size=5, seed=1)).isdisjoint(whole)


@pytest.mark.parametrize("make", [pt.classification, pt.regression])
@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 0.05}, {"max_leaf_nodes": 5}])
def test_a_forest_is_the_bag_of_trees_that_are_given_only_their_rows(penguins, make, options):
    data = make(penguins, "year", weights=np.arange(len(penguins)) % 4)
    options = {"max_features": 3, "min_samples_level": 5, "max_depth": 5, **options}

    def tree(sample, *, seed):
        assert sample.weights.all() and len(sample) < 200
        return pt.grow(sample, seed=seed, **options)

    assert pt.random_forest(data, size=3, **options) == pt.bag(data, learner=tree, size=3)


def coin_flips(rows):
    return pt.classification(table(rows)[0], np.random.default_rng(5).integers(2, size=rows))


def test_a_learner_that_ignores_weights_cannot_see_the_rows_left_out():
    def rebuilds(data, *, seed):
        return pt.grow(pt.classification(data.X, data.y))

    data = coin_flips(200)
    assert pt.out_of_bag(pt.bag(data, learner=rebuilds, size=8), data).score < 0.62


@pytest.mark.parametrize(
    "sampler",
    [
        pt.bootstrap,
        pt.balanced_bootstrap,
        pt.subsample(0.5),
        pt.block_bootstrap(3),
        lambda data, seed: np.random.default_rng(seed).poisson(1, len(data)),
    ],
)
def test_copies_of_a_row_are_in_a_bag_or_out_of_it_together(sampler):
    data = pt.take(coin_flips(150), np.arange(450) % 150)
    found = pt.out_of_bag(pt.bag(data, size=6, sampler=sampler), data, sampler=sampler)
    assert found.score < 0.62
    np.testing.assert_array_equal(found.outputs[:150], found.outputs[300:])


def test_the_folds_of_a_bagged_or_stacked_booster_share_no_row():
    """Were a row on both sides, learning noise would seem to help, and the rounds would go on."""
    noise = pt.regression(table(150)[0], np.random.default_rng(3).normal(size=150))
    copies = pt.take(noise, np.arange(450) % 150)
    models = [pt.bag(data, learner=pt.gradient_boost, size=2) for data in (noise, copies)]
    for model in [*models, pt.stack(copies, [pt.gradient_boost], k=2)]:
        assert max(map(len, model)) < 150 and pt.score(model, noise) < 0.5


def test_a_bagged_learner_can_hold_rows_out_of_a_small_sample():
    def pruned(data, *, seed):
        rest, held = pt.holdout(data, 0.3, seed=seed)
        return pt.prune(pt.grow(rest), held)

    data = pt.classification(table()[0], np.arange(200) < 3)
    assert len(pt.bag(data, learner=pruned, size=20, sampler=pt.balanced_bootstrap)) == 20


def rare(rows, seed):
    X, y, _ = table(rows, seed=seed)
    return X, y + 2 * np.random.default_rng(seed + 9).normal(size=rows) > 4.2


@pytest.mark.parametrize("sampler", [pt.bootstrap, pt.stratified_bootstrap])
def test_balancing_weights_raise_recall_as_in_scikit_learn_and_leave_rows_out_of_bag(sampler):
    (X, y), (new, truth) = rare(600, 0), rare(4000, 1)
    balancing = 1 / np.where(y, y.mean(), 1 - y.mean())
    data = pt.classification(X, y, weights=balancing)
    plain = pt.random_forest(pt.classification(X, y), size=300, sampler=sampler)
    weighted = pt.random_forest(data, size=300, sampler=sampler)
    theirs = RandomForestClassifier(300, random_state=0).fit(X, y, sample_weight=balancing)
    recall = pt.predict(weighted, new)[truth].mean()
    assert recall > pt.predict(plain, new)[truth].mean() + 0.1
    assert recall == pytest.approx(theirs.predict(new)[truth].mean(), abs=0.07)
    assert pt.out_of_bag(weighted, data, sampler=sampler).missing[y].mean() < 0.2


EVEN_SAMPLERS = [
    pt.subsample(0.5),
    pt.group_bootstrap(lambda data: data.index // 20),
    pt.block_bootstrap(20),
]


@pytest.mark.parametrize("sampler", EVEN_SAMPLERS)
def test_balancing_weights_raise_recall_under_the_samplers_that_draw_evenly(sampler):
    (X, y), (new, truth) = rare(600, 0), rare(4000, 1)

    def recall(weights, sampler):
        forest = pt.random_forest(pt.classification(X, y, weights=weights), sampler=sampler)
        return pt.predict(forest, new)[truth].mean()

    balancing = 1 / np.where(y, y.mean(), 1 - y.mean())
    assert recall(balancing, sampler) > recall(None, sampler) + 0.1
    assert recall(balancing, sampler) == pytest.approx(recall(balancing, pt.bootstrap), abs=0.1)


@pytest.mark.parametrize("sampler", EVEN_SAMPLERS)
def test_a_thinned_class_keeps_its_weight(sampler):
    X, y = rare(400, 0)
    data = pt.classification(X, y, weights=1 / np.where(y, y.mean(), 1 - y.mean()))
    _, seen = recorded_bag(data, size=60, sampler=sampler)
    assert seen[:, y].sum() == pytest.approx(seen[:, ~y].sum(), rel=0.1)
    assert (seen[:, ~y] > 0).mean() < 0.6 * (seen[:, y] > 0).mean()


def test_rows_thinned_from_a_group_that_was_drawn_are_not_out_of_bag():
    (X, y), group = rare(400, 0), np.arange(400) // 20
    data, sampler = pt.classification(X, y, weights=1 + 9 * y), pt.group_bootstrap(group)
    model, (seen,) = recorded_bag(data, size=1, sampler=sampler)
    in_bag = pt.out_of_bag(model, data, sampler=sampler).missing
    assert in_bag.tolist() == np.isin(group, group[seen > 0]).tolist() != (seen > 0).tolist()


def test_a_table_of_counts_as_weights_gives_nearly_its_proportions():
    data = pt.classification([[0], [0], [1], [1]], [1, 0, 1, 0], weights=[900, 100, 900, 100])
    p = pt.predict_proba(pt.random_forest(data, size=200), [[0], [1]])
    assert p[:, 1] == pytest.approx(0.9, abs=0.04)


def test_one_very_heavy_row_does_not_crowd_out_the_others():
    X, y, _ = table(400)
    forest = pt.random_forest(pt.regression(X, y, weights=[1e9] + [1] * 399), size=20)
    assert pt.score(forest, dataset(seed=1)) > 0.5


def test_a_sample_that_misses_a_class_keeps_its_column():
    data = pt.classification([[0], [1], [2]], ["a", "b", "c"])
    model = pt.bag(data, size=2, sampler=lambda data, seed: [1, 0, 1])
    assert pt.predict_proba(model, [[0], [2]]).tolist() == [[1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("classes", [0, 3])
def test_a_forest_beats_a_tree_and_matches_scikit_learns(classes):
    train, test = dataset(400, classes=classes), dataset(2000, classes=classes, seed=1)
    kind = RandomForestClassifier if classes else RandomForestRegressor
    theirs = kind(40, random_state=0).fit(matrix(train), train.y).score(matrix(test), test.y)
    ours = pt.score(pt.random_forest(train, size=40), test)
    assert ours == pytest.approx(theirs, abs=0.02)
    assert ours > pt.score(pt.grow(train), test) + 0.04


def test_each_split_of_a_forest_draws_its_own_features():
    model = pt.random_forest(dataset(100), size=12, max_features=1, max_depth=3)
    assert len({tree.root.split.feature for tree in model}) > 2
    for tree in model:
        assert len({n.split.feature for _, n in pt.nodes(tree) if isinstance(n, pt.Branch)}) > 1


def test_a_forest_looks_further_when_the_features_it_drew_cannot_split():
    data = pt.classification(np.c_[np.ones((20, 9)), np.arange(20)], np.arange(20) < 10)
    assert {t.root.split.feature for t in pt.random_forest(data, size=8, max_features=1)} == {"x9"}


@pytest.mark.parametrize(("classes", "default", "other"), [(2, "sqrt", None), (0, None, "sqrt")])
def test_a_forest_draws_the_root_of_the_columns_for_classes_and_else_all(classes, default, other):
    forest = partial(pt.random_forest, dataset(50, classes=classes), size=3)
    assert forest() == forest(max_features=default) != forest(max_features=other)
    assert forest(max_features=None) == forest(max_features=4)


def test_by_default_a_forest_is_not_misled_by_rare_meaningless_levels():
    X, y, _ = table(600)
    data = pt.regression({"x": X[:, 0], "id": [f"n{i % 100}" for i in range(600)]}, y)
    free = pt.out_of_bag(pt.random_forest(data, size=15, max_depth=5, min_samples_level=1), data)
    assert (
        pt.out_of_bag(pt.random_forest(data, size=15, max_depth=5), data).score > free.score + 0.02
    )


def test_a_forest_is_monotone_where_it_is_asked_to_be():
    data, line = dataset(), np.c_[np.linspace(-3, 3, 200), np.zeros((200, 3))]
    free, bound = (pt.random_forest(data, size=5, monotone=m) for m in (None, {"x0": 1}))
    assert np.diff(pt.predict(free, line)).min() < 0 <= np.diff(pt.predict(bound, line)).min()


def test_a_forest_passes_on_its_criterion_limits_and_sampler():
    options = {"criterion": pt.entropy, "max_leaf_nodes": 3, "sampler": pt.subsample(0.4)}
    model = pt.random_forest(dataset(50, classes=3), size=2, **options)
    assert {(t.criterion, t.n_leaves, t.root.rows) for t in model} == {("entropy", 3, 20)}


@pytest.mark.parametrize(
    ("classes", "sampler"),
    [
        (0, pt.bootstrap),
        (3, pt.bootstrap),
        (0, pt.subsample(0.7)),
        (3, pt.stratified_bootstrap),
        (3, pt.balanced_bootstrap),
        (0, pt.group_bootstrap(np.arange(80) // 4)),
        (0, pt.block_bootstrap(6)),
        (3, lambda data, seed: np.random.default_rng(seed).poisson(1, len(data))),
    ],
)
def test_out_of_bag_asks_just_the_members_that_never_saw_a_row(classes, sampler):
    data = dataset(80, classes=classes, weighted=True)
    model, seen = recorded_bag(data, size=4, sampler=sampler)
    found, known = pt.out_of_bag(model, data, sampler=sampler), (seen == 0).any(axis=0)
    each = np.array([(pt.predict_proba if classes else pt.predict)(m, data) for m in model])
    expected = np.array([each[seen[:, i] == 0, i].mean(axis=0) for i in np.flatnonzero(known)])
    values = found.probabilities if classes else found.predictions
    assert found.missing.tolist() == (~known).tolist() and found.missing.any()
    np.testing.assert_allclose(values[known], expected)
    assert np.isnan(values[~known]).all()
    if classes:
        expected = expected.argmax(axis=1)
        assert found.predictions[known].tolist() == expected.tolist()
        assert set(found.predictions[~known]) == {None}
    metric = accuracy_score if classes else r2_score
    score = metric(data.y[known], expected, sample_weight=data.weights[known])
    assert found.score == pytest.approx(score)


def test_leaving_groups_out_shows_a_leak_that_leaving_rows_out_hides():
    rng, group = np.random.default_rng(0), np.arange(200) // 5
    data = pt.regression(rng.normal(size=(40, 2))[group], rng.normal(size=40)[group])
    by_group = pt.group_bootstrap(group)
    assert pt.out_of_bag(pt.bag(data, size=10), data).score > 0.9
    assert pt.out_of_bag(pt.bag(data, size=10, sampler=by_group), data, sampler=by_group).score < 0


def test_out_of_bag_takes_a_metric_and_a_slice():
    data = dataset(50)
    found = pt.out_of_bag(pt.bag(data, size=6)[2:], data, metric=mean_absolute_error)
    assert found.score == pytest.approx(np.nanmean(np.abs(found.predictions - data.y)))
    assert found == pt.out_of_bag(pt.bag(data, size=4, first=2), data, metric=mean_absolute_error)


def test_an_out_of_bag_result_is_a_value(penguins):
    data = pt.classification(penguins, "species")
    model = pt.bag(data, size=2)
    found = pt.out_of_bag(model, data)
    assert {found, pt.out_of_bag(model, data), pickle.loads(pickle.dumps(found))} == {found}
    assert not any(
        a.flags.writeable for a in (found.predictions, found.probabilities, found.missing)
    )


def test_out_of_bag_refuses_what_the_model_was_not_grown_with():
    X, y, weights = table(30)
    data = pt.regression(X, y)
    model = pt.bag(data, size=3)
    others = [(X[::-1], y[::-1], None), (X + 1, y, None), (X, -y, None), (X, y, weights)]
    for columns, targets, weights in others:
        with pytest.raises(ValueError, match="not the data that the model was grown on"):
            pt.out_of_bag(model, pt.regression(columns, targets, weights=weights))
    with pytest.raises(ValueError, match="Pass the sampler="):
        pt.out_of_bag(model, data, sampler=pt.subsample(0.5))
    for bagless in (model[0], pt.combine(model)):
        with pytest.raises(ValueError, match="has no bags"):
            pt.out_of_bag(bagless, data)
    with pytest.raises(ValueError, match="No row is out of bag"):
        pt.out_of_bag(pt.bag(data, size=2, sampler=pt.subsample(1)), data, sampler=pt.subsample(1))


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        (pt.bag, {"size": 0}, "^size=0"),
        (pt.bag, {"first": -1}, "^first=-1"),
        (pt.bag, {"seed": None}, "^seed=None"),
        (pt.bag, {"learner": "tree"}, "^learner='tree'"),
        (pt.bag, {"learner": lambda data, seed: None}, "returned None, which is not a model"),
        (pt.bag, {"learner": lambda data, seed: pt.grow(dataset(9, classes=2))}, "for that task"),
        (pt.random_forest, {"n_estimators": 5}, "^There is no option 'n_estimators'.* size="),
        (pt.random_forest, {"features": ["x0"]}, "^There is no option 'features'"),
        (pt.random_forest, {"monotone": {"absent": 1}}, "^(?!In member).*absent"),
        (pt.random_forest, {"max_features": 5}, "^max_features=5"),
        (pt.random_forest, {"max_features": 0}, "^max_features=0"),
        (pt.random_forest, {"max_depth": -1}, "^max_depth=-1"),
        (pt.random_forest, {"criterion": pt.gini}, "^criterion 'gini'"),
    ],
)
def test_bad_options_are_refused_by_name(learner, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learner(dataset(10), **options)
