"""How far to believe a column of many levels.

A free choice among the subsets of q levels fits noise, and on an identifier it fits everything.
So such a column's best gain is discounted by the F statistic of a one-way analysis of variance.
"""

import numpy as np

from puretree.criteria.criterion import Criterion
from puretree.criteria.fields import means, weight
from puretree.criteria.newton import Newton
from puretree.records.schema import Feature
from puretree.splitting.candidates import MOST_LEVELS, Groups
from puretree.splitting.limits import Limits
from puretree.splitting.region import Region
from puretree.values import Array

_ROUNDING = 1e-9  # so that a ratio which is exactly 0 or 1 on paper counts as that


def has_many_levels(feature: Feature) -> bool:
    return len(feature.levels) > MOST_LEVELS and not feature.ordered


def is_averaged(limits: Limits, criterion: Criterion) -> bool:
    """Whether the tree is one of a forest: it samples columns, and is no step of boosting."""
    return limits.features is not None and not isinstance(criterion, Newton)


def credibility(region: Region, groups: Groups, averaged: bool) -> float:
    """``(1 - 1/F)**2 * (1 - q/n)**3``, or ``1 - 1/F`` in a forest; 0 unless F exceeds 1.

    ``F = (B / (q - 1)) / ((T - B) / (n - q))``, where T is the statistics' total sum of squares, B
    the part between the q levels, and n the effective number of rows. ``1 - 1/F`` estimates the
    share of B that is real, and ``1 - q/n`` the chance that a new row's level has been seen.
    Averaging removes much of the error from both, so a forest can afford to believe more.
    """
    q, n = len(groups), effective_rows(region)
    total, between = _variance(region, region.terms), _variance(region, groups.sums)
    if n <= q * (1 + _ROUNDING) or between <= _ROUNDING * total:
        return 0.0
    within = total - between if total - between > _ROUNDING * total else 0.0
    one_over_f = (within / (n - q)) / (between / (q - 1))
    if one_over_f >= 1 - _ROUNDING:
        return 0.0
    return 1 - one_over_f if averaged else (1 - one_over_f) ** 2 * (1 - q / n) ** 3


def effective_rows(region: Region) -> float:
    """Kish's ``sum(w)**2 / sum(w**2)``, where copies of a row are one row with all their weight."""
    _, original = np.unique(region.data.origin[region.rows], return_inverse=True)
    shares = np.bincount(original, weight(region.terms)) / weight(region.total)
    return float(1 / (shares**2).sum())


def _variance(region: Region, sums: Array) -> float:
    """The weighted variance of the means of these parts of a region: a sum of squares by weight."""
    shares = weight(sums) / weight(region.total)
    squares = shares[:, None] * (means(sums) - means(region.total)) ** 2
    return float(squares[:, : region.criterion.signals].sum())
