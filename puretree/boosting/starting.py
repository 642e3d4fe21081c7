"""The model that boosting starts from: a sum of no trees, or the user's ``start``, checked."""

import attrs

from puretree.boosting.parameters import Parameters
from puretree.boosting.statistics import TableStatistics
from puretree.data.dataset import Dataset
from puretree.losses.built_in import name_to_keep
from puretree.losses.loss import Loss
from puretree.records.ensemble import Ensemble
from puretree.records.features import gathered, only_used
from puretree.records.schema import Feature
from puretree.records.tree import Directions, Fingerprint, as_directions
from puretree.scoring import check_targets
from puretree.splitting.monotone import directions_on


def starting_model(
    data: Dataset,
    statistics: TableStatistics,
    features: tuple[Feature, ...],
    loss: Loss,
    monotone: Directions,
    start: Ensemble | None,
) -> Ensemble:
    """``start`` with these columns and this loss, or a sum of nothing with a baseline of zeros."""
    classes = data.classes if start is None else start.classes
    if classes is None:
        outputs = loss.outputs or statistics.n_targets
    else:
        outputs = len(classes) if loss.link == "softmax" else 1
    if monotone and outputs > 1:
        raise ValueError(
            f"monotone needs one target, but there are {outputs}. Boost a model for each."
        )

    without_levels = only_used(features, ())
    if start is None:
        start = Ensemble(
            features=without_levels,
            classes=classes,
            members=(),
            weights=(),
            how="sum",
            baseline=[0] * outputs,
            link=loss.link,
            target_names=data.target_names if loss.outputs is None else (),
        )
    check_targets(start, data)
    if len(start.baseline) != outputs:
        raise ValueError(
            f"{start!r} has {len(start.baseline)} outputs, but the data has {outputs}. "
            "Pass data with the model's targets."
        )

    start = attrs.evolve(
        start,
        features=gathered([start], without_levels),
        loss=name_to_keep(loss),
        fingerprint=start.fingerprint | Fingerprint(statistics.row_hashes),
    )
    try:
        return attrs.evolve(start, monotone=monotone)
    except ValueError:
        raise ValueError(
            f"start was not grown under monotone={dict(monotone)}, and further rounds can't undo "
            "that. Pass the constraints that it had, or fit afresh without start=."
        ) from None


def constraints_for(
    parameters: Parameters, data: Dataset, loss: Loss, start: Ensemble | None
) -> Directions:
    """The monotone constraints that were asked for, and those that ``start`` keeps to."""
    asked = dict(parameters.monotone)
    kept = {} if start is None else dict(start.monotone)
    if any(asked.get(name, direction) != direction for name, direction in kept.items()):
        raise ValueError(
            f"start keeps to monotone={kept}, but monotone={asked} was passed. Leave monotone= "
            "out, or drop the constraints first: attrs.evolve(start, monotone=())."
        )
    names = {feature.name for feature in data.features}
    kept_here = {name: direction for name, direction in kept.items() if name in names}
    directions = directions_on(data.features, asked | kept_here) | kept
    if directions and loss.link == "softmax":
        raise ValueError(
            f"monotone needs one score, so the logistic loss of two classes, but there are "
            f"{len(data.classes or ())} under {loss!r}. Model each class against the rest."
        )
    return as_directions(directions)
