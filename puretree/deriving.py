"""``derive``: from a data set to a wider one."""

from collections.abc import Iterable

from puretree.data.dataset import Dataset, as_dataset
from puretree.data.widening import widened
from puretree.partitioned.dataset import PartitionedDataset
from puretree.records.derived import source_fault
from puretree.records.formulas import DatePart, Formula, Ratio, WeightedSum
from puretree.records.schema import Feature


def derive(data: Dataset, formulas: Iterable[Formula]) -> Dataset:
    """The same rows, with a column for each formula after their own. Any learner takes them.

    A model of the result keeps the formulas, so it needs only the original columns to predict.
    A formula that the data set has already is not added again.

    >>> from puretree import regression
    >>> homes = regression({"people": [6, 5], "rooms": [3, 4]}, [1, 2])
    >>> derive(homes, [Ratio("people", "rooms")]).X["people / rooms"].tolist()
    [2.0, 1.25]
    """
    if isinstance(data, PartitionedDataset):
        return data.widened(_new_formulas(data, formulas))
    return widened(as_dataset(data), _new_formulas(data, formulas))


def _new_formulas(data: Dataset, formulas: Iterable[Formula]) -> list[Formula]:
    """Those that the data set lacks, if each can be worked out from its columns."""
    if isinstance(formulas, str) or not isinstance(formulas, Iterable):
        raise TypeError(f"formulas={formulas!r:.80} is not a list. Put even one formula in a list.")
    listed = list(formulas)
    for formula in listed:
        if not isinstance(formula, DatePart | Ratio | WeightedSum):
            raise TypeError(
                f"formulas holds {formula!r:.80}, which is not a formula. "
                "Use pt.DatePart, pt.Ratio or pt.WeightedSum."
            )
    if isinstance(formulas, set | frozenset):  # which has no order to give
        listed.sort(key=lambda formula: formula.name)

    features = {feature.name: feature for feature in data.features}
    new = []
    for formula in listed:
        if fault := source_fault(formula, features):
            raise ValueError(f"formulas has {formula.name!r}, {fault}")
        if formula.name not in features:
            features[formula.name] = Feature(formula.name, formula=formula)
            new.append(formula)
        elif features[formula.name].formula != formula:
            raise ValueError(
                f"There is another column named {formula.name!r} already. "
                "Give the formula a name of its own with name=."
            )
    return new
