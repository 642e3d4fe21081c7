"""Models as plain data and as JSON files."""

__all__: list[str] = []
