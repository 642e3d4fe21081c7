"""How an exported model reads a column, so that it finds the level that ``predict`` finds."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Literal, TypeAlias

import attrs

from puretree.records.ensemble import Ensemble, Member
from puretree.records.nodes import Branch, Split, preorder
from puretree.records.schema import Feature, Label, from_number, kind_of, to_number, unpadded
from puretree.records.tree import Tree

CellType: TypeAlias = Literal[
    "number", "long integer", "text", "datetime", "instant", "duration", "time"
]


@attrs.frozen
class Reading:
    """A column as a typed system holds it, with one type for all of its cells."""

    feature: Feature

    @cached_property
    def type(self) -> CellType:
        """Levels of several kinds are text. A long integer is one that a double would round."""
        levels = self.feature.levels
        kind, *others = {kind_of(level) for level in levels} or {self.feature.kind}
        if others or kind == "category":
            return "text"
        if any(isinstance(level, int) and abs(level) >= 2**53 for level in levels):
            return "long integer"
        return kind

    @cached_property
    def padded_twins(self) -> frozenset[str]:
        """The levels that only their padding tells from another. These alone are not stripped."""
        texts = [level for level in self.feature.levels if isinstance(level, str)]
        spellings = Counter(unpadded(text) for text in texts)
        twins = (text for text in texts if spellings[unpadded(text)] > 1)
        return frozenset(text for text in twins if text != unpadded(text))

    @cached_property
    def cells(self) -> Mapping[Label, Label]:
        """For each level, what a cell that holds it is read as."""
        cells = {level: self._cell(level) for level in self.feature.levels}
        refuse_shared_cells(self.feature, cells)
        return cells

    def _cell(self, level: Label) -> Label:
        if self.type == "text":
            return level if level in self.padded_twins else unpadded(str(level))
        if self.type == "datetime":
            return from_number(to_number(level), "datetime")  # a date is its midnight
        return level


def refuse_shared_cells(feature: Feature, cells: Mapping[Label, Label]) -> None:
    """Refuse two levels that would be read as the same cell."""
    owners: dict[Label, Label] = {}
    for level, cell in cells.items():
        if (owner := owners.setdefault(cell, level)) != level:
            raise ValueError(
                f"Column {feature.name!r} has the levels {owner!r} and {level!r}, which an "
                "exported model can't tell apart. Merge or rename them, and refit."
            )


def trees_of(model: Member, target: str) -> list[Tree]:
    """All of a model's trees. A member of another kind is refused."""
    if isinstance(model, Tree):
        return [model]
    if not isinstance(model, Ensemble):
        raise ValueError(
            f"The member {model!r:.80} is not made of trees, so it can't be written in {target}. "
            "Leave it out."
        )
    parts = model.members if model.final is None else (*model.members, model.final)
    return [tree for part in parts for tree in trees_of(part, target)]


def splits_by_column(model: Member) -> Mapping[str, list[Split]]:
    """The splits on each of the user's columns that has any. A stack's final model reads none."""
    splits: dict[str, list[Split]] = defaultdict(list)
    if isinstance(model, Ensemble):
        for member in model.members:
            for name, own in splits_by_column(member).items():
                splits[name] += own
    elif isinstance(model, Tree):
        for node in preorder(model.root):
            if isinstance(node, Branch):
                splits[node.split.feature].append(node.split)
    return dict(splits)


def width(model: Member) -> int:
    """How many numbers a model of trees gives for a row: one for each class or output."""
    assert isinstance(model, Tree | Ensemble) and model.outputs is not None
    return model.outputs
