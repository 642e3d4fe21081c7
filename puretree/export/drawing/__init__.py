"""A tree as text or a picture.

A notebook asks the model itself for its picture. The method is attached here, so that the records
need not import what draws them.
"""

from puretree.export.drawing.notebook import display_bundle
from puretree.records.ensemble import Ensemble
from puretree.records.tree import Tree

for _record in (Tree, Ensemble):
    setattr(_record, "_repr_mimebundle_", display_bundle)  # noqa: B010
