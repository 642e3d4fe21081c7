"""How an exported model reads a column, so that it finds the level that ``predict`` finds."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from puretree.records.ensemble import Ensemble, Member
from puretree.records.schema import Feature, Label, from_number, to_number
from puretree.records.text import matched_as
from puretree.records.tree import Tree

CellType: TypeAlias = Literal[
    "number", "long integer", "text", "datetime", "instant", "duration", "time"
]


def cell_type(feature: Feature) -> CellType:
    """The one type that a typed system gives all of a column's cells.

    Levels of several kinds are text. A long integer is one that a double would round.
    """
    kind, *others = feature.level_kinds or {feature.kind}
    if others or kind == "category":
        return "text"
    if any(isinstance(level, int) and abs(level) >= 2**53 for level in feature.levels):
        return "long integer"
    return kind


def cells_of(feature: Feature) -> Mapping[Label, Label]:
    """For each level, what a cell that holds it is read as. A date is its midnight."""
    match cell_type(feature):
        case "text":
            return told_apart(feature, matched_as(feature.levels))
        case "datetime":
            midnights = {x: from_number(to_number(x), "datetime") for x in feature.levels}
            return told_apart(feature, midnights)
    return {level: level for level in feature.levels}


def told_apart(feature: Feature, cells: Mapping[Label, Label]) -> Mapping[Label, Label]:
    """The ``cells`` of the levels, if no two are the same."""
    owners: dict[Label, Label] = {}
    for level, cell in cells.items():
        owner = owners.setdefault(cell, level)
        if owner != level:
            raise ValueError(
                f"Column {feature.name!r} has the levels {owner!r} and {level!r}, which an "
                "exported model can't tell apart. Merge or rename them, and refit."
            )
    return cells


def check_all_trees(model: Member, target: str) -> None:
    """Refuse a model that has a member of another kind."""
    if isinstance(model, Ensemble):
        for member in model.members:
            check_all_trees(member, target)
        if model.final is not None:
            check_all_trees(model.final, target)
    elif not isinstance(model, Tree):
        raise ValueError(
            f"The member {model!r:.80} is not made of trees, so it can't be written in {target}. "
            "Leave it out."
        )
