"""Partitions on a cluster on loopback: equal models, lost workers, and nothing left behind."""

import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest

import puretree as pt
from puretree._engine.loading import is_compiled
from puretree.partitioned.shards import ActorShards

PATIENCE = 120  # seconds that only a hang would use up


@pytest.fixture
def client(started):
    started.wait_for_workers(2, PATIENCE)
    with started.as_current():
        yield started


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, kind = rng.normal(size=3000), rng.choice(list("abcdefghij"), 3000)
    y = np.exp(np.sin(2 * x) + (kind < "d") + rng.normal(size=3000) / 2)
    return pd.DataFrame({"x": x, "kind": kind, "y": y}).sort_values("y", ignore_index=True)


def both(table):
    return pt.regression(table, "y"), pt.regression(dd.from_pandas(table, npartitions=5), "y")


def at_round(number, act):
    """A ``progress`` that does something between two rounds."""

    def progress(rounds):
        for i, each in enumerate(rounds):
            if i == number:
                act()
            yield each

    return progress


def actors(client):
    return client.run(lambda dask_worker: len(dask_worker.state.actors))


def assert_nothing_is_left(client):
    def kept(dask_worker):
        return len(dask_worker.data) + len(dask_worker.state.actors)

    deadline = time.monotonic() + PATIENCE
    while client.cluster.scheduler.tasks or any(client.run(kept).values()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_answers_are_those_of_one_machine(client, table):
    def answers(data):
        train, held = pt.holdout(data)
        model = pt.gradient_boost(train, rounds=8, validation=held, loss=pt.losses.absolute)
        forest = pt.random_forest(train, size=2, max_depth=3, progress=list)
        return model, forest.members, round(pt.score(model, held), 12)

    whole, parts = both(table)
    assert answers(parts) == answers(whole)
    assert all(client.run(is_compiled, "boosting", 0).values())  # or each call looks for kernels
    assert_nothing_is_left(client)


def test_workers_names_the_client(started, table):
    whole, parts = both(table)
    seen = []
    progress = at_round(1, lambda: seen.extend(actors(started).values()))
    model = pt.gradient_boost(parts, rounds=3, workers=started, progress=progress)
    assert model == pt.gradient_boost(whole, rounds=3) and seen == [1, 1]
    with pytest.raises(TypeError, match="Dask frame"):
        pt.gradient_boost(whole, workers=started)


def test_a_killed_worker_changes_nothing_and_is_used_again_when_it_is_back(client, table):
    from puretree.boosting.engine_booster import TrainingShard

    whole, parts = both(table)
    victim, seen = psutil.Process(client.cluster.workers[0].pid), []
    reduce, counts = ActorShards.reduce, iter(range(10**6))

    def killing(shards, function, *arguments, **options):
        if (
            function is TrainingShard.build_histograms and next(counts) == 20
        ):  # in the middle of a tree
            victim.kill()
        return reduce(shards, function, *arguments, **options)

    def progress(rounds):
        waiting = at_round(8, lambda: client.wait_for_workers(2, PATIENCE))
        return at_round(12, lambda: seen.extend(actors(client).values()))(waiting(rounds))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ActorShards, "reduce", killing)
        model = pt.gradient_boost(parts, rounds=14, progress=progress)
    assert not victim.is_running() and seen == [1, 1]
    assert model == pt.gradient_boost(whole, rounds=14)
    assert_nothing_is_left(client)


def test_ctrl_c_leaves_nothing_even_while_its_traceback_is_kept(client, table):
    def interrupt():
        assert sum(actors(client).values()) > 2
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as kept:
        pt.gradient_boost(both(table)[1], progress=at_round(2, interrupt))
    assert_nothing_is_left(client)
    assert kept.traceback


def test_an_error_on_a_worker_is_raised_and_leaves_nothing(client, table):
    def gradient(y, scores):
        if np.ptp(scores) > 0.5:
            raise OSError("the loss gave up")  # as a lost connection would be
        return scores - y

    loss = pt.Loss(lambda y, f: (y - f) ** 2 / 2, gradient, lambda y, f: np.ones_like(f))
    with pytest.raises(OSError, match="the loss gave up") as kept:
        pt.gradient_boost(both(table)[1], rounds=50, loss=loss)
    assert_nothing_is_left(client)
    negative = table.assign(y=table["y"].mask(table.index == 2500, -1))
    with pytest.raises(ValueError, match=r"-1.0 in row 2500") as kept:
        pt.gradient_boost(both(negative)[1], rounds=5, loss=pt.losses.poisson)
    assert_nothing_is_left(client)
    with pytest.raises(ZeroDivisionError) as kept:
        pt.bag(both(table)[1], learner=lambda data, seed: 1 / 0, size=4)
    assert_nothing_is_left(client)
    assert kept.traceback


def test_targets_and_predictions_stay_with_their_rows_after_a_merge(client, table):
    left = dd.from_pandas(table.assign(y=table["x"] > 0), npartitions=5)
    right = dd.from_pandas(pd.DataFrame({"kind": list("abcdefghij"), "z": 0}), npartitions=3)
    merged = left.merge(right.astype({"kind": left["kind"].dtype}), on="kind", broadcast=False)
    data = pt.classification(merged[["x"]], merged["y"]).compute()
    np.testing.assert_array_equal(data.y, data.X["x"] > 0)
    scored = merged.assign(p=pt.predict(pt.grow(data), merged))[["y", "p"]].compute()
    assert len(scored) == len(table) and (scored["p"] == scored["y"]).all()
