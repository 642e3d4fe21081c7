"""Known gains and values, and what a faulty criterion is told."""

import pickle
from functools import partial

import attrs
import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import puretree as pt

CLASSES = pt.classification([[1], [2], [3], [4]], [0, 0, 1, 1])
NUMBERS = pt.regression([[1], [2], [3], [4]], [0, 2, 6, 12])


def tsallis(p, q=2):
    return (1 - (p**q).sum(axis=-1)) / (q - 1)


def test_the_play_tennis_figures():
    assert pt.entropy([9 / 14, 5 / 14]) == pytest.approx(0.940286, abs=1e-6)
    gains = pt.split_gain(pt.entropy, [[3, 4], [6, 2]], [[6, 1], [3, 3]])
    assert gains == pytest.approx([0.151836, 0.048127], abs=1e-6)
    assert not gains.flags.writeable


def test_misclassification_is_blind_to_two_splits_that_gini_and_entropy_rank():
    left, right = [[700, 100], [400, 100]], [[200, 0], [500, 0]]
    assert pt.split_gain(pt.misclassification, left, right) == pytest.approx([0, 0], abs=1e-15)
    assert pt.split_gain(pt.gini, left, right) == pytest.approx([0.005, 0.02])
    assert pt.split_gain(pt.entropy, left, right) == pytest.approx([0.034144, 0.108032], abs=1e-6)


def test_a_split_with_an_empty_child_gains_nothing():
    gains = pt.split_gain(
        tsallis, [[0, 0], [3, 1], [0, 0], [1, 0]], [[3, 1], [0, 0], [0, 0], [0, 1]]
    )
    assert gains.tolist() == [0, 0, 0, 0.5]


@pytest.mark.parametrize(
    ("left", "right"),
    [(1, 2), ([1, 2], [1, 2, 3]), ([1, 2, 3], [1, 2]), ([1, -0.5], [1, 2]), ([1, 2], [np.nan, 1])],
)
def test_split_gain_refuses_what_are_not_counts(left, right):
    with pytest.raises(ValueError, match="not two sets of class counts"):
        pt.split_gain(pt.gini, left, right)


@pytest.mark.parametrize("criterion", [pt.squared_error, pt.poisson, pt.newton()])
def test_split_gain_refuses_a_criterion_that_is_not_for_class_counts(criterion):
    with pytest.raises(ValueError, match=r"doesn't score class counts.*pt\.gain"):
        pt.split_gain(criterion, [1, 2], [10, 20])


def test_an_order_is_claimed_only_where_the_theorem_holds():
    assert pt.gini.order(np.array([[4.0, 1, 3]])).tolist() == [0.75]
    assert pt.gini.order(np.array([[4.0, 1, 2, 1]])) is None
    assert pt.squared_error.order(np.array([[4.0, 1, 3]])) is None
    assert pt.from_impurity(tsallis).order is None
    assert pt.from_impurity(tsallis, concave=True).concave
    assert pt.newton().order and not pt.newton(min_hessian=1).order and not pt.poisson.order
    assert pt.Criterion(even).rescale and pt.newton().rescale
    assert pt.squared_error.shift_invariant and not pt.poisson.shift_invariant


def test_criteria_are_values():
    for make in (partial(pt.from_impurity, tsallis), partial(pt.newton, 2.0)):
        assert make() == make() and hash(make()) == hash(make())
    assert pickle.loads(pickle.dumps(pt.entropy)) == pt.entropy != pt.gini
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        pt.gini.name = "mine"


def test_a_tree_keeps_a_name_and_never_takes_a_users_criterion_for_a_built_in():
    assert pt.grow(CLASSES).criterion == "gini" and pt.grow(NUMBERS).criterion == "squared_error"
    assert pt.grow(CLASSES, criterion=partial(tsallis, q=3)).criterion == "tsallis"
    impostor = pt.from_impurity(tsallis, name="gini")
    assert pt.grow(CLASSES, criterion=impostor).criterion == "custom gini"
    assert (repr(pt.gini), repr(pt.poisson)) == ("Impurity('gini')", "Criterion('poisson')")


def test_poisson_refuses_a_negative_target_by_row():
    with pytest.raises(ValueError, match=r"y is -0\.5 in row 1"):
        pt.grow(pt.regression([[1], [2]], [0, -0.5]), criterion=pt.poisson)


def test_a_poisson_split_leaves_an_event_on_each_side():
    root = pt.grow(pt.regression([[1], [2], [3], [4]], [0, 1, 3, 0]), criterion=pt.poisson).root
    assert (root.left, root.right) == (pt.Leaf(0.5, 2, 2.0), pt.Leaf(1.5, 2, 2.0))
    assert root.gain == pytest.approx((np.log(0.5) + 3 * np.log(1.5)) / 4)


def test_an_output_without_events_does_not_stop_a_poisson_tree():
    data = pt.regression([[1], [2], [3]], [[0, 0], [1, 0], [5, 0]])
    predicted = pt.predict(pt.grow(data, criterion=pt.poisson), data)
    assert predicted.tolist() == [[0.5, 0], [0.5, 0], [5, 0]]


