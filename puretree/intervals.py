"""Ranges that a target is likely to fall in."""


def predict_quantiles() -> None:
    raise NotImplementedError


def predict_interval() -> None:
    raise NotImplementedError
