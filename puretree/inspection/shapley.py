"""Shapley values of a model, as the sum of those of its trees."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np

from puretree import checks
from puretree.inspection.importance import Ranking
from puretree.inspection.rules import as_rows
from puretree.inspection.treeshap import Shares, tree_shap
from puretree.inspection.wording import output_position, plain, quantity, quoted, rounded, signed
from puretree.prediction.predict import as_model, query_for
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.schema import Feature, Label, from_number
from puretree.records.tree import Tree
from puretree.values import Array, Value, floats

_SCALE_OF_LINK = {
    "identity": "prediction",
    "log": "log-prediction",
    "logit": "log-odds",
    "half_logit": "half log-odds",
    "softmax": "score",
}


@attrs.frozen(eq=False)
class Reasons(Ranking):
    """A read-only mapping from each column to its part in one row's answer, the largest first.

    The parts lead from ``baseline`` to ``total``. ``facts`` say what the row has in each column.
    """

    features: tuple[str, ...]
    parts: tuple[float, ...]
    facts: tuple[str, ...]
    baseline: float
    quantity: str

    @property
    def total(self) -> float:
        return self.baseline + sum(self.parts)

    @cached_property
    def _numbers(self) -> dict[str, float]:
        return dict(zip(self.features, self.parts, strict=True))

    def __str__(self) -> str:
        title = f"{self.quantity}: {rounded(self.total)}, from a mean of {rounded(self.baseline)}"
        numbers = [signed(part) for part in self.parts]
        width = max(map(len, numbers), default=0)
        lines = zip(numbers, self.facts, strict=True)
        return "\n".join([title, *(f"{number:{width}}  {fact}" for number, fact in lines)])


@attrs.frozen(eq=False, repr=False)
class ShapValues(Value):
    """``baseline + values.sum(axis=1)`` is the model's answer for each row, on this ``scale``.

    ``values`` is rows by ``features``, and then by ``classes`` or outputs if it explains several.
    If it explains one of them, that is ``label``.
    """

    values: Array = attrs.field(converter=floats)
    baseline: float | tuple[float, ...]
    features: tuple[str, ...]
    classes: tuple[Label, ...] | None
    label: Label | None = None
    scale: str = "prediction"
    used: tuple[Feature, ...] = ()  # the columns that the model splits on
    cells: Array = attrs.field(default=(), converter=floats)  # rows by those, as trees read them

    @property
    def quantity(self) -> str:
        """What the values are parts of, such as ``"log-odds of 'bad'"``."""
        return quantity(self.scale, self.classes, self.label)

    def of(self, label: Label) -> "ShapValues":
        """The values for one class, or for the output at one position."""
        if isinstance(self.baseline, tuple):
            k = output_position(self.classes, len(self.baseline), label)
            label = k if self.classes is None else self.classes[k]
            values, baseline = self.values[:, :, k], self.baseline[k]
            return attrs.evolve(self, values=values, baseline=baseline, label=label)
        if label == self.label:
            return self
        k = output_position(self.classes, 1, label)
        if not (self.classes and self.scale.endswith("log-odds")):
            raise ValueError(
                f"These values explain the {self.quantity} alone. "
                f"Call pt.shap_values with label={label!r}, or with none."
            )
        # The log-odds of the other class.
        return attrs.evolve(
            self, values=-self.values, baseline=-self.baseline, label=self.classes[k]
        )

    def ranked(self, row: int | None = None, *, label: Label | None = None) -> Reasons:
        """The columns of the row at position ``row``, by the size of their parts.

        Without a ``label`` it explains the second of two classes, or the likeliest of more.
        """
        rows = len(self.values)
        if not rows or (row is None and rows > 1):
            raise ValueError(f"These values are for {rows} rows. Pass the position of one as row=.")
        row = checks.whole("row", 0 if row is None else row, -rows, rows - 1)
        if label is None and self.values.ndim == 3:
            label = self._usual_label(row)
        one = self if label is None else self.of(label)
        assert isinstance(one.baseline, float)
        order = np.argsort(-np.abs(one.values[row]), kind="stable")
        names = tuple(self.features[j] for j in order)
        cells = zip(self.used, self.cells[row].tolist(), strict=True)
        facts = {feature.name: _fact(feature, cell) for feature, cell in cells}
        return Reasons(
            features=names,
            parts=tuple(one.values[row, order].tolist()),
            facts=tuple(facts.get(name, f"{plain(name)} is not used") for name in names),
            baseline=one.baseline,
            quantity=one.quantity,
        )

    def _usual_label(self, row: int) -> Label:
        if self.classes is None:
            raise ValueError("The model has several outputs. Pass the position of one as label=.")
        if len(self.classes) == 2:
            return self.classes[1]
        return self.classes[np.argmax(self.values[row].sum(axis=0) + self.baseline)]

    def __repr__(self) -> str:
        each = (
            "" if self.values.ndim == 2 else " of each " + ("class" if self.classes else "output")
        )
        return f"ShapValues({self.quantity}{each}, shape {self.values.shape})"


def _fact(feature: Feature, cell: float) -> str:
    name = plain(feature.name)
    if np.isnan(cell):
        return f"{name} is missing"
    if feature.kind == "number":
        return f"{name} = {rounded(cell, 6)}"
    if feature.kind != "category":
        return f"{name} = {plain(from_number(cell, feature.kind))}"
    if cell < len(feature.levels):
        return f"{name} = {quoted(feature.levels[int(cell)])}"
    return f"{name} is a new level"


def shap_values(
    model: Model, X: Any, *, label: Label | None = None, progress: checks.Progress = None
) -> ShapValues:
    """Each column's exact part in each row's probabilities or value; in a sum, its raw score.

    ``X`` is a table, a data set or one row, and ``label`` chooses one class to explain. A column
    that is left out is averaged over by following both sides of its splits, in proportion to their
    training weight: this is path-dependent TreeSHAP.

    >>> from puretree import grow, regression
    >>> tree = grow(regression([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 4, 5]))
    >>> print(shap_values(tree, [1, 0]).ranked())
    prediction: 4, from a mean of 2.5
    +2    x0 = 1
    -0.5  x1 = 0
    """
    width = _width(as_model(model))
    terms = list(_terms(model, np.eye(width), outermost=True))
    if label is not None:
        output_position(model.classes, width, label)
    query = query_for(model, as_rows(X))
    place = {feature.name: j for j, feature in enumerate(model.features)}

    parts, baseline = np.zeros((width, len(place), len(query.matrix))), np.zeros(width)
    for i in checks.watched(range(len(terms)), progress):
        tree, values, spread = terms[i]
        if tree is None:
            baseline += values @ spread
            continue
        own = _shares(tree, values, query.matrix_for(tree.features))
        columns = [place[feature.name] for feature in tree.features]
        for source, target in zip(*np.nonzero(spread), strict=True):
            parts[target, columns] += spread[source, target] * own.parts[source]
        baseline += own.means @ spread

    used = tuple(feature for feature in model.features if feature.name in model.columns_used)
    is_sum = isinstance(model, Ensemble) and model.how == "sum"
    single = width == 1 and (model.classes is None or is_sum)
    found = ShapValues(
        values=parts[0].T if single else parts.T,
        baseline=float(baseline[0]) if single else tuple(baseline.tolist()),
        features=tuple(place),
        classes=model.classes,
        label=model.classes[-1] if single and model.classes else None,
        scale=_scale(model),
        used=used,
        cells=query.matrix[:, [place[feature.name] for feature in used]],
    )
    return found if label is None else found.of(label)


def _scale(model: Model) -> str:
    if isinstance(model, Ensemble) and model.how == "sum":
        return _SCALE_OF_LINK[model.link]
    if model.classes is None:
        return "prediction"
    return "score" if isinstance(model, Tree) and model.custom_value else "probability"


def _shares(tree: Tree, values: Array, matrix: Array) -> Shares:
    """``tree_shap``, sparing the work for the first class if it is what the others leave of 1."""
    if tree.classes is None or np.abs(values.sum(axis=1) - 1).max() > 1e-14:
        return tree_shap(tree, values, matrix)
    others = tree_shap(tree, values[:, 1:], matrix)
    return Shares(
        parts=np.insert(others.parts, 0, -others.parts.sum(axis=0), axis=0),
        means=np.insert(others.means, 0, 1 - others.means.sum()),
    )


class _Term(NamedTuple):
    """A tree's part in a model's answer, or with no tree a constant's."""

    tree: Tree | None
    values: Array  # of each node, or the constant
    spread: Array  # the weight of each of its outputs in each of the model's


