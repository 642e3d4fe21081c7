"""``gradient_step``: one round as a pure function, by the definition or by the engine."""

from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from puretree import checks
from puretree.boosting.booster import uses_engine
from puretree.boosting.round import draw_rows, find_splits, fit_values
from puretree.boosting.state import GradientState
from puretree.records.tree import Tree
from puretree.shards import LocalShards
from puretree.values import Array, changed, floats


class _EngineRound(NamedTuple):
    """The engine knows each row's leaf in the tree that it grew, so no row need be routed again."""

    tree: Tree
    sums_before: Array  # the state's ``tree_sums``
    sums_after: Array


def fit_tree(state: GradientState, in_bag: Array) -> Tree:
    """The round's tree, ``fit_values(state, find_splits(state, in_bag))``."""
    in_bag = np.ascontiguousarray(in_bag)
    if in_bag.dtype != bool or in_bag.shape != (len(state.rows),):
        raise ValueError(
            f"The draw is {in_bag.dtype} of shape {in_bag.shape}. "
            f"Give a boolean for each of the {len(state.rows)} rows of state.data."
        )
    if uses_engine(state.data, trees=1):
        return _fit_in_the_engine(state, in_bag)
    return fit_values(state, find_splits(state, in_bag))


def gradient_step(
    state: GradientState,
    *,
    draw: Callable[[GradientState], Array] = draw_rows,
    learner: Callable[[GradientState, Array], Tree] = fit_tree,
) -> GradientState:
    """One more round: draw a bag of rows, fit a tree of steps down the loss, and add it."""
    checks.instance("state", state, GradientState, "Start from pt.GradientState(data).")
    tree = learner(state, draw(state))
    last: _EngineRound | None = state.problem.cache.pop("last round", None)
    if last is None or last.tree is not tree or last.sums_before is not state.tree_sums:
        return state.with_tree(tree)
    model = state.problem.with_trees(state.model, [tree])
    return changed(state, model=model, round=state.round + 1, tree_sums=last.sums_after)


def _fit_in_the_engine(state: GradientState, in_bag: Array) -> Tree:
    """A booster is kept for the next call. Taking it out keeps two threads from sharing it."""
    cache = state.problem.cache
    booster = cache.pop("booster", None)
    if booster is None:
        from puretree.boosting.engine_booster import EngineBooster  # which imports numba

        problem = attrs.evolve(state.problem)  # without the cache, which would make a cycle
        rows = LocalShards([state.rows])
        booster = EngineBooster(problem, rows)
    booster.tree_sums[:] = state.tree_sums
    booster.step(state.round, in_bag)
    tree: Tree = booster.take_trees(1)[0]
    cache["last round"] = _EngineRound(tree, state.tree_sums, floats(booster.tree_sums))
    cache["booster"] = booster
    return tree
