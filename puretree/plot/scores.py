"""Charts of how a model's score or variance follows its size."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset
from puretree.ensembles.variance import BiasVariance, variance_of_mean
from puretree.evaluation.scores import score, staged_scores
from puretree.export.drawing.palette import GREY
from puretree.inspection.wording import counted
from puretree.plot.canvas import (
    BLUE,
    ORANGE,
    chart,
    legend,
    literal,
)
from puretree.pruning import complexity
from puretree.records.ensemble import Ensemble
from puretree.records.tree import Tree
from puretree.scoring import (
    MetricLike,
    metric_for,
)
from puretree.values import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_POINTS = 50  # on a curve that costs a prediction for each


def pruning_path(
    tree: Tree,
    held: Dataset | None = None,
    *,
    train: Dataset | None = None,
    metric: MetricLike = None,
) -> "Figure":
    """The alpha that leaves each number of leaves; or, given data, each pruned tree's score.

    ``train`` adds a curve of the scores on the training rows. The best tree is chosen on ``held``.
    """
    alphas, leaves = np.transpose(complexity.pruning_path(tree)[::-1])
    if held is None:
        if train is not None:
            raise ValueError(
                "train= adds a curve to that of the held-out rows, but there are none. "
                "Pass them too, as in pruning_path(tree, held, train=train)."
            )
        figure, axes = chart("leaves", "alpha")
        axes.plot(leaves, alphas, "o-", color=BLUE, markersize=4, drawstyle="steps-post")
    else:
        metric = metric_for(tree, held, metric)
        tried = _thinned_range(len(alphas)) - 1
        alphas = alphas[tried]
        leaves = leaves[tried]
        pruned = [complexity.prune_at(tree, alpha) for alpha in alphas]
        scores = [score(each, held, metric=metric) for each in pruned]
        best = np.argmax(scores) if metric.higher_is_better else np.argmin(scores)
        alpha = alphas[best] * 1.0005  # never shown rounded down, which would give a larger tree
        size = counted(int(leaves[best]), "leaf", "leaves")
        figure, axes = chart("leaves", literal(metric.name))
        _score_curve(axes, leaves, scores, BLUE, "" if train is None else "held out")
        if train is not None:
            on_train = [score(each, train, metric=metric) for each in pruned]
            _score_curve(axes, leaves, on_train, GREY, "training")
        _mark(axes, leaves[best], scores[best], f"best: {size}, at alpha {alpha:.4g}")
        legend(figure, axes)
    if leaves[-1] > _POINTS:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
    else:
        axes.locator_params(axis="x", integer=True)
    return figure


def score_by_size(
    model: Ensemble, held: Dataset, *, train: Dataset | None = None, metric: MetricLike = None
) -> "Figure":
    """What ``pt.staged_scores`` gives: the score of the first members, against their number.

    ``train`` adds a curve of the scores on the training rows. The best size is chosen on ``held``.
    """
    metric = metric_for(model, held, metric)
    scores = staged_scores(model, held, metric)
    sizes = np.arange(1, len(scores) + 1)
    figure, axes = chart("members", literal(metric.name))
    _score_curve(axes, sizes, scores, BLUE, "" if train is None else "held out")
    if train is not None:
        _score_curve(axes, sizes, staged_scores(model, train, metric), GREY, "training")
    axes.locator_params(axis="x", integer=True)
    if len(scores):
        best = int(np.nanargmax(scores if metric.higher_is_better else -scores))
        _mark(axes, best + 1, scores[best], f"best: {counted(best + 1, 'member')}")
    legend(figure, axes)
    return figure


def variance_curve(measured: BiasVariance) -> "Figure":
    """The variance of a mean against its size: the formula, its floor, and what was observed."""
    checks.instance("measured", measured, BiasVariance, "Pass what pt.bias_variance returns.")
    s2 = measured.variance
    rho = measured.correlation
    sizes = range(1, max(measured.sizes, default=1) + 1)
    figure, axes = chart("members", "variance of the mean")
    axes.plot(sizes, [variance_of_mean(s2, rho, m) for m in sizes], color=BLUE, label="formula")
    axes.plot(measured.sizes, measured.observed, "o", color=ORANGE, label="observed")
    axes.axhline(rho * s2, color=GREY, linestyle="--", label=f"floor, at correlation {rho:.2f}")
    axes.set_ylim(bottom=0)
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False)
    return figure


def _score_curve(
    axes: "Axes", sizes: Array, scores: Array | Sequence[float], colour: str, name: str
) -> None:
    style = "o-" if len(sizes) <= _POINTS else "-"
    axes.plot(sizes, scores, style, color=colour, markersize=4, label=name)


def _mark(axes: "Axes", x: float, y: float, meaning: str) -> None:
    axes.plot(x, y, "D", color=ORANGE, label=meaning, zorder=3)


def _thinned_range(count: int) -> Array:
    """Numbers from 1 to ``count``: all of them, or the first few and then ever fewer."""
    if count <= _POINTS:
        return np.arange(1, count + 1)
    return np.unique(np.geomspace(1, count, _POINTS).round().astype(int))
