"""Shapley values of a model, as the sum of those of its trees."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from puretree import checks
from puretree.inspection.importance import Ranking
from puretree.inspection.rules import as_rows
from puretree.inspection.treeshap import Paths, paths_of, tree_shap
from puretree.inspection.wording import output_position, plain, quantity, quoted, rounded, signed
from puretree.prediction.flat import cached_per_model, flatten
from puretree.prediction.predict import as_model, query_for
from puretree.records.derived import reported_as, reported_features
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.schema import Feature, Label, from_number
from puretree.records.tree import Tree
from puretree.values import Array, Value, floats

_NODES_AT_ONCE = 2**13  # of small trees, which share the cost of NumPy's calls
_SCALE_OF_LINK = {
    "identity": "prediction",
    "log": "log-prediction",
    "logit": "log-odds",
    "half_logit": "half log-odds",
    "softmax": "score",
}


@attrs.frozen(eq=False)
class Reasons(Ranking):
    """A read-only mapping from each column to its Shapley value for one row, the largest first.

    Those values, ``parts``, lead from ``baseline`` to ``total``. ``facts`` say what the row has in
    each column.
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
    used: tuple[Feature, ...] = ()  # the columns that the model splits on or derives from
    cells: Array = attrs.field(default=(), converter=floats)  # rows by those, as trees read them

    @property
    def quantity(self) -> str:
        """What the values explain, such as ``"log-odds of 'bad'"``."""
        return quantity(self.scale, self.classes, self.label)

    def of(self, label: Label) -> "ShapValues":
        """The values for one class, or for the output at one position."""
        if isinstance(self.baseline, tuple):
            k = output_position(self.classes, len(self.baseline), label)
            label = k if self.classes is None else self.classes[k]
            values = self.values[:, :, k]
            baseline = self.baseline[k]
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
        """The columns of the row at position ``row``, by the size of their Shapley values.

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
        each = ""
        if self.values.ndim != 2:
            each = " of each class" if self.classes else " of each output"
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
    """Each column's exact contribution to each row's probabilities or value, or a sum's raw score.

    ``X`` is a table, a data set or one row, and ``label`` chooses one class to explain. A column
    that is left out is averaged over by following both sides of its splits, in proportion to their
    training weight: this is path-dependent TreeSHAP. A derived column's value is added to that of
    its source if it has only one, and is otherwise listed itself.

    >>> from puretree import grow, regression
    >>> tree = grow(regression([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 4, 5]))
    >>> print(shap_values(tree, [1, 0]).ranked())
    prediction: 4, from a mean of 2.5
    +2    x0 = 1
    -0.5  x1 = 0
    """
    constant, groups = _as_sum_of_trees(as_model(model))
    if label is not None:
        output_position(model.classes, len(constant), label)
    matrix = query_for(model, as_rows(X)).matrix
    contributions = np.zeros((len(constant), *matrix.T.shape))
    baseline = constant.copy()
    for i in checks.watched(range(len(groups)), progress):
        outputs, paths = groups[i]
        contributions[outputs] += tree_shap(paths, matrix)
        baseline[outputs] += paths.means

    features = reported_features(model.all_features)
    position = {feature.name: j for j, feature in enumerate(model.all_features)}
    if len(features) < len(position):
        for j, feature in enumerate(model.all_features):
            if reported_as(feature) != feature.name:
                contributions[:, position[reported_as(feature)]] += contributions[:, j]
        contributions = contributions[:, [position[feature.name] for feature in features]]

    needed = model.columns_used | model.columns_tested
    used = [position[feature.name] for feature in features if feature.name in needed]
    flat = flatten(model)
    single = flat.width == 1 and (model.classes is None or bool(flat.baseline))
    if flat.baseline or model.classes is None:
        scale = _SCALE_OF_LINK[flat.link]
    elif isinstance(model, Tree) and model.custom_value:
        scale = "score"
    else:
        scale = "probability"
    found = ShapValues(
        values=contributions[0].T if single else contributions.T,
        baseline=float(baseline[0]) if single else tuple(baseline.tolist()),
        features=tuple(feature.name for feature in features),
        classes=model.classes,
        label=model.classes[-1] if single and model.classes else None,
        scale=scale,
        used=tuple(model.all_features[j] for j in used),
        cells=matrix[:, used],
    )
    return found if label is None else found.of(label)


@cached_per_model
def _as_sum_of_trees(model: Model) -> tuple[Array, list[tuple[list[int], Paths]]]:
    """A constant, and groups of trees, each with the positions of the scores that it adds to."""
    constant = np.zeros(flatten(model).width)
    by_outputs = defaultdict(list)
    for tree, values in _summands(model, np.eye(len(constant))):
        if tree is None or tree.n_nodes == 1:
            constant += values[0]
            continue
        outputs = tuple(np.flatnonzero(values.any(axis=0)).tolist())
        if outputs:
            by_outputs[outputs].append((tree, values[:, outputs]))

    groups = []
    for outputs, pairs in by_outputs.items():
        size = 1 + _NODES_AT_ONCE // max(tree.n_nodes for tree, _ in pairs)
        for start in range(0, len(pairs), size):
            trees, each = zip(*pairs[start : start + size], strict=True)
            groups.append(
                (list(outputs), paths_of(trees, np.concatenate(each), model.all_features))
            )
    return constant, groups


def _summands(model: Model, into: Array) -> Iterator[tuple[Tree | None, Array]]:
    """Each tree with what its nodes add to the whole model's scores, or ``None`` and a constant.

    ``into`` is the matrix that maps this model's scores to those.
    """
    flat = flatten(model)
    if flat.final is not None:
        raise _not_additive(model)
    if flat.baseline:
        yield None, np.array([flat.baseline]) @ into
    for term in flat.terms:
        if not term.width:
            raise _not_additive(term.member)
        member = term.member
        own = into[term.first : term.first + term.width] / (flat.divisor or 1)
        if isinstance(member, Tree):
            yield member, term.adds(member.table.value) @ own
        elif isinstance(member, Ensemble) and member.link == "identity" and not term.votes:
            yield from _summands(member, term.adds(np.eye(member.outputs or 0)) @ own)
        else:
            raise _not_additive(member)


def _not_additive(model: Member) -> ValueError:
    return ValueError(
        f"{model!r:.80} doesn't enter the model as a weighted sum of trees, so exact Shapley "
        "values are out of reach. Explain the members singly, or use pt.permutation_importance."
    )
