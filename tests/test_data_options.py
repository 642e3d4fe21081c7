"""Every option is checked where it is passed, and a user's faulty part is named."""

import inspect
from functools import partial

import numpy as np
import pytest

import puretree as pt
from puretree.option_names import known_options

X = np.arange(24).reshape(12, 2) % 7
DATA = pt.classification(X, np.arange(12) // 3 % 2)
TREE = pt.grow(DATA)
BAG = pt.bag(DATA, size=3)
CALLS = [
    (pt.classification, X, DATA.y),
    (pt.regression, X, DATA.y),
    *((f, DATA) for f in (pt.holdout, pt.folds, pt.binned, pt.grow, pt.bag, pt.random_forest)),
    *((f, DATA) for f in (pt.adaboost, pt.adaboost_rounds, pt.gradient_boost, pt.gradient_rounds)),
    (pt.stack, DATA, [pt.grow]),
    (pt.combine, [TREE]),
    (pt.out_of_bag, BAG, DATA),
    *((f, TREE, DATA) for f in (pt.prune, pt.refit, pt.score)),
    (partial(pt.permutation_importance, out_of_bag=True), BAG, DATA),
    *((f, TREE) for f in (pt.to_text, pt.to_dot, pt.to_svg)),
    (pt.load, "model.json"),
]
OPTIONS = {
    f"{getattr(function, 'func', function).__name__}({name})": (partial(function, *arguments), name)
    for function, *arguments in CALLS
    for name, parameter in inspect.signature(function).parameters.items()
    if parameter.default is not parameter.empty
}


@pytest.mark.parametrize(("call", "name"), OPTIONS.values(), ids=OPTIONS)
def test_a_senseless_option_is_refused_by_name(call, name):
    for value in ("nonsense", -7, np.nan, object()):
        with pytest.raises((TypeError, ValueError), match=name):
            call(**{name: value})


def all_nan(first, *others):
    return np.full(len(first), np.nan) if hasattr(first, "__len__") else np.nan


def misshapen(*arguments):
    return np.ones((1, 5, 1, 5))


def no_gain(left, right):
    return np.zeros(left.shape[:-1])


PARTS = {
    "impurity": lambda f: pt.grow(DATA, criterion=f),
    "gain": lambda f: pt.random_forest(DATA, size=1, criterion=pt.Criterion(f)),
    "statistics": lambda f: pt.grow(DATA, criterion=pt.Criterion(no_gain, f, name=f.__name__)),
    "value": lambda f: pt.grow(DATA, criterion=pt.Criterion(no_gain, value=f, name=f.__name__)),
    "sampler": lambda f: pt.bag(DATA, size=1, sampler=f),
    "say": lambda f: pt.adaboost(DATA, rule=pt.BoostRule(f, pt.samme.update)),
    "update": lambda f: pt.adaboost(DATA, rule=pt.BoostRule(pt.samme.say, f)),
}


@pytest.mark.parametrize("faulty", [all_nan, misshapen])
@pytest.mark.parametrize("use", PARTS.values(), ids=PARTS)
def test_a_faulty_part_is_named(use, faulty):
    with pytest.raises(ValueError, match=faulty.__name__):
        use(faulty)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("max_dept", "nearest is max_depth="),
        ("n_estimators", "nearest is rounds="),
        ("class_weight", "Pass weights="),
        ("colour", "options are max_depth, rounds"),
    ],
)
def test_an_unknown_option_gets_the_nearest_real_one(given, advice):
    with pytest.raises(TypeError, match=f"no option '{given}' for boost.*{advice}"):
        known_options("boost", ["rounds", given], ["rounds", "max_depth"])
