"""A model as an ONNX graph."""


def to_onnx() -> None:
    raise NotImplementedError


def onnx_inputs() -> None:
    raise NotImplementedError
