"""``from_root``: a ``Tree`` from records that were built outside ``grow``."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from puretree.criteria.choice import CriterionLike, as_criterion, stored_name
from puretree.data.confining import Confiner
from puretree.data.dataset import Dataset, as_dataset
from puretree.data.fingerprints import fingerprint_of
from puretree.records.edit import tabulate
from puretree.records.nodes import Branch, Node, Threshold, as_node, levels_named, preorder
from puretree.records.schema import MAX_CLASSES, Feature, Kind, Label, as_label, in_order, kind_of
from puretree.records.text import unpadded
from puretree.records.tree import Tree
from puretree.values import changed


def from_root(
    root: Node,
    data: Dataset | None = None,
    classes: Iterable[Any] | None = None,
    criterion: CriterionLike = None,
) -> Tree:
    """The tree with these records, and the columns and classes of ``data``.

    Without ``data``, its columns are those that the splits name, and ``classes`` labels the
    proportions in its leaves. ``criterion`` is the one that made the numbers, as in ``grow``.

    >>> from puretree import Leaf, predict
    >>> rule = Branch(Threshold("age", 18), Leaf((1, 0)), Leaf((0, 1)))
    >>> predict(from_root(rule, classes=["child", "adult"]), {"age": [7, 40]}).tolist()
    ['child', 'adult']
    """
    root = as_node(root)
    labels = None if classes is None else _as_classes(classes)
    if data is not None and labels not in (None, as_dataset(data).classes):
        raise ValueError(
            f"classes={labels!r:.80} differs from the data's, {data.classes!r:.80}. "
            "Leave classes= out, and give each value in the order of data.classes."
        )
    if data is None:
        features = _features_named(root)
    else:
        features = data.features
        labels = data.classes

    criterion = as_criterion(criterion, labels is not None)
    custom_value = criterion.value is not None
    if labels is not None:
        outputs = len(labels)
    elif data is not None and not custom_value and criterion.statistics is None:
        outputs = data.targets.shape[1]  # the value is the mean of each target
    else:
        outputs = np.size(root.value)

    table = tabulate(root, features, outputs, proportions=labels is not None and not custom_value)
    target_names = () if data is None else data.target_names
    tree = Tree(features, labels, stored_name(criterion), table, custom_value, target_names)
    if data is None:
        return tree
    return changed(Confiner(data)(tree), fingerprint=fingerprint_of(data))


def _as_classes(classes: Iterable[Any]) -> tuple[Label, ...]:
    if isinstance(classes, str | set | frozenset) or not isinstance(classes, Iterable):
        raise TypeError(
            f"classes={classes!r:.80} is not a list. "
            "Pass the labels in the order of the proportions in each leaf."
        )
    given = [unpadded(as_label(label, "classes")) for label in classes]
    labels = tuple(label for label in given if label is not None)
    if len(set(labels)) < len(given) or not 1 <= len(labels) <= MAX_CLASSES:
        raise ValueError(
            f"classes={given!r:.80} can't label a tree's values. "
            f"Pass 1 to {MAX_CLASSES} labels, none of them missing or repeated."
        )
    return labels


def _features_named(root: Node) -> tuple[Feature, ...]:
    """The columns that the splits name, in the order that they first appear.

    A column that is only tested for gaps is a category with no levels, which takes any value.
    """
    kinds: dict[str, Kind] = {}
    for node in preorder(root):
        if isinstance(node, Branch) and isinstance(node.split, Threshold):
            kinds.setdefault(node.split.feature, kind_of(node.split.threshold))
    return tuple(
        Feature(name, kinds[name]) if name in kinds else Feature(name, "category", in_order(named))
        for name, named in levels_named(root).items()
    )
