"""The parameters of a round of gradient boosting, as the user gives them."""

import inspect
import math
from collections.abc import Mapping
from typing import Any, TypedDict

import attrs

from puretree import checks, losses
from puretree.data.binning import MOST_BINS
from puretree.data.dataset import Dataset
from puretree.losses.built_in import loss_named
from puretree.losses.loss import Loss
from puretree.option_names import known_options
from puretree.records.ensemble import Ensemble, Link
from puretree.records.schema import Label
from puretree.splitting.options import MaxFeatures, Monotone, Options


class ParameterKeywords(TypedDict, total=False):
    """The fields of ``Parameters``, for ``**options: Unpack[ParameterKeywords]``."""

    loss: Loss | None
    learning_rate: float | None
    subsample: float
    max_bins: int | None
    max_cuts: int | None
    l2: float | None
    min_hessian: float | None
    shrink: float
    seed: int
    max_depth: int | None
    max_nodes: int | None
    max_leaf_nodes: int | None
    max_features: MaxFeatures
    min_samples_leaf: float | None
    min_samples_split: float
    min_samples_level: int | None
    min_impurity_decrease: float
    monotone: Monotone


@attrs.frozen(kw_only=True)
class Parameters(Options):
    """Growth's options with boosting's defaults, and its own. ``None`` suits the loss or table."""

    loss: Loss | None = None
    learning_rate: float | None = None  # 0.1, unless folds choose it
    subsample: float = 0.5
    max_bins: int | None = 255
    max_cuts: int | None = 32  # the coarse bins into which each tree merges a column's bins
    l2: float | None = None
    min_hessian: float | None = None
    shrink: float = 15.0  # the rows' worth by which a value leans to its parent's; not a rate
    seed: int = 0
    max_depth: int | None = 10
    max_leaf_nodes: int | None = 32
    max_features: MaxFeatures = 0.75
    min_samples_leaf: float | None = None  # type: ignore[assignment]

    def __attrs_post_init__(self) -> None:
        if self.learning_rate is not None:
            checks.real("learning_rate", self.learning_rate, 0, ends="()")
        checks.real("subsample", self.subsample, 0, 1, ends="(]")
        checks.real("shrink", self.shrink, 0)
        checks.whole("seed", self.seed, 0)
        self.tree_options(usual_leaf_rows=1, rows=1, columns=1)  # which checks those
        for name in ("max_bins", "max_cuts"):
            if getattr(self, name) is not None:
                checks.whole(name, getattr(self, name), 2, MOST_BINS)
        for name in ("l2", "min_hessian"):
            if getattr(self, name) is not None:
                checks.real(name, getattr(self, name), 0)

    def tree_options(self, usual_leaf_rows: int, rows: int, columns: int) -> Options:
        """The options of growth for a bag of a table of this size, with shares turned to counts."""
        given = {name: getattr(self, name) for name in attrs.fields_dict(Options)}
        if self.min_samples_leaf is None:
            given["min_samples_leaf"] = math.ceil(self.subsample * usual_leaf_rows)
        if isinstance(self.max_features, float) and self.columns(columns) == 1 and columns > 1:
            given["max_features"] = 2  # a split that drew one column could not choose a column
        options = Options(**given)
        in_bag_rows = math.ceil(self.subsample * rows)
        return attrs.evolve(
            options,
            min_samples_leaf=options.leaf_rows(in_bag_rows),
            min_samples_split=options.split_rows(in_bag_rows),
        )


def parameters_of(function: Any, options: Mapping[str, Any]) -> Parameters:
    """The ``**options`` of a function that ``takes_options(Parameters)``."""
    known = [name for name in inspect.signature(function).parameters if name != "data"]
    known_options(function.__name__, options, known)
    return Parameters(**options)


def loss_for(loss: Loss | None, data: Dataset, start: Ensemble | None) -> Loss:
    """The loss that was passed, or that ``start`` was trained on, or the task's default."""
    classes = data.classes if start is None else _as_start(start).classes
    if loss is None:
        loss = _default_loss(classes) if start is None else _loss_of(start)
    remedy = "Pass one from pt.losses, such as pt.losses.gamma or pt.losses.huber(1.0)."
    checks.instance("loss", loss, Loss, remedy)
    if not _link_fits(loss.link, classes):
        raise ValueError(
            f"{loss!r}, with its {loss.link} link, doesn't fit {data!r}. "
            "Leave loss= out for the default, or make the data for the loss's task."
        )
    if start is not None and start.link != loss.link:
        raise ValueError(
            f"start has the {start.link} link, but {loss!r} has the {loss.link} link. "
            "Pass the loss= that start was trained on."
        )
    return loss


def _default_loss(classes: tuple[Label, ...] | None) -> Loss:
    if classes is None:
        return losses.squared
    return losses.logistic if len(classes) == 2 else losses.softmax


def _link_fits(link: Link, classes: tuple[Label, ...] | None) -> bool:
    if classes is None:
        return link in ("identity", "log")
    return link == "softmax" or (link in ("logit", "half_logit") and len(classes) == 2)


def _as_start(start: Ensemble) -> Ensemble:
    remedy = "Pass a model from pt.gradient_boost."
    if checks.instance("start", start, Ensemble, remedy).how != "sum":
        raise ValueError(f"start is a {start.how}, but boosting adds to a sum. {remedy}")
    return start


def _loss_of(start: Ensemble) -> Loss:
    """The loss that a model names, or else the usual one for its link to classes."""
    usual = {"logit": "logistic", "softmax": "softmax", "half_logit": "exponential"}
    loss = loss_named(start.loss or usual.get(start.link, ""))
    if loss is None:
        cause = f"was trained on the loss {start.loss!r}" if start.loss else "doesn't name its loss"
        raise ValueError(f"start {cause}, and a model holds no code. Pass that loss as loss=.")
    return loss
