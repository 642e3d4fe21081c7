"""Boosted models from LightGBM, XGBoost and scikit-learn answer as their own libraries do."""

import json
import re
import sqlite3
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model

import puretree as pt
from puretree import from_lightgbm, from_sklearn, from_xgboost

TABLE = pd.read_csv(Path(__file__).parents[1] / "examples" / "penguins.csv")
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "bill": TABLE.bill_length_mm.mask(RNG.random(344) < 0.1),
        "island": pd.Categorical(TABLE.island, ["Torgersen", "Biscoe", "Dream"]),
        "depth": (TABLE.bill_depth_mm.fillna(17) - 17).round(),  # many zeros, and no gaps
        "sex": TABLE.sex.astype("category"),
        "flipper": pd.Categorical(TABLE.flipper_length_mm // 2, range(86, 116)),
    }
)
NUMBERS = X[["bill", "depth"]].fillna(40)
CODES = X.apply(lambda c: c.cat.codes.replace(-1, np.nan) if c.dtype == "category" else c)
MASS, SPECIES = TABLE.body_mass_g.fillna(4000) / 1000, TABLE.species
HEAVY, KIND = (MASS > 4).astype(int), SPECIES.factorize()[0]
GBM = {"n_estimators": 5, "verbose": -1, "n_jobs": 1, "min_child_samples": 5, "num_leaves": 12}
GBM |= {"min_data_per_group": 5, "cat_smooth": 1}
XGB = {"n_estimators": 5, "n_jobs": 1, "max_depth": 4, "enable_categorical": True}
IS_LATE_XGBOOST = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)
LATE_XGBOOST = pytest.mark.skipif(
    not IS_LATE_XGBOOST,
    reason="this XGBoost has neither categories nor Shapley values for leaves of several values",
)


def awkward(model, table):
    """The table, and copies with cells that are gaps, zeros, or within a hair of a threshold."""
    rng, copies = np.random.default_rng(0), [table]
    trees = [t for m in model for t in (m if isinstance(m, pt.Ensemble) else [m])]
    splits = [n.split for t in trees for _, n in pt.nodes(t) if isinstance(n, pt.Branch)]
    for feature, name in zip(model.features, table, strict=True):
        cuts = [
            s.threshold for s in splits if s.feature == feature.name and hasattr(s, "threshold")
        ]
        cuts = np.array([0.0, *cuts])
        near = [cuts, np.nextafter(cuts, -np.inf), np.nextafter(cuts, np.inf), np.float32(cuts)]
        cells = np.concatenate(near) if feature.kind == "number" else []
        copy = table.iloc[rng.integers(len(table), size=len(cells) + 30)].copy()
        copy[name] = pd.Series([*cells, *[np.nan] * 30], copy.index).astype(table[name].dtype)
        copies.append(copy)
    return pd.concat(copies, ignore_index=True)


def assert_same(model, theirs, rows, tolerance=1e-12):
    close = {"rtol": tolerance, "atol": tolerance}
    if model.classes is None:
        np.testing.assert_allclose(pt.predict(model, rows), theirs.predict(rows), **close)
    else:
        assert list(model.classes) == list(theirs.classes_)
        ours = pt.predict_proba(model, rows)
        np.testing.assert_allclose(ours, theirs.predict_proba(rows), **close)
    assert pt.from_data(pt.to_data(model)) == model


def assert_same_shapley_values(model, rows, theirs, tolerance):
    """``theirs`` is rows by outputs by columns, with the baseline as a last column."""
    ours = pt.shap_values(model, rows)
    theirs = theirs.reshape(len(rows), len(model.baseline), -1)
    values = np.atleast_3d(ours.values).transpose(0, 2, 1)
    np.testing.assert_allclose(values, theirs[:, :, :-1], atol=tolerance)
    np.testing.assert_allclose(ours.baseline, theirs[0, :, -1], atol=tolerance)


def with_new_levels(table):
    return table.assign(
        island=pd.Categorical(["Elsewhere", "Dream"] * 172), flipper=pd.Categorical([1, 95] * 172)
    )


