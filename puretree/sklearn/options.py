"""The parameters that several estimators share, and what they come to for the functions."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import attrs
import numpy as np
from joblib import effective_n_jobs

from puretree.data.dataset import Dataset
from puretree.data.tables import column_names
from puretree.sklearn.base import Estimator
from puretree.splitting.options import Options

_GROWTH = Options()


def default_of(learner: Callable[..., object], name: str) -> Any:
    return inspect.signature(learner).parameters[name].default


def workers_for(n_jobs: int | None) -> int:
    """As in scikit-learn, -1 is every core, -2 all but one, and ``None`` is joblib's setting."""
    return int(effective_n_jobs(n_jobs)) if isinstance(n_jobs, Integral | None) else n_jobs


def monotone_of(monotonic_cst: Any, data: Dataset) -> dict[str, int] | None:
    """From a dict by column, or from a list with -1, 0 or 1 for every column."""
    if monotonic_cst is None:
        return None
    names = [feature.name for feature in data.features]
    if hasattr(monotonic_cst, "items"):
        by_key = dict(monotonic_cst.items())
        return dict(zip(column_names(names, by_key, "monotonic_cst"), by_key.values(), strict=True))
    signs = np.asarray(monotonic_cst)
    if signs.shape != (len(names),) or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst={monotonic_cst!r:.80} doesn't give -1, 0 or 1 for each of the "
            f"{len(names)} columns. Pass such a list, or a dict like {{{names[0]!r}: 1}}."
        )
    return {name: int(sign) for name, sign in zip(names, signs, strict=True) if sign}


@dataclass(eq=False, repr=False, kw_only=True)
class Growing(Estimator):
    """The options of growth, which scikit-learn needs as parameters of their own."""

    max_depth: int | None = _GROWTH.max_depth
    max_nodes: int | None = _GROWTH.max_nodes
    max_leaf_nodes: int | None = _GROWTH.max_leaf_nodes
    min_samples_leaf: float | None = _GROWTH.min_samples_leaf
    min_samples_split: float = _GROWTH.min_samples_split
    min_samples_level: int | None = _GROWTH.min_samples_level
    min_impurity_decrease: float = _GROWTH.min_impurity_decrease
    max_features: float | str | None = _GROWTH.max_features
    monotonic_cst: Any = None

    def _options(self, record: type[Options], data: Dataset) -> dict[str, Any]:
        """The parameters that are fields of this record of options."""
        names = {field.name for field in fields(self)} & attrs.fields_dict(record).keys()
        options = {name: getattr(self, name) for name in names}
        return options | {"monotone": monotone_of(self.monotonic_cst, data)}
