"""One tree as a ``CASE`` expression that hardly nests, however deep the tree is.

SQLite's parser overflows at about 15 levels of ``CASE``. So the more tangled child of each branch
goes on in its parent's list of ``WHEN``s, and only the other one nests. A tree then needs ``2**n``
leaves to nest ``n`` levels, and past the room that there is, tests are joined by ``AND`` instead.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

Test: TypeAlias = tuple[str, bool]  # a predicate, and whether it picks the left child


class _Case(NamedTuple):
    nesting: int
    whens: list[tuple[str, str]]  # each test with its result, the last first
    otherwise: str

    def __str__(self) -> str:
        whens = "".join(f"\nWHEN {test} THEN {result}" for test, result in reversed(self.whens))
        return f"CASE{whens}\nELSE {self.otherwise} END" if whens else self.otherwise


def case(tests: Sequence[Test | None], results: Sequence[str], room: int) -> str:
    """The expression for nodes in preorder: a branch has a test, and a leaf a result."""
    done: list[_Case] = []
    for test, result in zip(reversed(tests), reversed(results), strict=True):
        done.append(_joined(test, done.pop(), done.pop(), room) if test else _Case(0, [], result))
    return str(done.pop())


def _joined(test: Test, left: _Case, right: _Case, room: int) -> _Case:
    if not left.whens and left == right:
        return left
    text, picks_left = test
    inner, outer = (left, right) if picks_left else (right, left)
    if (inner.nesting, len(inner.whens)) > (outer.nesting, len(outer.whens)):
        text, inner, outer = f"({text}) IS NOT TRUE", outer, inner
    if inner.nesting < room:
        outer.whens.append((text, str(inner)))
        return outer._replace(nesting=max(outer.nesting, inner.nesting + 1))
    outer.whens.append((text, inner.otherwise))
    outer.whens.extend((f"{text} AND {more}", result) for more, result in inner.whens)
    return outer
