import logging
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def penguins():
    return pd.read_csv(Path(__file__).parents[1] / "examples" / "penguins.csv")


@pytest.fixture(scope="module")
def started():
    """The client of a cluster of two workers on loopback."""
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": logging.CRITICAL}
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # Even with no dashboard the scheduler serves HTTP, by default on a port that may be taken.
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(**options, **local, scheduler_kwargs=http) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
