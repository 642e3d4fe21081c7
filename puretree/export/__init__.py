"""A model as text, a drawing or SQL."""

__all__: list[str] = []
