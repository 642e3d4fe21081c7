"""``Setting``: all that is worked out once for a fit, from the options and the whole table."""

from functools import cached_property

import attrs
import numpy as np

from puretree.boosting.bins import Bins, Coarsening
from puretree.boosting.parts import Parts, is_partitioned, parts_of
from puretree.boosting.recipe import Recipe, loss_for
from puretree.boosting.rows import Encoder, Rows, offsets_of, rows_of
from puretree.boosting.steps import Steps, baseline_of, steps_for
from puretree.boosting.survey import Survey, surveyed
from puretree.data.dataset import Dataset
from puretree.losses.built_in import name_to_keep
from puretree.losses.loss import Loss, usual_leaf_rows
from puretree.records.ensemble import Ensemble
from puretree.records.features import gathered, only_used
from puretree.records.schema import Feature
from puretree.records.table import NodeTable
from puretree.records.tree import NO_FINGERPRINT, Directions, Tree, as_directions
from puretree.scoring import check_targets
from puretree.splitting.monotone import directions_on
from puretree.splitting.options import Options
from puretree.splitting.sums import Grid
from puretree.values import assembled

FOLDS = 5
_LARGE_TABLE, _FOLDS_OF_A_LARGE_TABLE = 50_000, 10


@attrs.frozen(eq=False)
class Setting:
    recipe: Recipe
    loss: Loss
    start: Ensemble  # what the first round adds to
    encoder: Encoder
    coarsening: Coarsening
    growth: Options
    steps: Steps
    grid: Grid  # of the weights
    rows: int

    @property
    def first_round(self) -> int:
        return (self.start.first_round or 0) + len(self.start)

    @property
    def rate(self) -> float:
        return float(self.recipe.learning_rate)

    @cached_property
    def _categories(self) -> frozenset[int]:
        return frozenset(np.flatnonzero(self.coarsening.is_unordered).tolist())

    def tree(self, table: NodeTable) -> Tree:
        """It holds the levels only of the columns that it uses."""
        features = self.encoder.bins.features
        if self._categories:
            own = list(features)
            for j in self._categories.difference(table.feature[table.kind.nonzero()].tolist()):
                own[j] = own[j].bare
            features = tuple(own)
        return assembled(
            Tree,
            features=features,
            classes=None,
            criterion="newton",
            table=table,
            custom_value=True,
            target_names=(),
            monotone=self.growth.monotone,
            fingerprint=NO_FINGERPRINT,
        )


def seconds_in_numpy(data: Dataset, trees: int) -> float:
    """Roughly how long the definition takes: a cost for each node, and one for each cell."""
    nodes, columns = min(len(data), 40), len(data.features)
    return trees * (nodes * (2e-3 + 1e-4 * columns) + 1e-6 * len(data) * columns)


def set_up(
    data: Dataset, recipe: Recipe, start: Ensemble | None, keeps_data: bool, deals_folds: bool
) -> tuple[Setting, Parts[Rows]]:
    parts = parts_of(data)
    loss = loss_for(recipe.loss, data, start)
    monotone = _constraints(recipe, data, loss, start)
    if not loss.pointwise and is_partitioned(data):
        raise ValueError(
            f"{loss!r} reads other rows, which may lie in other partitions. "
            "Use a loss of each row alone, or fit on one machine."
        )
    survey = parts.total(surveyed, recipe.max_bins)
    bins = Bins(data.features, survey.features(data.features), survey.edges(data, recipe.max_bins))
    model = _first_model(data, survey, bins.features, loss, monotone, start)
    originals = sum(int(counts.sum()) for counts in survey.originals.values())
    folds = _FOLDS_OF_A_LARGE_TABLE if originals >= _LARGE_TABLE else min(FOLDS, originals)
    folds = folds if deals_folds else 1
    offsets = offsets_of(survey.originals)
    grid, targets = survey.grid(), survey.least.size
    encoder = Encoder(bins, model, grid, targets, recipe.seed, keeps_data, folds, offsets)
    rows = parts.derive(rows_of, encoder)
    baseline = baseline_of(loss, rows, survey, len(model.baseline))
    growth = recipe.growth(usual_leaf_rows(loss, survey.rows), survey.rows, len(data.features))
    names = {feature.name for feature in data.features}
    own_monotone = tuple(pair for pair in monotone if pair[0] in names)
    setting = Setting(
        recipe=recipe,
        loss=loss,
        start=attrs.evolve(model, baseline=baseline) if start is None else model,
        encoder=encoder,
        coarsening=Coarsening(bins, recipe, survey.rows),
        growth=attrs.evolve(growth, monotone=own_monotone),
        steps=steps_for(loss, recipe, rows, survey, baseline),
        grid=grid,
        rows=survey.rows,
    )
    return setting, rows


def _first_model(
    data: Dataset,
    survey: Survey,
    features: tuple[Feature, ...],
    loss: Loss,
    monotone: Directions,
    start: Ensemble | None,
) -> Ensemble:
    """``start`` with these columns and this loss, or a sum of nothing with a baseline of zeros."""
    classes = data.classes if start is None else start.classes
    outputs = loss.outputs or survey.least.size
    if classes is not None:
        outputs = len(classes) if loss.link == "softmax" else 1
    if monotone and outputs > 1:
        raise ValueError(
            f"monotone needs one target, but there are {outputs}. Boost a model for each."
        )
    bare, name = only_used(features, ()), name_to_keep(loss)
    if start is None:
        names = data.target_names if loss.outputs is None else ()
        start = Ensemble(bare, classes, (), (), "sum", [0] * outputs, loss.link, target_names=names)
    check_targets(start, data)
    if len(start.baseline) != outputs:
        raise ValueError(
            f"{start!r} has {len(start.baseline)} outputs, but the data has {outputs}. "
            "Pass data with the model's targets."
        )
    seen = start.fingerprint | survey.fingerprint
    start = attrs.evolve(start, features=gathered([start], bare), loss=name, fingerprint=seen)
    try:
        return attrs.evolve(start, monotone=monotone)
    except ValueError:
        raise ValueError(
            f"start was not grown under monotone={dict(monotone)}, and further rounds can't undo "
            "that. Pass the constraints that it had, or fit afresh without start=."
        ) from None


def _constraints(recipe: Recipe, data: Dataset, loss: Loss, start: Ensemble | None) -> Directions:
    """Those that were asked for, and those that ``start`` keeps to."""
    asked, kept = dict(recipe.monotone), dict(start.monotone if start is not None else ())
    if any(asked.get(name, direction) != direction for name, direction in kept.items()):
        raise ValueError(
            f"start keeps to monotone={kept}, but monotone={asked} was passed. Leave monotone= "
            "out, or drop the constraints first: attrs.evolve(start, monotone=())."
        )
    directions = directions_on(data.features, asked) | kept
    if directions and loss.link == "softmax":
        raise ValueError(
            f"monotone needs one score, so the logistic loss of two classes, but there are "
            f"{len(data.classes or ())} under {loss!r}. Model each class against the rest."
        )
    return as_directions(directions)
