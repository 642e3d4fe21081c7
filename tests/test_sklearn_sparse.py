"""Sparse matrices in the estimators."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from puretree import sklearn as sk
from puretree.sklearn import sparse as limits
from tests.test_sklearn_estimators import LEARNERS, few

RNG = np.random.default_rng(0)
CELLS = RNG.choice([0, 0, 0, -1, 2, np.nan], (120, 5))
Y = 1 * (CELLS[:, 0] == 0) + (CELLS[:, 1] > 0)
WORDS = [f"word{i}" for i in range(40)]
IS_LATE = np.arange(60) % 2 == 0
NOTES = [
    " ".join([*RNG.choice(WORDS, 3), "late late" if late else "paid paid"]) for late in IS_LATE
]


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.dok_array])
def test_absent_cells_are_zeros_and_stored_nans_are_missing(kind, form, monkeypatch):
    monkeypatch.setattr(limits, "_BLOCK_CELLS", 250)  # so that the last block is a short one
    expected = few(kind).fit(CELLS, Y)
    fitted = few(kind).fit(form(CELLS), Y)
    assert fitted.model_ == expected.model_
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(fitted, method):
            found = getattr(fitted, method)(form(CELLS))
            assert found.tolist() == getattr(expected, method)(CELLS).tolist()
    with pytest.raises(ValueError, match="4 features"):
        fitted.predict(form(CELLS[:, 1:]))


def test_validation_rows_may_be_sparse():
    def fitted(form):
        estimator = sk.GradientBoostRegressor(n_estimators=30, learning_rate=1)
        return estimator.fit(form(CELLS[:80]), Y[:80], X_val=form(CELLS[80:]), y_val=Y[80:]).model_

    assert fitted(sparse.coo_array) == fitted(np.array)


def test_a_one_hot_pipeline(penguins):
    X, y = penguins[["island", "sex"]], penguins.species
    answers = [
        make_pipeline(OneHotEncoder(sparse_output=is_sparse), few(sk.GradientBoostClassifier))
        .fit(X, y)
        .predict_proba(X)
        .tolist()
        for is_sparse in (True, False)
    ]
    assert answers[0] == answers[1]


@pytest.mark.parametrize("shape", [(20_001, 10_000), (2, 100_001), (10**6, 10**9)])
def test_a_matrix_past_the_limits_is_refused_before_it_is_made_dense(shape):
    X, y = sparse.csr_array(shape), np.zeros(shape[0])
    with pytest.raises(ValueError, match=f"^X is a sparse matrix of {shape[0]:,} rows"):
        sk.TreeRegressor().fit(X, y)
    with pytest.raises(ValueError, match=r"^X_val is a sparse matrix"):
        sk.GradientBoostRegressor().fit(CELLS, Y, X_val=X, y_val=y)


@pytest.mark.parametrize(
    ("advice", "steps"),
    [
        ("max_features=", [TfidfVectorizer(max_features=10)]),
        ("SelectKBest", [TfidfVectorizer(), SelectKBest(chi2)]),
        ("TruncatedSVD", [TfidfVectorizer(), TruncatedSVD(5, random_state=0)]),
        ("X.toarray", [TfidfVectorizer(), FunctionTransformer(lambda X: X.toarray())]),
    ],
)
def test_each_remedy_for_too_many_words_works(advice, steps, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 1000)
    with pytest.raises(ValueError, match=advice):
        make_pipeline(TfidfVectorizer(), sk.TreeClassifier()).fit(NOTES, IS_LATE)
    pipeline = make_pipeline(*steps, sk.TreeClassifier()).fit(NOTES[:40], IS_LATE[:40])
    assert pipeline.predict(NOTES[40:]).tolist() == IS_LATE[40:].tolist()
