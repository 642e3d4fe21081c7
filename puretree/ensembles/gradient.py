"""Gradient boosting: a loss gives gradients and Hessians, and the one grower fits Newton steps."""

import inspect
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import attrs
import numpy as np

from puretree import checks, losses, seeds, trampoline
from puretree.criteria.choice import as_criterion
from puretree.data.binning import binned
from puretree.data.dataset import Dataset, as_dataset
from puretree.ensembles import samplers
from puretree.ensembles.combining import shared_features
from puretree.ensembles.stopping import last_or_best
from puretree.growth.grow import StepGrower
from puretree.interrupts import stop_if_called_off
from puretree.losses.built_in import loss_named, name_to_keep
from puretree.losses.loss import Loss, best_constant, evaluate
from puretree.losses.newton_targets import derivatives, step_criteria
from puretree.prediction.outputs import INVERSE_LINKS, outputs, raw_outputs
from puretree.prediction.query import Query
from puretree.records.edit import with_root
from puretree.records.ensemble import Ensemble, Link, Member
from puretree.records.nodes import Branch, Leaf, Node
from puretree.records.schema import Label
from puretree.records.tree import Tree
from puretree.scoring import MetricLike, as_metric, check_task, class_positions, score_outputs
from puretree.splitting.limits import DEFAULTS
from puretree.splitting.monotone import Monotone, constrained, directions_of
from puretree.threads import Threads
from puretree.values import Array


def gradient_boost(
    data: Dataset,
    *,
    rounds: int = 100,
    loss: Loss | None = None,
    start: Ensemble | None = None,
    validation: Dataset | None = None,
    metric: MetricLike = None,
    patience: int = 10,
    progress: checks.Progress = None,
    **options: Any,
) -> Ensemble:
    """A baseline, or the model ``start``, plus ``rounds`` small trees, each a step down ``loss``.

    With ``validation`` data, it keeps the rounds up to the least loss there, or the best
    ``metric``, and stops looking ``patience`` rounds after it. ``options`` are those of
    ``gradient_rounds``.
    """
    loss = _as_loss(loss, as_dataset(data), start)
    if validation is None and metric is not None:
        raise ValueError(
            f"metric={checks.name_of(metric)} chooses the number of rounds, but there is no data "
            "to measure it on. Pass validation= too; what the trees minimise is set by loss=."
        )
    models = gradient_rounds(data, loss=loss, start=start, **options)
    if validation is None:
        return last_or_best(models, rounds, None, patience, progress)
    before = _first_model(data, loss, start)
    held_loss = _held_loss(before, as_dataset(validation, "validation"), loss, metric)
    return last_or_best(models, rounds, held_loss, patience, progress, start)


