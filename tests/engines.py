"""Running ``to_sql`` in real databases."""

import datetime as dt
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pyarrow as pa

import puretree as pt

DUCKDB = duckdb.connect(config={"threads": 1})


def _stored(cell):
    return str(cell) if isinstance(cell, dt.date | dt.time) else cell


def in_sqlite(expression, X):
    """The expression's value for each row of ``X``, a dict of lists that becomes table ``t``."""
    names = ", ".join('"{}"'.format(name.replace('"', '""')) for name in X)
    rows = [tuple(map(_stored, row)) for row in zip(*X.values(), strict=True)]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE t ({names})")
        db.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(X))})", rows)
        query = f"WITH scored AS (SELECT {expression} FROM t) SELECT * FROM scored"
        return [value for (value,) in db.execute(query)]


def in_duckdb(expression, X):
    DUCKDB.register("t", pa.table({**X, "#": range(len(next(iter(X.values()))))}))
    return [v for (v,) in DUCKDB.execute(f'SELECT {expression} FROM t ORDER BY "#"').fetchall()]


def assert_same(model, X, *, engines=(in_sqlite, in_duckdb), rtol=0, **options):
    """SQL gives ``predict``; or, with ``output=``, that probability or column."""
    expected = pt.predict(model, X)
    if "output" in options and model.classes:
        expected = pt.predict_proba(model, X)[:, model.classes.index(options["output"])]
    elif "output" in options:
        expected = expected.reshape(len(expected), -1)[:, options["output"]]
    expression = pt.to_sql(model, **options)
    for engine in engines:
        if rtol:
            np.testing.assert_allclose(engine(expression, X), expected, rtol=rtol)
        else:
            assert engine(expression, X) == expected.tolist(), engine.__name__
