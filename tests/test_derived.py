"""Derived columns: their values, and a model of them wherever a model goes."""

import datetime as dt
import json
import pickle
from functools import cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo

import attrs
import dask.dataframe as dd
import jsonschema
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression

import puretree as pt
from puretree.sklearn import GradientBoostRegressor
from tests.engines import assert_same, assert_same_in_onnx, engine, engines  # noqa: F401 - fixtures

# ruff: noqa: F811 - a test names the fixtures that are imported above

RNG = np.random.default_rng(0)
ROWS = 240
FRAME = pd.DataFrame(
    {
        "a": np.where(np.arange(ROWS) % 17 == 3, np.nan, RNG.normal(size=ROWS)),
        "b": RNG.integers(0, 6, ROWS).astype(float),
        "when": pd.Timestamp("1969-12-10") + pd.to_timedelta(RNG.integers(0, 500, ROWS), "h"),
        "kind": RNG.choice(["p", "q", "r"], ROWS),
    }
)
RATIO, SUM = pt.Ratio("a", "b"), pt.WeightedSum({"a": 1, "b": -0.3})
WEEKDAY = pt.DatePart("when", "weekday")
FORMULAS = (RATIO, SUM, WEEKDAY)


def by_hand(frame):
    made = [
        frame.a / frame.b.replace(0, np.nan),
        frame.a - 0.3 * frame.b,
        frame.when.dt.day_of_week,
    ]
    return frame.assign(**{f.name: column for f, column in zip(FORMULAS, made, strict=True)})


Y = by_hand(FRAME).iloc[:, 4:].fillna(0).to_numpy() @ [2, 1, 0.5] + (FRAME.kind == "p").to_numpy()
DATA = pt.regression(FRAME, Y)
WIDER = pt.derive(DATA, FORMULAS)
HAND = pt.regression(by_hand(FRAME), Y)
TREE, HAND_TREE = pt.grow(WIDER, max_depth=5), pt.grow(HAND, max_depth=5)
boost = partial(pt.gradient_boost, rounds=4, max_leaf_nodes=8, min_samples_leaf=3)
small = partial(pt.grow, max_depth=3)


@cache
def boosted():
    return boost(WIDER)


def names(features):
    return [feature.name for feature in features]


# The values.

OF_A_DATE = {
    "hour": lambda at: at.hour,
    "weekday": lambda at: at.weekday(),
    "day": lambda at: at.day,
    "month": lambda at: at.month,
    "day_of_year": lambda at: at.timetuple().tm_yday,
}
LAST = dt.timedelta(microseconds=1)
DATES = [
    *(
        dt.datetime(year, month, day) - before
        for year in (1700, 1900, 1968, 1970, 2000, 2023, 2024, 2100)
        for month, day in ((1, 1), (3, 1))
        for before in (dt.timedelta(0), LAST)
    ),
    *(dt.datetime(1, 1, 1) + dt.timedelta(hours=n) for n in range(0, 87_000_000, 1_400_003)),
    *(dt.datetime(1582, 10, 10, 5), dt.datetime(400, 12, 31), dt.datetime(2000, 12, 31, 23)),
    dt.datetime.max,
]
# The clocks of New York went forward and back on these days.
INSTANTS = [
    (dt.datetime(*day, tzinfo=dt.UTC) + dt.timedelta(minutes=50 * n)).astimezone(
        ZoneInfo("America/New_York")
    )
    for day in ((1969, 4, 27), (1969, 10, 26), (2024, 3, 10), (2024, 11, 3), (1960, 1, 1))
    for n in range(-2, 11)
]


def part_tree(column, part):
    """A tree that predicts a part of a date, by splits on that part alone; and -1 if missing."""

    def between(low, high):
        middle = (low + high) // 2
        if middle == low:
            return pt.Leaf(float(low))
        split = pt.Threshold(f"{part} of x", middle - 0.5, missing_left=True)
        return pt.Branch(split, between(low, middle), between(middle, high))

    data = pt.derive(pt.regression({"x": column[:1]}, [0]), [pt.DatePart("x", part)])
    return pt.from_root(between(-1, 367 if part == "day_of_year" else 32), data)


