"""The user's columns as the inputs of an ONNX graph, and as the numbers that its trees compare."""

from collections.abc import Mapping

import numpy as np

from puretree.export.onnx.formulas import derived_numbers
from puretree.export.onnx.graph import ML, Graph, Port
from puretree.export.readings import cell_type, cells_of, told_apart
from puretree.records.schema import Feature, Label, to_number
from puretree.records.text import PADDING, unpadded
from puretree.values import Array, read_only

_UNSEEN = 0  # the code of a level that the model lacks
_MOST_MASKED_LEVELS = 30
_FIRST_UNMASKED_CODE = 65
_MEANINGS = {
    "number": "A number",
    "datetime": "Microseconds since 1970-01-01 00:00",
    "instant": "Microseconds since 1970-01-01 00:00 UTC",
    "duration": "Microseconds",
    "time": "Microseconds since midnight",
}
_RARE_PADDING = PADDING.replace(" ", "")  # which no ONNX operator strips
_RARELY_PADDED = f"(?s) *[{_RARE_PADDING}].*|.*[{_RARE_PADDING}] *"


def code(level: Label, feature: Feature) -> int:
    """A level's number in the graph.

    onnxruntime tests a set of codes from 1 to 30 by a quick bit mask. Older versions also try that
    for codes up to 64, and go wrong, so a column of more levels counts from 65.
    """
    first = 1 if len(feature.levels) <= _MOST_MASKED_LEVELS else _FIRST_UNMASKED_CODE
    return first + feature.positions[level]


def _is_text(feature: Feature) -> bool:
    return cell_type(feature) not in _MEANINGS


def _marker(word: str, feature: Feature) -> str:
    """``<word>``, in as many brackets as it takes to differ from every level."""
    levels = {unpadded(str(level)) for level in feature.levels}
    marker = f"<{word}>"
    while marker in levels:
        marker = f"<{marker}>"
    return marker


def _cells(feature: Feature) -> list[Label]:
    """What a caller writes for each level."""
    if _is_text(feature):
        return [str(level) for level in feature.levels]
    return [float(to_number(level)) for level in feature.levels]


def port(feature: Feature) -> Port:
    """The input that takes a column."""
    if _is_text(feature):
        return Port(feature.name, object, f"Text, or {_marker('missing', feature)} if missing.")
    return Port(feature.name, np.float64, f"{_MEANINGS[cell_type(feature)]}, or NaN if missing.")


def feed(feature: Feature, column: Array) -> Array:
    """What a caller writes for a column of ``to_matrix``."""
    if feature.kind != "category":
        return read_only(np.ascontiguousarray(column))
    cells = _cells(feature)
    if _is_text(feature):
        table = np.array([*cells, _marker("unseen", feature), _marker("missing", feature)], object)
    else:
        unseen = min(set(range(len(cells) + 1)).difference(cells))
        table = np.array([*cells, unseen, np.nan], np.float64)
    return read_only(table[np.nan_to_num(column, nan=-1).astype(np.intp)])


def numbers(graph: Graph, feature: Feature) -> str:
    """A column's ordered values or codes, with NaN for missing."""
    if feature.formula is not None:
        return derived_numbers(graph, feature.formula)
    if feature.kind != "category":
        return feature.name
    cells = told_apart(feature, dict(zip(feature.levels, _cells(feature), strict=True)))
    missing = _marker("missing", feature) if _is_text(feature) else np.nan
    codes = _look_up(graph, feature.name, _codes(feature, cells) | {missing: np.nan})
    if _is_text(feature) and feature.levels:
        codes = _through_padding(graph, feature, codes)
    if feature.ordered:
        message = f"Column {feature.name!r} holds a level that has no place in its order."
        codes = graph.refuse(codes, _is_unseen(graph, codes), message)
    return codes


def _through_padding(graph: Graph, feature: Feature, codes: str) -> str:
    """``codes``, with each text that is not a level as it stands looked up again, stripped."""
    stripped = {level: str(cell) for level, cell in cells_of(feature).items()}
    retried = _look_up(graph, graph.trim_spaces(feature.name), _codes(feature, stripped))
    codes = graph.apply("Where", _is_unseen(graph, codes), retried, codes)
    padded = graph.apply("RegexFullMatch", feature.name, pattern=_RARELY_PADDED)
    message = f"Column {feature.name!r} holds text padded with tabs or special spaces. Strip it."
    return graph.refuse(codes, graph.apply("And", padded, _is_unseen(graph, codes)), message)


def _is_unseen(graph: Graph, codes: str) -> str:
    return graph.apply("Equal", codes, graph.constant(_UNSEEN))


def _codes(feature: Feature, cells: Mapping[Label, Label]) -> dict[Label, float]:
    return {cell: code(level, feature) for level, cell in cells.items()}


def _look_up(graph: Graph, column: str, codes: Mapping[Label, float]) -> str:
    cells = list(codes)
    return graph.apply(
        "LabelEncoder",
        column,
        domain=ML,
        keys_tensor=np.array(cells, object if isinstance(cells[0], str) else np.float64),
        values_tensor=np.array(list(codes.values()), np.float64),
        default_tensor=np.array([_UNSEEN], np.float64),
    )
