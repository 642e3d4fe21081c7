"""Boosting on two one-thread Dask workers on loopback, at depth 6 and 100 rounds.

    python benchmarks/cluster.py [--scale 0.1] [memory] [speed] [scaling]

Times include reading the table into a data set. ``--scale`` multiplies the rows.
"""

import argparse
import contextlib
import logging
import resource
import tempfile
import time
import warnings
from collections import Counter
from functools import partial
from unittest import mock

import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster, wait
from workloads import smooth

import puretree as pt
from puretree.partitioned.parts import Shards

ROUNDS, ROWS, PARTITIONS = 100, 4_000_000, 20
MEMORY_LIMIT, WIDE_COLUMNS, WIDE_PARTITION = 10**9, 200, 25_000
SETTINGS = {
    "our defaults": {},
    "LightGBM's settings": {
        "min_samples_leaf": 20,
        "l2": 0,
        "subsample": 1,
        "max_features": None,
        "max_cuts": None,
        "shrink": 0,
    },
}


def partition(rows, columns, seed):
    x, y = smooth(rows, columns, seed)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def table(partitions, rows, columns=20):
    meta = partition(1, columns, 0)[:0]
    return dd.from_map(partial(partition, rows, columns), range(1, partitions + 1), meta=meta)


def in_memory(partitions, rows):
    frame = table(partitions, rows).persist()
    wait(frame)
    return frame


@contextlib.contextmanager
def cluster(memory_limit=None):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": memory_limit}
    with LocalCluster(**workers, **local) as started, Client(started) as client:
        boost(table(2, 1000), rounds=2)  # loads the engine everywhere
        yield client


def boost(frame, rounds=ROUNDS, **options):
    return pt.gradient_boost(pt.classification(frame, "y"), rounds=rounds, max_depth=6, **options)


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def memory(scale):
    """First, while this process is still small."""
    partitions = max(round(scale * 4 * MEMORY_LIMIT / (8 * WIDE_COLUMNS * WIDE_PARTITION)), 2)
    with cluster(MEMORY_LIMIT) as client, tempfile.TemporaryDirectory() as folder:
        workers = set(client.nthreads())
        table(partitions, WIDE_PARTITION, WIDE_COLUMNS).to_parquet(folder, use_dictionary=False)
        _, seconds = timed(boost, dd.read_parquet(folder))
        floats = 8 * WIDE_COLUMNS * WIDE_PARTITION * partitions
        print(
            f"{floats / 1e9:.1f} GB of floats in Parquet, {floats / (2 * MEMORY_LIMIT):.1f} times "
            f"the workers' limit: {seconds:.0f} s, {len(workers - set(client.nthreads()))} workers "
            f"lost, peak {max(client.run(peak_megabytes).values()):.0f} MB on a worker and "
            f"{peak_megabytes():.0f} MB for the client and scheduler (target: under 500)"
        )


def speed(scale):
    import lightgbm

    rows, new = round(scale * ROWS / PARTITIONS), partition(200_000, 20, 0)
    with cluster():
        frame = in_memory(PARTITIONS, rows)
        peer = lightgbm.DaskLGBMClassifier(
            n_estimators=ROUNDS, max_depth=6, num_leaves=64, verbose=-1
        )
        with warnings.catch_warnings(action="ignore"):
            _, theirs = timed(peer.fit, frame.drop(columns="y"), frame["y"])
        loss = pt.metrics.log_loss(new["y"], peer.booster_.predict(new.drop(columns="y")))
        print(f"{rows * PARTITIONS:,} rows. lightgbm.dask: {theirs:.1f} s, log loss {loss:.4f}")
        whole = frame.compute()
        for name, options in SETTINGS.items():
            model, ours = timed(boost, frame, **options)
            local, threads = timed(boost, whole, workers=2, **options)
            assert model == local
            loss = pt.score(model, pt.classification(new, "y"), metric=pt.metrics.log_loss)
            print(
                f"  {name}: {ours:.1f} s, log loss {loss:.4f}; {theirs / ours:.2f}x lightgbm.dask "
                f"(target: 1.3); {threads / ours:.2f}x workers=2 in one process (target: 0.77)"
            )


def scaling(scale):
    sent, traffic = Shards._sent, Counter()

    def counted(shards, calls):
        answers = sent(shards, calls)
        traffic.update(trips=1, out=len(calls), back=max(map(len, answers)))
        return answers

    with cluster(), mock.patch.object(Shards, "_sent", counted):
        rows, times = round(scale * ROWS / PARTITIONS), []
        for partitions, size in [(2, 2000), (PARTITIONS // 10, rows), (PARTITIONS, rows)]:
            frame, starts = in_memory(partitions, size), []

            def clocked(rounds, starts=starts):
                return (starts.append(time.perf_counter()) or i for i in rounds)

            traffic.clear()
            times.append(timed(boost, frame, progress=clocked)[1])
            print(
                f"{partitions * size:>9,} rows: {times[-1]:.1f} s. Each round takes "
                f"{1000 * (starts[-1] - starts[1]) / (len(starts) - 2):.0f} ms and "
                f"{traffic['trips'] / ROUNDS:.1f} trips, with {traffic['out'] / ROUNDS / 1e3:.0f} "
                f"kB to each worker and {traffic['back'] / ROUNDS / 1e3:.0f} kB back"
            )
        print(f"Ten times the rows take {times[2] / times[1]:.1f} times as long (target: 12)")


if __name__ == "__main__":
    cases = {case.__name__: case for case in (memory, speed, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)}; by default, all")
    parser.add_argument("--scale", type=float, default=1.0)
    chosen = parser.parse_args()
    for name in chosen.cases or cases:
        cases[name](chosen.scale)
