"""A model as an ONNX graph, which does the arithmetic of ``predict`` in the same order."""

from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from puretree.data.matrix import to_matrix
from puretree.export.onnx import columns as onnx_columns
from puretree.export.onnx.graph import Graph, Port
from puretree.export.onnx.trees import Rows, Term, sum_of_trees
from puretree.export.readings import trees_of, width
from puretree.prediction.predict import as_model
from puretree.records.ensemble import Ensemble, Link, Member, Model
from puretree.records.nodes import Leaf
from puretree.records.schema import Feature, Label, stack_features
from puretree.records.tree import Tree
from puretree.values import Array

if TYPE_CHECKING:
    from onnx import ModelProto

PREDICTION, PROBABILITIES = "prediction", "probabilities"
MAX_BYTES = 2_000_000_000  # a protocol buffer holds 2 GiB


def to_onnx(model: Model) -> "ModelProto":
    """The model as ONNX, with an input for each of its columns.

    The output ``"prediction"`` equals ``predict``. A classifier also has ``"probabilities"``.

    >>> from puretree import classification, grow
    >>> graph = to_onnx(grow(classification({"age": [20, 30, 50]}, ["a", "b", "b"]))).graph
    >>> [port.name for port in graph.input], [port.name for port in graph.output]
    (['age'], ['prediction', 'probabilities'])
    """
    model = as_model(model)
    _check_size(model)
    _check_names(model)
    graph = Graph(reserved=[feature.name for feature in model.features])
    values = _outputs(model, _rows(model, graph))
    inputs = [onnx_columns.port(feature) for feature in model.features]
    return graph.finish(inputs, _answers(model, values, graph))


def onnx_inputs(model: Model, X: Any) -> dict[str, Array]:
    """The rows of a table, read as ``predict`` reads them, as the inputs of ``to_onnx(model)``.

    A column that no split uses is not read, and goes in as missing values.

    >>> from puretree import grow, regression
    >>> tree = grow(regression({"city": ["Oslo", "Rome"]}, [1, 2]))
    >>> onnx_inputs(tree, {"city": ["Rome", None]})["city"].tolist()
    ['Rome', '<missing>']
    """
    model = as_model(model)
    matrix = to_matrix(X, model.features, model.columns_used)
    unused = [feature.name not in model.columns_used for feature in model.features]
    pairs = zip(model.features, np.where(unused, np.nan, matrix).T, strict=True)
    return {feature.name: onnx_columns.feed(feature, column) for feature, column in pairs}


# The limits, the inputs and the outputs.


def _check_size(model: Model) -> None:
    size = sum(tree.n_leaves * (40 + 8 * tree.outputs) for tree in trees_of(model, "ONNX"))
    if size > MAX_BYTES:
        raise ValueError(
            f"{model!r} would take about {size:,} bytes, past the limit of {MAX_BYTES:,} for an "
            "ONNX file. Prune it, or use fewer or smaller members."
        )


def _check_names(model: Model) -> None:
    if not model.features:
        raise ValueError(
            f"{model!r} has no columns, and a graph needs an input to count the rows. "
            "Build it with a data set."
        )
    outputs = [PREDICTION] if model.classes is None else [PREDICTION, PROBABILITIES]
    for feature in model.features:
        if feature.name in ("", *outputs):
            raise ValueError(
                f"Column {feature.name!r} can't be an input in ONNX, where a name is neither "
                f"empty nor that of an output ({', '.join(outputs)}). Rename it, and refit."
            )


def _rows(model: Model, graph: Graph) -> Rows:
    """The columns that splits use, side by side."""
    used = tuple(feature for feature in model.features if feature.name in model.columns_used)
    if used:
        columns = [onnx_columns.numbers(graph, feature) for feature in used]
    else:
        used, shape = (Feature("zeros"),), graph.apply("Shape", model.features[0].name)
        columns = [graph.cast(graph.apply("ConstantOfShape", shape), np.float64)]
    second_axis = graph.index([1])
    upright = [graph.apply("Unsqueeze", column, second_axis) for column in columns]
    return Rows(graph, graph.apply("Concat", *upright, axis=1), used)


def _answers(model: Model, values: str, graph: Graph) -> list[Port]:
    if model.classes is None:
        if width(model) == 1:
            values = graph.apply("Squeeze", values, graph.index([1]))
        shape = () if width(model) == 1 else (width(model),)
        return [graph.output(values, Port(PREDICTION, np.float64, "The predicted values.", shape))]
    dtype = _class_type(model.classes)
    classes = graph.constant(np.array(model.classes, dtype), dtype)
    labels = graph.apply("Gather", classes, _likeliest(values, graph))
    order = f"A column for each of {list(model.classes)}."
    return [
        graph.output(labels, Port(PREDICTION, dtype, "The likeliest class.")),
        graph.output(values, Port(PROBABILITIES, np.float64, order, (len(model.classes),))),
    ]