@pytest.mark.parametrize(
    ("y", "options", "loss"),
    [
        (MASS, {}, "squared"),
        (MASS, {"zero_as_missing": True}, "squared"),
        (MASS, {"use_missing": False}, "squared"),
        (MASS, {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}, "squared"),
        (MASS, {"min_child_samples": 300}, "squared"),
        (X.bill.isna() * 1.0, {}, "squared"),
        (MASS, {"objective": "l1"}, "absolute"),
        (MASS, {"objective": "huber", "alpha": 2}, "huber(2)"),
        (MASS, {"objective": "quantile", "alpha": 0.25}, "quantile(0.25)"),
        (MASS, {"objective": "poisson"}, "poisson"),
        (MASS, {"objective": "gamma"}, "gamma"),
        (MASS, {"objective": "tweedie", "tweedie_variance_power": 1.2}, "tweedie(1.2)"),
        (TABLE.island == "Dream", {}, "logistic"),
        (SPECIES, {}, "softmax"),
    ],
)
def test_lightgbm_predicts_explains_and_goes_on(y, options, loss):
    classifies = loss in ("logistic", "softmax")
    kind = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
    theirs = kind(**GBM | options).fit(X, y, sample_weight=1 + HEAVY)
    model = from_lightgbm(theirs)
    rows = pd.concat([awkward(model, X), X.assign(bill=np.inf)])
    assert_same(model, theirs, rows)
    assert_same(model, theirs, with_new_levels(X))
    assert_same_shapley_values(
        model, rows[::5], theirs.predict(rows[::5], pred_contrib=True), 1e-12
    )
    assert model.loss == loss
    data = (pt.classification if classifies else pt.regression)(X, y)
    assert len(pt.gradient_boost(data, start=model, rounds=2)) == len(model) + 2


@pytest.mark.parametrize(
    "theirs",
    [
        lightgbm.LGBMClassifier(**GBM, sigmoid=0.3),
        lightgbm.LGBMClassifier(**GBM, boosting_type="rf", subsample=0.5, subsample_freq=1),
        lightgbm.LGBMRegressor(**GBM, objective="fair"),
        lightgbm.LGBMRegressor(**GBM, objective=lambda y, f: (f - y, np.ones_like(y))),
    ],
)
def test_lightgbm_on_an_array_of_codes(theirs):
    model = from_lightgbm(theirs.fit(CODES.to_numpy(), HEAVY, categorical_feature=[1, 4]))
    assert [feature.name for feature in model.features] == ["x0", "x1", "x2", "x3", "x4"]
    for rows in (CODES, CODES.assign(island=-1, flipper=CODES.flipper + 20)):
        assert_same(model, theirs, rows.to_numpy())


def test_lightgbm_keeps_its_best_iteration_and_gains_in_a_file():
    train = lightgbm.Dataset(X[::2].assign(one=pd.Categorical(["a"] * 172)), MASS[::2])
    rows = X.assign(one=pd.Categorical(["a"] * 344))
    held = train.create_valid(rows[1::2], MASS[1::2])
    options = {"verbose": -1, "learning_rate": 0.9, "early_stopping_round": 3, "num_threads": 1}
    theirs = lightgbm.train(options, train, 50, [held], keep_training_booster=True)
    model = from_lightgbm(theirs)
    assert len(model) == theirs.best_iteration < theirs.num_trees()
    assert_same(model, theirs, rows)
    assert from_lightgbm(lightgbm.Booster(model_str=theirs.model_to_string())) == model
    gains, ours = theirs.feature_importance("gain"), pt.gain_importance(model)
    assert [ours[name] for name in rows] == pytest.approx(gains / gains.sum(), rel=1e-4)


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_a_frame_gives_back_spaces_and_ordered_categories(zero_as_missing):
    table = X.rename(columns={"bill": "bill length"})
    table["flipper"] = table.flipper.cat.as_ordered()
    theirs = lightgbm.LGBMRegressor(**GBM, zero_as_missing=zero_as_missing).fit(table, MASS)
    with pytest.raises(ValueError, match="Pass X="):
        from_lightgbm(theirs)
    model = from_lightgbm(theirs, table[:0])
    assert model.features[0].name == "bill length"
    assert_same(model, theirs, awkward(model, table))
    assert_same(model, theirs, with_new_levels(table))
    longer = pt.gradient_boost(pt.regression(table, MASS), start=model, rounds=2)
    np.testing.assert_allclose(pt.predict(longer[:5], table), theirs.predict(table))


def test_a_constraint_keeps_the_order_of_a_category():
    table = X.assign(flipper=X.flipper.cat.as_ordered())
    theirs = lightgbm.LGBMRegressor(**GBM, monotone_constraints=[0, 0, 0, 0, 1]).fit(table, MASS)
    model = from_lightgbm(theirs, table[:0])
    assert model.features[-1].ordered and model.monotone == (("flipper", 1),)
    assert_same(model, theirs, table)