def test_a_poisson_tree_on_rare_counts_is_scikit_learns_and_has_positive_rates():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 3)).astype(np.float32)
    y = rng.poisson(0.1 * X[:, 0])
    data = pt.regression(X, y)
    assert pt.predict(pt.grow(data, criterion=pt.poisson), X).min() > 0
    theirs = DecisionTreeRegressor(criterion="poisson", max_depth=3, random_state=0).fit(X, y)
    ours = pt.grow(data, criterion=pt.poisson, max_depth=3)
    np.testing.assert_allclose(pt.predict(ours, X), theirs.predict(X))


def test_a_child_under_the_least_hessian_is_forbidden_whatever_the_penalty():
    data = pt.regression([[1], [2], [3]], [[9, 0.5], [-1, 1], [-1, 4]])
    for l2 in (0, 1):
        roots = [pt.grow(data, criterion=pt.newton(l2, min_hessian=h)).root for h in (0.5, 1, 2)]
        assert [root.split.threshold for root in roots[:2]] == [1.5, 2.5]
        assert isinstance(roots[2], pt.Leaf)


@pytest.mark.parametrize("scale", [1e-200, 1e100])
@pytest.mark.parametrize("criterion", [pt.gini, pt.entropy, pt.squared_error, pt.newton()])
def test_proxies_are_the_same_for_very_light_and_very_heavy_rows(criterion, scale):
    left, right = np.array([[4.0, 1, 3]]), np.array([[7.0, 5, 2]])
    scaled = criterion.proxy(scale * left, scale * right)
    assert scaled == pytest.approx(criterion.proxy(left, right), rel=1e-14)


def test_a_newton_step_is_bounded_and_is_zero_without_curvature():
    totals = np.array([[1.0, 6, 2], [1, -60, 2], [1, 60, 2], [1, 5, 0], [1, 0.5, 0.25]])
    assert pt.newton(max_step=4).value(totals).tolist() == [-3, 4, -4, 0, -2]
    assert pt.newton(max_step=0.5).value(totals)[0] == -0.5
    assert pt.newton(l2=1).value(totals)[[0, 3]].tolist() == [-2, -5]
    flat = pt.regression([[1], [2]], [[1, 0], [-1, 1]])
    assert [pt.grow(flat, criterion=pt.newton(l2)).n_leaves for l2 in (0, 1)] == [1, 2]


def even(left, right):
    return np.ones(len(left))


@pytest.mark.parametrize(
    ("data", "criterion", "words"),
    [
        (CLASSES, "gini", "not a criterion"),
        (NUMBERS, pt.gini, "impurity of classes"),
        (CLASSES, lambda p: p.sum(), r"proportions of shape \(\d+, 2\).*axis=-1"),
        (CLASSES, lambda p: -(p * np.log(p)).sum(axis=-1), r"is nan for .* log\(0\)"),
        (
            NUMBERS,
            pt.Criterion(lambda a, b: a + b, name="mine"),
            "gain of criterion 'mine'.* a number",
        ),
        (NUMBERS, pt.Criterion(lambda a, b: np.inf * even(a, b)), "is inf .* -inf to forbid"),
        (NUMBERS, pt.Criterion(even, np.log), r"statistics of criterion 'even' is \[-inf\]"),
        (
            NUMBERS,
            pt.Criterion(even, value=lambda t: t.astype(str)),
            "value of criterion .*Return numbers",
        ),
        (CLASSES, pt.Criterion(even, value=lambda t: t[..., 0]), "there are 2 classes"),
        (CLASSES, pt.Criterion(even, value=lambda t: t), "has 3 numbers, but there are 2"),
        (NUMBERS, pt.newton(), "a gradient, and a Hessian"),
        (pt.regression([[1]], [[1, 1, 1]]), pt.newton(), "a gradient, and a Hessian"),
        (pt.regression([[1]], [[1, -0.5]]), pt.newton(), "negative Hessian"),
    ],
)
def test_a_criterion_that_does_not_fit_is_explained(data, criterion, words):
    with pytest.raises((TypeError, ValueError), match=words):
        pt.grow(data, criterion=criterion)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (partial(pt.Criterion, None), "gain=None"),
        (partial(pt.Criterion, even, order=True), "order=True"),
        (partial(pt.from_impurity, 0.5), "loss=0.5"),
        (partial(pt.newton, -0.5), "l2=-0.5"),
        (partial(pt.newton, max_step=0), "max_step=0"),
        (partial(pt.newton, min_hessian=-1), "min_hessian=-1"),
    ],
)
def test_a_bad_field_is_named(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


@pytest.mark.parametrize(
    ("criterion", "change"),
    [
        (pt.newton(1.0), {"l2": 100.0}),
        (pt.newton(), {"max_step": 1.0}),
        (pt.newton(), {"min_hessian": 1.0}),
        (pt.gini, {"loss": pt.entropy.loss}),
    ],
)
def test_an_option_is_never_changed_without_the_functions_made_from_it(criterion, change):
    with pytest.raises(ValueError, match=r"Make a new one with pt\."):
        attrs.evolve(criterion, **change)
