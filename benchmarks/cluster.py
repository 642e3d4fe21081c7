"""Boosting on two one-thread Dask workers on loopback, at depth 6 and 100 rounds.

    python benchmarks/cluster.py [--scale 0.1] [memory] [speed]

Times include reading the table into a data set. ``--scale`` multiplies the rows. Dask is on its
defaults, unless ``--keep-heap`` stops its workers from handing freed memory back to the system.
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

import dask
import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster, wait
from workloads import smooth

import puretree as pt
from puretree.partitioned.shards import ActorShards

ROUNDS, ROWS, PARTITIONS = 100, 4_000_000, 20
MEMORY_LIMIT, WIDE_COLUMNS, WIDE_PARTITION, WIDE_ROUNDS = 1_500_000_000, 100, 100_000, 10
AS_LIGHTGBM = {
    "min_samples_leaf": 20,
    "l2": 0,
    "subsample": 1,
    "max_features": None,
    "max_cuts": None,
    "shrink": 0,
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
        _, seconds = timed(boost, dd.read_parquet(folder), WIDE_ROUNDS)
        floats = 8 * WIDE_COLUMNS * WIDE_PARTITION * partitions
        print(
            f"{floats / 1e9:.1f} GB of floats in Parquet, {floats / (2 * MEMORY_LIMIT):.1f} times "
            f"the workers' limit: {WIDE_ROUNDS} rounds in {seconds:.0f} s, "
            f"{len(workers - set(client.nthreads()))} workers lost, "
            f"peak {max(client.run(peak_megabytes).values()):.0f} MB on a worker and "
            f"{peak_megabytes():.0f} MB for the client and scheduler (target: under 500)"
        )


def watched(title, frame, **options):
    """The model and its seconds. It prints what each round costs."""
    sent, traffic, starts = ActorShards._send, Counter(), []

    def counted(shards, calls):
        answers = sent(shards, calls)
        traffic.update(trips=1, out=len(calls), back=max(map(len, answers)))
        return answers

    def clocked(rounds):
        for i in rounds:
            starts.append(time.perf_counter())
            yield i

    with mock.patch.object(ActorShards, "_send", counted):
        model, seconds = timed(boost, frame, progress=clocked, **options)
    print(
        f"{len(frame):>9,} rows, {title}: {seconds:.1f} s. A round takes "
        f"{1000 * (starts[-1] - starts[1]) / (len(starts) - 2):.0f} ms and "
        f"{traffic['trips'] / ROUNDS:.1f} trips, with {traffic['out'] / ROUNDS / 1e3:.0f} kB to "
        f"each worker and {traffic['back'] / ROUNDS / 1e3:.0f} kB back"
    )
    return model, seconds


def speed(scale):
    import lightgbm

    rows, new = round(scale * ROWS / PARTITIONS), partition(200_000, 20, 0)
    X, y = new.drop(columns="y"), new["y"]
    peer = lightgbm.DaskLGBMClassifier(n_estimators=ROUNDS, max_depth=6, num_leaves=64, verbose=-1)
    with cluster():
        watched("defaults", in_memory(2, 2000))  # nearly all of which is the cost of the trips
        _, tenth = watched("defaults", in_memory(PARTITIONS // 10, rows))
        frame = in_memory(PARTITIONS, rows)
        model, ours = watched("defaults", frame)
        alike = watched("LightGBM's settings", frame, **AS_LIGHTGBM)
        with warnings.catch_warnings(action="ignore"):
            _, theirs = timed(peer.fit, frame.drop(columns="y"), frame["y"])
        whole = frame.compute()
    local, threads = timed(boost, whole, workers=2)
    assert model == local
    print(f"Ten times the rows take {ours / tenth:.1f} times as long (target: at most 12)")
    print(f"workers=2 in one process: {threads:.1f} s, {threads / ours:.2f}x (target: 0.77x)")
    loss = pt.metrics.log_loss(y, peer.booster_.predict(X))
    print(f"lightgbm.dask: {theirs:.1f} s, held-out log loss {loss:.4f} (target: 1.3x)")
    for title, (fitted, seconds) in {"defaults": (model, ours), "its settings": alike}.items():
        loss = pt.metrics.log_loss(y, pt.predict_proba(fitted, X)[:, 1])
        print(f"  on {title}: {theirs / seconds:.2f}x, held-out log loss {loss:.4f}")


if __name__ == "__main__":
    cases = {case.__name__: case for case in (memory, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases)}; by default, all")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--keep-heap", action="store_true")
    chosen = parser.parse_args()
    if chosen.keep_heap:
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    for name in chosen.cases or cases:
        cases[name](chosen.scale)
