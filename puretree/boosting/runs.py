"""A *run* boosts on some rows, and may keep the scores of others to judge its rounds by."""

from itertools import pairwise
from typing import Protocol

import attrs
import numpy as np

from puretree.boosting.parts import Local
from puretree.boosting.round import draw_rows, find_splits, fit_values
from puretree.boosting.rows import Judge, Rows, Some
from puretree.boosting.setting import Setting
from puretree.boosting.state import state_of
from puretree.records.tree import Tree
from puretree.threads import ONE_THREAD, Threads
from puretree.values import changed

_WORTH_A_THREAD = 2**17  # cells


class Run(Protocol):
    def step(self, number: int) -> None:
        """Grow the tree of round ``number``, and add it to the scores."""

    def trees(self, count: int) -> list[Tree]:
        """The first ``count`` of the trees grown since the last call."""

    def judged(self, judge: Judge) -> float:
        """What ``judge`` makes of the held rows."""


def runs_of(
    setting: Setting, rows: list[tuple[Some, Some | None]], threads: Threads, compiled: bool
) -> Local[Run]:
    """A run for each pair of training and held rows. Threads share the runs, or one run's rows."""
    for_rows, for_runs = (threads, ONE_THREAD) if len(rows) == 1 else (ONE_THREAD, threads)
    return Local([_run(setting, train, held, for_rows, compiled) for train, held in rows], for_runs)


def _run(setting: Setting, train: Some, held: Some | None, threads: Threads, compiled: bool) -> Run:
    if not compiled:
        return _DefinedRun(setting, train, held)
    from puretree.boosting.shards import EngineRun  # which imports numba

    if isinstance(train.parts, Local) and len(train.parts.parts) == 1 and setting.loss.pointwise:
        [rows] = train.parts.parts
        shards = min(threads.count, len(rows) * len(setting.start.features) // _WORTH_A_THREAD)
        if shards > 1:
            ends = np.arange(shards + 1) * len(rows) // shards
            pieces = [attrs.evolve(rows, data=None).at(slice(*span)) for span in pairwise(ends)]
            train = train._replace(parts=Local(pieces, threads))
    return EngineRun(setting, train, held)


class _DefinedRun:
    """The parts of ``round.py``, for a job too small to load the engine, or where there is none."""

    def __init__(self, setting: Setting, train: Some, held: Some | None) -> None:
        self._trees: list[Tree] = []
        sides = [train] if held is None else [train, held]
        self._states = [
            state_of(setting, *side.parts.ask(Rows.in_fold, side.fold, side.inside))
            for side in sides
        ]

    def step(self, number: int) -> None:
        state = changed(self._states[0], round=number)
        tree = fit_values(state, find_splits(state, draw_rows(state)))
        self._states = [each.with_tree(tree) for each in self._states]
        self._trees.append(tree)

    def trees(self, count: int) -> list[Tree]:
        trees, self._trees = self._trees[:count], []
        return trees

    def judged(self, judge: Judge) -> float:
        return judge(self._states[1]._rows, self._states[1].scores)
