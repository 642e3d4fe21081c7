"""Two kinds of packed integer, which let one comparison do the work of several.

A *key* has a code in its high half and an *item* in its low half, so sorting keys sorts items by
their code. The item is a row's position, or the number of a group.

A *cut id* is ``slot << SLOT_SHIFT | 2 * number | MISSING_LEFT``. The slot says which column is cut.
The number is the last code on the left of a threshold, or says which subset of levels it is. Ids
rise in the order in which the definition lists its candidates, so the lowest id wins a tie.
"""

from puretree._engine.routines import inlined

CODE_SHIFT = 32
ITEM_MASK = (1 << CODE_SHIFT) - 1

SLOT_SHIFT = 34
CUT_MASK = (1 << SLOT_SHIFT) - 1  # leaves the id of a cut within its column
MISSING_LEFT = 1
NO_CUT = -1


@inlined
def make_key(code: int, item: int) -> int:
    return (code << CODE_SHIFT) | item


@inlined
def code_of(key: int) -> int:
    return key >> CODE_SHIFT


@inlined
def item_of(key: int) -> int:
    return key & ITEM_MASK


@inlined
def twice_code_of(key: int) -> int:
    """``2 * code_of(key)`` in one shift, which is right because an item's top bit is clear."""
    return key >> (CODE_SHIFT - 1)


@inlined
def same_code(key: int, other: int) -> bool:
    return (key ^ other) <= ITEM_MASK


@inlined
def is_missing(key: int) -> bool:
    """Whether the key's code is 0."""
    return key <= ITEM_MASK


@inlined
def number_of(cut_id: int) -> int:
    """The number of a cut within its column."""
    return (cut_id & CUT_MASK) >> 1
