"""The columns of a model that is made from others, and the levels that it may hold."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Protocol

import attrs

from puretree.records.derived import check_formulas, derived_last
from puretree.records.schema import KINDS, Feature, Label, in_order
from puretree.records.table import NodeTable, columns_split
from puretree.records.text import contrasted, folded


class HasColumns(Protocol):
    @property
    def all_features(self) -> tuple[Feature, ...]: ...
    @property
    def columns_used(self) -> frozenset[str]: ...


def only_used(features: Iterable[Feature], used: Collection[str]) -> tuple[Feature, ...]:
    """The columns, with levels only for those that are ``used``."""
    return tuple([feature if feature.name in used else feature.bare for feature in features])


def narrowing(features: tuple[Feature, ...]) -> Callable[[NodeTable], tuple[Feature, ...]]:
    """``only_used`` for the many trees of an ensemble, which share the results where they can."""
    categories = frozenset(j for j, feature in enumerate(features) if feature.bare is not feature)

    @cache
    def keeping(used: frozenset[int]) -> tuple[Feature, ...]:
        names = {features[j].name for j in used}
        return features if used == categories else only_used(features, names)

    def features_of(table: NodeTable) -> tuple[Feature, ...]:
        if not categories:
            return features
        return keeping(categories & columns_split(table))

    return features_of


def gathered(models: Sequence[HasColumns], first: Sequence[Feature] = ()) -> tuple[Feature, ...]:
    """Every column that a model has, after those in ``first``, each with all of its levels."""
    return derived_last(_merged(each, models) for each in _versions(models, first).values())


def _versions(
    models: Iterable[HasColumns], first: Sequence[Feature] = ()
) -> dict[str, list[Feature]]:
    """The models' features, grouped by name.

    Thousands of members share a few objects, so repeats are dropped by identity, which is quick.
    """
    tables = {id(model.all_features): model.all_features for model in models}.values()
    distinct = {id(feature): feature for table in (first, *tables) for feature in table}
    versions: dict[str, list[Feature]] = {}
    for feature in distinct.values():
        versions.setdefault(feature.name, []).append(feature)
    return versions


def _merged(versions: list[Feature], models: Sequence[HasColumns]) -> Feature:
    """One column that stands for all of these."""
    fullest = max(versions, key=lambda feature: len(feature.levels))
    if all(feature is fullest or feature is fullest.bare for feature in versions):
        return fullest
    name = fullest.name
    if any(feature.formula != fullest.formula for feature in versions):
        raise ValueError(
            f"Column {name!r} is derived in one model, and is an original column or has another "
            "formula in another. Give each formula a name of its own with name=."
        )
    kinds = {feature.kind for feature in versions}
    # A column that was blank in some table counts as numbers there, but nothing splits on it.
    splitting = (model for model in models if name in model.columns_used)
    if len(kinds) > 1 and not any(Feature(name) in model.all_features for model in splitting):
        kinds.discard("number")
    if len(kinds) > 1:
        raise ValueError(
            f"Column {name!r} holds {' and '.join(sorted(KINDS[k] for k in kinds))} in "
            "different members. Give it one type in every table, with categorical= if need be."
        )
    levels = union([feature.levels for feature in versions], f"The levels of column {name!r}")
    orders = list(dict.fromkeys(feature for feature in versions if feature.ordered))
    if orders and (len(orders) > 1 or len(levels) > len(orders[0].levels)):
        raise ValueError(
            f"Column {name!r} has the order {orders[0].levels!r:.100} in one model, but other "
            "levels or another order in another. Declare the same ordered= for every table."
        )
    if orders:
        levels = orders[0].levels
    has_missing = any(feature.has_missing for feature in versions)
    return Feature(name, kinds.pop(), levels, bool(orders), has_missing, fullest.formula)


def union(each: Sequence[tuple[Label, ...]], title: str) -> tuple[Label, ...]:
    """All the labels: in the order of a member that has them all, or else sorted.

    Two spellings of one are refused, unless some member tells them apart.
    """
    known = set(map(frozenset, each))
    fullest = max(each, key=len)
    if all(map(frozenset(fullest).issuperset, known)):
        return fullest
    labels = in_order(label for own in each for label in own)
    first: dict[str, Label] = {}
    for label in labels:
        twin = first.setdefault(folded(label), label)
        if twin is not label and not any({twin, label} <= own for own in known):
            one, other = contrasted(twin, label)
            raise ValueError(
                f"{title} include {one} in one model and {other} in another, which "
                "differ only in type, padding, case or Unicode form. Write them one way in every "
                "table."
            )
    return labels


def without_levels_of(
    features: tuple[Feature, ...], dropped: Sequence[HasColumns], kept: Sequence[HasColumns]
) -> tuple[Feature, ...]:
    """An ensemble's columns, less the levels that only its ``dropped`` members hold."""
    if not any(feature.levels for feature in features):
        return features
    of_dropped = _versions(dropped)
    of_kept = _versions(kept)

    def narrowed(feature: Feature) -> Feature:
        remaining = of_kept.get(feature.name, [])
        if feature.ordered or any(own is feature for own in remaining):
            return feature
        gone: set[Label] = set()
        for own in of_dropped.get(feature.name, []):
            gone.update(own.levels)
        for own in remaining:
            gone.difference_update(own.levels)
        levels = [level for level in feature.levels if level not in gone]
        return attrs.evolve(feature, levels=levels) if levels else feature.bare

    return tuple(map(narrowed, features))


def check_columns(features: tuple[Feature, ...], members: Mapping[str, HasColumns]) -> None:
    """Refuse a member, by its place, that doesn't find its columns among its ensemble's."""
    by_name = {each.name: each for each in features if isinstance(each, Feature)}
    if len(by_name) < len(features):
        raise ValueError(
            f"features is {features!r:.80}. Pass a Feature for each column, once: data.features."
        )
    check_formulas(features)

    faults = {}
    for own in chain.from_iterable(_versions(members.values()).values()):
        if fault := _misfit(own, by_name.get(own.name)):
            faults[own] = fault
    if not faults:
        return

    for place, member in members.items():
        for j, own in enumerate(member.all_features):
            # A column that was blank in a member's table counts as numbers, and has no splits.
            is_plain = own.kind == "number" and own.formula is None
            blank = is_plain and own.name not in member.columns_used
            if own in faults and not (blank and own.name in by_name):
                raise ValueError(
                    f"{place}.features[{j}].{faults[own]}. "
                    "Use pt.combine, which gathers the members' columns."
                )


def _misfit(own: Feature, given: Feature | None) -> str | None:
    """Why a member's column can't be read from the ensemble's, or ``None`` if it can."""
    if given is None:
        return f"name is {own.name!r}, a column that the ensemble doesn't pass on"
    if own is given or own == given:
        return None
    if own.formula != given.formula:
        return f"formula is {own.formula!r:.80}, but the ensemble's is {given.formula!r:.80}"
    if own.kind != given.kind:
        return f"kind is {own.kind!r}, but the ensemble's column holds {KINDS[given.kind]}"
    if own.ordered:
        return f"levels of {own.name!r} are ordered, but the ensemble lacks that very order"
    if unknown := [level for level in own.levels if level not in given.positions]:
        return f"levels has one that the ensemble's column lacks, which is {unknown[0]!r}"
    return None
