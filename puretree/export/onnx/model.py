"""A model as an ONNX graph, which does the arithmetic of ``predict`` in the same order."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from puretree.data.matrix import to_matrix
from puretree.export.onnx import columns as onnx_columns
from puretree.export.onnx.graph import Graph, Port
from puretree.export.onnx.trees import FeatureMatrix, Summand, sum_of_trees
from puretree.export.readings import check_all_trees
from puretree.prediction.flat import Flat, Term, flatten
from puretree.prediction.predict import as_model
from puretree.records.ensemble import Ensemble, Model
from puretree.records.nodes import Leaf
from puretree.records.schema import Feature, Label, stack_features
from puretree.records.tree import Tree
from puretree.values import Array

if TYPE_CHECKING:
    from onnx import ModelProto

PREDICTION = "prediction"
PROBABILITIES = "probabilities"
MAX_BYTES = 2_000_000_000  # a protocol buffer holds 2 GiB
_LARGEST_EXPONENT = 709.0  # exp(710) overflows float64


def to_onnx(model: Model) -> "ModelProto":
    """The model as ONNX, with an input for each of its columns.

    The output ``"prediction"`` equals ``predict``. A classifier also has ``"probabilities"``.

    >>> from puretree import classification, grow
    >>> graph = to_onnx(grow(classification({"age": [20, 30, 50]}, ["a", "b", "b"]))).graph
    >>> [port.name for port in graph.input], [port.name for port in graph.output]
    (['age'], ['prediction', 'probabilities'])
    """
    model = as_model(model)
    check_all_trees(model, "ONNX")
    _check_size(model)
    _check_names(model)
    graph = Graph(reserved=[feature.name for feature in model.features])
    values = _outputs(model, _input_matrix(model, graph))
    inputs = [onnx_columns.port(feature) for feature in model.features]
    return graph.finish(inputs, _output_ports(model, values, graph))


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
    used = (feature for feature in model.features if feature.name in model.columns_used)
    size = sum(2 * (12 + len(str(x).encode())) for feature in used for x in feature.levels)
    size += _bytes_of(Term(model))
    if size > MAX_BYTES:
        raise ValueError(
            f"{model!r} would take about {size:,} bytes, past the limit of {MAX_BYTES:,} for an "
            "ONNX file. Prune it, or use fewer or smaller members."
        )


def _bytes_of(term: Term) -> int:
    """About the size of a term in the file.

    A leaf and its branch take 48 bytes. Each of its values, and each level in a subset, takes 8.
    """
    if isinstance(term.member, Tree):
        return term.member.n_leaves * (48 + 8 * term.width) + 8 * len(term.member.table.subsets)
    assert isinstance(term.member, Ensemble)
    flat = flatten(term.member)
    return sum(map(_bytes_of, flat.terms if flat.final is None else (*flat.terms, flat.final)))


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


def _input_matrix(model: Model, graph: Graph) -> FeatureMatrix:
    """The columns that splits use, side by side."""
    used = tuple(feature for feature in model.all_features if feature.name in model.columns_tested)
    if used:
        columns = [onnx_columns.numbers(graph, feature) for feature in used]
    else:
        used = (Feature("zeros"),)
        shape = graph.apply("Shape", model.features[0].name)
        columns = [graph.cast(graph.apply("ConstantOfShape", shape), np.float64)]
    second_axis = graph.index([1])
    upright = [graph.apply("Unsqueeze", column, second_axis) for column in columns]
    return _as_matrix(graph.apply("Concat", *upright, axis=1), used, graph)


def _as_matrix(tensor: str, features: Sequence[Feature], graph: Graph) -> FeatureMatrix:
    by_name = {feature.name: (j, feature) for j, feature in enumerate(features)}
    return FeatureMatrix(graph, tensor, by_name)


def _output_ports(model: Model, values: str, graph: Graph) -> list[Port]:
    """Declare the graph's outputs, given the tensor of probabilities or predicted values."""
    if model.classes is None:
        shape = () if model.outputs == 1 else (model.outputs or 0,)
        if not shape:
            values = graph.apply("Squeeze", values, graph.index([1]))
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


def _outputs(model: Model, matrix: FeatureMatrix) -> str:
    """Class probabilities, or predicted values."""
    flat = flatten(model)
    graph = matrix.graph
    scores = _sum_of_terms(flat, matrix)
    if flat.final is not None:
        return _term(flat.final, _as_matrix(scores, stack_features(flat.width), graph))
    if flat.divisor is not None:
        return graph.by_constant("Div", scores, flat.divisor)
    if flat.baseline:
        scores = graph.by_constant("Add", scores, flat.baseline)
    if flat.link == "identity":
        return scores
    if flat.link == "log":
        return graph.apply("Exp", graph.apply("Min", scores, graph.constant(_LARGEST_EXPONENT)))
    if flat.link != "softmax":  # log-odds are the softmax's scores, with the first class's at zero
        scores = graph.by_constant("Mul", scores, [0, 1 if flat.link == "logit" else 2])
    return graph.apply("Softmax", scores, axis=1)


def _sum_of_terms(flat: Flat, matrix: FeatureMatrix) -> str:
    graph = matrix.graph
    if flat.side_by_side:
        return graph.apply("Concat", *(_term(term, matrix) for term in flat.terms), axis=1)
    if not flat.terms:
        return sum_of_trees([Summand(Leaf(0.0), lambda zero: zero.repeat(flat.width, 1))], matrix)
    if flat.has_whole_leaves:
        return sum_of_trees(list(map(_summand, flat.terms)), matrix)
    if flat.trees and all(term.width == 1 for term in flat.terms):  # a tree for each score
        scores = []
        for k in range(flat.width):
            trees = [_summand(term) for term in flat.terms if term.first == k]
            scores.append(sum_of_trees(trees, matrix))
        return graph.apply("Concat", *scores, axis=1)
    padded = []
    for term in flat.terms:
        zeros = [0, term.first, 0, flat.width - term.first - term.width]  # before, and after
        padded.append(graph.apply("Pad", _term(term, matrix), graph.index(zeros)))
    return reduce(partial(graph.apply, "Add"), padded)


def _summand(term: Term) -> Summand:
    assert isinstance(term.member, Tree)
    return Summand(term.member.root, term.adds)


def _term(term: Term, matrix: FeatureMatrix) -> str:
    """What a term adds. For an inner ensemble, the graph does the work of ``term.adds``."""
    member = term.member
    graph = matrix.graph
    if not isinstance(member, Ensemble):
        return sum_of_trees([_summand(term)], matrix)
    values = _outputs(member, matrix)
    if member.classes is not None and term.classes not in (None, member.classes):
        alignment = Term(member, classes=term.classes).adds(np.eye(len(member.classes)))
        values = graph.apply("MatMul", values, graph.constant(alignment))
    if term.votes:
        values = graph.apply(
            "Gather", graph.constant(np.eye(term.width)), _likeliest(values, graph)
        )
    return values if term.weight == 1 else graph.by_constant("Mul", values, term.weight)


def _likeliest(values: str, graph: Graph) -> str:
    """The position of each row's largest value, the first on a tie."""
    return graph.apply("ArgMax", values, axis=1, keepdims=0)
