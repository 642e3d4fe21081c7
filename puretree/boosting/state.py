"""``GradientState``: gradient boosting after some rounds."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self, Unpack

import attrs
import numpy as np

from puretree import checks
from puretree.boosting.date_parts import with_date_parts
from puretree.boosting.derivatives import derivatives
from puretree.boosting.line_search import Residuals
from puretree.boosting.newton import NewtonRule
from puretree.boosting.parameters import ParameterKeywords, Parameters, parameters_of
from puretree.boosting.problem import Problem, set_up
from puretree.boosting.regularisation import counting_events, dispersion_sums
from puretree.boosting.rows import BinnedRows
from puretree.criteria.criterion import Criterion
from puretree.data.dataset import Dataset, as_dataset
from puretree.losses.loss import Loss, checked
from puretree.prediction.outputs import outputs
from puretree.prediction.predict import query_for
from puretree.records.ensemble import Ensemble
from puretree.records.tree import Tree
from puretree.shards import LocalShards
from puretree.splitting.options import takes_options
from puretree.splitting.region import RoundedOnce
from puretree.splitting.sums import power_of_two
from puretree.values import Array, Value, assembled, changed, floats


@attrs.frozen(init=False, eq=False, repr=False)
class GradientState(Value):
    """Gradient boosting after some rounds. ``GradientState(data, **options)`` is the start.

    The options, and ``start``, are those of ``gradient_boost``.
    """

    model: Ensemble
    round: int  # the number of the next round, on which its draws depend
    tree_sums: Array  # each row's raw scores, less the model's baseline
    problem: Problem
    rows: BinnedRows

    @takes_options(Parameters)
    def __init__(
        self, data: Dataset, *, start: Ensemble | None = None, **options: Unpack[ParameterKeywords]
    ) -> None:
        parameters = parameters_of(GradientState, options)
        data = with_date_parts(as_dataset(data), parameters, start)
        whole = LocalShards([data])
        problem, shards = set_up(data, whole, parameters, start, keep_data=True)
        rows = shards.reduce(BinnedRows.locked)
        self.__attrs_init__(problem.start, problem.first_round, rows.start_sums, problem, rows)

    @property
    def data(self) -> Dataset:
        """The rows of positive weight, with the parts of their dates."""
        return self.rows.dataset

    @property
    def loss(self) -> Loss:
        return self.problem.loss

    @property
    def scores(self) -> Array:
        """Each row's raw scores so far: shape (rows, outputs)."""
        return floats(self.tree_sums + self.model.baseline)

    @property
    def seed(self) -> int:
        """For the draws of the next round."""
        return self.problem.seed_of_round(self.round)

    @property
    def limits(self) -> Mapping[str, Any]:
        """The options of ``grow`` for the round's tree, such as ``max_depth`` and ``monotone``."""
        return MappingProxyType(attrs.asdict(self.problem.tree_options, recurse=False))

    @cached_property
    def gradients(self) -> Dataset:
        """The data, with the loss's gradient and Hessian for each output as its targets."""
        median_errors = None
        if self.loss.line_search:
            median_errors = self.residuals.of_all_rows().median_errors()
        gradient, hessian = derivatives(self.loss, self.rows.y, self.scores, median_errors)
        checked(self.loss, "gradient", gradient)
        checked(self.loss, "hessian", hessian)
        side_by_side = np.stack([gradient, hessian], axis=2).reshape(len(gradient), -1)
        return changed(self.data, classes=None, targets=floats(side_by_side), target_names=())

    @cached_property
    def residuals(self) -> Residuals:
        """The targets less the scores, for a line search."""
        return Residuals(self.rows.y, self.scores, self.rows.weights)

    @cached_property
    def newton(self) -> NewtonRule:
        """The round's penalties."""
        if self.loss.link != "log":
            return self.problem.newton
        pairs = self.gradients.targets
        grid = self.problem.weight_grid
        sums = dispersion_sums(pairs[:, 0::2], pairs[:, 1::2], self.rows.weights, grid)
        return counting_events(self.problem.newton, self.problem.parameters, sums, grid)

    @property
    def criterion(self) -> Criterion:
        """Newton's gain and step on ``gradients``, with the round's penalties."""
        return self.newton.criterion

    @cached_property
    def rounded_criterion(self) -> RoundedOnce:
        """``criterion``, with the one rounding of all the rows under which every sum is exact."""
        scale = power_of_two(np.abs(self.gradients.targets).max(axis=0))
        grid = attrs.evolve(self.problem.weight_grid, centre=np.zeros_like(scale), scale=scale)
        return RoundedOnce(self.criterion, grid, large_gain=0.0, sees_only_sums=True)

    def with_tree(self, tree: Tree) -> Self:
        """The next state: this one with ``tree`` added at the learning rate."""
        checks.instance("The learner's answer", tree, Tree, "Return a tree whose values are steps.")
        rate = self.problem.learning_rate
        model = self.model.with_member(tree, rate)
        steps = outputs(tree, query_for(tree, self.data))
        tree_sums = floats(self.tree_sums + rate * steps)
        return changed(self, model=model, round=self.round + 1, tree_sums=tree_sums)

    def _fields(self) -> tuple[Any, ...]:
        return self.data, self.problem.parameters, self.model, self.round

    def __reduce__(self) -> tuple[Any, ...]:
        return state_of, (self.problem, self.rows, self.model, self.round, self.tree_sums)

    def __repr__(self) -> str:
        return f"GradientState({len(self.model)} members, {self.loss!r})"


def state_of(
    problem: Problem, rows: BinnedRows, model: Ensemble, round: int, tree_sums: Array
) -> GradientState:
    """A state from its fields."""
    return assembled(
        GradientState,
        model=model,
        round=round,
        tree_sums=floats(tree_sums),
        problem=problem,
        rows=rows.locked(),
    )
