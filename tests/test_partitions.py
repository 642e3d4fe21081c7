"""Dask frames on the local scheduler: awkward partitions, errors, refusals and lazy answers."""

import inspect
import pickle
import re
from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, median_absolute_error

import puretree as pt
from puretree.evaluation import on_partitions
from puretree.partitioned import bags, schema


@pytest.fixture(autouse=True)
def text_stays_as_it_is():
    with dask.config.set({"dataframe.convert-string": False}):
        yield


def lazily(*pieces):
    """A Dask frame of these partitions, whose types need not agree."""
    frames = [dask.delayed(pd.DataFrame)(piece) for piece in pieces]
    return dd.from_delayed(frames, meta=pd.DataFrame(pieces[0])[:0], verify_meta=False)


def unreadable():
    def read(_):
        raise AssertionError("a partition was read")

    return dd.from_map(read, [0, 1], meta=pd.DataFrame({"x": [0.0], "kind": "a", "y": 0})[:0])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, kind = rng.normal(size=1200), rng.choice(["a", "b", "c"], 1200)
    return pd.DataFrame({"x": x, "kind": kind, "y": (x + (kind == "b") > 0.3).astype(int)})


@pytest.fixture(scope="module")
def frame(table):
    return dd.from_pandas(table, npartitions=4)


@pytest.mark.parametrize(
    "pieces",
    [
        [["a", "b"], [np.nan, np.nan], ["c", None]],
        [[np.nan, np.nan], [np.nan, np.nan]],
        [[1, 2], [0.5, np.nan], [None, None]],
        [["1", "1"], ["ant", "bee", "cat", "dog"]],  # the first alone would be refused
        [[7, 8], ["ant", "bee", "cat", "dog", "eel", "fox"]],
        [["2024-01-31", "2024-02-01"], [None, None], ["2023-05-06", "2024-01-31"]],
        [[" a", "b "], ["a", "b"]],
        [
            pd.to_datetime(["2024-01-31", None], utc=True),
            pd.to_datetime(["2020-01-01"] * 2, utc=True),
        ],
        [pd.Categorical(["z", "a"], ["z", "m", "a"], ordered=True)] * 2,
        [pd.array([1, None], "Int64"), pd.array([None, None], "Int64")],
        [[True, True], [False, True]],
    ],
)
def test_a_column_is_read_as_the_whole_of_it_would_be(pieces):
    pieces = [{"x": piece, "y": range(len(piece))} for piece in pieces]
    whole = pd.concat(map(pd.DataFrame, pieces))
    assert pt.regression(lazily(*pieces), "y").compute() == pt.regression(whole, "y")


def test_categorical_types_with_other_levels_are_joined():
    pieces = [{"x": pd.Categorical([x]), "y": pd.Categorical([y])} for x, y in [(3, "b"), (1, "a")]]
    data = pt.classification(lazily(*pieces), "y").compute()
    assert (data.features[0].levels, data.classes) == ((1, 3), ("a", "b"))
    assert (data.X["x"].tolist(), data.y.tolist()) == ([3, 1], ["b", "a"])


def test_the_classes_keep_a_declared_order():
    frame = lazily({"x": [1], "y": ["high"]}, {"x": [2], "y": ["low"]})
    data = pt.classification(frame, "y", ordered={"y": ["low", "high"]})
    assert data.classes == ("low", "high") and data.compute().y.tolist() == ["high", "low"]


@pytest.mark.parametrize(
    ("make", "name", "values"),
    [
        (pt.regression, "y", [1.0] * 23 + [np.nan]),
        (pt.regression, "y", [1.0] * 19 + ["stuck in row 2"] + [2.0] * 4),
        (pt.classification, "y", ["a", "b"] * 10 + ["a", None, None, "b"]),
        (pt.classification, "y", ["late"] * 12 + ["Late"] * 12),
        (pt.classification, "y", [0.0] * 5 + [0.5] + [1.0] * 18),
        (pt.regression, "w", [1.0] * 17 + [-1.0] * 7),
        (pt.regression, "w", [0.0] * 24),
        (pt.regression, "x", [*range(23), "twelve"]),
        (pt.regression, "x", ["Paris"] * 12 + ["paris"] * 12),
        (pt.regression, "x", [1.0] * 12 + [pd.Timestamp(0)] * 12),
        (pt.regression, "x", [1.0] * 23 + [{}]),
    ],
)
def test_a_bad_value_gives_the_error_of_one_machine(make, name, values):
    columns = {"x": list(range(24)), "y": [0, 1] * 12, "w": [1] * 24} | {name: values}
    with pytest.raises((TypeError, ValueError)) as wanted:
        make(pd.DataFrame(columns), "y", weights="w")
    pieces = [{key: own[i : i + 2] for key, own in columns.items()} for i in range(0, 24, 2)]
    with pytest.raises(wanted.type, match=f"^{re.escape(str(wanted.value))}$"):
        make(lazily(*pieces), "y", weights="w")


