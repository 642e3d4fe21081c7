"""How predictions follow one column."""


def partial_dependence() -> None:
    raise NotImplementedError
