"""What is exported says what the model does."""

import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import duckdb
import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

import puretree as pt
from puretree import strategies

DUCKDB = duckdb.connect(config={"threads": 1})


def in_both_engines(expression, data):
    X = {name: column.tolist() for name, column in data.X.items()}
    query = f"SELECT {expression} FROM t ORDER BY position"
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE t (position, {', '.join(X)})")
        rows = zip(range(len(data)), *X.values(), strict=True)
        db.executemany(f"INSERT INTO t VALUES (?{', ?' * len(X)})", rows)
        yield [value for (value,) in db.execute(query)]
    DUCKDB.register("t", pa.table({"position": range(len(data)), **X}))
    yield [value for (value,) in DUCKDB.execute(query).fetchall()]


@given(strategies.datasets(min_rows=6), st.data())
def test_sql_equals_predict(data, draws):
    model = draws.draw(strategies.trees(data) | strategies.ensembles(data))
    expected = pt.predict(model, data)
    expression = pt.to_sql(model, output=1 if expected.ndim == 2 else None)
    for found in in_both_engines(expression, data):
        if getattr(model, "link", "identity") != "identity" and found != expected.tolist():
            # Scores that differ in the last bit can have equal probabilities.
            shares = pt.predict_proba(model, data)
            np.testing.assert_allclose(shares[range(len(data)), found], shares.max(axis=1), 1e-14)
        else:
            assert found == (expected[:, 1] if expected.ndim == 2 else expected).tolist()


@given(
    st.text(min_size=1),
    st.lists(st.text(), min_size=2, max_size=4, unique=True),
)
def test_any_text_gives_a_line_and_a_card_for_each_node(name, levels):
    labels = [f"<{level}>" for level in levels]
    tree = pt.grow(pt.classification({name: levels}, labels, categorical=[name]))
    assert len(pt.to_text(tree).splitlines()) == tree.n_nodes
    svg = ElementTree.fromstring(pt.to_svg(tree).encode())
    tips = [title.text for title in svg.findall("{*}g/{*}title")]
    pairs = zip(pt.to_text(tree).splitlines(), tips, strict=True)
    assert all(line.endswith(tip) for line, tip in pairs)
