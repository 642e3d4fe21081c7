"""Small inputs that other tree libraries have got wrong, in every learner they apply to."""

import datetime as dt
import json
import multiprocessing
import pickle
import sqlite3
from contextlib import closing
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import puretree as pt
from puretree import reference

Y = [0, 0, 1, 1]
nan, inf = np.nan, np.inf


def col(values):
    return np.array(values)[:, None]


def everything(data, seed):
    return np.ones(len(data), int)


def refitted(data):
    return pt.refit(pt.grow(data), data)


def pruned(data):
    return pt.prune_at(pt.prune(pt.grow(data), data), 0.0)


EVERY_ROW_IN_FULL = {
    "min_samples_leaf": 1,
    "subsample": 1,
    "max_features": None,
    "l2": 0,
    "shrink": 0,
}
# Each sees every row and may make leaves of one, so that it can fit four rows exactly.
REGRESSORS = {
    "grow": pt.grow,
    "reference": reference.grow,
    "best first": partial(pt.grow, max_leaf_nodes=64),
    "binned": lambda data: pt.grow(pt.binned(data)),
    "refit": refitted,
    "prune": pruned,
    "bag": partial(pt.bag, size=2, sampler=everything),
    "forest": partial(pt.random_forest, size=2, sampler=everything, min_samples_level=1),
    "gradient": partial(pt.gradient_boost, rounds=3, learning_rate=1.0, **EVERY_ROW_IN_FULL),
}
CLASSIFIERS = REGRESSORS | {"adaboost": partial(pt.adaboost, learner=pt.grow, rounds=2)}
classifiers = pytest.mark.parametrize("learn", CLASSIFIERS.values(), ids=CLASSIFIERS)
regressors = pytest.mark.parametrize("learn", REGRESSORS.values(), ids=REGRESSORS)
tasks = pytest.mark.parametrize("task", [pt.classification, pt.regression])


def first_tree(model):
    return model if isinstance(model, pt.Tree) else first_tree(model[0])


def stored(model):
    return pt.from_data(json.loads(json.dumps(pt.to_data(model), allow_nan=False)))


# Numbers


@classifiers
@pytest.mark.parametrize(
    "values",
    [
        1_700_000_000 + np.arange(4),
        np.arange(4) * 2e-8,
        np.arange(4) * 5e-324,
        [1.0, 1.0, *[np.nextafter(1, 2)] * 2],
        [1e308, 1e308, 1.5e308, 1.5e308],
        [-1.7e308, -1.7e308, 1.7e308, 1.7e308],
        [-inf, -inf, inf, inf],
        [0, 1, inf, inf],
        [-inf, -inf, 0, 1],
        2**53 - np.arange(4),
        [7, 7, nan, nan],
    ],
    ids=str,
)
def test_distinct_values_are_told_apart_and_stored_strictly(learn, values):
    model = learn(pt.classification(col(values), Y))
    root = first_tree(model).root
    assert pt.predict(model, col(values)).tolist() == Y
    assert (root.left.rows, root.right.rows) == (2, 2)
    assert stored(model) == model


@classifiers
def test_the_threshold_itself_goes_right_and_infinities_are_ordered(learn):
    model = learn(pt.classification(col([0.1, 0.2]), [0, 1]))
    at = first_tree(model).root.split.threshold
    assert pt.predict(model, col([-inf, np.nextafter(at, 0), at, inf])).tolist() == Y


@tasks
@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series, pa.array])
def test_integers_that_float64_would_merge_are_refused_or_kept_as_categories(task, form):
    X = {"id": form([2**53 + i for i in range(4)])}
    with pytest.raises(ValueError, match=r"'id'.*2\*\*53"):
        task(X, Y)
    assert pt.predict(pt.grow(task(X, [0, 1, 0, 1], categorical=["id"])), X).tolist() == [0, 1] * 2


@regressors
@pytest.mark.parametrize(
    "y", [np.multiply(Y, 1e-9), np.add(Y, 1e9), np.multiply(Y, 1e-100), np.multiply(Y, 1e100)]
)
def test_tiny_and_shifted_targets_come_back(learn, y):
    predicted = pt.predict(learn(pt.regression(col(range(4)), y)), col(range(4)))
    assert np.abs(predicted - y).max() <= 1e-6 * np.ptp(y)


@regressors
@pytest.mark.parametrize("rows", [1, 3, 7, 1000])
def test_a_constant_target_gives_one_leaf_with_that_value(learn, rows):
    model = learn(pt.regression(col(range(rows)), [1.1] * rows))
    assert first_tree(model).n_leaves == 1
    assert pt.predict(model, [[0]]).tolist() == [1.1]


