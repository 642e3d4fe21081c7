"""When a boosted model has had enough rounds."""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

from puretree import checks

S = TypeVar("S")


def last_or_best(
    states: Iterator[S],
    rounds: int,
    held_loss: Callable[[S], float] | None,
    patience: int,
    progress: checks.Progress,
) -> S:
    """The last of up to ``rounds`` states.

    With a ``held_loss``, which sees each state in turn, the first state with the least, giving
    up ``patience`` rounds after it.
    """
    rounds, patience = checks.whole("rounds", rounds, 1), checks.whole("patience", patience, 1)
    least, best, waited = math.inf, [], 0
    for _, state in zip(checks.watched(range(rounds), progress), states, strict=False):
        loss = -math.inf if held_loss is None else held_loss(state)
        if held_loss is None or loss < least:
            least, best, waited = loss, [state], 0
        elif (waited := waited + 1) >= patience:
            break
    return best[0]
