"""The public functions that also take partitions. Each is the ordinary one for any other input."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from puretree import scoring
from puretree.boosting import fitting
from puretree.data import dataset, folds
from puretree.ensembles import bagging
from puretree.partitioned import dealing, scores
from puretree.partitioned.dataset import PartitionedDataset, read_frame
from puretree.partitioned.tasks import library, mapped
from puretree.prediction import predict as prediction

F = TypeVar("F", bound=Callable[..., Any])


def _is_frame(X: object) -> bool:
    return hasattr(type(X), "map_partitions") and hasattr(type(X), "iterrows")


def _is_data(data: object) -> bool:
    return isinstance(data, PartitionedDataset)


def _diverted(function: F, name: str, test: Callable[[Any], bool], other: Callable[..., Any]) -> F:
    """``function``, but ``other`` when the argument of this name passes the test."""
    place = list(inspect.signature(function).parameters).index(name)

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        table = arguments[place] if place < len(arguments) else options.get(name)
        return (other if test(table) else function)(*arguments, **options)

    call.__module__ = __name__  # where pickle will find it
    return cast("F", call)


def _predicted(function: Any, model: Any, X: Any, *, workers: int = 1) -> Any:
    """A Dask array, with a chunk for each partition."""
    array = library("dask.array")
    answer = partial(function, model, workers=workers)
    if isinstance(X, PartitionedDataset):
        none = answer({feature.name: [] for feature in X.features})
        parts = mapped(X.partitions.schema.dataset, X.partitions.frames)
    else:
        none = answer(library("dask.dataframe.utils").make_meta(X))
        parts = X.to_delayed()
    shape = (np.nan, *none.shape[1:])
    chunks = [array.from_delayed(task, shape, meta=none) for task in mapped(answer, parts)]
    return array.concatenate(chunks)


def _on(workers: Any) -> Any:
    """Make ``workers`` the current client, if it is one."""
    return getattr(workers, "as_current", contextlib.nullcontext)()


def _boosted(data: Any, *, workers: Any = 1, **options: Any) -> Any:
    """The ordinary booster, after which nothing stays on the cluster, whoever holds a traceback."""
    is_client = hasattr(workers, "as_current")
    if is_client and not _is_data(data):
        raise TypeError(
            "workers is a Dask client, but the rows are all on this machine. Pass a number of "
            "threads, which is faster here, or make the data set from a Dask frame."
        )
    options |= {"data": data, "workers": 1 if is_client else workers}
    with _on(workers), contextlib.ExitStack() as stack:
        for name, value in options.items():
            if _is_data(value):
                options[name] = PartitionedDataset(value.partitions, stack.callback)
        return fitting.gradient_boost(**options)


def _predicting(function: F) -> F:
    lazily = partial(_predicted, function)
    return _diverted(function, "X", lambda X: _is_data(X) or _is_frame(X), lazily)


def _bagging(function: F) -> F:
    def on_piles(data: PartitionedDataset, *, workers: Any = 1, **options: Any) -> Any:
        with _on(workers):
            return dealing.bagged(function, data, **options)

    return _diverted(function, "data", _is_data, on_piles)


classification = _diverted(dataset.classification, "X", _is_frame, partial(read_frame, True))
regression = _diverted(dataset.regression, "X", _is_frame, partial(read_frame, False))
holdout = _diverted(folds.holdout, "data", _is_data, dealing.holdout)
score = _diverted(scoring.score, "data", _is_data, scores.score)
gradient_boost = _diverted(fitting.gradient_boost, "data", lambda _: True, _boosted)
bag = _bagging(bagging.bag)
random_forest = _bagging(bagging.random_forest)
predict = _predicting(prediction.predict)
predict_proba = _predicting(prediction.predict_proba)
decision_function = _predicting(prediction.decision_function)