@pytest.mark.parametrize("part", OF_A_DATE)
@pytest.mark.parametrize("column", [DATES, INSTANTS], ids=["dates", "instants"])
def test_date_parts_are_pythons_in_utc_and_onnx_agrees(column, part):
    in_utc = [at.astimezone(dt.UTC) if at.tzinfo else at for at in column]
    tree, X = part_tree(column, part), {"x": [*column, None]}
    assert pt.predict(tree, X).tolist() == [*map(OF_A_DATE[part], in_utc), -1]
    assert_same_in_onnx(tree, X)


@pytest.mark.parametrize("part", ["day", "month", "day_of_year"])
def test_onnx_knows_every_day_of_the_calendars_cycle(part):
    days = np.arange("1800-01-01", "2201-01-01", dtype="M8[D]")
    assert_same_in_onnx(part_tree(DATES, part), {"x": days})


@pytest.mark.parametrize("part", OF_A_DATE)
def test_date_parts_in_sql(engine, part):
    assert_same(engine, part_tree(DATES, part), {"x": [*DATES, None]})
    assert_same(engine, part_tree(DATES, part), {"x": [at.date() for at in DATES]})


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_an_instants_parts_ignore_the_sessions_time_zone(engines, dialect):
    engine = engines(dialect)
    engine.load({"x": [*INSTANTS, None]})
    setting = "GLOBAL TimeZone" if dialect == "duckdb" else "TimeZone"
    engine.run(f"SET {setting} = 'Asia/Kolkata'")
    try:
        for part in OF_A_DATE:
            tree = part_tree(INSTANTS, part)
            expected = pt.predict(tree, {"x": [*INSTANTS, None]}).tolist()
            assert engine.select(pt.to_sql(tree, dialect=dialect)) == expected
    finally:
        engine.run(f"RESET {setting}")


CORNERS = [0.0, -0.0, 1.0, -3.0, 0.1, np.inf, -np.inf, np.nan, None]
PAIRS = {"a": [a for a in CORNERS for _ in CORNERS], "b": CORNERS * len(CORNERS)}


@pytest.mark.parametrize("formula", [RATIO, SUM], ids=["ratio", "sum"])
def test_exports_agree_on_zeros_infinities_and_gaps(engine, formula):
    data = pt.derive(pt.regression(PAIRS, np.zeros(len(PAIRS["a"]))), [formula])
    values = data.X[formula.name]
    node = pt.Leaf(-1.0)  # then a leaf for each value, which the threshold is exactly
    for i, at in enumerate(np.unique(values[values > -np.inf]).tolist()):
        node = pt.Branch(pt.Threshold(formula.name, at), node, pt.Leaf(float(i)))
    tree = pt.from_root(pt.Branch(pt.IsMissing(formula.name), pt.Leaf(-2.0), node), data)
    held = [pair for pair in zip(*PAIRS.values(), strict=True) if all(map(engine.holds, pair))]
    assert_same(engine, tree, dict(zip("ab", map(list, zip(*held, strict=True)), strict=True)))
    assert_same_in_onnx(tree, PAIRS)


def test_integers_and_booleans_are_divided_as_doubles_in_sql(engine):
    X = {"a": [1, 2, 3, 4, 5, 7], "b": [2, 3, 4, 0, 3, 2], "c": [True, False] * 3}
    formulas = [RATIO, pt.WeightedSum({"c": 2.5, "a": 1})]
    for j, formula in enumerate(formulas):
        data = pt.derive(pt.regression(X, range(6)), formulas)
        split = pt.Threshold(formula.name, [0.6, 3.2][j])
        assert_same(engine, pt.from_root(pt.Branch(split, pt.Leaf(0.0), pt.Leaf(1.0)), data), X)


