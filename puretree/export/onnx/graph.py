"""An ONNX graph while it is being written. Only this module uses the ``onnx`` package."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from puretree import checks

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto

# The oldest versions that have TreeEnsemble. A runtime refuses versions newer than it knows.
IR_VERSION = 10
OPSETS = (("", 21), ("ai.onnx.ml", 5))
ML = "ai.onnx.ml"
_TO_THE_END = 2**62  # as the end of a slice, which ONNX clamps to the length of the axis


class Port(NamedTuple):
    """An input or an output of the graph. Its first axis is the rows, and the rest is ``shape``."""

    name: str
    dtype: DTypeLike
    description: str
    shape: tuple[int, ...] = ()


class Graph:
    """Each method adds to the graph, and returns the name of the tensor that it made."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._onnx = checks.optional("onnx", "onnx")
        taken = set(reserved)
        numbered = (f"_{i}" for i in itertools.count())
        self._names = (name for name in numbered if name not in taken)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float64) -> str:
        name = next(self._names)
        self._constants.append(self._onnx.numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def index(self, values: ArrayLike) -> str:
        """A constant for an axis or a position."""
        return self.constant(values, np.int64)

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self._node(operator, inputs, [next(self._names)], attributes)

    def by_constant(self, operator: str, tensor: str, values: ArrayLike) -> str:
        """``tensor`` plus, times or over some constants.

        onnxruntime's optimiser rounds a lone constant to float32, and drops the step if that gives
        0 or 1. It leaves the constant alone once it has been spread over the rows.
        """
        spread = self.apply("Expand", self.constant(values), self.apply("Shape", tensor))
        return self.apply(operator, tensor, spread)

    def cast(self, tensor: str, dtype: DTypeLike) -> str:
        return self.apply("Cast", tensor, to=self._type(dtype))

    def trim_spaces(self, texts: str) -> str:
        """``texts`` without spaces at either end."""
        # StringSplit gives no column at all if every text is blank, so one that isn't goes first.
        guarded = self.apply("Concat", self.constant(["x"], object), texts, axis=0)
        outputs = [next(self._names), next(self._names)]
        pieces = self._node("StringSplit", [guarded], outputs, {"maxsplit": 0})
        trimmed = self.apply("Gather", pieces, self.index(0), axis=1)
        return self.apply("Slice", trimmed, self.index([1]), self.index([_TO_THE_END]))

    def refuse(self, tensor: str, where: str, message: str) -> str:
        """``tensor``, if ``where`` is false in every row.

        ONNX has no assertion. But an index out of range is an error, which names its node.
        """
        index = self.cast(where, np.int64)
        zeros = self.apply("Gather", self.constant([0.0]), index, name=message)
        return self.apply("Add", tensor, zeros)

    def output(self, tensor: str, port: Port) -> Port:
        self._node("Identity", [tensor], [port.name], {})
        return port

    def finish(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> "ModelProto":
        helper = self._onnx.helper
        graph = helper.make_graph(
            self._nodes,
            "puretree",
            [self._declared(port) for port in inputs],
            [self._declared(port) for port in outputs],
            self._constants,
        )
        model: ModelProto = helper.make_model(
            graph,
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS],
            producer_name="puretree",
        )
        return model

    def _node(
        self, operator: str, inputs: Sequence[str], outputs: list[str], attributes: dict[str, Any]
    ) -> str:
        as_tensor = self._onnx.numpy_helper.from_array
        attributes = {
            name: as_tensor(value) if isinstance(value, np.ndarray) else value
            for name, value in attributes.items()
        }
        self._nodes.append(self._onnx.helper.make_node(operator, inputs, outputs, **attributes))
        return outputs[0]

    def _type(self, dtype: DTypeLike) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _declared(self, port: Port) -> "ValueInfoProto":
        declared: ValueInfoProto = self._onnx.helper.make_tensor_value_info(
            port.name, self._type(port.dtype), ["rows", *port.shape], port.description
        )
        return declared
