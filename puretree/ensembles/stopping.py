"""When a boosted model has had enough rounds."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, count
from typing import TypeVar

from puretree import checks

S = TypeVar("S")


def last_or_best(
    states: Iterator[S],
    rounds: int | None,
    held_loss: Callable[[S], float] | None,
    patience: int | None,
    progress: checks.Progress,
    start: S | None = None,
) -> S:
    """The last of the states, or of the first ``rounds`` of them.

    With a ``held_loss``, which sees each state in turn, it is the first state with the least. The
    search ends ``patience`` rounds after that one: by default 30, or a quarter further if that is
    more. ``start`` is the state before the first round, if that is a candidate too.
    """
    patience = None if patience is None else checks.whole("patience", patience, 1)
    steps = count() if rounds is None else range(checks.whole("rounds", rounds, 1))
    made = (state for _, state in zip(checks.watched(steps, progress), states, strict=False))
    if held_loss is None:
        return deque(made, maxlen=1).pop()
    candidates = made if start is None else chain([start], made)
    best, best_round = next(candidates), 0
    least = _a_number(held_loss(best))
    for number, state in enumerate(candidates, 1):
        loss = _a_number(held_loss(state))
        if loss < least:
            best, best_round, least = state, number, loss
        elif number - best_round >= (patience or max(30, best_round // 4)):
            break
    return best


def _a_number(loss: float) -> float:
    if math.isnan(loss):
        raise ValueError(
            "The score on the validation data is NaN, so rounds can't be compared. "
            "Use a metric that is defined for these rows."
        )
    return loss