def _terms(model: Member, spread: Array, *, outermost: bool = False) -> Iterator[_Term]:
    """The model as a weighted sum. Only the outermost sum's link can be left off."""
    if isinstance(model, Tree):
        yield _Term(model, model.table.value, spread)
        return
    if not isinstance(model, Ensemble) or model.how == "stack":
        raise _not_additive(model)
    if model.how == "sum":
        if model.link != "identity" and not outermost:
            raise _not_additive(model)
        yield _Term(None, np.array(model.baseline), spread)
    total = sum(model.weights) if model.how in ("mean", "vote") else 1
    for member, weight, slots in zip(model, model.weights, _slots(model), strict=True):
        own_spread = weight / total * spread[slots]
        if model.how != "vote":
            yield from _terms(member, own_spread)
        elif isinstance(member, Tree):
            votes = np.eye(member.outputs)[member.table.value.argmax(axis=1)]
            yield _Term(member, votes, own_spread)
        else:
            raise _not_additive(member)


def _slots(model: Ensemble) -> Iterator[slice | list[int]]:
    """Where each member's outputs stand among the ensemble's."""
    start = 0
    for member in model:
        own_classes = member.classes if isinstance(member, Tree | Ensemble) else None
        if model.how == "join":
            yield slice(start, start + _width(member))
            start += _width(member)
        elif model.classes and own_classes:
            yield [model.classes.index(label) for label in own_classes]
        else:
            yield slice(None)


def _width(model: Member) -> int:
    """How many numbers the model gives for a row, before any link."""
    if isinstance(model, Ensemble) and model.how == "sum":
        return len(model.baseline)
    if not isinstance(model, Tree | Ensemble) or model.outputs is None:
        raise _not_additive(model)
    return model.outputs


def _not_additive(model: Member) -> ValueError:
    return ValueError(
        f"{model!r:.80} doesn't enter the model as a weighted sum of trees, so exact Shapley "
        "values are out of reach. Explain the members singly, or use pt.permutation_importance."
    )
