"""Timing one contender on one case, in a process of its own."""

import multiprocessing
import os
import platform
import re
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory beyond what was held before the call


def _kilobytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def _cost(setup, arguments, kernels, budget):
    os.environ["PURETREE_KERNELS"] = kernels
    warm_up, run = setup(*arguments)
    warm_up()
    Path("/proc/self/clear_refs").write_text("5")  # start the peak afresh
    before, times, peak = _kilobytes("VmRSS"), [], 0
    while not times or (sum(times) < budget and len(times) < 200):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        peak = peak or _kilobytes("VmHWM")
    return Cost(min(times), max(peak - before, 0) / 1024)


def _send(pipe, *arguments):
    pipe.send(_cost(*arguments))


def cost(setup, *arguments, kernels="numba", budget=4.0):
    """The best time of as many runs as fit in ``budget`` seconds, and the first run's memory.

    ``setup(*arguments)`` returns a small call that warms the caches, and the call to time.
    """
    context = multiprocessing.get_context("spawn")
    receiving, sending = context.Pipe(duplex=False)
    process = context.Process(target=_send, args=(sending, setup, arguments, kernels, budget))
    process.start()
    sending.close()
    result = receiving.recv()
    process.join()
    return result


def best_times(fits, budget=3.0):
    """Each fit's best time. They take turns, so that a slow spell of the machine hits them all."""
    times, start = [], time.perf_counter()
    while not times or (time.perf_counter() - start < budget and len(times) < 100):
        times.append([])
        for fit in fits:
            before = time.perf_counter()
            fit()
            times[-1].append(time.perf_counter() - before)
    return np.min(times, axis=0)


def print_setting(*packages):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores")
    print(f"Python {platform.python_version()},", ", ".join(f"{p} {version(p)}" for p in packages))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
