"""What the page for users of LightGBM, XGBoost and CatBoost says is so."""

import inspect
import re
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

import puretree as pt
from puretree import option_names
from puretree.sklearn import GradientBoostClassifier, GradientBoostRegressor
from tests.test_docs import BLOCK

PAGE = (Path(__file__).parents[1] / "docs" / "coming-from.md").read_text("utf-8")
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.integers(0, 20, (1000, 3)).astype(float), columns=["a", "b", "c"])
Y = np.sin(X.a / 3) + X.b / 10 + RNG.normal(0, 0.3, 1000)
DATA = pt.regression(X, Y)


def table(first_heading):
    """The cells of each row of the page's table that starts with this heading."""
    lines = PAGE[PAGE.index(f"\n| {first_heading} |") :].strip().partition("\n\n")[0].splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def names(*cells):
    return set(re.findall(r"`(\w+)`", " ".join(cells)))


def as_sets(in_code):
    return {key.rstrip(","): set(others) for key, others in in_code.items()}


def defined_by_the_block_with(text):
    """What a block of the page defines, up to where it uses the page's own model."""
    [code] = [code for _, code in BLOCK.findall(PAGE) if text in code]
    defined = {}
    exec(code.partition("\nexplanation =")[0], defined)
    return defined


def test_the_pages_tables_are_those_of_the_error_messages():
    renamed = {own.strip("`"): names(*others) - names(own) for own, *others in table("puretree")}
    assert renamed == as_sets(option_names._ALSO_CALLED)
    of_data = {own.replace("`", ""): names(others) for own, others in table("pass to the data set")}
    assert of_data == as_sets(option_names._DATA_OPTIONS)
    absent = {say.replace("`", ""): names(others) for others, say in table("their parameter")}
    assert absent == as_sets(option_names._NO_COUNTERPART)


def refusal(learner, name):
    with pytest.raises(TypeError, match=f"no option '{name}' for {learner.__name__}") as error:
        learner(DATA, **{name: 1})
    return str(error.value)


def test_each_name_on_the_page_gets_its_own_advice():
    for own, *others in table("puretree"):
        own = own.strip("`")
        learner = pt.random_forest if own in ("size", "sampler") else pt.gradient_boost
        assert own in inspect.signature(learner).parameters
        for name in names(*others) - {own}:
            assert f"The nearest is {own}=." in refusal(learner, name)
    for own, others in table("pass to the data set"):
        for name in names(others):
            assert f"Pass {own.replace('`', '')}" in refusal(pt.gradient_boost, name)
    for others, say in table("their parameter"):
        for name in names(others):
            assert say.replace("`", "") in refusal(pt.gradient_boost, name)


def test_lightgbms_column_has_only_names_that_it_knows():
    aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    calls = (lightgbm.train, lightgbm.cv, lightgbm.LGBMRegressor.fit)
    known = {name for each in aliases.values() for name in each}
    known |= {name for call in calls for name in inspect.signature(call).parameters}
    assert names(*(row[1] for row in table("puretree"))) <= known


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({}, {}),
        ({"min_child_weight": 40}, {"min_hessian": 40}),
        ({"min_split_gain": 4}, {"min_impurity_decrease": 4 / (2 * len(X))}),
    ],
)
def test_the_options_for_lightgbm_give_its_model(theirs, ours):
    options = defined_by_the_block_with("like_lightgbm")["like_lightgbm"] | ours | {"rounds": 5}
    peer = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1, **theirs).fit(X, Y)
    found = pt.predict(pt.gradient_boost(DATA, **options), X)
    np.testing.assert_allclose(found, peer.predict(X), atol=1e-6)


def test_l2_is_in_the_units_of_lightgbms_penalty():
    options = defined_by_the_block_with("like_lightgbm")["like_lightgbm"] | {"rounds": 5, "l2": 50}
    one = X[["a"]]  # among several columns, LightGBM can miss a split that the penalty allows
    peer = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1, reg_lambda=50).fit(one, Y)
    found = pt.predict(pt.gradient_boost(pt.regression(one, Y), **options), one)
    np.testing.assert_allclose(found, peer.predict(one), atol=1e-6)


@pytest.mark.parametrize("gamma", [0, 4])
def test_the_options_for_xgboost_give_its_model(gamma):
    options = defined_by_the_block_with("like_xgboost")["like_xgboost"]
    options |= {"rounds": 5, "min_impurity_decrease": gamma / (2 * len(X))}
    peer = xgboost.XGBClassifier(n_estimators=5, n_jobs=1, gamma=gamma).fit(X, Y > 1)
    found = pt.predict_proba(pt.gradient_boost(pt.classification(X, Y > 1), **options), X)
    np.testing.assert_allclose(found, peer.predict_proba(X), atol=1e-6)


@pytest.fixture
def as_explanation():
    import matplotlib.pyplot as plt

    yield defined_by_the_block_with("shap.Explanation")["as_explanation"]
    plt.close("all")


def test_the_explanation_is_the_one_that_shap_makes_of_the_same_trees(as_explanation):
    import shap

    peer = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1).fit(X, Y)
    expected = shap.TreeExplainer(peer)(X[:50])
    shuffled = X[:50][["c", "a", "b"]]
    found = as_explanation(pt.shap_values(pt.from_lightgbm(peer), shuffled), shuffled)
    assert found.feature_names == expected.feature_names
    for field in ("values", "base_values", "data"):
        np.testing.assert_allclose(getattr(found, field), getattr(expected, field), atol=1e-10)


def test_shap_plots_one_class_with_text_missing_values_and_a_ratio(as_explanation, penguins):
    import matplotlib.pyplot as plt
    import shap

    rows = penguins.drop(columns="species")
    ratio = pt.Ratio("bill_length_mm", "bill_depth_mm")
    model = pt.gradient_boost(pt.derive(pt.classification(penguins, "species"), [ratio]), rounds=5)
    values = pt.shap_values(model, rows, label="Adelie")
    with_ratio = rows.assign(**{ratio.name: rows.bill_length_mm / rows.bill_depth_mm})
    explanation = as_explanation(values, with_ratio)

    def drawn(plot, explained, **options):
        plt.figure()
        return plot(explained, show=False, **options)

    mean_sizes = np.abs(values.values).mean(axis=0)
    bars = drawn(shap.plots.bar, explanation)
    assert sorted(bar.get_width() for bar in bars.patches) == pytest.approx(sorted(mean_sizes))
    labels = [
        label.get_text() for label in drawn(shap.plots.beeswarm, explanation).get_yticklabels()
    ]
    assert labels[-1] == values.features[mean_sizes.argmax()] == ratio.name
    score = pt.decision_function(model, rows)[0, model.classes.index("Adelie")]
    assert drawn(shap.plots.waterfall, explanation[0]).get_xticks()[0] == pytest.approx(score)
    scatter = drawn(shap.plots.scatter, explanation[:, "body_mass_g"], x_jitter=0)
    dots = scatter.collections[0].get_offsets()
    assert dots[:, 0].max() == rows.body_mass_g.max()


@pytest.mark.parametrize("estimator", [GradientBoostClassifier, GradientBoostRegressor])
def test_an_estimator_names_our_parameter_too_and_a_subclass_may_add_its_own(estimator):
    with pytest.raises(TypeError, match="The nearest is max_leaf_nodes="):
        estimator(num_leaves=63)

    class Mine(estimator):
        def __init__(self, num_leaves=31):
            self.num_leaves = num_leaves

    assert Mine(num_leaves=63).get_params() == {"num_leaves": 63}