@pytest.mark.parametrize("name", ["boosted", "softmax", "mixed", "stack"])
def test_exports_of_ensembles(engine, name):
    classes = pt.classification(WIDER, np.digitize(Y, [0, 2]))
    model = {
        "boosted": boosted,
        "softmax": lambda: boost(classes),
        "mixed": lambda: pt.combine([small(DATA), TREE, boosted()]),
        "stack": lambda: pt.stack(WIDER, [small, boost], final=small, k=2),
    }[name]()
    X = {**FRAME.to_dict("list"), "when": [at.to_pydatetime() for at in FRAME.when]}
    assert_same(engine, model, X)
    assert_same_in_onnx(model, X, rtol=1e-14 if name == "softmax" else 0)


def test_names_and_equality():
    assert names(WIDER.features)[4:] == ["a / b", "a - 0.3 * b", "weekday of when"]
    assert pt.WeightedSum([("a", -1), ("b", 2)]).name == "-a + 2 * b"
    long = [pt.WeightedSum(dict.fromkeys("abcdef", weight)) for weight in (1 / 3, 1 / 7)]
    assert long[0].name != long[1].name and len(long[0].name) < 30
    assert pickle.loads(pickle.dumps(WIDER)) == WIDER == pt.derive(WIDER, FORMULAS) != HAND
    assert pt.derive(DATA, []) == DATA


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pt.DatePart("when", "week"), "day_of_year"),
        (lambda: pt.Ratio(0, 1), "with text"),
        (lambda: pt.WeightedSum({}), "no column"),
        (lambda: pt.WeightedSum({"a": np.nan}), r"terms\['a'\]"),
        (lambda: pt.WeightedSum(["a", "b"]), "columns with weights"),
        (lambda: pt.derive(FRAME, [RATIO]), "pt.regression"),
        (lambda: pt.derive(DATA, RATIO), "in a list"),
        (lambda: pt.derive(DATA, ["a / b"]), "not a formula"),
        (lambda: pt.derive(DATA, [pt.Ratio("a", "c")]), "'c' is not among"),
        (lambda: pt.derive(DATA, [pt.Ratio("a", "kind")]), "holds categories"),
        (lambda: pt.derive(DATA, [pt.DatePart("a", "day")]), "columns of dates"),
        (lambda: pt.derive(WIDER, [pt.Ratio("a / b", "a")]), "derived too"),
        (lambda: pt.derive(HAND, [RATIO]), "name="),
        (lambda: pt.select(WIDER, ["a / b", "a"]), "'b' is not among"),
        (lambda: pt.regression(WIDER, "b"), "'b' is not among"),
        (lambda: pt.combine([TREE, HAND_TREE]), "name="),
        (lambda: pt.predict(TREE, FRAME.drop(columns="b")), "no column 'b'"),
        (lambda: pt.partial_dependence(TREE, FRAME, "a / b"), "its sources"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


# A model of them.


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame[frame.columns[::-1]],
        lambda frame: frame.assign(**{"a / b": 7.0}),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_numpy(),
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: pt.regression(frame, Y),
        lambda frame: pt.derive(pt.regression(frame, Y), [SUM]),
    ],
)
def test_a_model_reads_the_original_columns_in_any_form(form):
    expected = pt.predict(HAND_TREE, HAND)
    assert pt.predict(TREE, form(FRAME)).tolist() == expected.tolist()
    nested = pt.combine([pt.combine([TREE]), small(pt.select(DATA, ["b"]))], weights=[1, 0])
    assert pt.predict(nested, form(FRAME)).tolist() == expected.tolist()


def test_one_row_and_what_a_model_says_it_needs():
    assert set(TREE.formulas) == set(FORMULAS)
    assert names(TREE.features) == names(boosted().features) == list(FRAME)
    for row in (FRAME.iloc[5], FRAME.iloc[5].to_dict(), FRAME.iloc[5:6]):
        assert pt.predict(TREE, row) == pt.predict(HAND_TREE, HAND)[5]
    assert str(pt.explain(TREE, FRAME.iloc[5])) == str(pt.explain(HAND_TREE, pt.take(HAND, [5])))
    stump = pt.from_root(pt.Branch(pt.Threshold("a / b", 1), pt.Leaf(0.0), pt.Leaf(1.0)), WIDER)
    assert (stump.columns_used, stump.formulas) == ({"a", "b"}, (RATIO,))
    assert pt.predict(stump, {"a": 3, "b": 2}) == 1