def gradient_rounds(
    data: Dataset,
    *,
    loss: Loss | None = None,
    learning_rate: float = 0.1,
    max_leaf_nodes: int | None = 31,
    min_samples_leaf: float | None = None,
    min_samples_level: int | None = None,
    monotone: Monotone = None,
    min_hessian: float | None = None,
    l2: float | None = None,
    subsample: float = 1.0,
    max_bins: int | None = 255,
    start: Ensemble | None = None,
    seed: int = 0,
    workers: int = 1,
    **options: Any,
) -> Iterator[Ensemble]:
    """The model after each round, lazily and without end.

    The loss defaults to that of ``start``, a model to go on from, or else to squared, logistic
    or softmax. Each tree sees a ``subsample`` of the rows, and each split ``max_features`` of the
    columns; further ``options`` are the limits of ``grow``. By default a leaf has at least 20
    rows, or a tenth of a smaller table, and ``min_hessian`` and ``l2`` are set to suit the loss.
    ``workers`` are threads.
    """
    data = as_dataset(data)
    loss = _as_loss(loss, data, start)
    rate = checks.real("learning_rate", learning_rate, 0, ends="()")
    share = checks.real("subsample", subsample, 0, 1, ends="(]")
    draw = samplers.drawing(samplers.subsample(share), data)
    rows = int(np.count_nonzero(data.weights))
    if min_samples_leaf is None:
        min_samples_leaf = min(20, max(rows // 10, 1))
    checks.known_options("Gradient boosting", options, _OPTIONS)
    options |= {
        "max_leaf_nodes": max_leaf_nodes,
        "min_samples_leaf": min_samples_leaf,
        "min_samples_level": min_samples_level,
        "monotone": monotone,
    }
    directions = _directions(monotone, data, loss)
    seed, threads = checks.whole("seed", seed, 0), Threads(workers)
    model = _first_model(data, loss, start)
    y = np.asfortranarray(_targets_for(model, data))  # each output's column in one piece
    criteria = step_criteria(loss, y, data.weights, l2, min_hessian)
    data = data if data.bins or max_bins is None else binned(data, max_bins=max_bins)

    # Outputs mostly share their criterion, and so a grower.
    distinct = {
        criterion: StepGrower(data, criterion, _USUAL_ROUNDS, threads, **options)
        for criterion in set(criteria)
    }
    growers = [distinct[criterion] for criterion in criteria]

    def rounds(model: Ensemble) -> Iterator[Ensemble]:
        total = np.asfortranarray(_without_baseline(model, data))
        for number in count((model.first_round or 0) + len(model)):
            stop_if_called_off()
            scores, own, trees = total + model.baseline, seeds.derive(seed, number), []
            weights = data.weights * draw(own) if subsample < 1 else data.weights
            gradient, hessian = derivatives(loss, y, scores, weights)
            for k, grower in enumerate(growers):
                tree, leaves = grower.step(
                    gradient[:, k], hessian[:, k], weights, seeds.derive(own, k)
                )
                if loss.line_search:
                    tree = _line_search(tree, leaves, loss, y[:, [k]] - scores[:, [k]], weights)
                    tree = (
                        with_root(tree, trampoline.run(constrained(tree.root, directions)))
                        if directions
                        else tree
                    )
                total[:, k] += (rate * tree.table.value[:, 0]).take(leaves)
                trees.append(tree)
            model = _extended(model, trees, rate)
            yield model

    return rounds(model)


_USUAL_ROUNDS = 100  # for judging whether the engine is worth loading
_OPTIONS = frozenset(
    [
        *inspect.signature(gradient_boost).parameters,
        *inspect.signature(gradient_rounds).parameters,
        *DEFAULTS,
    ]
) - {"data", "options"}


def _extended(model: Ensemble, trees: list[Tree], rate: float) -> Ensemble:
    """The model with one more round: a tree, or a tree for each output."""
    member: Member = trees[0]
    if len(trees) > 1:
        member = Ensemble(trees[0].features, None, trees, [1.0] * len(trees), "join")
    return model.with_member(member, rate)


def _as_loss(loss: Loss | None, data: Dataset, start: Ensemble | None) -> Loss:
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


def _first_model(data: Dataset, loss: Loss, start: Ensemble | None) -> Ensemble:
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


def _targets_for(model: Ensemble, data: Dataset) -> Array:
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


def _without_baseline(model: Ensemble, data: Dataset) -> Array:
    """The members' sum, added up as prediction does, so that going on equals not stopping."""
    zeros = np.zeros((len(data), len(model.baseline)))
    if not len(model):
        return zeros
    return raw_outputs(attrs.evolve(model, baseline=zeros[0]), Query(data, model.features))


def _directions(monotone: Monotone, data: Dataset, loss: Loss) -> dict[str, int]:
    """The constraints, if the model has one score for them to act on."""
    directions = directions_of(monotone, data, as_criterion(None, data.classes is not None))
    if directions and loss.link == "softmax":
        raise ValueError(
            f"monotone needs one score, but {loss!r} has one for each class. "
            "With two classes, use pt.losses.logistic, which is the default."
        )
    return directions


def _line_search(tree: Tree, leaves: Array, loss: Loss, residuals: Array, weights: Array) -> Tree:
    """Give each leaf the best constant for its residuals, and each branch its leaves' mean."""
    live = np.flatnonzero(weights)
    by_leaf = live[np.argsort(leaves[live].astype(np.min_scalar_type(tree.n_nodes)), kind="stable")]

    def searched(node: Node, rows: Array) -> trampoline.Recursion[Node]:
        if isinstance(node, Leaf):
            best = best_constant(loss, residuals[rows], weights[rows])[0]
            return Leaf(best, node.rows, node.weight)
        left = yield searched(node.left, rows[: node.left.rows])
        right = yield searched(node.right, rows[node.left.rows :])
        mean = left.value * (left.weight / node.weight) + right.value * (right.weight / node.weight)
        return Branch(node.split, left, right, mean, node.rows, node.weight, node.gain)

    return with_root(tree, trampoline.run(searched(tree.root, by_leaf)))


def _held_loss(
    before: Ensemble, validation: Dataset, loss: Loss, metric: MetricLike
) -> Callable[[Ensemble], float]:
    """The loss on ``validation`` of ``before`` and of each longer model in turn.

    It keeps their scores, so that each call predicts with the new members alone.
    """
    query = Query(check_task(before, validation), before.features)
    y, scores, added = _targets_for(before, validation), raw_outputs(before, query), len(before)
    judge = None if metric is None else as_metric(metric, before.classes, validation)

    def held_loss(model: Ensemble) -> float:
        nonlocal scores, added
        for member, weight in zip(model.members[added:], model.weights[added:], strict=True):
            scores = scores + weight * outputs(member, query)
        added = len(model)
        if judge is None:
            each = evaluate(loss, "value", y, scores).sum(axis=1)
            return float(np.average(each, weights=validation.weights))
        score = score_outputs(model.classes, INVERSE_LINKS[model.link](scores), validation, judge)
        return -score if judge.higher_is_better else score

    return held_loss
