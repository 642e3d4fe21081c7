"""However a table is cut into partitions, the answers are those of one machine."""

import itertools
from functools import partial

import attrs
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import puretree as pt
from puretree.boosting.validation import fold_masks
from puretree.partitioned import holdouts

ROLES = {"weights": "w", "categorical": ["code"], "ordered": {"grade": ["low", "mid", "high"]}}


def examples(percent):
    """So many in a hundred of the profile's examples, as each one runs many Dask tasks."""
    return settings(max_examples=max(settings().max_examples * percent // 100, 1))


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
        yield


def table_of(rows, seed):
    rng = np.random.default_rng(seed)

    def gappy(values):
        return pd.Series(values).where(rng.random(rows) > 0.2)

    x, town = rng.normal(size=rows), rng.integers(0, 15, rows)
    frame = pd.DataFrame(
        {
            "x": x,
            "gaps": gappy(rng.exponential(size=rows)),
            "town": gappy([f"town {chr(97 + i)}" for i in town]),
            "code": rng.integers(0, 4, rows),
            "grade": rng.choice(["low", "mid", "high"], rows),
            "day": gappy(pd.to_datetime(rng.integers(0, 400, rows), unit="D")),
            "w": rng.choice([0, 0.3, 1, 1, 2.5], rows) if seed % 2 else np.ones(rows),
        }
    )
    signal = x + town % 3 + frame["gaps"].fillna(2) + rng.normal(size=rows)
    return frame.assign(y=signal.abs())


@st.composite
def partitioned(draw, classes=(None, 2, 3), rows=(30, 200, 700)):
    """The data set of a table, and that of its partitions. Sorting makes those very unlike."""
    frame = table_of(draw(st.sampled_from(rows)), draw(st.integers(0, 99)))
    frame = frame.sort_values(draw(st.sampled_from(list(frame))), ignore_index=True)
    if count := draw(st.sampled_from(classes)):
        frame["y"] = np.array(["no", "yes", "maybe"])[pd.qcut(frame["y"], count, labels=False)]
    return whole_and_in_parts(draw, frame, pt.classification if count else pt.regression)


# How many distinct rows a table has, the most times that each is there, and whether targets differ.
EQUAL_ROWS = {
    "few": (40, 4, True),
    "many with one target": (30, 12, False),
    "many with several": (30, 12, True),
    "too few for the folds": (3, 4, False),
    "all alike": (1, 4, True),
}


@st.composite
def with_equal_rows(draw, kind):
    """The same for a table that repeats its rows, within partitions and across them."""
    distinct, most, targets_differ = EQUAL_ROWS[kind]
    seed = draw(st.integers(0, 99))
    rng = np.random.default_rng(seed)
    rows = np.arange(distinct).repeat(rng.integers(most // 2, most + 1, distinct))
    frame = table_of(40, seed).iloc[rng.permutation(rows)].reset_index(drop=True)
    frame.loc[:1, "w"] = 1.0
    if targets_differ:
        frame["y"] += rng.exponential(size=len(frame))
    if draw(st.booleans()):
        frame = frame.sort_values("x", ignore_index=True)
    if draw(st.booleans()):
        return whole_and_in_parts(draw, frame, pt.regression)
    frame["y"] = frame["y"] > frame["y"].min() / 2 + frame["y"].max() / 2
    return whole_and_in_parts(draw, frame, pt.classification)


def whole_and_in_parts(draw, frame, make):
    cuts = draw(st.lists(st.floats(0, 1), min_size=1, max_size=5))
    ends = [0, *sorted(round(cut * len(frame)) for cut in cuts), len(frame)]
    pieces = dd.from_map(lambda span: frame[span[0] : span[1]], list(itertools.pairwise(ends)))
    return make(frame, "y", **ROLES), make(pieces, "y", **ROLES)


def assert_same_rows(found, wanted):
    assert (found.features, found.classes) == (wanted.features, wanted.classes)
    assert [f.has_missing for f in found.features] == [f.has_missing for f in wanted.features]
    for name in ("index", "y", "weights"):
        np.testing.assert_array_equal(getattr(found, name), getattr(wanted, name))
    pd.testing.assert_frame_equal(pd.DataFrame(found.X), pd.DataFrame(wanted.X))


@examples(12)
@given(partitioned())
def test_the_data_set_is_that_of_one_machine(pair):
    whole, parts = pair
    assert len(parts) == len(whole)
    assert parts.compute() == whole


@examples(8)
@given(partitioned(), st.floats(0.01, 0.99), st.integers(0, 9), st.sampled_from([17, 100, 10**6]))
def test_holdout_holds_the_same_rows(pair, fraction, seed, run_rows):
    whole, parts = (partial(pt.holdout, data, fraction, seed=seed) for data in pair)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(holdouts, "BUCKET_ROWS", max(run_rows, len(pair[0]) // 8))
        for found, wanted in zip(parts(), whole(), strict=True):
            assert len(found) == len(wanted)
            assert_same_rows(found.compute(), wanted)


@examples(5)
@given(partitioned(rows=[200]))
def test_scores_and_predictions_are_the_same(pair):
    whole, parts = pair
    model, m = pt.random_forest(pt.holdout(whole)[0], size=3, max_depth=3), pt.metrics
    of_values = [None, m.rmse, m.mae, m.pinball(0.8), m.poisson_deviance]
    of_classes = [None, m.log_loss, m.brier, m.auc, pt.losses.softmax]
    for metric in of_classes if whole.classes else [*of_values, pt.losses.poisson]:
        wanted = pt.score(model, whole, metric=metric)
        assert pt.score(model, parts, metric=metric) == pytest.approx(wanted, rel=1e-12)
    for answer in (pt.predict, pt.decision_function):
        np.testing.assert_array_equal(answer(model, parts).compute(), answer(model, whole))


@examples(5)
@given(partitioned(rows=[200]))
def test_a_forest_of_a_small_table_is_that_of_one_machine(pair):
    whole, parts = (pt.random_forest(data, size=3, seed=4, first=2) for data in pair)
    assert attrs.evolve(parts, sampling=None) == attrs.evolve(whole, sampling=None)


@pytest.mark.parametrize("kind", EQUAL_ROWS)
@examples(3)
@given(data=st.data(), seed=st.integers(0, 9), buckets=st.sampled_from([3, 1, 5]))
def test_equal_rows_are_held_out_as_on_one_machine(kind, data, seed, buckets):
    whole, parts = data.draw(with_equal_rows(kind))
    boost = partial(pt.gradient_boost, seed=seed, learning_rate=0.5, patience=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(holdouts, "BUCKET_ROWS", max(len(whole) // buckets, 1))
        sides = (pt.holdout(each, 0.3, seed=seed) for each in (parts, whole))
        for found, wanted in zip(*sides, strict=True):
            assert_same_rows(found.compute(), wanted)
        folds = (fold_masks(each, None, None, seed) for each in (parts, whole))
        for found, wanted in zip(*folds, strict=True):
            np.testing.assert_array_equal(found.held, wanted.held)
        assert boost(parts) == boost(whole)


@examples(1)
@given(st.sampled_from(list(EQUAL_ROWS)).flatmap(with_equal_rows))
def test_so_the_default_model_is_that_of_one_machine(pair):
    whole, parts = pair
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(holdouts, "BUCKET_ROWS", max(len(whole) // 3, 1))
        assert pt.gradient_boost(parts) == pt.gradient_boost(whole)


def own_loss():
    """Log-cosh, from functions that can't be imported."""
    return pt.Loss(
        lambda y, f: np.logaddexp(f - y, y - f),
        lambda y, f: np.tanh(f - y),
        lambda y, f: 1.1 - np.tanh(f - y) ** 2,
    )


LOSSES = {
    "squared": (None, pt.losses.squared),
    "absolute": (None, pt.losses.absolute),
    "huber": (None, pt.losses.huber()),
    "quantile": (None, pt.losses.quantile(0.8)),
    "poisson": (None, pt.losses.poisson),
    "gamma": (None, pt.losses.gamma),
    "tweedie": (None, pt.losses.tweedie(1.5)),
    "own": (None, own_loss()),
    "logistic": (2, None),
    "exponential": (2, pt.losses.exponential),
    "softmax": (3, None),
}
OPTIONS = st.fixed_dictionaries(
    {"seed": st.integers(0, 9)},
    optional={
        "monotone": st.just({"x": 1, "grade": -1}),
        "subsample": st.just(1),
        "max_bins": st.sampled_from([8, 1000]),
        "max_leaf_nodes": st.just(5),
    },
)


@pytest.mark.parametrize("name", LOSSES)
@examples(3)
@given(data=st.data(), options=OPTIONS)
def test_a_boosted_model_is_that_of_one_machine(name, data, options):
    classes, loss = LOSSES[name]
    whole, parts = data.draw(partitioned([classes]))
    boost = partial(pt.gradient_boost, rounds=4, loss=loss, **options)
    if classes == 3:
        boost.keywords.pop("monotone", None)
    assert boost(parts) == boost(whole)


@examples(5)
@given(partitioned(rows=[30, 200]))
def test_so_is_one_that_stops_or_goes_on(pair):
    def models(data):
        train, held = pt.holdout(data)
        first = pt.gradient_boost(train, validation=held, learning_rate=0.5, patience=3)
        by_folds = pt.gradient_boost(data, learning_rate=0.5, patience=3)
        return first, by_folds, pt.gradient_boost(data, start=first, rounds=2)

    whole, parts = pair
    assert models(parts) == models(whole)