@regressors
def test_one_huge_target_does_not_hide_the_small_ones(learn):
    y = [0.001, 0.002, 0.003, 0.004, 1e11]
    predicted = pt.predict(learn(pt.regression(col(range(5)), y)), col(range(5)))
    assert predicted == pytest.approx(y, rel=0.01)


@tasks
@pytest.mark.parametrize("bad", [nan, inf, -inf, None])
def test_a_bad_target_or_weight_is_named_by_its_first_row(task, bad):
    with pytest.raises(ValueError, match=r"y is .* row 2"):
        task(col(range(4)), [0, 1, bad, nan])
    with pytest.raises(ValueError, match=r"weights is .* row 1"):
        task(col(range(4)), Y, weights=[1, bad, 1, -1])


@tasks
def test_negative_weights_no_weight_and_no_rows_are_refused(task):
    with pytest.raises(ValueError, match="row 3, which is negative"):
        task(col(range(4)), Y, weights=[1, 1, 1, -1])
    with pytest.raises(ValueError, match="zero in row 0"):
        task(col(range(4)), Y, weights=[0] * 4)
    for empty in (np.empty((0, 2)), [], {"a": []}, pd.DataFrame({"a": []})):
        with pytest.raises(ValueError, match="no rows"):
            task(empty, [])


@pytest.mark.parametrize("y", [np.arange(1001) / 7, np.arange(1001)])
def test_a_numeric_target_is_sent_to_regression(y):
    with pytest.raises(ValueError, match=r"pt\.regression"):
        pt.classification(col(y), y)


# Weights

SAMPLING = {
    "bootstrap": partial(pt.bag, size=3),
    "bootstrap forest": partial(pt.random_forest, size=3),
    "subsampled": partial(pt.gradient_boost, rounds=3, subsample=0.7, min_samples_leaf=1),
}


@pytest.mark.parametrize(
    "learn", [*CLASSIFIERS.values(), *SAMPLING.values()], ids=[*CLASSIFIERS, *SAMPLING]
)
def test_a_row_of_no_weight_is_as_if_dropped(learn):
    weighted = pt.classification(col([0, 1, 4, 10]), Y, weights=[1, 1, 0, 1])
    assert learn(weighted) == learn(pt.classification(col([0, 1, 10]), [0, 0, 1]))


@classifiers
def test_whole_weights_are_as_repeated_rows(learn):
    x, y, counts = np.array([1, 2, 3, 3, 5, 6]), np.array([0, 1, 0, 1, 1, 0]), [3, 1, 2, 5, 1, 4]
    a = learn(pt.classification(col(x), y, weights=counts))
    b = learn(pt.classification(col(x.repeat(counts)), y.repeat(counts)))
    a_splits, b_splits = (
        [getattr(node, "split", None) for _, node in pt.nodes(first_tree(m))] for m in (a, b)
    )
    assert a_splits == b_splits
    assert pt.predict_proba(a, col(x)) == pytest.approx(pt.predict_proba(b, col(x)))


@pytest.mark.parametrize("learn", [pt.bag, pt.random_forest])
def test_no_member_is_grown_on_nothing(learn):
    model = learn(pt.regression(col(range(10)), range(10), weights=[0] * 8 + [1, 1]), size=30)
    assert min(tree.root.weight for tree in model) > 0
    assert 8 <= pt.predict(model, [[0]])[0] <= 9


# Missing values and columns

GAPS = {
    "number": [
        [1, 1, None, None],
        [1, 1, nan, pd.NA],
        [1, 1, pd.NaT, np.ma.masked],
        np.ma.array([1, 1, 1, 1], mask=Y),
        pd.array([1, 1, None, None], "Int64"),
        pd.array([True, True, None, None], "boolean"),
        pd.array([1, 1, None, None], "int8[pyarrow]"),
        pl.Series([1, 1, None, nan], dtype=float),
        pa.array([True, True, None, None]),
    ],
    "category": [
        ["a", "a", None, nan],
        pd.array(["a", "a", None, None], "string"),
        pd.Categorical(["a", "a", None, None], ["z", "a"]),
        pl.Series(["a", "a", None, None]),
        pa.array(["a", "a", None, None]).dictionary_encode(),
    ],
    "datetime": [
        [dt.date(2020, 1, 1)] * 2 + [None, pd.NaT],
        np.array(["2020", "2020", "NaT", "NaT"], "M8[s]"),
        pl.Series([dt.datetime(2020, 1, 1)] * 2 + [None] * 2),
    ],
}