def test_rules_drawings_and_edits_are_those_of_columns_made_by_hand():
    assert list(map(str, pt.rules(TREE))) == list(map(str, pt.rules(HAND_TREE)))
    for draw in (pt.to_text, pt.to_dot, pt.to_svg):
        assert draw(TREE) == draw(HAND_TREE).replace("7 features", "4 features")
    rows = np.arange(ROWS) % 3 == 0
    for edit in (pt.refit, pt.prune):
        edited = edit(TREE, pt.take(DATA, rows))
        assert edited.root == edit(HAND_TREE, pt.take(HAND, rows)).root != TREE.root
        assert edited == edit(TREE, pt.take(WIDER, rows))
    assert pt.pruning_path(TREE) == pt.pruning_path(HAND_TREE)
    assert pt.best_split(WIDER, features=["a / b"]) == pt.best_split(HAND, features=["a / b"])
    assert pt.grow(pt.derive(pt.binned(DATA), FORMULAS)) == pt.grow(pt.binned(WIDER))


def test_the_original_data_serves_a_bag_and_reveals_reused_rows():
    forest = pt.random_forest(WIDER, size=4, max_depth=3)
    expected = pt.out_of_bag(pt.random_forest(HAND, size=4, max_depth=3), HAND).score
    assert pt.out_of_bag(forest, DATA).score == pt.out_of_bag(forest, WIDER).score == expected
    levels = [0.2, 0.8]
    quantiles = [pt.predict_quantiles(forest, data, FRAME[:5], levels) for data in (DATA, WIDER)]
    np.testing.assert_array_equal(*quantiles)
    with pytest.raises(ValueError, match="was grown on"):
        pt.predict_interval(boosted(), DATA, FRAME)


def test_importances_and_shapley_values_report_a_date_part_under_its_date():
    gains = dict(pt.gain_importance(HAND_TREE))
    gains["when"] += gains.pop(WEEKDAY.name)
    assert dict(pt.gain_importance(TREE)) == pytest.approx(gains)
    found, hand = pt.shap_values(TREE, FRAME), pt.shap_values(HAND_TREE, HAND)
    expected = hand.values[:, :6].copy()
    expected[:, 2] += hand.values[:, 6]
    assert found.features == hand.features[:6]
    np.testing.assert_allclose(found.values, expected, atol=1e-12)
    assert f"when = {FRAME.when[0]}"[:17] in str(found.ranked(0))


@pytest.mark.parametrize("column", ["a", "when", "kind"])
def test_partial_dependence_works_the_formulas_out_again(column):
    for model in (TREE, boosted()):
        found = pt.partial_dependence(model, FRAME, column, grid=6)
        means = [pt.predict(model, FRAME.assign(**{column: x})).mean() for x in found.points]
        np.testing.assert_allclose(found.values, means)


def test_permutation_importance_shuffles_the_sources():
    split = pt.Branch(pt.Threshold("a / b", 0), pt.Leaf(-1.0), pt.Leaf(3.0))
    found = pt.permutation_importance(pt.from_root(split, WIDER), DATA)
    assert found.keys() == set(FRAME)
    assert found["a"] > 0.2 and found["when"] == found["kind"] == 0


