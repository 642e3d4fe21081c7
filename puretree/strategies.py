"""Hypothesis strategies for counts, weights, data sets and models. All shrink to tiny cases."""

import math
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

import puretree as pt
from puretree import checks, seeds
from puretree.values import Array, floats

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    st = checks.optional("hypothesis.strategies", "laws")

__all__ = ["arrays", "counts", "datasets", "ensembles", "proportions", "splits", "trees", "weights"]

WeightKind = Literal["equal", "whole", "fractional", "extreme"]
_WEIGHTS = {
    "equal": (1.0,),
    "whole": (1.0, 2.0, 0.0, 3.0, 7.0),
    "fractional": (1.0, 0.5, 0.0, 0.1, 0.3, 1 / 3, 2.5, 0.01),
    "extreme": (1.0, 0.0, 1e-9, 1e9, 1e-100, 1e100),
}
COUNTS = (*[0] * 32, *sorted([1, 2, 3, 4] * 12), *range(5, 50), 100, 300, 1000)
_FEW = st.integers(0, 3)
_MANY = st.integers(-100, 100).map(lambda n: n / 10)
_BYTE_VALUES = 256
_HUGE = sys.float_info.max
_EXTREME_CELLS = (
    *(0.0, 1.0, math.nextafter(1, 2), 2.0**53),
    *(5e-324, -5e-324, _HUGE, -_HUGE, math.inf, -math.inf),
)
_MOST_ROWS_DRAWN = 30  # Hypothesis is slow to draw many cells, and has a limit
_EXTREME_TARGETS = (
    _MANY.map(lambda y: 1e9 + y),
    _MANY.map(lambda y: 1e-100 * y),
    st.sampled_from([0.0, 1.0, 2.0, 1e-12, 1e12, -1e100]),
)


def _class_numbers(n_classes: int | None) -> st.SearchStrategy[int]:
    if n_classes is None:
        return st.integers(2, 4)
    return st.just(checks.whole("n_classes", n_classes, 2))


