"""Time and memory to save and load, at a usual size and at ten times that.

Run ``python benchmarks/storage.py``. Each figure comes from a fresh process. Time is processor
time, and memory is the peak that Python and NumPy allocate beyond what was already held.
"""

import pickle
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import attrs
import numpy as np

import puretree as pt


def noisy(rows):
    rng = np.random.default_rng(0)
    X = {f"x{j}": rng.random(rows) for j in range(4)}
    X["k"] = rng.choice(list("abcdef"), rows)
    return pt.regression(X, X["x0"] + rng.normal(size=rows) / 10)


def workloads():
    """Each kind of model at scale 1 and 10. Members repeat, which costs storage no less."""
    forest = pt.random_forest(noisy(1000), size=10)
    boosted = pt.gradient_boost(noisy(2000), rounds=10)
    for scale in (1, 10):
        yield "tree", pt.grow(noisy(5000 * scale))
    for name, model, copies in (("forest", forest, 10), ("boosted", boosted, 50)):
        for scale in (1, 10):
            times = copies * scale
            members, weights = model.members * times, model.weights * times
            yield name, attrs.evolve(model, members=members, weights=weights, sampling=None)


def measure(action, path, pickled):
    model = pickle.loads(pickled)
    run = (lambda: pt.save(model, path)) if action == "save" else (lambda: pt.load(path))
    start = time.process_time()
    run()
    seconds = time.process_time() - start
    tracemalloc.start()
    run()
    return seconds, tracemalloc.get_traced_memory()[1] / 1e6


def main():
    print("| model | nodes | file, MB | save, s | save, MB | load, s | load, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with pool, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        for name, model in workloads():
            nodes = sum(tree.n_nodes for tree in ([model] if name == "tree" else model))
            costs = [
                "{:.2f} | {:.0f}".format(
                    *pool.submit(measure, action, path, pickle.dumps(model)).result()
                )
                for action in ("save", "load")
            ]
            size = path.stat().st_size / 1e6
            print(f"| {name} | {nodes:,} | {size:.1f} | {' | '.join(costs)} |", flush=True)


if __name__ == "__main__":
    main()
