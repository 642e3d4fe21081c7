"""Sparse matrices, which the estimators make dense. An absent cell is a zero."""

from collections.abc import Iterator
from typing import Any

from sklearn.utils import check_array

from puretree.values import Array

MOST_CELLS = 200_000_000
MOST_COLUMNS = 100_000  # each has a cost of its own, however few the rows
_BLOCK_CELLS = 2**24


def dense(X: Any, name: str) -> Array:
    """The whole matrix, for a fit, unless it is past the limits."""
    X = _as_csr(X)
    rows, columns = X.shape
    if rows * columns > MOST_CELLS or columns > MOST_COLUMNS:
        raise ValueError(
            f"{name} is a sparse matrix of {rows:,} rows by {columns:,} columns. A fit makes it "
            f"dense, and does so up to {MOST_CELLS:,} cells and {MOST_COLUMNS:,} columns. "
            "Keep fewer columns, as with TfidfVectorizer(max_features=), SelectKBest or "
            "TruncatedSVD. Categories need no OneHotEncoder: pass their columns as they are. "
            f"If you have the memory, pass {name}.toarray()."
        )
    cells: Array = X.toarray(order="F")
    return cells


def dense_blocks(X: Any) -> Iterator[Array]:
    """A few rows at a time, so that any number of them can be predicted."""
    X = _as_csr(X)
    rows, columns = X.shape
    step = max(_BLOCK_CELLS // columns, 1)
    for first in range(0, rows, step):
        yield X[first : first + step].toarray()


def _as_csr(X: Any) -> Any:
    return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
