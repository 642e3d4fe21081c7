"""An imported model equals its source on every row, or is refused."""

import warnings
from collections import Counter

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import settings

import puretree as pt

ROWS = 120
LEVELS = [
    ["a", "b", "c", "d", "é"],
    [3, 1, 0, 2, 4],
    [10, 20, -30, 40, 50],
    np.array([1, 100, 200, 250, 255], np.uint8),
    np.array([1, 2, 3, 40_000, 65_535], np.uint16),
    np.array([1, 2, 3, 4, 2**32 - 1], np.uint32),
]
ODD_CODES = [np.nan, -1, -7, 0, 5, 33, 1000, 2.0**31]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


class Problem:
    """Random kinds of column, from which tables are drawn that each hold only some levels."""

    def __init__(self, rng):
        self.rng = rng
        self.is_array = rng.random() < 0.25
        kinds = ["number", "codes"] + ([] if self.is_array else ["category", "category", "ordered"])
        self.kinds = {f"c{j}": pick(rng, kinds) for j in range(3)}
        self.levels = {name: pd.Index(pick(rng, LEVELS)) for name in self.kinds}
        self.effects = rng.normal(size=(3, 6))

    def draw(self, whole=False):
        rng = self.rng
        X = {}
        y = rng.normal(size=ROWS) / 10
        for (name, kind), effect in zip(self.kinds.items(), self.effects, strict=True):
            present = (
                range(-1, 5) if whole else rng.choice(range(-1, 5), pick(rng, [1, 3, 6]), False)
            )
            codes = rng.choice(present, ROWS)
            y += effect[codes]
            if kind in ("number", "codes"):
                X[name] = np.where(codes < 0, np.nan, codes)
            else:
                X[name] = pd.Categorical.from_codes(codes, self.levels[name], kind == "ordered")
        return pd.DataFrame(X), y

    def given(self, X):
        return X.to_numpy() if self.is_array else X

    def declared(self):
        """The columns to be split as categories: those that are, or any at all."""
        if self.rng.random() < 0.5:
            return [
                j for j, kind in enumerate(self.kinds.values()) if kind in ("codes", "category")
            ]
        return np.flatnonzero(self.rng.random(3) < 0.5).tolist()

    def odd_rows(self, unseen):
        X, _ = self.draw(whole=True)
        for name, kind in self.kinds.items():
            odd = self.rng.random(ROWS) < 0.2
            if kind in ("number", "codes"):
                X[name] = X[name].mask(odd, self.rng.choice(ODD_CODES, ROWS))
            elif unseen:
                new = "new" if isinstance(self.levels[name][0], str) else 77
                X[name] = X[name].cat.add_categories([new]).mask(odd, new)
        return X


def fit_lightgbm(problem, rng):
    options = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 3, "min_data_per_group": 3}
    options |= pick(rng, [{}, {"zero_as_missing": True}, {"use_missing": False}])
    options |= {"max_cat_to_onehot": pick(rng, [1, 8]), "num_leaves": 6, "cat_smooth": 1}
    declared = problem.declared()
    # With none declared, refit takes pandas' categories, and a constraint on one aborts LightGBM.
    if rng.random() < 0.2 and declared:
        signs = [0 if j in declared else 1 for j in range(3)]
        options["monotone_constraints"] = signs

    def table(declared):
        X, y = problem.draw()
        return lightgbm.Dataset(problem.given(X), y, categorical_feature=declared)

    booster = lightgbm.train(options, table(declared), 3)
    then = pick(rng, ["stop", "go on", "go on otherwise", "refit"])
    if then == "refit":
        X, y = problem.draw()
        booster = booster.refit(problem.given(X), -y, decay_rate=0.1)
    elif then != "stop":
        if then == "go on otherwise":
            declared = problem.declared()
            options["monotone_constraints"] = [0 if j in declared else -1 for j in range(3)]
        booster = lightgbm.train(options, table(declared), 2, init_model=booster)
    return booster


def fit_xgboost(problem, rng):
    declared = problem.declared()
    theirs = xgboost.XGBRegressor(
        n_estimators=2,
        n_jobs=1,
        max_depth=3,
        enable_categorical=True,
        max_cat_to_onehot=pick(rng, [1, 8]),
        missing=pick(rng, [np.nan, np.nan, 0, -1, 2]),
        feature_types=["c" if j in declared else "q" for j in range(3)],
    )
    X, y = problem.draw()
    theirs.fit(problem.given(X), y)
    if rng.random() < 0.5:
        X, y = problem.draw()
        theirs.fit(problem.given(X), y, xgb_model=theirs.get_booster())
    return theirs


def outcome(fit, convert, seed):
    rng = np.random.default_rng(seed)
    problem = Problem(rng)
    X = problem.odd_rows(unseen=fit is fit_lightgbm)  # XGBoost refuses unseen levels
    fractions = X.assign(**{name: X[name] + 0.5 for name in X.select_dtypes("number")})
    try:
        with warnings.catch_warnings(action="ignore"):
            theirs = fit(problem, rng)
            expected = [theirs.predict(problem.given(rows)) for rows in (X, fractions)]
    except (lightgbm.basic.LightGBMError, xgboost.core.XGBoostError):
        return "the source refuses"

    for frame in [None] if problem.is_array else [None, X[:0]]:
        result = "equal"
        for rows, answers in zip((X, fractions), expected, strict=True):
            try:
                found = pt.predict(convert(theirs, frame), problem.given(rows))
            except ValueError as error:
                if rows is X:
                    result = str(error)
                continue
            np.testing.assert_allclose(found, answers, atol=1e-5, err_msg=f"seed {seed}")
    return result


@pytest.mark.parametrize(
    ("fit", "convert"), [(fit_lightgbm, pt.from_lightgbm), (fit_xgboost, pt.from_xgboost)]
)
def test_an_import_equals_its_source_or_is_refused(fit, convert):
    seeds = range(settings().max_examples // 2)
    outcomes = Counter(outcome(fit, convert, seed) for seed in seeds)
    assert outcomes.pop("equal") > len(seeds) / 2
    # Given the training dtypes, only these are refused.
    causes = ("the source refuses", "both as numbers and as categories", "no place in the order")
    assert not [text for text in outcomes if not any(cause in text for cause in causes)]
