"""Scoring a subset of many levels by leave-one-out, as if each row were new.

A free choice among the subsets of many levels fits noise, and on an identifier it fits everything.
So each row is left out of its level, and sent to the child whose mean is nearer to the mean of the
rest of that level. The column's score is the gain of that partition of the rows.
"""

import numpy as np

from puretree.criteria.fields import means, totals, weight
from puretree.records.schema import Feature
from puretree.splitting.candidates import MOST_LEVELS, Groups
from puretree.splitting.region import Region
from puretree.values import Array

_MARGIN = 2.0**-20  # so that rounding never decides what is a tie on paper


def has_many_levels(feature: Feature) -> bool:
    return len(feature.levels) > MOST_LEVELS and not feature.ordered


@np.errstate(all="ignore")
def leave_one_out_gain(region: Region, groups: Groups, left: Array) -> float:
    """The leave-one-out gain of the subset with these sums.

    It is ``-inf`` unless the children's means predict the rows so sent better than the parent's.
    """
    total = region.total
    light, heavy = sorted((left, total - left), key=weight)

    # Means are projected onto a line on which the heavy child is at 0 and the light one at 1.
    gap = means(light) - means(heavy)
    line = gap / np.abs(gap).max()  # so that no square overflows
    line /= _dot(line, gap)

    def projected(sums: Array) -> Array:
        """Their weight, times the position of their mean on the line."""
        found: Array = _dot(totals(sums), line) - weight(sums) * _dot(means(heavy), line)
        return found

    # A row is left out with all of its copies. If no other row has its level, it stays heavy.
    _, original = np.unique(region.data.origin[region.rows], return_inverse=True)
    own_weight = np.bincount(original, weight(region.terms))[original]
    own_projected = projected(region.terms) * (own_weight / weight(region.terms))
    rest_weight = weight(groups.sums)[groups.of_row] - own_weight
    rest_projected = projected(groups.sums)[groups.of_row] - own_projected
    goes_light = (rest_weight > 0) & (rest_projected > (0.5 + _MARGIN) * rest_weight)
    if goes_light.all() or not goes_light.any():
        return -np.inf

    sent_light = region.terms[goes_light].sum(axis=0)
    sides = np.array([total - sent_light, sent_light])
    positions = projected(sides) / weight(sides)
    parent_position = weight(light) / weight(total)
    error_of_children = _dot(weight(sides), (positions - [0, 1]) ** 2)
    error_of_parent = _dot(weight(sides), (positions - parent_position) ** 2)
    if not error_of_children < error_of_parent * (1 - _MARGIN):
        return -np.inf
    return float(region.gains(sent_light[None])[0])


def _dot(a: Array, b: Array) -> Array:
    """Unlike ``a @ b``, this always adds in order, and so rounds alike on every machine."""
    return (a * b).cumsum(axis=-1)[..., -1]
