"""When a boosted model has had enough rounds."""

import math

from puretree import checks

_SLIGHT_GAIN = 0.003  # of the loss that is left, or of all the gains so far if those are less
_LEAST_WAIT = 20  # rounds


class EarlyStopping:
    """Is told the validation loss after each round, and remembers the first round with the least.

    The search is over after ``patience`` rounds with no gain. By default it waits 20 rounds, or a
    quarter as many as it has had, and a slight gain doesn't count.

    A metric such as accuracy stays flat until the scores first cross its threshold. With
    ``starts_flat``, the wait begins only once the loss has changed.
    """

    def __init__(self, patience: int | None, starts_flat: bool = False) -> None:
        self._is_still_flat = starts_flat
        self._patience = None if patience is None else checks.whole("patience", patience, 1)
        self._losses: list[float] = []
        self._least = math.inf
        self._last_gain = 0  # a position in the losses
        self.best_round = 0

    def record(self, round: int, loss: float) -> None:
        if math.isnan(loss):
            raise ValueError(
                "The score on the validation data is NaN, so rounds can't be compared. "
                "Use a metric that is defined for these rows."
            )
        if loss < self._least or not self._losses:
            self._least = loss
            self.best_round = round
        if self._losses:
            self._is_still_flat &= loss == self._losses[0]
            if self._is_still_flat or self._is_a_gain(loss):
                self._last_gain = len(self._losses)
        self._losses.append(loss)

    @property
    def is_over(self) -> bool:
        waited = len(self._losses) - 1 - self._last_gain
        return waited >= (self._patience or max(_LEAST_WAIT, self._last_gain // 4))

    def _is_a_gain(self, loss: float) -> bool:
        to_beat = self._losses[self._last_gain]
        if self._patience is not None or math.isinf(to_beat):
            return loss < to_beat
        gains_so_far = self._losses[0] - to_beat
        return loss < to_beat - _SLIGHT_GAIN * min(abs(to_beat), gains_so_far)
