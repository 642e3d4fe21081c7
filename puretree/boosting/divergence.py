"""Refusing a fit whose Newton steps climb the loss, as they do where the Hessian is tiny."""

import math

from puretree.boosting.booster import Booster
from puretree.boosting.problem import Problem
from puretree.boosting.validation import total_loss
from puretree.losses.built_in import loss_named

_RISE_ALLOWED = 0.1  # of all that the loss has fallen so far
_ROUNDING = 1e-9  # of the loss


class DivergenceCheck:
    """Watches a booster's training loss, if it is a user's own with nothing to bound its steps.

    It looks after 1, 2, 4, 8 and so on rounds, which costs next to nothing.
    """

    def __init__(self, problem: Problem, booster: Booster) -> None:
        loss = problem.loss
        is_bounded = loss.line_search or math.isfinite(loss.max_step)
        self._is_needed = not is_bounded and loss_named(loss.name) != loss
        self._problem = problem
        self._booster = booster
        self._losses: list[float] = []
        self.after(0)

    def after(self, rounds: int) -> None:
        if not self._is_needed or rounds.bit_count() > 1:
            return
        self._losses.append(self._booster.training_loss(total_loss(self._problem)))
        first = self._losses[0]
        least = min(self._losses)
        last = self._losses[-1]
        if last > least + _RISE_ALLOWED * (first - least) + _ROUNDING * abs(first):
            raise ValueError(
                f"The training loss under {self._problem.loss!r} rose from {least:.6g} to "
                f"{last:.6g} by round {rounds}. Newton's steps overshoot where the Hessian is "
                "tiny, as it is far from the minimum of a robust loss. If it depends only on the "
                "residual, give it line_search=True. Otherwise give it a max_step=, in the units "
                "of the scores."
            )
