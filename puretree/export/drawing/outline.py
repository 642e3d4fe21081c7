"""The part of a tree that text and drawings show."""

import attrs

from puretree import checks, trampoline
from puretree.inspection.rules import Condition, side
from puretree.inspection.wording import class_position, counted, outcome
from puretree.records.edit import as_tree
from puretree.records.nodes import Branch, Node
from puretree.records.schema import Label
from puretree.records.tree import Tree, fold


@attrs.frozen(eq=False, repr=False)
class Region:
    """A node that is shown, with the ``condition`` that leads to it. The root has none."""

    node: Node
    condition: Condition | None
    depth: int
    children: tuple["Region", ...] = ()
    note: str = ""  # how many leaves lie below, if the depth limit hides them


@attrs.frozen(eq=False, repr=False)
class Outline:
    """A tree's regions in preorder, and the class whose probability they show, if any."""

    tree: Tree
    regions: tuple[Region, ...]
    label: Label | None

    @property
    def root(self) -> Region:
        return self.regions[0]

    def outcome(self, region: Region) -> str:
        return outcome(self.tree.classes, region.node, self.label)

    def line(self, region: Region) -> str:
        """How rows get to a region, and what it predicts."""
        return f"{region.condition or 'all rows'}: {self.outcome(region)}"


def outline(tree: Tree, max_depth: int | None, label: Label | None) -> Outline:
    """The tree down to ``max_depth``."""
    features = {feature.name: feature for feature in as_tree(tree).features}
    if max_depth is not None:
        checks.whole("max_depth", max_depth, 0)
    if label is not None:
        class_position(tree.classes, label)
    backwards: list[Region] = []  # right subtree, left subtree, parent: preorder in reverse

    def visit(node: Node, condition: Condition | None, depth: int) -> trampoline.Recursion[Region]:
        if not isinstance(node, Branch):
            region = Region(node, condition, depth)
        elif depth == max_depth:
            leaves = fold(node, lambda leaf: 1, lambda branch, left, right: left + right)
            note = f"{counted(leaves, 'leaf', 'leaves')} below"
            region = Region(node, condition, depth, note=note)
        else:
            feature = features[node.split.feature]
            right = yield visit(node.right, side(node.split, feature, left=False), depth + 1)
            left = yield visit(node.left, side(node.split, feature, left=True), depth + 1)
            region = Region(node, condition, depth, (left, right))
        backwards.append(region)
        return region

    trampoline.run(visit(tree.root, None, 0))
    return Outline(tree, tuple(reversed(backwards)), label)
