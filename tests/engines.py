"""Running exported models in real databases and in onnxruntime, all on their default settings.

PostgreSQL and MariaDB each get a server of their own, which listens only on a unix socket in a
private temporary folder.
"""

import datetime as dt
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path

import attrs
import duckdb
import numpy as np
import onnx
import onnxruntime
import psycopg
import pymysql
import pytest

import puretree as pt

THREADS = 4  # more than one, however few cores there are
NOGROUP = 65534
DIALECTS = ("sqlite", "duckdb", "postgres", "mysql")
COLUMN_TYPES = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE PRECISION",
    str: "TEXT",
    dt.date: "DATE",
    dt.datetime: "TIMESTAMP",
    dt.time: "TIME",
    dt.timedelta: "INTERVAL",
}
MYSQL_TYPES = {"TIMESTAMP": "DATETIME(6)", "TIME": "TIME(6)"}


@attrs.frozen
class Engine:
    dialect: str
    connection: object

    def run(self, query):
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(query)
            return [row[0] for row in cursor.fetchall()] if cursor.description else None

    def load(self, X, types=None):
        """Make ``X``, a dict of lists, the table ``t``. ``types`` gives columns their SQL types."""
        mark = "`" if self.dialect == "mysql" else '"'
        types = {name: self._type(cells) for name, cells in X.items()} | (types or {})
        columns = (f"{mark}{name.replace(mark, 2 * mark)}{mark} {types[name]}" for name in X)
        self.run("DROP TABLE IF EXISTS t")
        self.run(f"CREATE TABLE t ({', '.join(columns)})")
        rows = list(zip(*X.values(), strict=True))
        slot = "?" if self.dialect in ("sqlite", "duckdb") else "%s"
        slots = ", ".join([f"({', '.join([slot] * len(X))})"] * len(rows))
        cells = [self._stored(cell) for row in rows for cell in row]
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(f"INSERT INTO t VALUES {slots}", cells)

    def select(self, expression):
        """The expression's value for each row of ``t``, from inside a larger query."""
        return self.run(
            f"WITH scored AS (SELECT {expression} AS answer FROM t) SELECT * FROM scored"
        )

    def answers(self, model, X, types=None, **options):
        self.load(X, types)
        return self.select(pt.to_sql(model, dialect=self.dialect, **options))

    def holds(self, cell):
        """MySQL has no infinities."""
        return not (self.dialect == "mysql" and isinstance(cell, float) and np.isinf(cell))

    def _type(self, cells):
        present = [cell for cell in cells if cell is not None]
        if any(getattr(cell, "tzinfo", None) for cell in present):
            return "TIMESTAMPTZ"
        found = {type(cell) for cell in present}
        widest = next((kind for kind in reversed(COLUMN_TYPES) if kind in found), float)
        name = COLUMN_TYPES[widest]
        return MYSQL_TYPES.get(name, name) if self.dialect == "mysql" else name

    def _stored(self, cell):
        if self.dialect == "sqlite" and isinstance(cell, dt.date | dt.time):
            return str(cell)
        if isinstance(cell, float) and cell != cell:  # as text, or DuckDB's client sends NULL
            return "NaN" if self.dialect in ("duckdb", "postgres") else None
        return cell


def assert_same(engine, model, X, *, types=None, rtol=0, **options):
    """SQL gives ``predict``; or, with ``output=``, that probability or column."""
    expected = pt.predict(model, X)
    if "output" in options and model.classes:
        expected = pt.predict_proba(model, X)[:, model.classes.index(options["output"])]
    elif "output" in options:
        expected = expected.reshape(len(expected), -1)[:, options["output"]]
    found = engine.answers(model, X, types, **options)
    if rtol:
        np.testing.assert_allclose(found, expected, rtol=rtol, atol=1e-300)
    else:
        assert found == expected.tolist()


