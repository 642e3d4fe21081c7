"""``suggest_columns`` on tables whose true formulas are known."""

import numpy as np
import pandas as pd
import pytest

import puretree as pt
from puretree.partitioned.samples import sample_of
from puretree.sklearn import GradientBoostClassifier, GradientBoostRegressor
from puretree.suggesting import search
from puretree.suggesting.linear import slopes

ROWS = 800


def table(seed=0, rows=ROWS):
    """Four columns in different units."""
    cells = np.random.default_rng(seed).uniform(1, 5, (rows, 4)) * [1, 100, 1, 1]
    return pd.DataFrame(cells, columns=list("abcd"))


def noise(seed=0, rows=ROWS):
    return np.random.default_rng([seed, 1]).normal(size=rows)


def line(X):
    return X["a"] - 0.005 * X["b"] + 0.7 * X["c"]


def assert_leads_with_the_line(formulas):
    terms = dict(formulas[0].terms)
    assert terms == pytest.approx({"a": 1, "b": -0.005, "c": 0.7}, rel=0.2)
    assert all(float(f"{weight:.3g}") == weight for weight in terms.values())


@pytest.mark.parametrize("truth", [line, lambda X: np.sin(3 * X["a"] / X["c"])])
def test_the_columns_help_on_new_rows(truth):
    X, new = table(), table(1)
    data = pt.regression(X, truth(X) + 0.05 * noise())
    wider = pt.derive(data, pt.suggest_columns(data))
    before, after = (
        np.mean((pt.predict(pt.gradient_boost(each, rounds=100), new) - truth(new)) ** 2)
        for each in (data, wider)
    )
    assert after < before / 2


def test_a_line_is_found_in_the_columns_own_units_and_again_with_the_same_seed():
    X = table()
    data = pt.regression(X, line(X) + 0.2 * noise())
    formulas = pt.suggest_columns(data)
    assert_leads_with_the_line(formulas)
    assert pt.suggest_columns(data, workers=2) == formulas != pt.suggest_columns(data, seed=1)


def test_a_ratio_comes_with_few_others_and_is_not_suggested_twice():
    X = table()
    data = pt.regression(X, np.sin(3 * X["a"] / X["c"]) + 0.2 * noise())
    formulas = pt.suggest_columns(data)
    assert set(formulas[0].sources) == {"a", "c"} and isinstance(formulas[0], pt.Ratio)
    assert len(formulas) <= 4
    assert pt.suggest_columns(pt.derive(data, formulas)) == ()


@pytest.mark.parametrize("seed", range(3))
def test_noise_and_steps_along_the_axes_give_none(seed):
    X = table(seed)
    steps = 2.0 * (X["a"] > 3) + (X["b"] > 200) * (X["c"] > 2)
    assert pt.suggest_columns(pt.regression(X, noise(seed))) == ()
    assert pt.suggest_columns(pt.classification(X, noise(seed) > 0)) == ()
    assert pt.suggest_columns(pt.regression(X, steps + 0.3 * noise(seed))) == ()


@pytest.mark.parametrize("light", [0, 1e-4])
def test_weights_say_which_rows_matter(light):
    X = table()
    matters = np.arange(ROWS) % 3 > 0
    y = np.where(matters, line(X), 3 * X["d"] - 2 * X["a"])
    data = pt.regression(X, y, weights=np.where(matters, 1, light))
    assert_leads_with_the_line(pt.suggest_columns(data))


def test_missing_values_and_outliers_do_not_bend_the_line():
    X = table(rows=2000)
    y = line(X)
    X.loc[::50, "a"] = np.nan
    X.loc[1::100, "b"] = 1e300
    X.loc[2::100, "c"] = -np.inf
    y[3::500] = 1e12
    assert_leads_with_the_line(pt.suggest_columns(pt.regression(X, y)))


def test_several_classes():
    X = table()
    data = pt.classification(X, pd.qcut(line(X), 3, labels=False))
    assert_leads_with_the_line(pt.suggest_columns(data))


