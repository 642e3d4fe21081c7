"""Derived columns among the others. They stand last, and their sources are original columns."""

from collections.abc import Iterable, Mapping, Sequence

from puretree.records.formulas import Formula
from puretree.records.schema import KINDS, Feature


def originals(features: tuple[Feature, ...]) -> tuple[Feature, ...]:
    """The columns that a table has to supply: the very same tuple, if none is derived."""
    if not features or features[-1].formula is None:
        return features
    return tuple([feature for feature in features if feature.formula is None])


def formulas_of(features: Iterable[Feature]) -> tuple[Formula, ...]:
    return tuple([feature.formula for feature in features if feature.formula is not None])


def derived_last(features: Iterable[Feature]) -> tuple[Feature, ...]:
    return tuple(sorted(features, key=lambda feature: feature.formula is not None))


def sources_of(feature: Feature) -> tuple[str, ...]:
    """The original columns that a column needs, which for an original one is itself."""
    return (feature.name,) if feature.formula is None else feature.formula.sources


def reported_as(feature: Feature) -> str:
    """The name under which a column's effect is reported: its source's, if it has only one."""
    first, *others = set(sources_of(feature))
    return feature.name if others else first


def reported_features(features: Iterable[Feature]) -> tuple[Feature, ...]:
    """The columns that are reported under their own names."""
    return tuple([feature for feature in features if reported_as(feature) == feature.name])


def check_formulas(features: Sequence[Feature]) -> None:
    """Refuse derived columns that are out of place, or can't be worked out from the others."""
    formulas = formulas_of(features)
    if not formulas:
        return
    by_name = {feature.name: feature for feature in features}
    for formula in formulas:
        if fault := source_fault(formula, by_name):
            raise ValueError(f"features has the derived column {formula.name!r}, {fault}")
    if any(feature.formula is None for feature in features[-len(formulas) :]):
        raise ValueError("features has a derived column before an original one. Put it last.")


def source_fault(formula: Formula, features: Mapping[str, Feature]) -> str | None:
    """Why a formula can't be worked out from these columns, or ``None`` if it can."""
    for name in formula.sources:
        source = features.get(name)
        if source is None:
            return (
                f"whose source {name!r} is not among the columns {list(features)[:20]}. "
                "Include that column, or leave the derived one out."
            )
        if source.formula is not None:
            return f"whose source {name!r} is derived too. Write it in the original columns."
        if source.kind not in formula.source_kinds:
            wanted = "numbers" if "number" in formula.source_kinds else "dates"
            return (
                f"whose source {name!r} holds {KINDS[source.kind]}. "
                f"Give a {type(formula).__name__} only columns of {wanted}."
            )
    return None