def test_a_constraint_that_refitted_leaves_break_does_not_come_along():
    theirs = lightgbm.LGBMRegressor(**GBM, monotone_constraints=[1, 0]).fit(NUMBERS, MASS).booster_
    assert from_lightgbm(theirs).monotone == (("bill", 1),)
    refitted = theirs.refit(NUMBERS, -MASS, decay_rate=0)
    assert np.diff(refitted.predict(pd.DataFrame({"bill": range(30, 60), "depth": 0}))).min() < 0
    assert from_lightgbm(refitted).monotone == ()


def test_levels_that_could_belong_to_either_of_two_columns_need_the_frame():
    table = pd.DataFrame({"outside": pd.Categorical(10 * KIND), "inside": TABLE.year - 2007})
    theirs = lightgbm.LGBMRegressor(**GBM).fit(table, MASS, categorical_feature=["inside"])
    with pytest.raises(ValueError, match="Pass X="):
        from_lightgbm(theirs)
    assert_same(from_lightgbm(theirs, table[:0]), theirs, table)


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize(
    ("y", "options", "loss"),
    [
        (MASS, {}, "squared"),
        (MASS, {"missing": 0}, "squared"),
        (MASS, {"missing": 2}, "squared"),
        (MASS, {"booster": "dart", "rate_drop": 0.5}, "squared"),
        (MASS, {"num_parallel_tree": 2, "subsample": 0.7}, "squared"),
        (X.bill.isna() * 1.0, {}, "squared"),
        (np.c_[MASS, HEAVY], {}, "squared"),
        (MASS, {"objective": "reg:absoluteerror"}, "absolute"),
        (MASS, {"objective": "reg:quantileerror", "quantile_alpha": 0.3}, "quantile(0.3)"),
        (MASS, {"objective": "count:poisson"}, "poisson"),
        (MASS, {"objective": "reg:gamma"}, "gamma"),
        (MASS, {"objective": "reg:tweedie", "tweedie_variance_power": 1.2}, "tweedie(1.2)"),
        (HEAVY, {}, "logistic"),
        (KIND, {}, "softmax"),
        (KIND, {"num_parallel_tree": 2, "subsample": 0.7}, "softmax"),
        pytest.param(KIND, {"multi_strategy": "multi_output_tree"}, "softmax", marks=LATE_XGBOOST),
    ],
)
def test_xgboost_predicts_explains_and_goes_on(y, options, loss):
    classifies = loss in ("logistic", "softmax")
    theirs = (xgboost.XGBClassifier if classifies else xgboost.XGBRegressor)(**XGB | options)
    model = from_xgboost(theirs.fit(X, y))
    rows = awkward(model, X)
    assert_same(model, theirs, rows, 2e-6)
    matrix = xgboost.DMatrix(rows[::5], enable_categorical=True, missing=theirs.missing)
    parts = theirs.get_booster().predict(matrix, pred_contribs=True)
    assert_same_shapley_values(model, rows[::5], parts, 1e-5)
    assert model.loss == loss
    data = (pt.classification if classifies else pt.regression)(X, y)
    assert len(pt.gradient_boost(data, start=model, rounds=2)) == len(model) + 2


def test_xgboosts_leaves_of_several_values_predict_the_same():
    theirs = xgboost.XGBClassifier(**XGB, multi_strategy="multi_output_tree").fit(NUMBERS, KIND)
    assert_same(from_xgboost(theirs), theirs, awkward(from_xgboost(theirs), NUMBERS), 2e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "reg:pseudohubererror"},
        {"objective": "reg:squaredlogerror"},
        {"objective": "survival:cox"},
        {"feature_types": ["q", "c", "q", "c", "c"]},
        {"tree_method": "exact", "gamma": 1, "enable_categorical": False},
    ],
)
def test_xgboost_on_an_array(options):
    theirs = xgboost.XGBRegressor(**XGB | options).fit(CODES.to_numpy(), MASS)
    for rows in (CODES, CODES.assign(flipper=CODES.flipper + 20)):
        assert_same(from_xgboost(theirs), theirs, rows.to_numpy(), 2e-6)


