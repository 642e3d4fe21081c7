"""A model as text, a drawing or SQL."""

from puretree.export import notebook

__all__ = ["notebook"]
