"""Gradient boosting: a loss gives gradients and Hessians, and the one grower fits Newton steps."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import attrs
import numpy as np

from puretree import checks, losses, seeds
from puretree.criteria.newton import newton
from puretree.data.binning import binned
from puretree.data.dataset import Dataset, as_dataset
from puretree.data.matrix import to_matrix
from puretree.ensembles import samplers
from puretree.ensembles.bagging import sampled
from puretree.ensembles.combining import shared_features
from puretree.ensembles.stopping import last_or_best
from puretree.growth.grow import grow_with_leaves
from puretree.growth.limits import limits
from puretree.kernels.choice import expect
from puretree.losses.loss import Loss, best_constant, evaluate
from puretree.prediction.outputs import outputs, raw_outputs
from puretree.prediction.query import Query
from puretree.prediction.routes import leaves_reached
from puretree.records.ensemble import Ensemble, Member
from puretree.records.table import LEAF, subtree_ends
from puretree.records.tree import Tree
from puretree.scoring import check_task, class_positions
from puretree.threads import Threads
from puretree.values import Array


def gradient_boost(
    data: Dataset,
    *,
    rounds: int = 100,
    loss: Loss | None = None,
    validation: Dataset | None = None,
    patience: int = 10,
    progress: checks.Progress = None,
    **options: Any,
) -> Ensemble:
    """A baseline plus ``rounds`` small trees, each a step down the ``loss``.

    With ``validation`` data, it keeps the rounds up to the least loss there, and stops looking
    ``patience`` rounds after it. ``options`` are those of ``gradient_rounds``.
    """
    loss = _as_loss(loss, as_dataset(data))
    expect("growing", len(data) * len(data.features), checks.whole("rounds", rounds, 1))
    models = gradient_rounds(data, loss=loss, **options)
    held_loss = (
        None if validation is None else _held_loss(loss, as_dataset(validation, "validation"))
    )
    return last_or_best(models, rounds, held_loss, patience, progress)


def gradient_rounds(
    data: Dataset,
    *,
    loss: Loss | None = None,
    learning_rate: float = 0.1,
    max_leaf_nodes: int | None = 31,
    min_samples_leaf: float | None = None,
    min_samples_level: int = 100,
    l2: float = 0.0,
    subsample: float = 1.0,
    max_bins: int | None = 255,
    start: Ensemble | None = None,
    seed: int = 0,
    workers: int = 1,
    **options: Any,
) -> Iterator[Ensemble]:
    """The model after each round, lazily and without end.

    The loss defaults to squared, logistic or softmax. Each tree sees a ``subsample`` of the rows,
    and each split ``max_features`` of the columns; further ``options`` are the limits of ``grow``.
    A leaf has at least 20 rows, or a tenth of a smaller table. ``start`` is a model to go on from.
    ``workers`` are threads.
    """
    data = as_dataset(data)
    loss = _as_loss(loss, data)
    rate = checks.real("learning_rate", learning_rate, 0, ends="()")
    sampler = samplers.subsample(checks.real("subsample", subsample, 0, 1, ends="(]"))
    rows = int(np.count_nonzero(data.weights))
    bounds = limits(
        rows,
        len(data.features),
        max_leaf_nodes=max_leaf_nodes,
        min_samples_leaf=min(20, max(rows // 10, 1))
        if min_samples_leaf is None
        else min_samples_leaf,
        min_samples_level=min_samples_level,
        **options,
    )
    criterion, threads = newton(l2, max_step=loss.max_step), Threads(workers)
    grow = partial(grow_with_leaves, criterion=criterion, limits=bounds, threads=threads)
    model = _baseline(data, loss) if start is None else _resumed(start, data, loss)
    y, seed = _targets(model, data), checks.whole("seed", seed, 0)
    data = data if data.bins or max_bins is None else binned(data, max_bins=max_bins)

    def rounds(model: Ensemble) -> Iterator[Ensemble]:
        # Growth knows the leaves of the rows that it saw; any others have to be sent down the tree.
        matrix = to_matrix(data, data.features) if subsample < 1 else None
        total = np.zeros(y.shape) + (_without_baseline(model, data) if len(model) else 0)
        for number in count(len(model)):
            scores, own, trees = total + model.baseline, seeds.derive(seed, number), []
            sample = sampled(data, sampler(data, own)) if subsample < 1 else data
            for k, targets in enumerate(_derivatives(loss, y, scores, threads)):
                tree, leaves = grow(
                    attrs.evolve(sample, classes=None, targets=targets), seed=seeds.derive(own, k)
                )
                leaves = leaves if matrix is None else leaves_reached(tree, matrix)
                if loss.line_search:
                    tree = _line_search(
                        tree, leaves, loss, y[:, [k]] - scores[:, [k]], sample.weights
                    )
                total[:, k] += (rate * tree.table.value[:, 0]).take(leaves)
                trees.append(tree)
            model = _extended(model, trees, rate)
            yield model

    return rounds(model)


def _derivatives(loss: Loss, y: Array, scores: Array, threads: Threads) -> Iterator[Array]:
    """For each output, the Newton criterion's targets. A line search needs no curvature."""
    parts = ("gradient",) if loss.line_search else ("gradient", "hessian")
    gradient, *curvature = threads.map(lambda i: evaluate(loss, parts[i], y, scores), len(parts))
    hessian = curvature[0] if curvature else np.ones(y.shape)
    return (np.stack(pair, axis=1) for pair in zip(gradient.T, hessian.T, strict=True))