def arrays(values: Sequence[Any], *shape: int) -> st.SearchStrategy[Array]:
    """Arrays of up to 256 ``values``, shrinking to the first. Rows as values add a last axis.

    The whole array is one draw, which is many times faster than a draw for each cell.
    """
    table = floats(values)
    size = math.prod(checks.whole("shape", n, 1) for n in shape)
    count = checks.whole("len(values)", len(table), 1, _BYTE_VALUES)
    value_of_byte = table[np.arange(_BYTE_VALUES) * count // _BYTE_VALUES]
    drawn = st.binary(min_size=size, max_size=size)
    return drawn.map(lambda b: floats(value_of_byte[np.frombuffer(b, np.uint8).reshape(shape)]))


def _not_all_zero(values: Sequence[float], size: int) -> st.SearchStrategy[Array]:
    """``size`` of the values, not all zero."""
    return arrays(values, size).map(lambda xs: xs if xs.any() else floats([1, *xs[1:]]))


def counts(n_classes: int | None = None) -> st.SearchStrategy[Array]:
    """A region's class counts: often zero, never all zero. By default for two to four classes."""
    return _class_numbers(n_classes).flatmap(partial(_not_all_zero, COUNTS))


def proportions(n_classes: int | None = None) -> st.SearchStrategy[Array]:
    """Class proportions, pure regions and absent classes included."""
    return counts(n_classes).map(lambda c: floats(c / c.sum()))


def splits(n_classes: int | None = None) -> st.SearchStrategy[tuple[Array, Array]]:
    """The class counts of a left and a right child."""
    return _class_numbers(n_classes).flatmap(lambda k: st.tuples(counts(k), counts(k)))


def weights(rows: int, kind: WeightKind = "fractional") -> st.SearchStrategy[Array]:
    """A weight for each row. Unless they are ``"equal"``, some may be zero, but never all."""
    return _not_all_zero(
        _WEIGHTS[checks.one_of("kind", kind, _WEIGHTS)], checks.whole("rows", rows, 1)
    )


def datasets(
    task: Literal["classification", "regression"] | None = None,
    *,
    n_classes: int | None = None,
    targets: st.SearchStrategy[Any] | None = None,
    min_rows: int = 1,
    max_rows: int = 30,
    max_columns: int = 3,
    max_levels: int = 5,
    missing: bool = True,
    weights: tuple[WeightKind, ...] = ("equal", "whole", "fractional"),
    extreme: bool = True,
    ordered: bool = False,
    copies: bool = False,
) -> st.SearchStrategy[pt.Dataset]:
    """Data sets with tied, distinct and categorical columns, for either task by default.

    ``n_classes`` fixes the classes, though some may have no row. ``targets`` draws one row's
    regression target: a number, or a tuple of them. ``max_levels=0`` leaves categories out.
    ``extreme`` adds infinite and adjacent cells, and targets of awkward scales. ``ordered`` adds
    ordered categories, and ``copies`` rows that ``take`` has repeated.

    The first 30 rows are drawn cell by cell. Further rows are filled in from a drawn seed, with
    targets that partly follow the first column, and they are the first to go in shrinking.
    """
    checks.one_of("task", task, (None, "classification", "regression"))
    classifying = task == "classification" or n_classes is not None
    regressing = task == "regression" or targets is not None
    if classifying and regressing:
        raise ValueError(
            f"task={task!r}, n_classes={n_classes!r} and targets={targets!r} ask for both tasks. "
            "Pass n_classes= for classification, or targets= for regression."
        )
    if targets is not None:
        checks.instance("targets", targets, st.SearchStrategy, "Pass one such as st.integers().")

    classes: st.SearchStrategy[int | None] = st.none() if regressing else _class_numbers(n_classes)
    if not (classifying or regressing):
        classes |= st.none()
    sizes = st.integers(
        checks.whole("min_rows", min_rows, 1), checks.whole("max_rows", max_rows, min_rows)
    )
    column = _columns(
        max_rows, checks.whole("max_levels", max_levels, 0), missing, extreme, ordered
    )
    columns = st.lists(column, min_size=1, max_size=checks.whole("max_columns", max_columns, 1))
    numbers = [_FEW, _MANY, st.tuples(_FEW, _MANY), *(_EXTREME_TARGETS if extreme else ())]
    target = st.sampled_from(numbers if targets is None else [targets])
    kinds = (checks.one_of("weights", kind, _WEIGHTS) for kind in weights)
    weighting = st.sampled_from([_WEIGHTS[kind] for kind in kinds])

    @st.composite
    def tables(draw: st.DrawFn) -> pt.Dataset:
        k = draw(classes)
        size = draw(sizes)
        weights = draw(weighting)
        kinds = draw(columns)
        row = st.builds(
            _Row,
            st.integers(0, k - 1) if k else draw(target),
            st.sampled_from(weights),
            st.tuples(*(st.sampled_from(kind.cells) for kind in kinds)),
        )
        fewest = min(size, _MOST_ROWS_DRAWN)
        most = min(max_rows, _MOST_ROWS_DRAWN)
        rows = draw(st.lists(row, min_size=fewest, max_size=most))
        if size > len(rows):
            rows += _further_rows(rows, kinds, size - len(rows), draw(st.integers(0, 999)))
        # Shrinking can seldom drop a column's cell from every row at once, but it can drop these.
        kept = [j for j in range(len(kinds)) if draw(st.integers(0, 7)) > 0]
        if not kept:
            kept = [0]
        data = _dataset(rows, {j: kinds[j] for j in kept}, k)
        return draw(_with_copies(data)) if copies else data

    return tables()


class _ColumnKind(NamedTuple):
    cells: tuple[Any, ...]  # the values that a cell may have, simplest first
    order: tuple[str, ...] = ()  # the declared levels of an ordered category


class _Row(NamedTuple):
    target: Any
    weight: float
    cells: tuple[Any, ...]


def _columns(
    max_rows: int, max_levels: int, missing: bool, extreme: bool, ordered: bool
) -> st.SearchStrategy[_ColumnKind]:
    reach = max(100, 3 * max_rows)  # so that most values differ
    tenths = tuple(n / 10 for n in sorted(range(-reach, reach + 1), key=lambda n: abs(n - 0.25)))
    sizes = sorted({min(size, max_levels) for size in (3, 12, max_levels)} - {0})
    categories = [tuple(f"c{i}" for i in range(size)) for size in sizes]
    kinds = [_ColumnKind((0, 1, 2, 3)), _ColumnKind(tenths), *map(_ColumnKind, categories)]
    if ordered:  # in an order that sorting wouldn't give, either way round
        kinds += [_ColumnKind(levels, levels[1::2] + levels[::2]) for levels in categories]
    if extreme:
        kinds.append(_ColumnKind(_EXTREME_CELLS))
    if missing:  # each kind again, with about a quarter of its cells missing
        kinds += [
            _ColumnKind(cells + (None,) * math.ceil(len(cells) / 3), order)
            for cells, order in kinds
        ]
    return st.sampled_from(kinds)


def _further_rows(drawn: list[_Row], kinds: list[_ColumnKind], size: int, seed: int) -> list[_Row]:
    """Rows with fresh cells, each with the target and the weight of a drawn row."""

    def picks(stream: int, choices: int) -> Array:
        return seeds.below(seeds.derive(seed, stream), size, choices)

    positions = [picks(3 + j, len(kind.cells)) for j, kind in enumerate(kinds)]
    cells = ([kind.cells[i] for i in own] for kind, own in zip(kinds, positions, strict=True))
    # Two targets in three follow the first column, and the rest are picked at random.
    following = positions[0] * len(drawn) // len(kinds[0].cells)
    target_from = np.where(picks(0, 3) > 0, following, picks(1, len(drawn)))
    weight_from = picks(2, len(drawn))
    return [
        _Row(drawn[t].target, drawn[w].weight, row)
        for t, w, row in zip(target_from, weight_from, zip(*cells, strict=True), strict=True)
    ]


def _dataset(rows: list[_Row], kinds: dict[int, _ColumnKind], n_classes: int | None) -> pt.Dataset:
    if not any(row.weight for row in rows):
        rows = [rows[0]._replace(weight=1.0), *rows[1:]]
    # A row of no weight declares each class, and is cut off again at the end.
    placeholders = [_Row(label, 0.0, rows[0].cells) for label in range(n_classes or 0)]
    y, weights, cells = zip(*rows, *placeholders, strict=True)
    X = {f"x{place}": [row[j] for row in cells] for place, j in enumerate(kinds)}
    orders = {name: kind.order for name, kind in zip(X, kinds.values(), strict=True) if kind.order}
    make = pt.classification if n_classes else pt.regression
    return pt.take(make(X, list(y), weights=weights, ordered=orders), slice(len(rows)))


@st.composite
def _with_copies(draw: st.DrawFn, data: pt.Dataset) -> pt.Dataset:
    """``data`` with some of its rows replaced by copies of others."""
    positions = np.arange(len(data))
    row = st.integers(0, len(data) - 1)
    for replaced, copied in draw(st.lists(st.tuples(row, row), max_size=len(data))):
        positions[replaced] = copied
    return pt.take(data, positions) if data.weights[positions].any() else data


def _data(data: pt.Dataset | st.SearchStrategy[pt.Dataset] | None) -> st.SearchStrategy[pt.Dataset]:
    if isinstance(data, pt.Dataset):
        return st.just(data)
    remedy = "Pass a data set, or a strategy such as strategies.datasets()."
    return checks.instance("data", datasets() if data is None else data, st.SearchStrategy, remedy)


def trees(
    data: pt.Dataset | st.SearchStrategy[pt.Dataset] | None = None,
) -> st.SearchStrategy[pt.Tree]:
    """Trees, from a single leaf to full depth, grown on a data set or on a strategy's."""
    return st.builds(pt.grow, _data(data), max_depth=st.sampled_from([1, None, None, 3, 2, 0]))


def ensembles(
    data: pt.Dataset | st.SearchStrategy[pt.Dataset] | None = None,
) -> st.SearchStrategy[pt.Ensemble]:
    """Small forests, boosted sums, and weighted means and votes that hold other ensembles."""
    source = _data(data)

    @st.composite
    def models(draw: st.DrawFn) -> pt.Ensemble:
        data = draw(source)
        size = draw(st.integers(1, 3))
        seed = draw(st.integers(0, 9))
        how = draw(st.sampled_from(["forest", "sum", "mean", "vote"]))
        if how == "sum":
            return pt.gradient_boost(data, rounds=size, max_leaf_nodes=4, min_samples_leaf=1)
        forest = pt.random_forest(data, size=size, max_depth=3, seed=seed)
        if how == "forest":
            return forest
        members = (draw(trees(data)), forest)
        shares = draw(weights(2)).tolist()
        votes = how == "vote" and data.classes is not None
        return pt.combine(members, weights=shares, how="vote" if votes else "mean")

    return models()