def _program(name, package):
    """A server's program. Debian keeps those off an ordinary user's PATH."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [os.environ.get("PATH", ""), "/usr/sbin", *map(str, versions)]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found is None or os.name != "posix":
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"{name} is not installed; Debian has it in {package}")
    return found


@contextmanager
def _server(prepare, serve, stop, connect):
    """A connection to a new server. In the two commands, ``{}`` stands for its folder."""
    # pytest's own folders have paths too long for a socket, and are closed to other users.
    with tempfile.TemporaryDirectory(prefix="puretree-") as folder, ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile("w+"))
        options = {"cwd": folder, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        if os.geteuid() == 0:  # neither server runs as root
            shutil.chown(folder, "nobody")
            options |= {"user": "nobody", "group": NOGROUP, "extra_groups": []}

        def fail():
            log.seek(0)
            pytest.fail(f"{serve[0]} did not start:\n{log.read()}")

        if subprocess.run([word.format(folder) for word in prepare], **options).returncode:
            fail()
        server = stack.enter_context(subprocess.Popen([w.format(folder) for w in serve], **options))
        stack.callback(server.send_signal, stop)
        deadline = time.monotonic() + 120
        while (connection := connect(folder)) is None:
            if server.poll() is not None or time.monotonic() > deadline:
                fail()
            time.sleep(0.05)
        yield stack.enter_context(closing(connection))


def _postgres():
    def connect(folder):
        try:
            return psycopg.connect(
                host=folder, port=5432, user="test", dbname="postgres", autocommit=True
            )
        except psycopg.OperationalError:
            return None

    initdb, postgres = (_program(name, "postgresql") for name in ("initdb", "postgres"))
    return _server(
        [initdb, "-D", "{}/data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"],
        [postgres, "-D", "{}/data", "-k", "{}", "-p", "5432", "-c", "listen_addresses="],
        signal.SIGINT,
        connect,
    )


def _mariadb():
    def connect(folder):
        if not Path(folder, "socket").exists():
            return None
        try:
            connection = pymysql.connect(
                unix_socket=f"{folder}/socket", user="root", autocommit=True
            )
        except pymysql.OperationalError:
            return None
        connection.query("CREATE DATABASE main CHARACTER SET utf8mb4")
        connection.select_db("main")
        return connection

    packages = "mariadb-server-core and mariadb-client-core"
    install, mariadbd = (_program(name, packages) for name in ("mariadb-install-db", "mariadbd"))
    private = ["--no-defaults", "--datadir={}/data", "--tmpdir={}", "--skip-networking"]
    return _server(
        [install, *private, "--auth-root-authentication-method=normal", "--skip-test-db"],
        [mariadbd, *private, "--socket={}/socket"],
        signal.SIGKILL,  # it is one process, and would take seconds to save what nobody needs
        connect,
    )


CONNECT = {
    "sqlite": lambda: closing(sqlite3.connect(":memory:")),
    "duckdb": lambda: duckdb.connect(config={"threads": THREADS}),
    "postgres": _postgres,
    "mysql": _mariadb,
}


@pytest.fixture(scope="session")
def engines():
    """A function from a dialect to its engine, which is started when it is first asked for."""
    with ExitStack() as running:
        yield cache(lambda dialect: Engine(dialect, running.enter_context(CONNECT[dialect]())))


@pytest.fixture(params=DIALECTS)
def engine(request, engines):
    return engines(request.param)


def onnx_session(model):
    exported = pt.to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # spares other tests
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def assert_same_in_onnx(model, X, feed=None, *, rtol=0):
    """onnxruntime gives ``predict`` and ``predict_proba``. ``feed`` stands for ``X``."""
    found = onnx_session(model).run(None, feed or pt.onnx_inputs(model, X))
    expected = pt.predict(model, X)
    if model.classes is not None:
        assert found.pop(0).tolist() == expected.tolist()
        expected = pt.predict_proba(model, X)
    (values,) = found
    np.testing.assert_allclose(values, expected, rtol=rtol, atol=1e-300 if rtol else 0, strict=True)
