"""``GradientState``: gradient boosting after some rounds."""

from functools import cached_property
from typing import Any, Self, Unpack

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.boosting.derivatives import Residuals, derivatives
from puretree.boosting.recipe import Recipe, RecipeOptions, recipe_of
from puretree.boosting.rows import Rows
from puretree.boosting.setting import Setting, set_up
from puretree.criteria.criterion import Criterion
from puretree.data.dataset import Dataset, as_dataset
from puretree.losses.loss import checked
from puretree.prediction.outputs import outputs
from puretree.prediction.predict import query_for
from puretree.records.ensemble import Ensemble
from puretree.records.tree import Tree
from puretree.splitting.options import takes_options
from puretree.splitting.region import RoundedOnce
from puretree.splitting.sums import power_of_two
from puretree.values import Array, Value, assembled, changed, floats, unchecked


@attrs.frozen(init=False, eq=False, repr=False)
class GradientState(Value):
    """Gradient boosting after some rounds. ``GradientState(data, **options)`` is the start.

    The options, and ``start``, are those of ``gradient_boost``.
    """

    model: Ensemble
    round: int  # the number of the next round, on which its draws depend
    _setting: Setting
    _rows: Rows

    @takes_options(Recipe)
    def __init__(
        self, data: Dataset, *, start: Ensemble | None = None, **options: Unpack[RecipeOptions]
    ) -> None:
        recipe = recipe_of(GradientState, options)
        setting, parts = set_up(as_dataset(data), recipe, start, keeps_data=True, deals_folds=False)
        [rows] = parts.ask(lambda rows: rows)
        self.__attrs_init__(setting.start, setting.first_round, setting, rows)

    @property
    def data(self) -> Dataset:
        """The rows of positive weight."""
        return self._rows.dataset

    @property
    def scores(self) -> Array:
        """Each row's scores so far: shape (rows, outputs)."""
        return floats(self._rows.total + self.model.baseline)

    @property
    def seed(self) -> int:
        """For the draws of the next round."""
        return seeds.derive(self._setting.recipe.seed, self.round)

    @cached_property
    def gradients(self) -> Dataset:
        """The data, with the loss's gradient and Hessian for each output as its targets."""
        loss = self._setting.loss
        medians = self._residuals.by_leaf().medians() if loss.line_search else np.zeros(0)
        gradient, hessian = derivatives(loss, self._rows.y, self.scores, medians)
        pairs = np.stack(
            [checked(loss, "gradient", gradient), checked(loss, "hessian", hessian)], 2
        )
        targets = floats(pairs.reshape(len(pairs), -1))
        return changed(self.data, classes=None, targets=targets, target_names=())

    @property
    def criterion(self) -> Criterion:
        """Newton's gain and step on ``gradients``, with this fit's penalties."""
        return self._setting.steps.criterion

    @cached_property
    def _scoring(self) -> RoundedOnce:
        """The criterion on this round's grid, on which every sum of ``gradients`` is exact."""
        scale = power_of_two(np.abs(self.gradients.targets).max(axis=0))
        grid = attrs.evolve(self._setting.grid, centre=0 * scale, scale=scale)
        return RoundedOnce(self.criterion, grid, large_gain=0.0)

    @cached_property
    def _residuals(self) -> Residuals:
        return Residuals(self._rows.y, self.scores, self._rows.weights)

    def with_tree(self, tree: Tree) -> Self:
        """The next state: this one with ``tree`` added at the learning rate."""
        checks.instance("The learner's answer", tree, Tree, "Return a tree whose values are steps.")
        rate = self._setting.recipe.learning_rate
        model = self.model.with_member(tree, rate)
        total = self._rows.total + rate * outputs(tree, query_for(tree, self.data))
        rows = attrs.evolve(self._rows, total=total)
        return changed(self, model=model, round=self.round + 1, _rows=rows)

    def _fields(self) -> tuple[Any, ...]:
        return self.data, self._setting.recipe, self.model, self.round

    def __reduce__(self) -> tuple[Any, ...]:
        return unchecked, (GradientState, attrs.astuple(self, recurse=False))

    def __repr__(self) -> str:
        return f"GradientState({len(self.model)} members, {self._setting.loss!r})"


def state_of(setting: Setting, rows: Rows) -> GradientState:
    """The start of a run on some of a fit's rows."""
    model, first = setting.start, setting.first_round
    return assembled(GradientState, model=model, round=first, _setting=setting, _rows=rows)
