"""One tree as a ``CASE`` expression that hardly nests, however deep the tree is.

SQLite's parser overflows at about 15 levels of ``CASE``. So the more tangled child of each branch
goes on in its parent's list of ``WHEN``s, and only the other one nests. A tree then needs ``2**n``
leaves to nest ``n`` levels, and past the room that there is, tests are joined by ``AND`` instead.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import attrs

from puretree.export.sql.predicates import Predicate
from puretree.records.nodes import Branch, Leaf, Node, Split
from puretree.records.walk import fold


class _When(NamedTuple):
    test: str
    result: str


@attrs.define
class _Case:
    """The expression for a subtree. Its parent adds to it, since copying would be quadratic."""

    otherwise: str
    whens: deque[_When] = attrs.Factory(deque)
    nesting: int = 0

    def tangle(self) -> tuple[int, int]:
        return self.nesting, len(self.whens)

    def __str__(self) -> str:
        whens = "".join(f"\nWHEN {when.test} THEN {when.result}" for when in self.whens)
        return f"CASE{whens}\nELSE {self.otherwise} END" if whens else self.otherwise


def case(
    root: Node,
    predicate: Callable[[Split], Predicate],
    result: Callable[[Leaf], str],
    *,
    room: int,
    true: str,
) -> str:
    """The ``result`` of the leaf that a row reaches, in at most ``room`` levels of ``CASE``."""

    def branch(node: Branch, left: _Case, right: _Case) -> _Case:
        if not left.whens and left == right:
            return left
        test, picks_left = predicate(node.split)
        picked, rest = (left, right) if picks_left else (right, left)
        if picked.tangle() > rest.tangle():
            test, picked, rest = f"({test}) IS NOT {true}", rest, picked
        if picked.nesting < room:
            rest.whens.appendleft(_When(test, str(picked)))
            rest.nesting = max(rest.nesting, picked.nesting + 1)
        else:
            joined = [_When(f"{test} AND {when.test}", when.result) for when in picked.whens]
            rest.whens.extendleft(reversed([*joined, _When(test, picked.otherwise)]))
        return rest

    return str(fold(root, lambda leaf: _Case(result(leaf)), branch))