def _extended(model: Ensemble, trees: list[Tree], rate: float) -> Ensemble:
    """The model with one more round: a tree, or a tree for each output."""
    member: Member = trees[0]
    if len(trees) > 1:
        member = Ensemble(trees[0].features, None, trees, [1.0] * len(trees), "join")
    return attrs.evolve(model, members=(*model.members, member), weights=(*model.weights, rate))


def _as_loss(loss: Loss | None, data: Dataset) -> Loss:
    classes = len(data.classes or ())
    if loss is None:
        return {0: losses.squared, 2: losses.logistic}.get(classes, losses.softmax)
    checks.instance("loss", loss, Loss, "Pass one from pt.losses, such as pt.losses.huber(1.0).")
    fits = {"identity": not classes, "log": not classes, "softmax": classes > 0}
    if not fits.get(loss.link, classes == 2):
        raise ValueError(
            f"{loss!r}, with its {loss.link} link, doesn't fit {data!r}. "
            "Leave loss= out for the default, or make the data for the loss's task."
        )
    return loss


def _targets(model: Ensemble, data: Dataset) -> Array:
    """The targets as the model's link wants them."""
    if model.classes is None:
        y = data.targets
        if model.link == "log" and (y < 0).any():
            row = int((y < 0).any(axis=1).argmax())
            raise ValueError(
                f"y is {y[row].min()} in row {row}, but a log link predicts counts and "
                "rates. Pass targets that are not negative, or use another loss."
            )
    else:
        position = class_positions(model.classes, data)
        if position.max() == len(model.classes):
            label = data.y[position.argmax()]
            raise ValueError(
                f"Row {position.argmax()} has class {label!r}, which the model lacks. "
                "Drop such rows, or train with every class."
            )
        y = np.eye(len(model.classes))[position, (0 if model.link == "softmax" else 1) :]
    if model.baseline and len(model.baseline) != y.shape[1]:
        raise ValueError(
            f"{model!r} has {len(model.baseline)} outputs, but the data has {y.shape[1]}. "
            "Pass data with the model's targets."
        )
    return y


def _baseline(data: Dataset, loss: Loss) -> Ensemble:
    empty, live = (
        Ensemble(data.features, data.classes, (), (), "sum", link=loss.link),
        data.weights > 0,
    )
    return attrs.evolve(
        empty, baseline=best_constant(loss, _targets(empty, data)[live], data.weights[live])
    )


def _resumed(start: Ensemble, data: Dataset, loss: Loss) -> Ensemble:
    checks.instance("start", start, Ensemble, "Pass a model from pt.gradient_boost.")
    check_task(start, data)
    if (start.how, start.link) != ("sum", loss.link):
        raise ValueError(
            f"start is a {start.how} with the {start.link} link, but {loss!r} needs a sum with "
            f"the {loss.link} link. Pass a model from pt.gradient_boost, and its loss=."
        )
    return attrs.evolve(start, features=shared_features([start], data.features))


def _without_baseline(model: Ensemble, data: Dataset) -> Array:
    """The members' sum, added up as prediction does, so that going on equals not stopping."""
    bare = attrs.evolve(model, baseline=[0.0] * len(model.baseline))
    return raw_outputs(bare, Query(data, model.features))


def _line_search(tree: Tree, leaves: Array, loss: Loss, residuals: Array, weights: Array) -> Tree:
    """Give each leaf the best constant for its residuals, and each branch its leaves' mean."""
    live = np.flatnonzero(weights)
    rows = live[np.argsort(leaves[live], kind="stable")]
    table, value = tree.table, np.zeros(tree.n_nodes)
    nodes = np.flatnonzero(table.kind == LEAF)
    for node, own in zip(nodes, np.split(rows, table.rows[nodes].cumsum()[:-1]), strict=True):
        value[node] = best_constant(loss, residuals[own], weights[own])[0]
    before = np.r_[0, (value * table.weight).cumsum()]
    pooled = (before[subtree_ends(table.kind)] - before[:-1]) / table.weight
    value = np.where(table.kind == LEAF, value, pooled)
    return attrs.evolve(tree, table=attrs.evolve(table, value=value[:, None]))


def _held_loss(loss: Loss, validation: Dataset) -> Callable[[Ensemble], float]:
    """The loss of each model in turn, which differs from the one before by its last member."""
    state: dict[str, Any] = {}

    def held_loss(model: Ensemble) -> float:
        if not state:
            query = Query(check_task(model, validation), model.features)
            state.update(
                query=query, y=_targets(model, validation), scores=raw_outputs(model, query)
            )
        else:
            state["scores"] = state["scores"] + model.weights[-1] * outputs(
                model[-1], state["query"]
            )
        each = evaluate(loss, "value", state["y"], state["scores"]).sum(axis=1)
        return float(np.average(each, weights=validation.weights))

    return held_loss
