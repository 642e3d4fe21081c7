"""A model as text, a drawing, SQL or ONNX."""
