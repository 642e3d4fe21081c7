"""Scoring a learner on folds."""


def cross_validate() -> None:
    raise NotImplementedError
