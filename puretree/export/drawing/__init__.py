"""A tree as text or a picture.

A notebook asks the model itself for its picture. The method is attached here, so that the records
need not import what draws them.
"""

from html import escape

from puretree.export.drawing.svg import to_svg
from puretree.inspection.wording import counted, plain
from puretree.prediction.flat import parts_of
from puretree.records.ensemble import Ensemble, Model
from puretree.records.tree import Tree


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


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(name if len(name) <= 40 else f"{name[:37]}..." for name in names[:8]) + more


def _facts(model: Ensemble) -> dict[str, str]:
    parts = [*parts_of(model), *(() if model.final is None else parts_of(model.final))]
    leaves = [part.n_leaves for part in parts if isinstance(part, Tree)]
    sizes = f", with {counted(sum(leaves), 'leaf', 'leaves')} in all" if leaves else ""
    facts = {
        "trees": f"{len(leaves):,}{sizes}",
        "loss": model.loss or "",
        "link": model.link if model.baseline else "",
        "classes": _some([plain(label) for label in model.classes or ()]),
        "features": _some([plain(feature.name) for feature in model.features]),
    }
    return {name: fact for name, fact in facts.items() if fact}


for _record in (Tree, Ensemble):
    setattr(_record, "_repr_mimebundle_", display_bundle)  # noqa: B010
