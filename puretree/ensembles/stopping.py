"""When a boosted model has had enough rounds."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TypeVar

from puretree import checks

S = TypeVar("S")


def last_or_best(
    states: Iterator[S],
    rounds: int,
    held_loss: Callable[[S], float] | None,
    patience: int,
    progress: checks.Progress,
    start: S | None = None,
) -> S:
    """The last of up to ``rounds`` states.

    With a ``held_loss``, which sees each state in turn, it is the first state with the least,
    and the search ends ``patience`` rounds after that one. ``start`` is the state before the
    first round, if that is a candidate too.
    """
    rounds, patience = checks.whole("rounds", rounds, 1), checks.whole("patience", patience, 1)
    steps = checks.watched(range(rounds), progress)
    made = (state for _, state in zip(steps, states, strict=False))
    if held_loss is None:
        return deque(made, maxlen=1).pop()
    candidates = made if start is None else chain([start], made)
    best = next(candidates)
    least, waited = _a_number(held_loss(best)), 0
    for state in candidates:
        loss = _a_number(held_loss(state))
        if loss < least:
            best, least, waited = state, loss, 0
        elif (waited := waited + 1) >= patience:
            break
    return best


def _a_number(loss: float) -> float:
    if math.isnan(loss):
        raise ValueError(
            "The score on the validation data is NaN, so rounds can't be compared. "
            "Use a metric that is defined for these rows."
        )
    return loss
