"""What a model does, and why."""

__all__: list[str] = []