@classifiers
@pytest.mark.parametrize("kind", GAPS)
def test_every_spelling_of_missing_gives_the_same_model(learn, kind):
    [model] = {learn(pt.classification({"a": column}, Y)) for column in GAPS[kind]}
    assert model.features[0].kind == kind
    for column in GAPS[kind]:
        assert pt.predict(model, {"a": column}).tolist() == Y


@classifiers
def test_layout_and_dtype_change_nothing(learn):
    X = np.array([[0, 1], [0, 0], [1, 1], [1, 0]], float)
    locked = X.copy()
    locked.flags.writeable = False
    forms = [locked, X.repeat(2, axis=1)[:, ::2], np.asfortranarray(X), X[::-1].copy()[::-1]]
    forms += [X.astype(dtype) for dtype in ("f4", "f2", ">f8", bool, "u1", "u8", object)]
    model = learn(pt.classification(X, Y))
    for form in forms:
        assert learn(pt.classification(form, Y)) == model
        assert pt.predict(model, form).tolist() == Y


@tasks
def test_changing_the_input_afterwards_changes_nothing(task):
    X, y, weights = col([1.0, 2, 3, 4]), np.array(Y, float), np.ones(4)
    data, copy = task(X, y, weights=weights), task(X.copy(), y.copy(), weights=weights.copy())
    X[:], y[:], weights[:] = 0, 5, 9
    assert data == copy


@classifiers
def test_columns_are_matched_by_name(learn):
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "b": [4, 3, 2, 1]})
    model = learn(pt.classification(frame, Y))
    moved = frame[["b", "a"]].assign(extra=[[1]] * 4)
    rows = [row for _, row in moved.iterrows()]
    for X in (moved, list(moved.itertuples()), rows, pa.RecordBatch.from_pandas(moved)):
        assert pt.predict(model, X).tolist() == Y
    used = first_tree(model).root.split.feature
    with pytest.raises(ValueError, match=f"no column '{used}'"):
        pt.predict(model, frame.drop(columns=used))
    with pytest.raises(ValueError, match="2 columns named 'a'"):
        pt.predict(model, frame[["a", "b", "a"]])
    with pytest.raises(ValueError, match="'b' holds text"):
        pt.predict(model, frame.assign(b="4"))


@regressors
def test_a_level_means_the_same_in_any_dtype(learn):
    model = learn(pt.regression({"k": list("aabbcc")}, [1, 1, 2, 2, 3, 3]))
    frames = [pd.DataFrame({"k": ["c"]}, dtype=d) for d in (object, "string", "category")]
    for X in (*frames, pl.DataFrame({"k": ["c"]}, {"k": pl.Enum(["c"])}), np.array([["c"]])):
        assert pt.predict(model, X) == pytest.approx([3])


@classifiers
@pytest.mark.parametrize(("levels", "heavier"), [("aaab", "a"), ("abbb", "b")])
def test_an_unseen_level_follows_the_heavier_child(learn, levels, heavier):
    model = learn(pt.classification({"k": list(levels)}, list(levels)))
    assert pt.predict(model, {"k": ["new"]}).tolist() == [heavier]


@tasks
def test_numbers_as_text_are_refused_with_both_remedies(task):
    X = {"size": ["1.5", "2,5", "?", ""]}
    with pytest.raises(ValueError, match=r"'size'.*Convert it to numbers.*categorical="):
        task(X, Y)
    assert len(task(X, Y, categorical=["size"]).features[0].levels) == 4


@classifiers
def test_dates_are_ordered_by_instant_in_any_unit(learn):
    days = np.array(["2020-01-01", "2020-01-02", "2020-01-04", "2020-01-05"], "M8[D]")
    model = learn(pt.classification({"when": days.astype("M8[ns]")}, Y))
    for column in (days, days.astype("M8[s]"), days.tolist(), pl.Series(days.astype("M8[ms]"))):
        assert pt.predict(model, {"when": column}).tolist() == Y
    assert "2020-01-03" in pt.to_text(first_tree(model))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.dok_array])
def test_a_sparse_matrix_is_sent_to_be_densified(form):
    with pytest.raises(TypeError, match="Densify"):
        pt.classification(form(np.eye(4)), Y)
    with pytest.raises(TypeError, match="Densify"):
        pt.predict(pt.grow(pt.classification(np.eye(4), Y)), form(np.eye(4)))


