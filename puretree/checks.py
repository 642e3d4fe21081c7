"""Checks of options, shared so that every function refuses a bad one in the same words."""

import difflib
import importlib
import math
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Progress: TypeAlias = Callable[[Any], Iterable[Any]] | None

# What scikit-learn, LightGBM and XGBoost call our options, where no spelling would lead to them.
_OTHER_LIBRARIES = {
    "n_estimators": ("size", "rounds"),
    "size": ("rounds",),
    "rounds": ("size",),
    "max_iter": ("rounds",),
    "num_boost_round": ("rounds",),
    "random_state": ("seed",),
    "n_jobs": ("workers",),
    "num_threads": ("workers",),
    "verbose": ("progress",),
    "estimator": ("learner",),
    "bootstrap": ("sampler",),
    "max_samples": ("sampler", "subsample"),
    "bagging_fraction": ("subsample",),
    "objective": ("loss",),
    "eta": ("learning_rate",),
    "num_leaves": ("max_leaf_nodes",),
    "min_child_samples": ("min_samples_leaf",),
    "min_data_in_leaf": ("min_samples_leaf",),
    "min_split_gain": ("min_impurity_decrease",),
    "colsample_bytree": ("max_features",),
    "feature_fraction": ("max_features",),
    "reg_lambda": ("l2",),
    "l2_regularization": ("l2",),
    "monotonic_cst": ("monotone",),
    "monotone_constraints": ("monotone",),
    "early_stopping": ("validation",),
    "eval_set": ("validation",),
    "early_stopping_rounds": ("patience",),
    "n_iter_no_change": ("patience",),
    "scoring": ("metric",),
    "cv": ("k",),
}
_OF_THE_DATA = {
    "class_weight": "weights=, with each row's class weight,",
    "scale_pos_weight": "weights=, with each row's class weight,",
    "sample_weight": "weights=",
    "weights": "weights=",
    "counts": "counts=",
    "categorical": "categorical=",
    "categorical_feature": "categorical=",
    "categorical_features": "categorical=",
    "ordered": "ordered=",
}


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """``value`` as an int from ``least`` to ``most``."""
    wanted = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name}={value!r} is not a whole number. Pass an int {wanted}.")
    if not least <= int(value) <= most:
        raise ValueError(f"{name}={value!r} is out of range. Pass an int {wanted}.")
    return int(value)


def real(name: str, value: Any, low: float, high: float = math.inf, *, ends: str = "[)") -> float:
    """``value`` as a float between ``low`` and ``high``; a square bracket includes that end."""
    wanted = f"Pass a number in {ends[0]}{low:g}, {high:g}{ends[1]}."
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name}={value!r} is not a number. {wanted}")
    x = math.nan if isinstance(value, int) and value.bit_length() > 1023 else float(value)
    if not (low < x < high or (x, ends[0]) == (low, "[") or (x, ends[1]) == (high, "]")):
        raise ValueError(f"{name}={value!r} is out of range. {wanted}")
    return x


def one_of(name: str, value: T, choices: Collection[T]) -> T:
    """``value``, if it is among ``choices``."""
    for choice in choices:
        if type(value) is type(choice) and value == choice:
            return value
    listed = ", ".join(map(repr, choices))
    raise ValueError(f"{name}={value!r} is not known. Pass one of {listed}.")


def known_options(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse an option that ``function`` doesn't take, and name the nearest one that it does."""
    for name in given:
        if name in known:
            continue
        remedies = [
            remedy for remedy in _OTHER_LIBRARIES.get(name, ()) if remedy in known
        ] or difflib.get_close_matches(name, known, n=1, cutoff=0.7)
        if remedies:
            advice = f"The nearest is {remedies[0]}=."
        elif name in _OF_THE_DATA:
            advice = f"Pass {_OF_THE_DATA[name]} to pt.classification or pt.regression."
        else:
            advice = f"Its options are {', '.join(sorted(known))}."
        raise TypeError(f"There is no option {name!r} for {function}. {advice}")


def instance(name: str, value: Any, kind: type[T], remedy: str) -> T:
    """``value``, if it is a ``kind``."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} is a {type(value).__name__}, not a {kind.__name__}. {remedy}")
    return value


def function(name: str, value: T, shape: str) -> T:
    """``value``, if it can be called; ``shape`` tells the user how it would be."""
    if not callable(value):
        raise TypeError(f"{name}={value!r} is not a function. Pass a function {shape}.")
    return value


def name_of(part: object) -> str:
    """What to call a user's function in a message or a model."""
    part = getattr(part, "func", part)
    return str(getattr(part, "__name__", type(part).__name__))


def watched(steps: range, progress: Progress) -> Iterable[int]:
    """``steps``, through the user's wrapper if there is one."""
    if progress is None:
        return steps
    return function("progress", progress, "that wraps an iterable, such as tqdm")(steps)


def optional(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say which extra to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module}, which comes with puretree's {extra!r} extra. "
            f'In a clone of puretree, run: pip install ".[{extra}]"',
            name=module,
        ) from error
