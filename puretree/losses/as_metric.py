"""A ``Loss`` as a metric: its weighted mean value at the scores behind a model's outputs."""

import attrs
import numpy as np

from puretree.losses.loss import Loss, evaluate
from puretree.values import Array

_TINY = np.finfo(float).tiny  # stands for a probability or a rate of 0, whose score is infinite


@attrs.frozen
class MeanLoss:
    """A function of the targets, or of one-hot classes, and of the values or probabilities.

    The scores are the loss's own link of the outputs. For a model with that link they are its raw
    scores, and any other model, such as a forest, is judged on the same scale.
    """

    loss: Loss

    def __call__(self, y: Array, outputs: Array, sample_weight: Array | None = None) -> float:
        self._check(y, outputs)
        if self.loss.link in ("logit", "half_logit"):
            y = y[:, 1:]
        values = evaluate(self.loss, "value", y.astype(float), self._scores(outputs))
        by_row = values.sum(axis=1) if self.is_for_classes else values.mean(axis=1)
        weights = None if sample_weight is None else sample_weight / sample_weight.max()
        return float(np.average(by_row, weights=weights))

    @property
    def is_for_classes(self) -> bool:
        return self.loss.link not in ("identity", "log")

    def _scores(self, outputs: Array) -> Array:
        if self.loss.link == "identity":
            return outputs
        logs: Array = np.log(np.maximum(outputs, _TINY))
        if self.loss.link in ("log", "softmax"):
            return logs
        log_odds: Array = logs[:, 1:] - logs[:, :1]
        return log_odds if self.loss.link == "logit" else log_odds / 2

    def _check(self, y: Array, outputs: Array) -> None:
        loss = self.loss
        if loss.link in ("logit", "half_logit") and outputs.shape[1] != 2:
            raise ValueError(
                f"{loss!r} is for two classes, but the model has {outputs.shape[1]}. "
                "Use pt.losses.softmax."
            )
        if outputs.shape[1] != (loss.outputs or y.shape[1]):
            raise ValueError(
                f"{loss!r} scores {loss.outputs or y.shape[1]} numbers a row on data with "
                f"{y.shape[1]} targets, but the model predicts {outputs.shape[1]}. Pass the Loss "
                "that the model was fitted by, and data with the targets that it reads."
            )
        if loss.link == "log" and (least := min(outputs.min(), y[:, : outputs.shape[1]].min())) < 0:
            raise ValueError(
                f"{loss!r} is for counts and rates, but a target or a prediction is {least}. "
                "Use another metric, such as pt.metrics.rmse."
            )
