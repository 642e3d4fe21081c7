"""A tree as text or a picture.

A notebook asks the model itself for its picture. The method is attached here, so that the records
need not import what draws them.
"""

from html import escape

from puretree.export.drawing.svg import to_svg
from puretree.inspection.wording import counted, plain
from puretree.prediction.flat import base_models
from puretree.records.ensemble import Ensemble, Model
from puretree.records.tree import Tree

_MOST_NAMES = 8
_LONGEST_NAME = 40


def display_bundle(model: Model, **_: object) -> dict[str, str]:
    """Text by mime type: a tree's drawing, or a short summary of an ensemble."""
    if isinstance(model, Tree):
        return {"text/plain": repr(model), "image/svg+xml": to_svg(model)}
    facts = _facts(model)
    cell = 'style="text-align:left"'
    lines = [f"  {name}: {fact}" for name, fact in facts.items()]
    rows = [
        f"<tr><th {cell}>{name}</th><td {cell}>{escape(fact)}</td></tr>"
        for name, fact in facts.items()
    ]
    return {
        "text/plain": "\n".join([repr(model), *lines]),
        "text/html": f"<code>{escape(repr(model))}</code><table>{''.join(rows)}</table>",
    }


def _abridged(names: list[str]) -> str:
    """The first few names, each cut short if it is long, and how many more there are."""
    shown = [
        name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."
        for name in names[:_MOST_NAMES]
    ]
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(shown) + more


def _facts(model: Ensemble) -> dict[str, str]:
    members = list(base_models(model))
    if model.final is not None:
        members += base_models(model.final)
    leaves = [member.n_leaves for member in members if isinstance(member, Tree)]
    sizes = f", with {counted(sum(leaves), 'leaf', 'leaves')} in all" if leaves else ""
    facts = {
        "trees": f"{len(leaves):,}{sizes}",
        "loss": model.loss or "",
        "link": model.link if model.baseline else "",
        "classes": _abridged([plain(label) for label in model.classes or ()]),
        "features": _abridged([plain(feature.name) for feature in model.features]),
    }
    return {name: fact for name, fact in facts.items() if fact}


for _record in (Tree, Ensemble):
    setattr(_record, "_repr_mimebundle_", display_bundle)  # noqa: B010
