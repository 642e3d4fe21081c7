"""Boost one model on Parquet files that a cluster reads. It needs the ``dask`` extra.

Here the cluster is two processes on this machine. For a real one, use ``Client(its_address)``.
"""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import puretree as pt


def write_month(folder, month, rows=5_000):
    """Made-up deliveries. The months differ, and the ferry runs only in summer."""
    rng = np.random.default_rng(month)
    carrier = rng.choice(["van", "bike", "ferry"] if month in (6, 7, 8) else ["van", "bike"], rows)
    km, hour = rng.exponential(8, rows), rng.integers(6, 22, rows)
    delay = km * np.where(carrier == "bike", 0.3, 0.1) + (hour > 16) + abs(month - 7) / 3
    late = delay + rng.logistic(size=rows) > 4
    table = pd.DataFrame({"month": month, "carrier": carrier, "km": km, "hour": hour, "late": late})
    table.to_parquet(folder / f"{month:02}.parquet")


def main(folder):
    for month in range(1, 13):
        write_month(folder, month)
    deliveries = dd.read_parquet(folder)

    train, held = pt.holdout(pt.classification(deliveries, "late"))
    model = pt.gradient_boost(train, rounds=40)
    print(train)
    print(f"Held-out AUC: {pt.score(model, held, metric=pt.metrics.auc):.3f}")

    scored = deliveries.assign(risk=pt.predict_proba(model, deliveries)[:, 1])
    print(scored.groupby("carrier")[["late", "risk"]].mean().compute().round(3))

    here, _ = pt.holdout(pt.classification(pd.read_parquet(folder), "late"))
    print("Equal to the model of one machine:", model == pt.gradient_boost(here, rounds=40))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster),
    ):
        main(Path(scratch))
