"""A model as text, a drawing or SQL."""

from puretree.export.text import to_text

__all__ = ["to_text"]
