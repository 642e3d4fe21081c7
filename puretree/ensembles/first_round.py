"""What gradient boosting starts from: its loss, its targets, and the model that it adds to."""

import attrs
import numpy as np

from puretree import checks, losses
from puretree.data.dataset import Dataset
from puretree.ensembles.combining import shared_features
from puretree.losses.built_in import loss_named, name_to_keep
from puretree.losses.loss import Loss, best_constant
from puretree.prediction.outputs import raw_outputs
from puretree.prediction.query import Query
from puretree.records.ensemble import Ensemble, Link
from puretree.records.schema import Label
from puretree.scoring import check_task, class_positions
from puretree.values import Array


def loss_for(loss: Loss | None, data: Dataset, start: Ensemble | None) -> Loss:
    """The loss that was passed, or that ``start`` was trained on, or the task's default."""
    classes = len((data if start is None else _as_start(start, data)).classes or ())
    if loss is None and start is not None:
        loss = _loss_of(start)
    elif loss is None:
        loss = {0: losses.squared, 2: losses.logistic}.get(classes, losses.softmax)
    checks.instance("loss", loss, Loss, "Pass one from pt.losses, such as pt.losses.huber(1.0).")
    fits = {"identity": not classes, "log": not classes, "softmax": classes > 0}
    if not fits.get(loss.link, classes == 2):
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


def _as_start(start: Ensemble, data: Dataset) -> Ensemble:
    remedy = "Pass a model from pt.gradient_boost."
    check_task(checks.instance("start", start, Ensemble, remedy), data)
    if start.how != "sum":
        raise ValueError(f"start is a {start.how}, but boosting adds to a sum. {remedy}")
    return start


def _loss_of(start: Ensemble) -> Loss:
    """A model that doesn't name its loss has classes and the usual loss for its link, or none."""
    usual = {"logit": "logistic", "softmax": "softmax", "half_logit": "exponential"}
    loss = loss_named(start.loss or usual.get(start.link, ""))
    if loss is None:
        cause = f"was trained on the loss {start.loss!r}" if start.loss else "doesn't name its loss"
        raise ValueError(f"start {cause}, and a model holds no code. Pass that loss as loss=.")
    return loss


def first_model(data: Dataset, loss: Loss, start: Ensemble | None) -> Ensemble:
    """What the first round adds to: ``start``, or the best constant."""
    if start is not None:
        features = shared_features([start], data.features)
        return attrs.evolve(start, features=features, loss=name_to_keep(loss))
    y, live = _targets(data.classes, loss.link, data), data.weights > 0
    baseline = best_constant(loss, y[live], data.weights[live])
    return Ensemble(
        data.features,
        data.classes,
        members=(),
        weights=(),
        how="sum",
        baseline=baseline,
        link=loss.link,
        loss=name_to_keep(loss),
        target_names=data.target_names,
    )


def targets_for(model: Ensemble, data: Dataset) -> Array:
    y = _targets(model.classes, model.link, data)
    if len(model.baseline) != y.shape[1]:
        raise ValueError(
            f"{model!r} has {len(model.baseline)} outputs, but the data has {y.shape[1]}. "
            "Pass data with the model's targets."
        )
    return y


def _targets(classes: tuple[Label, ...] | None, link: Link, data: Dataset) -> Array:
    """The targets as a loss with this link wants them."""
    if classes is None:
        y = data.targets
        if link == "log" and (y < 0).any():
            row = int((y < 0).any(axis=1).argmax())
            raise ValueError(
                f"y is {y[row].min()} in row {row}, but a log link predicts counts and "
                "rates. Pass targets that are not negative, or use another loss."
            )
        return y
    position = class_positions(classes, data)
    if position.max() == len(classes):
        raise ValueError(
            f"Row {position.argmax()} has class {data.y.tolist()[position.argmax()]!r}, which the "
            "model lacks. Drop such rows, or train with every class."
        )
    one_hot: Array = np.eye(len(classes))[position]
    return one_hot if link == "softmax" else one_hot[:, 1:]


def without_baseline(model: Ensemble, data: Dataset) -> Array:
    """The members' sum, added up as prediction does, so that going on equals not stopping."""
    zeros = np.zeros((len(data), len(model.baseline)))
    if not len(model):
        return zeros
    return raw_outputs(attrs.evolve(model, baseline=zeros[0]), Query(data, model.features))