def _class_type(classes: tuple[Label, ...]) -> type:
    if all(isinstance(label, str) for label in classes):
        return object
    if all(isinstance(label, bool) for label in classes):
        return np.bool_
    if all(isinstance(label, int) and -(2**63) <= label < 2**63 for label in classes):
        return np.int64
    if all(isinstance(label, int | float) and abs(label) <= 2**53 for label in classes):
        return np.float64
    raise ValueError(
        f"No type in ONNX holds the classes {classes!r:.100}. Convert them to text, and refit."
    )


# The arithmetic. Every tensor here has the shape (rows, outputs).


def _outputs(model: Member, rows: Rows) -> str:
    """Class probabilities, or predicted values."""
    graph = rows.graph
    if isinstance(model, Tree):
        return sum_of_trees([Term(model.root, lambda values: values)], rows)
    assert isinstance(model, Ensemble)
    match model.how:
        case "mean" | "vote":
            return graph.by_constant("Div", _weighted_sum(model, rows), sum(model.weights))
        case "sum":
            scores = graph.by_constant("Add", _weighted_sum(model, rows), model.baseline)
            return _linked(scores, model.link, graph)
        case "join":
            pairs = zip(model.members, model.weights, strict=True)
            parts = [_times(_outputs(member, rows), weight, graph) for member, weight in pairs]
            return graph.apply("Concat", *parts, axis=1)
        case "stack":
            assert model.final is not None
            parts = [_aligned(model, member, rows) for member in model.members]
            count = sum(width(model if model.classes else member) for member in model.members)
            inputs = Rows(graph, graph.apply("Concat", *parts, axis=1), stack_features(count))
            return _aligned(model, model.final, inputs)


def _weighted_sum(model: Ensemble, rows: Rows) -> str:
    graph, pairs = rows.graph, list(zip(model.members, model.weights, strict=True))
    if not pairs:
        return sum_of_trees([Term(Leaf(0.0), lambda values: values)], rows)
    if all(isinstance(member, Tree) for member in model.members):
        return sum_of_trees([_term(model, tree, weight) for tree, weight in pairs], rows)
    if model.how == "sum" and all(map(_is_round, model.members)):
        columns = [
            sum_of_trees([_term(model, _kth(trees, k), weight) for trees, weight in pairs], rows)
            for k in range(len(model.baseline))
        ]
        return graph.apply("Concat", *columns, axis=1)
    terms = [_times(_contribution(model, member, rows), weight, graph) for member, weight in pairs]
    return reduce(partial(graph.apply, "Add"), terms)


def _is_round(member: Member) -> bool:
    """Whether it is a round of boosting with a tree for each output."""
    if not isinstance(member, Ensemble) or member.how != "join" or set(member.weights) != {1}:
        return False
    return all(isinstance(tree, Tree) and tree.outputs == 1 for tree in member.members)


def _kth(trees: Member, k: int) -> Member:
    assert isinstance(trees, Ensemble)
    return trees.members[k]


def _term(model: Ensemble, tree: Member, weight: float) -> Term:
    """``weight`` times a tree's ``_contribution``, worked out for each leaf beforehand."""
    assert isinstance(tree, Tree)

    def adds(values: Array) -> Array:
        if (alignment := _alignment(model, tree)) is not None:
            values = values @ alignment
        if model.how == "vote":
            values = np.eye(values.shape[1])[values.argmax(axis=1)]
        return weight * values

    return Term(tree.root, adds)


def _contribution(model: Ensemble, member: Member, rows: Rows) -> str:
    """What a member adds to a mean, a vote or a sum, before its weight."""
    graph, values = rows.graph, _aligned(model, member, rows)
    if model.how != "vote":
        return values
    return graph.apply("Gather", graph.constant(np.eye(width(model))), _likeliest(values, graph))


def _aligned(model: Ensemble, member: Member, rows: Rows) -> str:
    """A member's outputs, with a column for each of the ensemble's classes."""
    values, alignment = _outputs(member, rows), _alignment(model, member)
    if alignment is None:
        return values
    return rows.graph.apply("MatMul", values, rows.graph.constant(alignment))


def _alignment(model: Ensemble, member: Member) -> Array | None:
    """The matrix of 0 and 1 that takes a member's classes to the ensemble's, if they differ."""
    assert isinstance(member, Tree | Ensemble)
    if model.classes is None or member.classes in (None, model.classes):
        return None
    own = member.classes or ()
    return np.array([[mine == label for label in model.classes] for mine in own], np.float64)


def _linked(scores: str, link: Link, graph: Graph) -> str:
    if link == "identity":
        return scores
    if link == "log":
        return graph.apply("Exp", graph.apply("Min", scores, graph.constant(709.0)))
    if link != "softmax":  # log-odds are the softmax's scores, with the first class's at zero
        scores = graph.by_constant("Mul", scores, [0, 1 if link == "logit" else 2])
    return graph.apply("Softmax", scores, axis=1)


def _times(values: str, weight: float, graph: Graph) -> str:
    return values if weight == 1 else graph.by_constant("Mul", values, weight)


def _likeliest(values: str, graph: Graph) -> str:
    """The position of each row's largest value, the first on a tie."""
    return graph.apply("ArgMax", values, axis=1, keepdims=0)