def test_rankers_give_their_scores():
    for theirs, convert in (
        (lightgbm.LGBMRanker(**GBM), from_lightgbm),
        (xgboost.XGBRanker(**XGB), from_xgboost),
    ):
        model = convert(theirs.fit(X, KIND, group=[172, 172]))
        assert_same(model, theirs, X, 2e-6)
        with pytest.raises(ValueError, match="rank"):
            pt.gradient_boost(pt.regression(X, KIND), start=model, rounds=1)


def test_xgboost_stops_where_its_own_predict_does():
    theirs = xgboost.XGBRegressor(**XGB | {"n_estimators": 50}, early_stopping_rounds=3)
    theirs.fit(X[::2], MASS[::2], eval_set=[(X[1::2], MASS[1::2])], verbose=False)
    assert_same(from_xgboost(theirs), theirs, X, 2e-6)
    booster = theirs.get_booster()
    whole = from_xgboost(booster)
    np.testing.assert_allclose(pt.predict(whole, X), booster.inplace_predict(X), 2e-6)
    assert whole[: booster.best_iteration + 1] == from_xgboost(theirs) != whole


def test_xgboost_levels_beyond_ascii_or_in_a_file_that_lacks_them():
    table = X.assign(sex=X.sex.cat.rename_categories(["männlich", "女"]))
    theirs = xgboost.XGBRegressor(**XGB).fit(table, MASS)
    assert_same(from_xgboost(theirs, table[:0]), theirs, table, 2e-6)
    if IS_LATE_XGBOOST:
        assert from_xgboost(theirs) == from_xgboost(theirs, table[:0])
    else:  # it spoils such levels as it stores them
        with pytest.raises(ValueError, match="levels of column 'sex'"):
            from_xgboost(theirs)
    stored = json.loads(theirs.get_booster().save_raw("json"))
    del stored["learner"]["gradient_booster"]["model"]["cats"]
    old = xgboost.Booster(model_file=bytearray(json.dumps(stored).encode()))
    with pytest.raises(ValueError, match="levels of column 'island'"):
        from_xgboost(old)
    assert from_xgboost(old, table[:0]) == from_xgboost(theirs, table[:0])


@pytest.mark.parametrize(
    ("theirs", "y", "loss"),
    [
        (ensemble.HistGradientBoostingRegressor(), MASS, "squared"),
        (ensemble.HistGradientBoostingRegressor(), X.bill.isna() * 1.0, "squared"),
        (ensemble.HistGradientBoostingRegressor("gamma"), MASS, "gamma"),
        (ensemble.HistGradientBoostingRegressor("quantile", quantile=0.2), MASS, "quantile(0.2)"),
        (ensemble.HistGradientBoostingClassifier(), HEAVY, "logistic"),
        (ensemble.HistGradientBoostingClassifier(), SPECIES, "softmax"),
        (ensemble.GradientBoostingRegressor(init="zero", subsample=0.5), MASS, "squared"),
        (ensemble.GradientBoostingRegressor(loss="quantile"), MASS, "quantile(0.9)"),
        (ensemble.GradientBoostingClassifier(loss="exponential"), HEAVY, "exponential"),
        (ensemble.GradientBoostingClassifier(), HEAVY, "logistic"),
        (ensemble.GradientBoostingClassifier(), SPECIES, "softmax"),
    ],
)
def test_scikit_learn_predicts_and_goes_on(theirs, y, loss):
    binned = hasattr(theirs, "max_iter")
    table, rounds = (X, "max_iter") if binned else (NUMBERS, "n_estimators")
    model = from_sklearn(theirs.set_params(random_state=0, **{rounds: 5}).fit(table, y))
    rows = awkward(model, table)
    assert_same(model, theirs, rows if binned else rows.dropna())
    if binned:
        assert_same(model, theirs, with_new_levels(X).assign(bill=np.inf))
    assert model.loss == loss
    data = (pt.classification if model.classes else pt.regression)(table, y)
    assert len(pt.gradient_boost(data, start=model, rounds=2)) == 7


