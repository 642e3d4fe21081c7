"""How much each column matters to a model."""

from collections.abc import Iterable, Iterator, Mapping

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset
from puretree.data.rows import take
from puretree.ensembles.bagging import check_bag, left_out
from puretree.ensembles.samplers import Sampler, as_sampler, bootstrap
from puretree.inspection.wording import plain
from puretree.prediction.outputs import aligned
from puretree.prediction.predict import as_model
from puretree.prediction.query import Query
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.tree import Tree
from puretree.scoring import Metric, check_task, score_outputs
from puretree.values import Array


@attrs.frozen(eq=False)
class Importances(Mapping[str, float]):
    """A read-only mapping from each column to its importance, the greatest first.

    ``errors`` are standard errors in the same order, where several trials were averaged.
    """

    features: tuple[str, ...]
    means: tuple[float, ...]
    errors: tuple[float, ...] | None = None

    def __getitem__(self, name: str) -> float:
        if name not in self.features:
            raise KeyError(name)
        return self.means[self.features.index(name)]

    def __hash__(self) -> int:
        return hash(frozenset(zip(self.features, self.means, strict=True)))

    def __iter__(self) -> Iterator[str]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    def __str__(self) -> str:
        names = [plain(name) for name in self.features]
        width = max(map(len, names), default=0)
        errors = [f" +- {error:.4f}" for error in self.errors or ()] or [""] * len(names)
        lines = zip(names, self.means, errors, strict=True)
        return "\n".join(f"{name:{width}}  {mean:7.4f}{error}" for name, mean, error in lines)


def _ranked(model: Model, means: Array, errors: Array | None = None) -> Importances:
    order = np.argsort(-means, kind="stable")
    return Importances(
        tuple(model.features[j].name for j in order),
        tuple(means[order].tolist()),
        None if errors is None else tuple(errors[order].tolist()),
    )


def gain_importance(model: Model) -> Importances:
    """Each column's share of the gain that the model's splits made in training.

    It costs nothing, but it flatters columns with many values, which can fit noise.

    >>> from puretree import grow, regression
    >>> data = regression({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]}, [0, 1, 2, 3])
    >>> dict(gain_importance(grow(data)))
    {'b': 0.8, 'a': 0.2}
    """
    place = {feature.name: j for j, feature in enumerate(as_model(model).features)}
    return _ranked(model, _shares(_gains(model, place)))


def _shares(gains: Array) -> Array:
    shares: Array = gains / (gains.sum() or 1)
    return shares


def _gains(model: Member, place: dict[str, int]) -> Array:
    """Members of a sum count by their gains, and those of a mean or a vote by their shares."""
    total = np.zeros(len(place))
    if isinstance(model, Tree):
        table, columns = model.table, np.array([place[f.name] for f in model.features])
        np.add.at(
            total, columns[table.feature], table.gain * (table.weight / (table.weight[0] or 1))
        )
        return total
    if not isinstance(model, Ensemble) or model.how == "stack":
        raise ValueError(
            f"{model!r:.80} is not made of trees that add up, so it has no gains by column. "
            "Use pt.permutation_importance."
        )
    for member, weight in zip(model.members, model.weights, strict=True):
        gains = _gains(member, place)
        total += weight * (gains if model.how in ("sum", "join") else _shares(gains))
    return total


def permutation_importance(
    model: Model,
    data: Dataset,
    *,
    out_of_bag: bool = False,
    repeats: int | None = None,
    metric: Metric | None = None,
    sampler: Sampler = bootstrap,
    seed: int = 0,
    progress: checks.Progress = None,
) -> Importances:
    """How far the score falls when each column is shuffled, averaged over ``repeats`` (5) trials.

    ``data`` is held out. Or, with ``out_of_bag``, it is the training data of a bag, and each member
    is tried (once) on the rows that its ``sampler`` left out. ``metric`` is that of ``score``.
    """
    check_task(model, data)
    sampler, seed = as_sampler(sampler), checks.whole("seed", seed, 0)
    bagged = checks.one_of("out_of_bag", out_of_bag, (False, True))
    repeats = (1 if bagged else 5) if repeats is None else checks.whole("repeats", repeats, 1)

    def falls(member: Member, rows: Array, trials: Iterable[int], i: int) -> list[Array]:
        held = take(data, rows)
        return [_falls(model, member, held, metric, seeds.derive(seed, i, r)) for r in trials]

    live = data.weights > 0
    if not bagged:
        trials = falls(model, live, checks.watched(range(repeats), progress), 0)
        return _averaged(model, trials, [1.0] * repeats)
    bag: Ensemble = model  # type: ignore[assignment]
    check_bag(bag, data)
    trials, weights = [], []
    for i in checks.watched(range(len(bag)), progress):
        rows = left_out(bag, data, sampler, i) & live
        if rows.sum() > 1 and bag.weights[i]:
            trials.append(np.mean(falls(bag[i], rows, range(repeats), i), axis=0))
            weights.append(bag.weights[i])
    if not trials:
        raise ValueError(
            f"None of the {len(bag)} members left out two rows to shuffle. "
            "Use a sampler that leaves rows out, or pass held-out data."
        )
    return _averaged(model, trials, weights)


def _falls(model: Model, member: Member, data: Dataset, metric: Metric | None, seed: int) -> Array:
    """The member's loss of score for each of the model's columns."""

    def scored(rows: Dataset) -> float:
        values = aligned(member, model.classes, Query(rows, model.features))
        return score_outputs(model.classes, values, data, metric)

    before, order = scored(data), seeds.permutation(seed, len(data))
    place, falls = {feature.name: j for j, feature in enumerate(data.features)}, []
    for i, feature in enumerate(model.features):
        codes, j = data.columns.codes.copy(), place.get(feature.name, i)  # nameless: by position
        codes[j] = codes[j, order]
        columns = attrs.evolve(data.columns, codes=codes)
        falls.append(before - scored(attrs.evolve(data, columns=columns)))
    return np.array(falls)


def _averaged(model: Model, trials: list[Array], weights: list[float]) -> Importances:
    if not model.features:
        raise ValueError(f"{model!r} names no columns to shuffle. Combine it with a tree.")
    means = np.average(trials, axis=0, weights=weights)
    variance = np.average((trials - means) ** 2, axis=0, weights=weights)
    return _ranked(model, means, np.sqrt(variance / (len(trials) - 1)) if trials[1:] else None)
