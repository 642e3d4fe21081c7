"""Users' own models as members."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import puretree as pt
from tests.toys import dataset, matrix, table

logistic = partial(LogisticRegression, solver="newton-cg")  # the default warns in some versions
X, Y, _ = table(60)
FRAME = pd.DataFrame(X, columns=list("abcd"))
DATA = pt.regression(FRAME, Y)
FORMS = {
    "frame": FRAME,
    "reordered": FRAME[list("dcba")].assign(extra="text").set_axis(range(60, 0, -1)),
    "polars": pl.from_pandas(FRAME[list("badc")]),
    "records": FRAME.to_dict("records"),
    "array": X,
    "dataset": DATA,
}


def linear(data, *, seed):
    kind = logistic if data.classes else LinearRegression
    return kind().fit(matrix(data), data.y, sample_weight=data.weights)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("fitted_on", [X, FRAME, FRAME[["c", "a"]]], ids=["array", "frame", "part"])
def test_a_scikit_learn_member_gets_rows_in_the_form_it_was_fitted_on(fitted_on, form):
    tree, line = pt.grow(DATA, max_depth=2), LinearRegression().fit(fitted_on, Y)
    expected = (pt.predict(tree, X) + 3 * line.predict(fitted_on)) / 4
    model = pt.combine([tree, line], weights=[1, 3])
    np.testing.assert_allclose(pt.predict(model, FORMS[form]), expected)


def test_a_pipeline_gets_its_text_columns_and_its_classes_are_aligned(penguins):
    penguins = penguins.dropna()
    data, two = pt.classification(penguins, "species"), penguins[penguins["species"] != "Adelie"]
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["island", "sex"]))
    theirs = make_pipeline(encoder, logistic()).fit(two[["sex", "island"]], two["species"])
    tree = pt.grow(data, max_depth=1)
    expected = pt.predict_proba(tree, data) / 2
    expected[:, 1:] += theirs.predict_proba(penguins[["sex", "island"]]) / 2
    for rows in (penguins, data, pl.from_pandas(penguins)):
        np.testing.assert_allclose(pt.predict_proba(pt.combine([tree, theirs]), rows), expected)


SPACED = FRAME.assign(
    **{
        "home town": pd.Categorical(np.where(Y > 0, "Oslo", np.where(X[:, 3] > 0, "Rome", None))),
        "size": pd.Categorical(np.where(X[:, 0] > 0, "big", "small"), ["small", "big"], True),
        "code": pd.Categorical(np.where(X[:, 1] > 0, 7, 3), [7, 3]),
    }
)


def fitted_peer(name):
    """A classifier, and its own probabilities for the rows of ``SPACED``."""
    backwards = SPACED[SPACED.columns[::-1]]
    if name == "catboost":
        backwards = backwards[list("dcba")]
        options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        peer = pytest.importorskip(name).CatBoostClassifier(10, **options)
    elif name == "lightgbm":
        options = {"min_child_samples": 2, "min_data_per_group": 2, "verbose": -1, "n_jobs": 1}
        peer = pytest.importorskip(name).LGBMClassifier(n_estimators=10, **options)
    else:
        options = {"enable_categorical": True, "n_jobs": 1}
        peer = pytest.importorskip(name).XGBClassifier(n_estimators=10, **options)
    return peer.fit(backwards, (Y > 0.3).astype(int)), peer.predict_proba(backwards)


@pytest.mark.parametrize("name", ["catboost", "lightgbm", "xgboost"])
def test_a_boosting_librarys_member_gets_its_columns_by_name_and_its_categories(name):
    (peer, expected), data = fitted_peer(name), pt.classification(SPACED, (Y > 0.3).astype(int))
    plain = SPACED.astype({"home town": object, "size": object, "code": int})
    for model in (pt.combine([peer]), pt.combine([pt.grow(data), peer], weights=[0, 1])):
        for rows in (SPACED, data, plain, plain.to_dict("records")):
            np.testing.assert_allclose(pt.predict_proba(model, rows), expected)
        complete = SPACED.notna().all(axis=1)  # XGBoost refuses a category with no levels
        for i in np.flatnonzero(complete | (name != "xgboost"))[:6]:
            np.testing.assert_allclose(pt.predict_proba(model, SPACED.iloc[i]), expected[[i]])
        assert pt.score(model, data) == np.mean(expected.argmax(axis=1) == data.y)


def test_no_rows_get_no_answers_though_the_member_would_refuse_them():
    pairs = pt.combine([pt.grow(pt.regression(X, X[:, :2])), LinearRegression().fit(X, X[:, :2])])
    assert pt.predict(pairs, X[:0]).shape == (0, 2)
    assert pt.predict_proba(pt.combine([logistic().fit(X, Y > 0)]), X[:0]).shape == (0, 2)


def test_a_dict_is_never_read_by_position_for_a_member_fitted_on_an_array():
    model = pt.combine([LinearRegression().fit(X, Y)])
    np.testing.assert_allclose(pt.predict(model, FRAME), pt.predict(model, X))
    with pytest.raises(ValueError, match="trained on an array"):
        pt.predict(model, FORMS["records"][0])


def test_a_classifier_without_probabilities_gives_its_label_all_of_them():
    ridge = RidgeClassifier().fit(X, np.where(Y > 0, "up", "down"))
    model = pt.combine([ridge])
    assert (pt.predict_proba(model, X) == (ridge.predict(X)[:, None] == model.classes)).all()


def test_a_plain_object_gets_the_rows_as_they_were_passed():
    class Twice:
        def predict(self, rows):
            return 2 * rows["a"]

    assert pt.predict(pt.combine([Twice()]), FRAME).tolist() == (2 * X[:, 0]).tolist()


def test_scikit_learn_learners_can_be_bagged_boosted_and_stacked():
    data, held = dataset(100, classes=2), dataset(classes=2, seed=1)
    bagged = pt.bag(data, learner=linear, size=4)
    each = [member.predict_proba(matrix(held)) for member in bagged]
    np.testing.assert_allclose(pt.predict_proba(bagged, held), np.mean(each, axis=0))
    assert np.ptp(each, axis=0).max() > 0.1 and pt.out_of_bag(bagged, data).score > 0.7
    assert pt.score(pt.adaboost(data, learner=linear, rounds=3), held) > 0.7
    assert pt.score(pt.stack(data, [linear, pt.grow], final=linear, k=2), held) > 0.7


def test_a_nested_member_fitted_on_an_array_keeps_its_own_column_order():
    backwards = pt.bag(pt.regression(FRAME[list("dcba")], Y), learner=linear, size=2)
    model = pt.combine([pt.grow(DATA), backwards], weights=[0, 1])
    np.testing.assert_allclose(pt.predict(model, FRAME), pt.predict(backwards, FRAME))


def test_a_member_with_another_number_of_outputs_is_not_broadcast():
    model = pt.combine([pt.grow(pt.regression(X, X[:, :2])), LinearRegression().fit(X, Y)])
    with pytest.raises(ValueError, match="outputs"):
        pt.predict(model, X)


def test_storing_a_users_own_model_is_refused_by_name(tmp_path):
    with pytest.raises((TypeError, ValueError), match="LinearRegression"):
        pt.save(pt.bag(DATA, learner=linear, size=1), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_a_learner_that_refits_one_estimator_is_refused():
    shared = LinearRegression()
    with pytest.raises(ValueError, match="same estimator twice"):
        pt.bag(DATA, learner=lambda data, seed: shared.fit(matrix(data), data.y), size=2)


def test_a_learner_that_fits_codes_in_place_of_labels_is_refused():
    data = pt.classification(X, np.where(Y > 0, "up", "down"))
    with pytest.raises(ValueError, match=r"labels in data\.y"):
        pt.bag(data, learner=lambda data, seed: logistic().fit(matrix(data), data.targets))


@pytest.mark.parametrize(
    ("method", "answer", "classes"),
    [
        ("predict", [1.0, np.nan], None),
        ("predict", [1.0], None),
        ("predict", 1.0, None),
        ("predict", ["a", "b"], None),
        ("predict", ["a", "z"], ["a", "b"]),
        ("predict_proba", [0.5, 0.5], ["a", "b"]),
    ],
)
def test_a_bad_answer_names_the_member(method, answer, classes):
    odd = type("Odd", (), {"predict": None, method: lambda *_: answer, "classes_": classes})
    with pytest.raises(ValueError, match=r"The member .*Odd"):
        pt.predict(pt.combine([odd()]), X[:2])


def test_series_in_a_dict_pair_by_position():
    line = LinearRegression().fit(FRAME, Y)
    columns = dict(FRAME) | {"b": FRAME["b"].set_axis(range(59, -1, -1))}

    class Sum:
        def predict(self, rows):
            return rows["a"] + rows["b"]

    np.testing.assert_allclose(pt.predict(pt.combine([line]), columns), line.predict(FRAME))
    np.testing.assert_allclose(pt.predict(pt.combine([Sum()]), columns), X[:, 0] + X[:, 1])


@pytest.mark.parametrize("fitted_on", [X, FRAME], ids=["array", "frame"])
def test_a_member_answers_one_row_as_a_dict_but_has_no_leaves(fitted_on):
    model = pt.combine([pt.grow(DATA), LinearRegression().fit(fitted_on, Y)])
    assert pt.predict(model, FORMS["records"][0]) == pytest.approx(pt.predict(model, X)[:1])
    with pytest.raises(TypeError, match=r"LinearRegression.* is not a tree"):
        pt.apply(model, X)


def test_padded_text_is_not_handed_to_a_member_that_learnt_it_stripped():
    def encoded(data, *, seed):
        line = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression())
        return line.fit(pd.DataFrame(data.X), data.y)

    rows = pd.DataFrame({"k": [" a", " b"] * 9})
    with pytest.raises(ValueError, match="padded text ' a'"):
        pt.predict(pt.bag(pt.regression(rows, [0, 1] * 9), learner=encoded, size=1), rows)
    kept = pt.bag(pt.regression(rows, [0, 1] * 9, categorical="k"), learner=encoded, size=1)
    assert pt.predict(kept, rows[:2]) == pytest.approx([0, 1])
