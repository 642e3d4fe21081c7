"""Gradient boosting: a loss gives gradients and Hessians, and the one grower fits Newton steps."""

import inspect
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from puretree import checks, seeds, trampoline
from puretree.criteria.choice import as_criterion
from puretree.data.binning import binned
from puretree.data.dataset import Dataset, as_dataset
from puretree.ensembles import samplers
from puretree.ensembles.first_round import first_model, loss_for, targets_for, without_baseline
from puretree.ensembles.stopping import last_or_best
from puretree.growth import StepGrower
from puretree.interrupts import stop_if_called_off
from puretree.losses.loss import Loss, best_constant, evaluate, usual_leaf_rows
from puretree.losses.newton_targets import derivatives, step_criteria
from puretree.prediction.outputs import INVERSE_LINKS, outputs, raw_outputs
from puretree.prediction.query import Query
from puretree.records.edit import with_root
from puretree.records.ensemble import Ensemble, Member
from puretree.records.nodes import Branch, Leaf, Node
from puretree.records.tree import Tree
from puretree.scoring import MetricLike, as_metric, check_task, score_outputs
from puretree.splitting.limits import DEFAULTS
from puretree.splitting.monotone import Monotone, constrained, directions_of, is_constrained
from puretree.threads import Threads
from puretree.values import Array, changed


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
    loss = loss_for(loss, as_dataset(data), start)
    if validation is None and metric is not None:
        raise ValueError(
            f"metric={checks.name_of(metric)} chooses the number of rounds, but there is no data "
            "to measure it on. Pass validation= too; what the trees minimise is set by loss=."
        )
    models = gradient_rounds(data, rounds=rounds, loss=loss, start=start, **options)
    if validation is None:
        return last_or_best(models, rounds, None, patience, progress)
    before = first_model(data, loss, start)
    held_loss = _held_loss(before, as_dataset(validation, "validation"), loss, metric)
    return last_or_best(models, rounds, held_loss, patience, progress, start)


def gradient_rounds(
    data: Dataset,
    *,
    rounds: int | None = None,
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
    """The model after each round, lazily, and without end unless ``rounds`` is given.

    The loss defaults to that of ``start``, a model to go on from, or else to squared, logistic
    or softmax. Each tree sees a ``subsample`` of the rows, and each split ``max_features`` of the
    columns; further ``options`` are the limits of ``grow``. By default a leaf has at least 20
    rows (more for a far quantile) or a tenth of a smaller table, and ``min_hessian`` and ``l2``
    are set to suit the loss. ``workers`` are threads.
    """
    data = as_dataset(data)
    loss = loss_for(loss, data, start)
    rate = checks.real("learning_rate", learning_rate, 0, ends="()")
    share = checks.real("subsample", subsample, 0, 1, ends="(]")
    draw = samplers.drawing(samplers.subsample(share), data)
    checks.known_options("gradient_boost", options, _OPTIONS)
    directions = _directions(monotone, data, loss, start)
    seed, threads = checks.whole("seed", seed, 0), Threads(workers)
    model = first_model(data, loss, start)
    y = np.asfortranarray(targets_for(model, data))  # each output's column in one piece
    criteria = step_criteria(loss, y, data.weights, l2, min_hessian)
    if min_samples_leaf is None:
        min_samples_leaf = usual_leaf_rows(loss, int(np.count_nonzero(data.weights)))
    options |= {
        "max_leaf_nodes": max_leaf_nodes,
        "min_samples_leaf": min_samples_leaf,
        "min_samples_level": min_samples_level,
        "monotone": monotone,
    }
    data = data if data.bins or max_bins is None else binned(data, max_bins=max_bins)
    rounds = None if rounds is None else checks.whole("rounds", rounds, 1)
    growers = {  # outputs mostly share their criterion
        criterion: StepGrower(data, criterion, (rounds or 1) * len(criteria), threads, **options)
        for criterion in set(criteria)
    }
    draws_columns = options.get("max_features") is not None
    by_output = [growers[criterion] for criterion in criteria]

    def models(model: Ensemble) -> Iterator[Ensemble]:
        total = np.asfortranarray(without_baseline(model, data))
        baseline = np.array(model.baseline)
        for number in count((model.first_round or 0) + len(model)):
            stop_if_called_off()
            scores, weights, trees = total + baseline, data.weights, []
            if subsample < 1:
                weights = weights * draw(seeds.derive(seed, number))
            gradient, hessian = derivatives(loss, y, scores, weights, threads)
            for k, grower in enumerate(by_output):
                own_seed = seeds.derive(seed, number, k) if draws_columns else 0
                tree, leaves = grower.step(gradient[:, k], hessian[:, k], weights, own_seed)
                if loss.line_search:
                    residuals = y[:, [k]] - scores[:, [k]]
                    tree = _line_search(tree, leaves, loss, residuals, weights, directions)
                total[:, k] += (rate * tree.table.value[:, 0]).take(leaves)
                trees.append(tree)
            model = _extended(model, trees, rate)
            yield model

    return islice(models(model), rounds)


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
    return changed(model, members=(*model.members, member), weights=(*model.weights, rate))


def _directions(
    monotone: Monotone, data: Dataset, loss: Loss, start: Ensemble | None
) -> dict[str, int]:
    """The constraints, if the model has one score for them to act on and keeps them so far."""
    directions = directions_of(monotone, data, as_criterion(None, data.classes is not None))
    if directions and loss.link == "softmax":
        raise ValueError(
            f"monotone needs one score, but {loss!r} has one for each class. "
            "With two classes, use pt.losses.logistic, which is the default."
        )
    if directions and start and not all(is_constrained(m, directions) for m in start.members):
        raise ValueError(
            f"start was not grown under monotone={directions}, and further rounds can't undo "
            "that. Pass the constraints that it had, or fit afresh without start=."
        )
    return directions


def _line_search(
    tree: Tree,
    leaves: Array,
    loss: Loss,
    residuals: Array,
    weights: Array,
    directions: dict[str, int],
) -> Tree:
    """Give each leaf the best constant for its residuals, and each branch its leaves' mean."""
    live = np.flatnonzero(weights)
    by_leaf = live[np.argsort(leaves[live].astype(np.min_scalar_type(tree.n_nodes)), kind="stable")]

    def searched(node: Node, rows: Array) -> trampoline.Recursion[Node]:
        if isinstance(node, Leaf):
            best = best_constant(loss, residuals[rows], weights[rows])[0]
            return Leaf(best, node.rows, node.weight)
        left = yield searched(node.left, rows[: node.left.rows])
        right = yield searched(node.right, rows[node.left.rows :])
        mean = (left.value * left.weight + right.value * right.weight) / node.weight
        return Branch(node.split, left, right, mean, node.rows, node.weight, node.gain)

    root = trampoline.run(searched(tree.root, by_leaf))
    return with_root(tree, trampoline.run(constrained(root, directions)) if directions else root)


def _held_loss(
    before: Ensemble, validation: Dataset, loss: Loss, metric: MetricLike
) -> Callable[[Ensemble], float]:
    """The loss on ``validation`` of ``before`` and of each longer model in turn.

    It keeps their scores, so that each call predicts with the new members alone.
    """
    query = Query(check_task(before, validation), before.features)
    y, scores, added = targets_for(before, validation), raw_outputs(before, query), len(before)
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