@pytest.mark.parametrize(
    ("theirs", "convert"),
    [
        (lightgbm.LGBMRegressor(**GBM, monotone_constraints=[-1, 0, 0, 0, 0]), from_lightgbm),
        (
            lightgbm.LGBMRegressor(
                **GBM, monotone_constraints=[-1, 0, 0, 0, 0], mc_method="advanced"
            ),
            from_lightgbm,
        ),
        (xgboost.XGBRegressor(**XGB, monotone_constraints={"bill": -1}), from_xgboost),
        (
            ensemble.HistGradientBoostingRegressor(max_iter=5, monotonic_cst={"bill": -1}),
            from_sklearn,
        ),
    ],
)
def test_further_rounds_keep_the_constraints(theirs, convert):
    model = pt.from_data(pt.to_data(convert(theirs.fit(X, MASS))))
    assert model.monotone == (("bill", -1),)
    longer = pt.gradient_boost(pt.regression(X, MASS), start=model, rounds=5)
    heights = [pt.predict(longer, X.assign(bill=bill)) for bill in range(30, 60, 2)]
    assert np.diff(heights, axis=0).max() <= 1e-12


def test_lightgbm_predicts_on_its_training_frame_with_spaces_in_names():
    table = X.rename(columns={"bill": "bill length"})
    theirs = lightgbm.LGBMRegressor(**GBM).fit(table, MASS)
    model = from_lightgbm(theirs)
    assert_same(model, theirs, table)
    longer = pt.gradient_boost(pt.regression(table, MASS), start=model, rounds=2)
    np.testing.assert_allclose(pt.predict(longer[:5], table), theirs.predict(table))


def test_lightgbm_tells_which_columns_had_gaps():
    model = from_lightgbm(lightgbm.LGBMRegressor(**GBM).fit(X, MASS))
    assert model.columns_used == set(X)
    assert [feature.has_missing for feature in model.features] == X.isna().any().tolist()


def test_zeros_that_would_double_a_deep_tree_again_and_again_are_refused(monkeypatch):
    monkeypatch.setattr("puretree.importing.conversion._MAX_COPIED_NODES", 2)
    with pytest.raises(ValueError, match="stands for missing"):
        from_xgboost(xgboost.XGBRegressor(**XGB, missing=0).fit(X, MASS))


def test_no_level_of_an_unused_column_comes_along():
    table = X.assign(email=pd.Categorical([f"user{i}@example.com" for i in range(344)]))
    model = from_lightgbm(lightgbm.LGBMRegressor(**GBM).fit(table, MASS))
    assert "example.com" not in json.dumps(pt.to_data(model))


def test_an_imported_model_goes_to_sql():
    theirs = lightgbm.LGBMRegressor(**GBM, zero_as_missing=True).fit(X, MASS)
    database = sqlite3.connect(":memory:")
    X.to_sql("penguins", database)
    query = f"SELECT {pt.to_sql(from_lightgbm(theirs), dialect='sqlite')} FROM penguins"
    np.testing.assert_allclose(np.ravel(database.execute(query).fetchall()), theirs.predict(X))
    database.close()


@pytest.mark.parametrize(
    ("theirs", "y", "cause"),
    [
        (lightgbm.LGBMRegressor(**GBM, linear_tree=True), MASS, "linear leaves"),
        (lightgbm.LGBMRegressor(**GBM, reg_sqrt=True), MASS, "sqrt"),
        (lightgbm.LGBMRegressor(**GBM, objective="cross_entropy"), HEAVY, "Pass its booster"),
        (lightgbm.LGBMClassifier(**GBM, objective="multiclassova"), KIND, "multiclassova"),
        (xgboost.XGBRegressor(n_estimators=1, booster="gblinear"), MASS, "linear booster"),
        (xgboost.XGBClassifier(**XGB, objective="binary:hinge"), HEAVY, "binary:hinge"),
        (xgboost.XGBClassifier(**XGB), np.c_[HEAVY, 1 - HEAVY], "several outputs"),
        (ensemble.GradientBoostingRegressor(init=linear_model.Ridge()), MASS, "init=Ridge()"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_what_the_records_cannot_hold_is_refused_by_name(theirs, y, cause):
    library = type(theirs).__module__.partition(".")[0]
    convert = {"lightgbm": from_lightgbm, "xgboost": from_xgboost, "sklearn": from_sklearn}[library]
    theirs.fit(NUMBERS, y)
    with pytest.raises(ValueError, match=re.escape(cause)):
        convert(theirs)


@pytest.mark.parametrize("convert", [from_lightgbm, from_xgboost])
def test_other_objects_and_unfitted_estimators_are_refused(convert):
    with pytest.raises(TypeError, match="Ridge"):
        convert(linear_model.Ridge())
    unfitted = lightgbm.LGBMRegressor() if convert is from_lightgbm else xgboost.XGBRegressor()
    with pytest.raises(ValueError, match="fit"):
        convert(unfitted)
