"""When a boosted model has had enough rounds."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, count
from typing import TypeVar

from puretree import checks

S = TypeVar("S")
_SLIGHT = 0.003  # of the loss that is left, or of all the gains so far if those are less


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
    search ends after ``patience`` rounds with no gain. By default it waits 20 rounds, or a quarter
    as many as it has had, and ignores gains that are slight. ``start`` is the state before the
    first round, if that is a candidate too.
    """
    patience = None if patience is None else checks.whole("patience", patience, 1)
    steps = count() if rounds is None else range(checks.whole("rounds", rounds, 1))
    made = (state for _, state in zip(checks.watched(steps, progress), states, strict=False))
    if held_loss is None:
        return deque(made, maxlen=1).pop()
    candidates = made if start is None else chain([start], made)
    best = next(candidates)
    last_gain = 0
    first = least = at_last_gain = _a_number(held_loss(best))
    for number, state in enumerate(candidates, 1):
        loss = _a_number(held_loss(state))
        if loss < least:
            best = state
            least = loss
        slight = 0 if patience else _SLIGHT * min(abs(at_last_gain), first - at_last_gain)
        if loss < at_last_gain - slight:
            last_gain = number
            at_last_gain = loss
        elif number - last_gain >= (patience or max(20, last_gain // 4)):
            break
    return best


def _a_number(loss: float) -> float:
    if math.isnan(loss):
        raise ValueError(
            "The score on the validation data is NaN, so rounds can't be compared. "
            "Use a metric that is defined for these rows."
        )
    return loss