def test_a_member_of_ones_own_gets_derived_columns_by_name():
    def line(data, seed, as_frame=pd.DataFrame):
        X = as_frame({name: data.X[name] for name in ("b", WEEKDAY.name)})
        return LinearRegression().fit(X, data.y)

    model = pt.stack(WIDER, [line, small], k=2)
    expected = pt.predict(pt.stack(HAND, [line, small], k=2), HAND)
    for X in (FRAME, FRAME.to_numpy(), DATA):
        np.testing.assert_allclose(pt.predict(model, X), expected)
    assert np.ptp(pt.partial_dependence(model, FRAME, "when", grid=5).values) > 0
    with pytest.raises(ValueError, match="doesn't name its columns"):
        pt.bag(WIDER, learner=partial(line, as_frame=lambda X: pd.DataFrame(X).to_numpy()))


# Constraints.


@pytest.mark.parametrize("learner", [pt.grow, partial(pt.random_forest, size=3), boost])
def test_a_sum_of_a_constrained_column_is_constrained(learner):
    data = pt.derive(pt.regression(FRAME, np.sin(3 * by_hand(FRAME)[SUM.name].fillna(0))), [SUM])
    model = learner(data, monotone={"b": 1})
    assert SUM in model.formulas and dict(model.monotone) == {"b": 1, SUM.name: -1}
    heights = [pt.predict(model, FRAME.assign(b=b)) for b in np.linspace(-3, 8, 23)]
    assert (np.diff(heights, axis=0) >= 0).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda: pt.grow(pt.derive(DATA, [RATIO]), monotone={"a": 1}),
        lambda: pt.grow(pt.derive(DATA, [SUM]), monotone={"a": 1, "b": 1}),
        lambda: boost(WIDER, monotone={"when": 1}),
        lambda: pt.refit(TREE, DATA, monotone={"when": 1}),
        lambda: boost(DATA, start=boosted(), monotone={"when": 1}),
        lambda: boost(pt.derive(DATA, [RATIO]), start=boost(DATA, monotone={"a": 1})),
    ],
)
def test_a_formula_that_could_break_a_constraint_is_refused(call):
    with pytest.raises(ValueError, match="monotone="):
        call()


# What boosting adds.


def added(when, weights=None, **options):
    data = pt.regression({"when": when}, np.arange(len(when)) % 5, weights=weights)
    return [f.formula.part for f in boost(data, rounds=1, **options).all_features[1:]]


def test_boosting_adds_the_parts_that_vary_over_more_than_a_cycle():
    every = partial(pd.date_range, "1969-06-01")
    assert added(every(periods=25, freq="h")) == []
    assert added(every(periods=26, freq="h")) == ["hour"]
    assert added(every(periods=30, freq="D")) == ["weekday"]
    assert added(every(periods=40, freq="7D")) == ["day"]
    assert added(every(periods=40, freq="MS")) == ["weekday", "month", "day_of_year"]
    assert added(every(periods=400, freq="25h", tz="Europe/Oslo")) == list(OF_A_DATE)
    assert added(every(periods=30, freq="D"), weights=np.arange(30) < 6) == []
    assert added(every(periods=30, freq="D"), monotone={"when": 1}) == []
    assert added([*every(periods=3, freq="D"), None]) == []


def test_every_way_to_boost_a_dated_table_gives_one_model():
    model = boost(DATA)
    assert model == boost(pt.derive(DATA, [pt.DatePart("when", "hour"), WEEKDAY]))
    assert model == boost(DATA, rounds=2, start=boost(DATA, rounds=2))
    assert boosted() == boost(DATA, rounds=2, start=boost(WIDER, rounds=2))
    options = {key: x for key, x in boost.keywords.items() if key != "rounds"}
    assert model == list(pt.gradient_rounds(DATA, rounds=4, **options))[-1]
    assert model[:1] == pt.gradient_step(pt.GradientState(DATA, **options)).model

    chosen = boost(DATA, rounds=None, patience=2, learning_rate=0.5, max_depth=2)
    assert chosen == boost(DATA, rounds=len(chosen), learning_rate=0.5, max_depth=2)
    for metric in (None, pt.metrics.mae):
        stopped = [boost(WIDER, validation=held, metric=metric) for held in (DATA, WIDER)]
        assert stopped[0] == stopped[1] == boosted()


