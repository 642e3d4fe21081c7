"""What the two boosting estimators share: their parameters, and their ways to stop."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted

from puretree import checks
from puretree.boosting.fitting import gradient_boost
from puretree.boosting.parameters import Parameters
from puretree.data.dataset import Dataset
from puretree.data.folds import count_units
from puretree.deriving import derive
from puretree.holding_out import holdout
from puretree.losses import Loss
from puretree.records.ensemble import Ensemble, Model
from puretree.records.formulas import implied_direction
from puretree.scoring import MetricLike
from puretree.sklearn.base import FitArguments
from puretree.sklearn.losses import as_loss
from puretree.sklearn.options import Growing, default_of, monotone_of, workers_for
from puretree.splitting.monotone import directions_on
from puretree.suggesting.search import suggest_columns

_ROUND = Parameters()
_MANY_ROWS = 10_000  # past which early_stopping="auto" stops early, as in scikit-learn


@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoost(Growing):
    """Folds choose the rounds, unless ``n_estimators`` fixes them or held-out rows stop them."""

    # Routed groups arrive unasked, as they do at GroupKFold, since folds that divide them overfit.
    __metadata_request__fit: ClassVar = {"groups": True}

    n_estimators: int | None = default_of(gradient_boost, "rounds")
    loss: Loss | str | None = _ROUND.loss
    learning_rate: float | None = _ROUND.learning_rate
    max_depth: int | None = _ROUND.max_depth
    max_leaf_nodes: int | None = _ROUND.max_leaf_nodes
    min_samples_leaf: float | None = _ROUND.min_samples_leaf
    min_hessian: float | None = _ROUND.min_hessian
    max_features: float | str | None = _ROUND.max_features
    l2: float | None = _ROUND.l2
    shrink: float = _ROUND.shrink
    subsample: float = _ROUND.subsample
    max_bins: int | None = _ROUND.max_bins
    max_cuts: int | None = _ROUND.max_cuts
    cv: Any = None
    early_stopping: bool | Literal["auto"] | None = None
    validation_fraction: float = 0.1
    n_iter_no_change: int | None = None
    metric: MetricLike = None
    suggest_columns: bool = False
    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from a table. With ``X_val`` and ``y_val``, those rows decide when to stop.

        ``groups`` has a label for each row. The fit keeps a group whole when it holds rows out.
        """
        held = FitArguments(X_val, y_val, sample_weight_val)
        if all(part is None for part in held):
            return self._fit(FitArguments(X, y, sample_weight, groups))
        if X_val is None or y_val is None:
            raise ValueError("Validation rows need both X_val and y_val. Pass both, or neither.")
        if self.early_stopping is False:
            raise ValueError("X_val is for stopping early, but early_stopping=False. Drop either.")
        if self.cv is not None:
            raise ValueError(f"X_val was given with cv={self.cv!r:.80}. Pass one way to stop.")
        return self._fit(FitArguments(X, y, sample_weight, groups, held))

    def _share_held_out(self, rows: int) -> float:
        if isinstance(self.validation_fraction, Integral):
            return checks.whole("validation_fraction", self.validation_fraction, 1, rows - 1) / rows
        return checks.real("validation_fraction", self.validation_fraction, 0, 1, ends="()")

    def _holds_rows_out(self, data: Dataset) -> bool:
        checks.one_of("early_stopping", self.early_stopping, (None, True, False, "auto"))
        if self.cv is not None:
            if self.early_stopping:
                raise ValueError(
                    f"early_stopping={self.early_stopping!r} stops on one set of held-out rows, "
                    f"and cv={self.cv!r:.80} on folds. Pass one way to stop."
                )
            return False
        if self.early_stopping is None:
            return self.n_iter_no_change is not None
        return len(data) > _MANY_ROWS if self.early_stopping == "auto" else self.early_stopping

    def _with_suggestions(self, data: Dataset, groups: Any, seed: int) -> Dataset:
        """``data`` with the suggested columns, but for those that could break a constraint."""
        if not checks.one_of("suggest_columns", self.suggest_columns, (True, False)):
            return data
        directions = directions_on(data.features, monotone_of(self.monotonic_cst, data))
        formulas = suggest_columns(data, seed=seed, groups=groups, workers=workers_for(self.n_jobs))
        return derive(data, [f for f in formulas if implied_direction(f, directions) is not None])

    def _folds(self, data: Dataset, rows: FitArguments) -> dict[str, Any]:
        """The arguments of ``gradient_boost`` that say on which folds it searches, if any."""
        if self.cv is None:
            return {"groups": rows.groups} if self.n_estimators is None else {}
        if isinstance(self.cv, Integral):
            k = checks.whole("cv", self.cv, 2, count_units(data))
            return {"folds": k, "groups": rows.groups}
        # The splitter is called here, since one may read the table, as for its dates.
        return {"folds": list(check_cv(self.cv).split(rows.X, rows.y, rows.groups))}

    def _learn(self, data: Dataset, rows: FitArguments, seed: int) -> Model:
        if self.n_iter_no_change is not None:
            checks.whole("n_iter_no_change", self.n_iter_no_change, 1)
        options = self._options(Parameters, data)
        options["loss"] = as_loss(self.loss, data)

        holds_rows_out = self._holds_rows_out(data)
        stopping: dict[str, Any]
        if rows.validation is not None:
            stopping = {"validation": self._data(rows.validation, data)}
        elif holds_rows_out:
            share = self._share_held_out(len(data))
            data, held = holdout(data, share, seed=seed, groups=rows.groups)
            stopping = {"validation": held}
        else:
            stopping = self._folds(data, rows)
        if self.metric is not None and not stopping:
            raise ValueError(
                f"metric={checks.name_of(self.metric)} chooses the number of rounds, but "
                f"n_estimators={self.n_estimators!r} fixes it. Leave either out, or pass cv= or "
                "early_stopping=True to make n_estimators the most; the trees minimise loss=."
            )

        return gradient_boost(
            self._with_suggestions(data, rows.groups, seed),
            rounds=self.n_estimators,
            metric=self.metric,
            patience=self.n_iter_no_change,
            seed=seed,
            workers=workers_for(self.n_jobs),
            **stopping,
            **options,
        )

    @property
    def n_iter_(self) -> int:
        """How many trees the model kept."""
        check_is_fitted(self)
        assert isinstance(self.model_, Ensemble)
        return len(self.model_)

    @property
    def learning_rate_(self) -> float:
        """The rate at which they were added, which folds may have chosen."""
        check_is_fitted(self)
        assert isinstance(self.model_, Ensemble)
        return self.model_.weights[-1]
