"""A model as text, a drawing or SQL."""

from puretree.export.sql import to_sql
from puretree.export.svg import to_svg
from puretree.export.text import to_dot, to_text

__all__ = ["to_dot", "to_sql", "to_svg", "to_text"]
