"""How much each column matters to a model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import cast

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset, take
from puretree.ensembles.bagging import rows_left_out
from puretree.ensembles.samplers import Sampler, as_sampler, bootstrap
from puretree.inspection.dependence import Probe
from puretree.inspection.wording import plain
from puretree.metrics import Metric
from puretree.prediction.flat import flatten
from puretree.prediction.predict import as_model
from puretree.records.derived import reported_as, reported_features
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.schema import Feature
from puretree.records.tree import Tree
from puretree.scoring import MetricLike, metric_for, score_outputs
from puretree.values import Array


class Ranking(Mapping[str, float]):
    """The base of records that read as a mapping from columns to numbers."""

    __slots__ = ()

    @property
    def _numbers(self) -> dict[str, float]:
        raise NotImplementedError

    def __getitem__(self, name: str) -> float:
        return self._numbers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))


@attrs.frozen(eq=False)
class Importances(Ranking):
    """A read-only mapping from each column to its importance, the greatest first.

    ``errors`` are standard errors in the same order, where several trials were averaged.
    """

    features: tuple[str, ...]
    means: tuple[float, ...]
    errors: tuple[float, ...] | None = None
    quantity: str = "importance"  # what the numbers measure

    @cached_property
    def _numbers(self) -> dict[str, float]:
        return dict(zip(self.features, self.means, strict=True))

    def __str__(self) -> str:
        names = [plain(name) for name in self.features]
        numbers = [f"{mean:7.4f}" for mean in self.means]
        left = max(map(len, names), default=0)
        right = max(map(len, numbers), default=0)
        lines = [f"{name:{left}}  {x:>{right}}" for name, x in zip(names, numbers, strict=True)]
        if self.errors is not None:
            lines = [f"{line} +- {e:.4f}" for line, e in zip(lines, self.errors, strict=True)]
        return "\n".join(lines)


def _ranked(
    features: Sequence[Feature], quantity: str, means: Array, errors: Array | None = None
) -> Importances:
    order = np.argsort(-means, kind="stable")
    return Importances(
        features=tuple(features[j].name for j in order),
        means=tuple(means[order].tolist()),
        errors=None if errors is None else tuple(errors[order].tolist()),
        quantity=quantity,
    )


def gain_importance(model: Model) -> Importances:
    """Each column's share of the gain that the model's splits made in training.

    It costs nothing, but it flatters columns with many values, which can fit noise. A derived
    column counts towards its source if it has only one, and is otherwise listed itself.

    >>> from puretree import grow, regression
    >>> data = regression({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]}, [0, 1, 2, 3])
    >>> dict(gain_importance(grow(data)))
    {'b': 0.8, 'a': 0.2}
    """
    shares = _shares(_gains(as_model(model)))
    features = reported_features(model.all_features)
    in_order = [shares.get(feature.name, 0.0) for feature in features]
    return _ranked(features, "share of the gain", np.array(in_order))


def _shares(gains: Mapping[str, float]) -> dict[str, float]:
    total = sum(gains.values()) or 1
    return {name: gain / total for name, gain in gains.items()}


def _gains(model: Model) -> Mapping[str, float]:
    """Members of a sum count by their gains, and those of a mean or a vote by their shares."""
    total = defaultdict[str, float](float)
    if isinstance(model, Tree):
        table = model.table  # a forest has too many nodes to make records of
        measured = np.where(np.isnan(table.gain), 0, table.gain)  # a hand-written split has no gain
        by_column = np.bincount(table.feature, measured * (table.weight / (table.weight[0] or 1)))
        for j in np.flatnonzero(by_column).tolist():
            total[reported_as(model.all_features[j])] += by_column.item(j)
        return total
    flat = flatten(model)
    for term in flat.terms:
        if flat.final is not None or not isinstance(term.member, Tree | Ensemble):
            raise ValueError(
                f"{model!r:.80} is not made of trees that add up, so it has no gains by column. "
                "Use pt.permutation_importance."
            )
        gains = _gains(term.member) if flat.divisor is None else _shares(_gains(term.member))
        for name, gain in gains.items():
            total[name] += term.weight * gain
    return total


def permutation_importance(
    model: Model,
    data: Dataset,
    *,
    out_of_bag: bool = False,
    repeats: int | None = None,
    metric: MetricLike = None,
    sampler: Sampler = bootstrap,
    seed: int = 0,
    progress: checks.Progress = None,
) -> Importances:
    """How much worse the score gets when each column is shuffled, over ``repeats`` (5) trials.

    ``data`` is held out. Or, with ``out_of_bag``, it is the training data of a bag, and each member
    is tried (once) on the rows that its ``sampler`` left out. ``metric`` is that of ``score``.
    """
    metric = metric_for(model, data, metric)
    if not model.features:
        raise ValueError(f"{model!r} names no columns to shuffle. Combine it with a tree.")
    sampler = as_sampler(sampler)
    seed = checks.whole("seed", seed, 0)
    checks.one_of("out_of_bag", out_of_bag, (False, True))
    if repeats is None:
        repeats = 1 if out_of_bag else 5
    repeats = checks.whole("repeats", repeats, 1)
    has_weight = data.weights > 0

    if not out_of_bag:
        shuffles = (seeds.derive(seed, 0, r) for r in checks.watched(range(repeats), progress))
        trials = _score_drops(model, model, take(data, has_weight), metric, shuffles)
        return _averaged(model, metric, trials, [1.0] * repeats)

    model = cast(Ensemble, model)
    left_out_of = rows_left_out(model, data, sampler)
    trials = []
    weights = []
    for i in checks.watched(range(len(model)), progress):
        rows = left_out_of(i) & has_weight
        if rows.sum() > 1 and model.weights[i]:
            shuffles = (seeds.derive(seed, i, r) for r in range(repeats))
            drops = _score_drops(model, model[i], take(data, rows), metric, shuffles)
            trials.append(np.mean(drops, axis=0))
            weights.append(model.weights[i])
    if not trials:
        raise ValueError(
            f"None of the {len(model)} members left out two rows to shuffle. "
            "Use a sampler that leaves rows out, or pass held-out data."
        )
    return _averaged(model, metric, trials, weights)


def _score_drops(
    model: Model, member: Member, data: Dataset, metric: Metric, shuffles: Iterable[int]
) -> list[Array]:
    """For the shuffle from each seed, how much worse each of the model's columns makes a member."""

    def signed_score(outputs: Array) -> float:
        score = score_outputs(model.classes, outputs, data, metric)
        if not np.isfinite(score):
            raise ValueError(
                f"The metric {metric.name} is {score} on these rows, or on a shuffle of them, so "
                "its changes can't be measured. Use a metric that stays finite."
            )
        return score if metric.higher_is_better else -score

    probe = Probe(model, member, data, model.all_features, model.columns_used)
    read = member.columns_used if isinstance(member, Tree | Ensemble) else model.columns_used
    used = [j for j, feature in enumerate(model.features) if feature.name in read]
    before = signed_score(probe.unchanged())
    trials = []
    for seed in shuffles:
        order = seeds.permutation(seed, len(data))
        drops = np.zeros(len(model.features))
        drops[used] = [before - signed_score(probe.shuffled(j, order)) for j in used]
        trials.append(drops)
    return trials


def _averaged(
    model: Model, metric: Metric, trials: list[Array], weights: list[float]
) -> Importances:
    """The trials' weighted means, with their standard errors if there are several."""
    quantity = f"{'fall' if metric.higher_is_better else 'rise'} in {metric.name} when shuffled"
    means = np.average(trials, axis=0, weights=weights)
    if len(trials) == 1:
        return _ranked(model.features, quantity, means)
    variance = np.average((trials - means) ** 2, axis=0, weights=weights)
    return _ranked(model.features, quantity, means, errors=np.sqrt(variance / (len(trials) - 1)))
