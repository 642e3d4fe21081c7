"""A data set in memory, with derived columns after its own."""

from collections.abc import Sequence

import numpy as np

from puretree.data.binning import USUAL_BINS, bins_of
from puretree.data.columns import Columns
from puretree.data.dataset import Dataset
from puretree.data.encoding import Encoded, as_columns
from puretree.records.formulas import Formula
from puretree.records.schema import Feature
from puretree.values import changed


def widened(data: Dataset, formulas: Sequence[Formula]) -> Dataset:
    """``data`` with a column for each of some formulas, which the caller has checked."""
    if not formulas:
        return data
    position = {feature.name: j for j, feature in enumerate(data.features)}

    def encoded(formula: Formula) -> Encoded:
        values = formula.evaluate(*(data.columns.decode(position[x]) for x in formula.sources))
        has_missing = bool(np.isnan(values).any())
        return Encoded(Feature(formula.name, has_missing=has_missing, formula=formula), values)

    new = list(map(encoded, formulas))
    added = changed(data, features=tuple(x.feature for x in new), columns=as_columns(new))
    bins = None
    if data.bins is not None:
        bins = _side_by_side(data.bins, bins_of(added, USUAL_BINS))
    return changed(
        data,
        features=data.features + added.features,
        columns=_side_by_side(data.columns, added.columns),
        bins=bins,
    )


def _side_by_side(left: Columns, right: Columns) -> Columns:
    greatest = None
    if left.greatest is not None and right.greatest is not None:
        greatest = np.concatenate([left.greatest, right.greatest])
    return Columns(
        codes=np.concatenate([left.codes, right.codes]),
        offsets=np.append(left.offsets, left.offsets[-1] + right.offsets[1:]),
        distinct=np.concatenate([left.distinct, right.distinct]),
        greatest=greatest,
    )