@pytest.mark.parametrize("learner", [boost, lambda data, seed: small(pt.derive(data, FORMULAS))])
def test_a_learner_may_derive_columns_that_its_data_lacks(learner):
    folds = pt.folds(DATA, 2)
    scores = [pt.score(learner(train, seed=0), held) for train, held in folds]
    found = pt.cross_validate(DATA, lambda data, seed: learner(data, seed=0), folds=folds)
    assert found.mean == pytest.approx(np.mean(scores))
    bag = pt.bag(DATA, learner=learner, size=2)
    np.testing.assert_allclose(pt.predict(bag, FRAME), sum(pt.predict(m, FRAME) for m in bag) / 2)
    assert pt.staged_scores(bag, DATA)[-1] == pytest.approx(pt.score(bag, DATA))
    assert pt.permutation_importance(bag, DATA, out_of_bag=True).keys() == set(FRAME)
    two = pt.classification(DATA, Y > 1)
    vote = pt.adaboost(two, learner=learner, rounds=2, validation=two)
    assert vote.formulas and pt.score(vote, two) > 0.7


def test_an_estimator_keeps_its_shape_on_a_dated_table():
    fitted = GradientBoostRegressor(n_estimators=3).fit(FRAME, Y)
    assert WEEKDAY in fitted.model_.formulas
    assert fitted.feature_importances_.shape == (4,)
    assert fitted.feature_importances_.sum() == pytest.approx(1)


def test_partitions_give_the_same_columns_models_and_predictions():
    frame = dd.from_pandas(FRAME.assign(y=Y), npartitions=3)
    data = pt.regression(frame, "y")
    wider = pt.derive(data, FORMULAS)
    assert wider.compute() == WIDER
    assert boost(wider) == boosted() and boost(data) == boost(DATA)
    for X in (frame, data, wider):
        assert pt.predict(TREE, X).compute().tolist() == pt.predict(TREE, FRAME).tolist()
    assert pt.score(TREE, wider) == pytest.approx(pt.score(TREE, DATA))
    train, _ = pt.holdout(wider, 0.25)
    assert set(pt.random_forest(train, size=2).formulas) == set(FORMULAS)


# Files.


def test_formulas_are_stored(tmp_path):
    schema = json.loads((Path(__file__).parents[1] / "docs" / "model.schema.json").read_text())
    packed = pt.combine([pt.grow(WIDER)] * 3 + [small(DATA), boosted()])
    for model in (TREE, boosted(), packed):
        pt.save(model, tmp_path / "m.json")
        assert pt.load(tmp_path / "m.json") == model == pickle.loads(pickle.dumps(model))
    jsonschema.validate(pt.to_data(pt.grow(WIDER, max_depth=1)), schema)


@pytest.mark.parametrize(
    ("j", "change", "message"),
    [
        (4, {"type": "product"}, r"features\[4\].formula.type"),
        (4, {"numerator": "a / b"}, "model.features has .* derived too"),
        (4, {"numerator": "a - 0.3 * b"}, "derived too"),
        (4, {"numerator": "c"}, "not among"),
        (4, {"numerator": "kind"}, "holds categories"),
        (4, {"code": "1"}, "A field of"),
        (5, {"weights": [1]}, "needs 2"),
        (5, {"weights": [1, None]}, "finite"),
        (5, {"columns": ["a", "a"]}, "once"),
        (6, {"part": "week"}, "formula.part"),
    ],
)
def test_a_faulty_formula_is_a_format_error(j, change, message):
    data = pt.to_data(TREE)
    data["features"][j]["formula"] |= change
    with pytest.raises(pt.FormatError, match=message):
        pt.from_data(data)


def test_a_member_cannot_disagree_with_its_ensemble_about_a_formula():
    for features in (HAND.features, pt.derive(DATA, [pt.Ratio("b", "a", name="a / b")]).features):
        with pytest.raises(ValueError, match=r"members\[0\].features\[4\].formula"):
            attrs.evolve(pt.combine([TREE]), features=features)