def test_odd_names_and_levels_stay_text(tmp_path):
    name, levels = 'a<b & "c", [d]', ["it's", 'say "é"\n', "</svg>", "x'); --"]
    tree = pt.grow(pt.classification({name: levels}, Y))
    pt.save(tree, tmp_path / "tree.json")
    assert pt.load(tmp_path / "tree.json") == tree
    assert name in "".join(ElementTree.fromstring(pt.to_svg(tree)).itertext())
    assert '"c"' not in pt.to_dot(tree)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute('create table t ("a<b & ""c"", [d]")')
        db.executemany("insert into t values (?)", [[level] for level in levels])
        assert [x for (x,) in db.execute(f"select {pt.to_sql(tree, dialect='sqlite')} from t")] == Y


# Ensembles


def test_a_perfect_member_decides():
    X, y = col(range(7)), np.arange(7) % 2
    model = pt.adaboost(pt.classification(X, y), learner=partial(pt.grow, max_depth=4))
    assert pt.predict(model, X).tolist() == y.tolist()


@pytest.mark.parametrize("options", [{"learning_rate": 50}, {"rounds": 2000}])
def test_adaboost_stays_finite(options):
    X = col(range(7))
    model = pt.adaboost(pt.classification(X, np.arange(7) % 2), **options)
    assert np.isfinite(model.weights).all()
    assert pt.predict_proba(stored(model[-50:]), X).sum(axis=1) == pytest.approx(1)


def test_adaboost_says_when_it_cannot_start():
    with pytest.raises(ValueError, match="no better than chance"):
        pt.adaboost(pt.classification([[0, 0], [1, 1], [0, 1], [1, 0]], Y))


@pytest.mark.parametrize("learn", [pt.bag, pt.random_forest])
def test_rows_never_out_of_bag_are_left_out_of_the_score(learn):
    y = 100.0 + np.arange(20)
    data = pt.regression(col(range(20)), y)
    result = pt.out_of_bag(learn(data, size=3), data)
    seen = ~result.missing
    assert 0 < seen.sum() < 20
    assert np.isnan(result.predictions[~seen]).all()
    error = np.mean((y - result.predictions)[seen] ** 2)
    assert result.score == pytest.approx(1 - error / y[seen].var())


@classifiers
def test_a_class_that_the_sample_misses_keeps_its_column(learn):
    data = pt.classification(col(range(5)), list("aaccb"), weights=[1, 1, 1, 1, 0])
    shares = pt.predict_proba(learn(data), [[0], [3]])
    assert shares == pytest.approx(np.array([[1, 0, 0], [0, 0, 1]]), abs=0.05)


def test_combined_forests_align_their_classes():
    a, b = (CLASSIFIERS["forest"](pt.classification([[0], [1]], list(y))) for y in ("ab", "cb"))
    both = pt.combine([a, b])
    assert both.classes == ("a", "b", "c")
    assert pt.predict_proba(both, [[0], [1]]).tolist() == [[0.5, 0, 0.5], [0, 1, 0]]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_a_forked_child_can_fit_after_a_threaded_fit():
    x = np.arange(40_000) % 997
    fit = partial(pt.gradient_boost, pt.regression(np.c_[x, x % 7], x % 5), rounds=2, workers=2)
    model, fork = fit(), multiprocessing.get_context("fork")
    answers = fork.Queue()
    child = fork.Process(target=lambda: answers.put(fit()))
    child.start()
    try:
        assert answers.get(timeout=120) == model
    finally:
        child.kill()
        child.join()


# Depth. Damaged files are in test_storage_files.py.


def test_depth_is_no_limit(tmp_path):
    X, y = col(range(3000)), np.arange(3000) % 2
    data = pt.classification(X, y)
    tree = pt.grow(data)
    assert tree.depth == 2999
    assert (pt.predict(tree, X) == y).all()
    pt.save(tree, tmp_path / "deep.json")
    for copy in (pickle.loads(pickle.dumps(tree)), pt.load(tmp_path / "deep.json")):
        assert (copy, hash(copy)) == (tree, hash(tree))
        assert (copy.root, hash(copy.root)) == (tree.root, hash(tree.root))
    assert pickle.loads(pickle.dumps(tree.root)) == tree.root
    assert pt.prune(tree, data) == tree
    assert len(repr(tree) + repr(tree.root)) < 1000
    assert pt.to_text(tree).count("\n") >= 5998
    assert pt.from_data(pt.to_data(pt.combine([tree])))[0] == tree
