"""Charts, with the ``plot`` extra. Each function returns a new matplotlib figure."""

from typing import TYPE_CHECKING, Any

import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset
from puretree.ensembles.variance import BiasVariance, variance_of_mean
from puretree.export.captions import shortened
from puretree.export.palette import GREY, HUES
from puretree.inspection.importance import Importances
from puretree.inspection.wording import plain
from puretree.pruning import complexity
from puretree.records.ensemble import Ensemble, Model
from puretree.records.tree import Tree
from puretree.scoring import Metric, score
from puretree.values import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["importances", "pruning_path", "score_by_size", "variance_curve"]

_ORANGE, _BLUE = HUES[:2]
_POINTS = 50  # on a curve that costs a prediction for each


def _axes(xlabel: str, ylabel: str = "", height: float = 4.0) -> Any:
    figures = checks.optional("matplotlib.figure", "plot")
    axes = figures.Figure(figsize=(6.4, height), layout="constrained").subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=GREY, alpha=0.25)
    return axes


def _figure(axes: Any) -> "Figure":
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False)
    figure: Figure = axes.figure
    return figure


def _some(count: int) -> Array:
    """Numbers from 1 to ``count``: all of them, or the first few and then ever fewer."""
    if count <= _POINTS:
        return np.arange(1, count + 1)
    return np.unique(np.geomspace(1, count, _POINTS).round().astype(int))


def _score_name(model: Model, metric: Metric | None) -> str:
    return checks.name_of(metric) if metric else "R²" if model.classes is None else "accuracy"


def pruning_path(
    tree: Tree, held: Dataset | None = None, *, metric: Metric | None = None
) -> "Figure":
    """The alpha that leaves each number of leaves; or, given data, each pruned tree's score."""
    alphas, leaves = np.transpose(complexity.pruning_path(tree)[::-1])
    axes = _axes("leaves", "alpha" if held is None else _score_name(tree, metric))
    if held is None:
        axes.plot(leaves, alphas, "o-", color=_BLUE, markersize=4, drawstyle="steps-post")
    else:
        alphas, leaves = alphas[_some(len(alphas)) - 1], leaves[_some(len(leaves)) - 1]
        scores = [score(complexity.prune_at(tree, a), held, metric=metric) for a in alphas]
        best = int(np.argmax(scores))
        alpha = alphas[best] * 1.0005  # never shown rounded down, which would give a larger tree
        label = f"highest: {leaves[best]:.0f} leaves, at alpha {alpha:.4g}"
        axes.plot(leaves, scores, "o-", color=_BLUE, markersize=4)
        axes.plot(leaves[best], scores[best], "D", color=_ORANGE, label=label)
    if leaves[-1] > _POINTS:
        axes.set_xscale("log")
    return _figure(axes)


def score_by_size(model: Ensemble, held: Dataset, *, metric: Metric | None = None) -> "Figure":
    """The score of the ensemble's first members, against how many they are."""
    checks.instance("model", model, Ensemble, "Pass a forest or a boosted model.")
    sizes = [size for size in _some(len(model)) if any(model.weights[:size])]
    scores = [score(model[:size], held, metric=metric) for size in sizes]
    axes = _axes("members", _score_name(model, metric))
    axes.plot(sizes, scores, "o-", color=_BLUE, markersize=3)
    return _figure(axes)


def variance_curve(measured: BiasVariance) -> "Figure":
    """The variance of a mean against its size: the formula, its floor, and what was observed."""
    checks.instance("measured", measured, BiasVariance, "Pass what pt.bias_variance returns.")
    s2, rho = measured.variance, measured.correlation
    sizes = range(1, max(measured.sizes, default=1) + 1)
    axes = _axes("members", "variance of the mean")
    axes.plot(sizes, [variance_of_mean(s2, rho, m) for m in sizes], color=_BLUE, label="formula")
    axes.plot(measured.sizes, measured.observed, "o", color=_ORANGE, label="observed")
    axes.axhline(rho * s2, color=GREY, linestyle="--", label=f"floor, at correlation {rho:.2f}")
    axes.set_ylim(bottom=0)
    axes.locator_params(axis="x", integer=True)
    return _figure(axes)


def importances(found: Importances, *, top: int = 20) -> "Figure":
    """Bars for the ``top`` columns, with their standard errors if they have any."""
    remedy = "Pass what pt.gain_importance or pt.permutation_importance returns."
    checks.instance("found", found, Importances, remedy)
    count = min(checks.whole("top", top, 1), len(found))
    rest = f" (the top {count} of {len(found)} columns)" if count < len(found) else ""
    axes = _axes(f"importance{rest}", height=0.9 + 0.3 * count)
    errors = found.errors and found.errors[:count]
    axes.barh(range(count), found.means[:count], xerr=errors, color=_BLUE, ecolor=_ORANGE)
    names = [shortened(plain(name)) for name in found.features[:count]]
    axes.set_yticks(range(count), names, parse_math=False)
    axes.grid(visible=False, axis="y")
    axes.invert_yaxis()
    return _figure(axes)