def test_a_frame_of_no_rows_is_refused(frame):
    with pytest.raises(ValueError, match="X has no rows"):
        pt.classification(frame[frame.x > 99], "y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "why"}, "X has no column 'why'"),
        ({"y": "y", "categorical": ["knd"]}, "There is a 'kind'"),
        ({"y": "y", "counts": "x"}, "Pass them as weights="),
        ({"y": np.zeros(9)}, "Pass the name of a column"),
        ({"y": "y", "weights": [1.0] * 9}, "Pass the name of a column"),
        ({"y": unreadable()["y"]}, "Pass y='y', or drop that column"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pt.classification(unreadable(), **options)


def test_targets_and_weights_may_be_dask_series(table, frame):
    data = pt.regression(frame[["kind"]], frame[["x", "y"]], weights=frame.x.abs().rename(None))
    assert data.compute() == pt.regression(table[["kind"]], table[["x", "y"]], weights=abs(table.x))


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(schema, "MAX_LEVELS", 5)
    pieces = [{"id": [f"{a}x", f"{a}y", None], "y": [0, 1, 0]} for a in "abcde"]
    with pytest.raises(ValueError, match="'id' has more than 5 levels"):
        pt.classification(lazily(*pieces), "y")


def test_a_frame_that_changes_is_refused(table, tmp_path):
    path = tmp_path / "part.csv"
    table.to_csv(path, index=False)
    data = pt.classification(dd.from_map(pd.read_csv, [path]), "y")
    train, _ = pt.holdout(data)
    table[::-1].to_csv(path, index=False)
    with pytest.raises(ValueError, match="held rows would be trained on"):
        pt.random_forest(train, size=1)
    table[:5].to_csv(path, index=False)
    with pytest.raises(ValueError, match=r"had 1200 rows .* now has 5"):
        pt.random_forest(data, size=1)


def test_whatever_needs_the_rows_refuses_with_the_remedy(table, frame):
    data, tree = pt.classification(frame, "y"), pt.grow(pt.classification(table, "y"), max_depth=2)
    assert repr(data) == "Dataset(2 classes, 1200 rows, 2 features, 4 partitions)"
    calls = [
        *(partial(f, data) for f in (pt.grow, pt.adaboost, pt.folds, pt.binned, pt.best_alpha)),
        *(partial(f, tree, data) for f in (pt.prune, pt.refit, pt.apply, pt.shap_values)),
        partial(pt.permutation_importance, tree, data),
        partial(pt.cross_validate, data, pt.grow),
        partial(pt.stack, data, [pt.grow]),
        partial(pt.take, data, [0]),
        partial(pt.select, data, ["x"]),
        partial(pt.reweight, data, np.ones(1200)),
        partial(pt.regression, data, "x"),
        lambda: data.y,
    ]
    for call in calls:
        with pytest.raises(TypeError, match=r"is in partitions.*frame\.compute\(\)"):
            call()
    with pytest.raises(ValueError, match="Filter the Dask frame by group"):
        pt.holdout(data, groups="kind")


@pytest.mark.parametrize("answer", [pt.predict, pt.predict_proba, pt.decision_function])
def test_predictions_are_lazy_and_in_order(answer, table, frame):
    model = pt.random_forest(pt.classification(table, np.where(table.x > 0, "up", "down")), size=3)
    assert dask.is_dask_collection(answer(model, unreadable()))
    found = answer(
        model, frame.map_partitions(lambda part: part.loc[400:])
    ).compute()  # the first partition is empty
    np.testing.assert_array_equal(found, answer(model, table[400:]), strict=True)
    with pytest.raises(ValueError, match="X has no column 'x'"):
        answer(model, unreadable()[["kind", "y"]])


def test_predictions_can_be_a_column_of_their_frame(table, frame):
    model = pt.grow(pt.classification(table, "y"), max_depth=2)
    found = frame.assign(p=pt.predict_proba(model, X=frame)[:, 1]).compute()
    np.testing.assert_array_equal(found["p"], pt.predict_proba(model, table)[:, 1])


def test_any_metric_scores_a_table_up_to_a_limit(table, frame, monkeypatch):
    for make, metric in [(pt.classification, f1_score), (pt.regression, median_absolute_error)]:
        model, data = pt.grow(make(table, "y"), max_depth=1), make(frame, "y")
        assert pt.score(model, data, metric=metric) == metric(table.y, pt.predict(model, table))
    monkeypatch.setattr(on_partitions, "MAX_GATHERED", 1000)
    with pytest.raises(
        ValueError, match=r"'median_absolute_error' needs all 1,200 .* Score a sample"
    ):
        pt.score(model, data, metric=median_absolute_error)
    assert pt.score(model, data) == pytest.approx(pt.score(model, pt.regression(table, "y")))


def test_a_forest_of_sorted_partitions_learns_from_mixed_rows(table, monkeypatch):
    monkeypatch.setattr(bags, "SAMPLE_CELLS", 1)
    ordered = table[:900].sort_values(["y", "kind"], ignore_index=True)
    data, seen = pt.classification(dd.from_pandas(ordered, npartitions=6), "y"), []

    def learner(sample, seed):
        seen.append(sample.index)
        return pt.grow(sample, seed=seed)

    model = pt.bag(data, learner=learner, size=6, sampler=pt.subsample(1.0))
    assert sorted(np.concatenate(seen)) == list(range(900))
    assert all(len(set(rows // 150)) == 6 and len(rows) < 200 for rows in seen)
    assert pt.score(model, pt.classification(table[900:], "y")) > 0.97
    assert pt.bag(data, size=2) + pt.bag(data, size=3, first=2) == pt.bag(data, size=5)


def test_the_public_functions_keep_their_help_and_pickle():
    assert pickle.loads(pickle.dumps(pt.random_forest)) is pt.random_forest
    assert "max_depth" in inspect.signature(pt.random_forest).parameters
    assert pt.holdout.__doc__.startswith("``(train, held)``")


def test_a_long_table_is_boosted_as_on_one_machine():
    rng = np.random.default_rng(0)  # enough rows for coarse tallies, and for a single holdout
    x = rng.normal(size=70_000)
    table = pd.DataFrame({"x": x, "y": x + rng.normal(size=len(x))}).sort_values("y")
    boost = partial(pt.gradient_boost, learning_rate=1, patience=1, max_depth=2)
    model = boost(pt.regression(dd.from_pandas(table, npartitions=3, sort=False), "y"))
    assert len(model) > 1 and model == boost(pt.regression(table, "y"))


@pytest.mark.parametrize("option", [{"groups": "kind"}, {"metric": pt.metrics.auc}])
def test_boosting_refuses_what_needs_the_held_rows_together(frame, option):
    with pytest.raises(ValueError, match="in partitions"):
        pt.gradient_boost(pt.classification(frame, "y"), **option)


@pytest.mark.parametrize(
    "learn", [partial(pt.gradient_boost, rounds=1), partial(pt.random_forest, size=2, max_depth=2)]
)
def test_a_model_from_partitions_refuses_its_rows_as_held(learn, table, frame, monkeypatch):
    def through_a_pickle(*arguments):
        return pickle.loads(pickle.dumps(computed(*arguments)))

    computed = bags.computed
    monkeypatch.setattr(bags, "computed", through_a_pickle)
    model = learn(pt.regression(frame, "x"))
    with pytest.raises(ValueError, match="rows that the model was grown on"):
        pt.predict_interval(model, pt.regression(table[:600], "x"), table)


def numbered(rows=120):
    ids = np.arange(rows)
    return pd.DataFrame({"id": ids, "key": ids % 7, "y": 2.0 * ids, "w": ids + 1.0})


def in_any_order(span, columns=None):
    """A partition whose rows are numbered anew and in another order each time, as a merge's are."""
    part = numbered()[span[0] : span[1]].sample(frac=1, ignore_index=True)
    return part if columns is None else part[columns]


def rearranged(how):
    frame = dd.from_pandas(numbered(), npartitions=4)
    if how == "merge":
        other = dd.from_pandas(pd.DataFrame({"key": range(7), "z": 0}), npartitions=3)
        return frame.merge(other, on="key", broadcast=False)
    return {
        "shuffle": lambda: frame.shuffle("key"),
        "sort": lambda: frame.sort_values("key"),
        "index": lambda: frame.set_index("key"),
        "repartition": lambda: frame.repartition(npartitions=3),
        "unrepeatable": lambda: dd.from_map(in_any_order, [(0, 50), (50, 120)]),
    }[how]()


REARRANGEMENTS = ["merge", "shuffle", "sort", "index", "repartition", "unrepeatable"]


@pytest.mark.parametrize("how", REARRANGEMENTS)
def test_a_series_stays_with_its_rows(how):
    frame = rearranged(how)
    data = pt.regression(frame[["id"]], frame["y"], weights=frame["w"]).compute()
    assert sorted(data.X["id"]) == list(range(120))
    np.testing.assert_array_equal([data.y / 2, data.weights - 1], [data.X["id"]] * 2)


def test_a_series_from_other_files_is_paired_by_position(tmp_path):
    table = numbered()
    for i, start in enumerate([0, 40, 80]):
        table[start : start + 40].to_csv(tmp_path / f"{i}.csv", index=False)
    X, y = (dd.read_csv(tmp_path / "*.csv", usecols=[name]) for name in ("id", "y"))
    wanted = pt.regression(table[["id"]], table["y"])
    for own in (y["y"], y["y"].persist(), dd.from_pandas(table["y"], npartitions=3)):
        assert pt.regression(X, own).compute() == wanted


@pytest.mark.parametrize("role", ["y", "weights"])
def test_a_series_that_does_not_line_up_is_refused(role):
    frame = dd.from_pandas(numbered(), npartitions=4)
    for series, message in [
        (frame["w"].map_partitions(lambda part: part[::-1]), "same pandas index in different"),
        (dd.from_pandas(numbered()["w"][::-1], 4, sort=False), "same pandas index in different"),
        (frame["w"][frame["id"] != 70], "has 29 values for 30 rows in partition 2"),
        (frame["w"].repartition(npartitions=2), "has 2 partitions and X has 4"),
    ]:
        with pytest.raises(ValueError, match=message):
            pt.regression(frame[["id", "y"]], **{"y": "y", role: series})


@pytest.mark.parametrize("how", REARRANGEMENTS)
def test_predictions_can_be_a_column_of_any_frame(how):
    table, frame = numbered(), rearranged(how)
    model = pt.grow(pt.classification(table[["id"]], np.where(table["id"] < 70, "low", "top")))
    scored = frame.assign(label=pt.predict(model, frame), p=pt.predict_proba(model, frame)[:, 0])
    for found in (scored.compute(), scored[["y", "label", "p"]].compute()):
        assert len(found) == 120
        assert list(found["label"] == "low") == list(found["p"] == 1) == list(found["y"] < 140)


def test_predictions_are_still_an_array(table, frame):
    model = pt.grow(pt.classification(table, "y"), max_depth=1)
    lazy, wanted = pt.predict_proba(model, frame), pt.predict_proba(model, table)
    np.testing.assert_array_equal(lazy[:, -1].compute(), wanted[:, 1], strict=True)
    with pytest.raises(ValueError, match="Pick one column"):
        frame.assign(p=lazy)
    column = lazy[:, 0]
    column[column > 0.5] = 7
    found = frame.assign(p=column).compute()["p"]
    np.testing.assert_array_equal(found, np.where(wanted[:, 0] > 0.5, 7, wanted[:, 0]))


def test_booleans_that_dask_made_text_are_refused_with_the_setting():
    table = pd.DataFrame({"flag": [True, None, False, True], "y": [1.0, 2, 3, 1]})
    with (
        dask.config.set({"dataframe.convert-string": None}),
        pytest.raises(ValueError, match=r"'flag' .*dataframe\.convert-string"),
    ):
        pt.regression(dd.from_pandas(table, npartitions=2), "y")
    assert pt.regression(dd.from_pandas(table, 2), "y").compute() == pt.regression(table, "y")


@pytest.mark.parametrize("lacking", ["x", "y", "w"])
def test_a_partition_that_lacks_a_column_is_refused(lacking):
    whole = {"x": [1, 2], "z": [3, 4], "y": [0, 1], "w": [1, 2]}
    part = {name: cells for name, cells in whole.items() if name != lacking}
    with pytest.raises(ValueError, match=f"X has no column '{lacking}'"):
        pt.regression(lazily(whole, part), "y", weights="w")