def test_a_target_in_small_units_counts_beside_one_in_large_units():
    X = table()
    y = np.column_stack([1e9 * (X["d"] > 3), 1e-6 * line(X), np.ones(ROWS)])
    formulas = pt.suggest_columns(pt.regression(X, y))
    assert_leads_with_the_line(formulas)


@pytest.mark.parametrize("by_groups", [False, True])
def test_copies_and_groups_stay_on_one_side(by_groups, monkeypatch):
    def noting_the_sides(train, held, *arguments):
        sides.append([set(each.index % 200) for each in (train, held)])
        return held_out_losses(train, held, *arguments)

    sides, held_out_losses = [], search._held_out_losses
    monkeypatch.setattr(search, "_held_out_losses", noting_the_sides)
    X = table() if by_groups else pd.concat([table(rows=200)] * 4, ignore_index=True)
    groups = np.arange(ROWS) % 200 if by_groups else None
    pt.suggest_columns(pt.regression(X, line(X)), groups=groups)
    assert sides and not any(train & held for train, held in sides)


@pytest.mark.parametrize(
    "X",
    [
        table(rows=1),
        table(rows=30),
        table()[["a"]],
        table().round().assign(b="text", c=pd.Timestamp("2024-01-01"), d=np.nan),
    ],
)
def test_too_few_rows_or_measurements_give_none(X):
    assert pt.suggest_columns(pt.regression(X, 2 * X["a"])) == ()


def test_a_constant_target_gives_none():
    assert pt.suggest_columns(pt.regression(table(), np.ones(ROWS))) == ()


def test_a_frame_is_refused():
    with pytest.raises(TypeError, match=r"pt\.regression"):
        pt.suggest_columns(table())


def test_dask_samples_the_rows_that_one_machine_does(monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(search, "_TRAINING_ROWS", 400)
    monkeypatch.setattr(search, "_HELD_ROWS", 150)
    X = table().assign(y=line, w=np.arange(ROWS) % 10)
    frame = dd.from_pandas(X, npartitions=3)
    local, spread = (pt.regression(t[list("abcd")], t["y"], weights=t["w"]) for t in (X, frame))
    assert 350 < len(sample_of(spread, 400, 0)) < 450
    formulas = pt.suggest_columns(spread)
    assert_leads_with_the_line(formulas)
    assert formulas == pt.suggest_columns(local)


def test_slopes_are_those_of_least_squares_on_the_terms_that_matter():
    x = np.random.default_rng(0).normal(size=(5000, 3))
    y = x @ [2, 0, -1] + noise(rows=5000)
    first, last, _ = np.linalg.lstsq(np.column_stack([x[:, ::2], np.ones(5000)]), y)[0]
    assert slopes(x, y, np.ones(5000)) == pytest.approx([first, 0, last], rel=1e-3)


def test_an_estimator_boosts_on_the_suggested_columns():
    X = table()
    data = pt.regression(X, line(X))
    fitted = GradientBoostRegressor(n_estimators=20, suggest_columns=True).fit(X, line(X))
    assert fitted.model_ == pt.gradient_boost(pt.derive(data, pt.suggest_columns(data)), rounds=20)
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert fitted.feature_importances_[:3].min() > 0.2
    with pytest.raises(ValueError, match="suggest_columns"):
        GradientBoostRegressor(suggest_columns="yes").fit(X, line(X))


def test_an_estimator_keeps_its_constraints_and_takes_plain_validation_rows():
    X, new = table().to_numpy(), table(1).to_numpy(copy=True)
    y, new_y = (line(table(seed)) > 3.6 for seed in (0, 1))
    estimator = GradientBoostClassifier(
        n_estimators=30, suggest_columns=True, monotonic_cst=[1, 0, 0, 0]
    )
    fitted = estimator.fit(X, y, X_val=new, y_val=new_y)
    assert fitted.model_.formulas and fitted.score(new, new_y) > 0.95
    before = fitted.predict_proba(new)[:, 1]
    new[:, 0] += 0.3
    assert (fitted.predict_proba(new)[:, 1] >= before).all()
