"""Given the same options, boosting fits the trees that 0.3.0 did, however the rows are shared."""

import json
from functools import partial

import dask.dataframe as dd
import pytest

from tests.stored import fits

pytest.importorskip("numba")


def assert_as_recorded(name, model):
    expected = json.loads(fits.FILE.read_text())[name]
    found = fits.digest(model)
    assert found["splits"] == expected["splits"]
    assert found["sums"] == pytest.approx(expected["sums"], rel=1e-9)


@pytest.mark.parametrize("name", fits.NAMES)
def test_on_one_thread(name):
    assert_as_recorded(name, fits.fit(name))


@pytest.mark.parametrize("name", fits.NAMES)
def test_on_two_threads(name, monkeypatch):
    monkeypatch.setattr("puretree.boosting.booster._CELLS_WORTH_A_THREAD", 1)
    assert_as_recorded(name, fits.fit(name, workers=2))


@pytest.mark.parametrize("name", fits.NAMES)
def test_on_partitions(name):
    assert_as_recorded(name, fits.fit(name, partial(dd.from_pandas, npartitions=3)))
