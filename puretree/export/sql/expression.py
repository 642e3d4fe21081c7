"""A model as one SQL expression, which does the arithmetic of ``predict`` in the same order."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Literal, TypeAlias

import attrs
import numpy as np

from puretree import checks
from puretree.export.readings import cell_type, cells_of, check_all_trees
from puretree.export.sql.dialects import DIALECTS, Body, Dialect, add, greatest
from puretree.export.sql.formulas import derived_cell
from puretree.export.sql.trees import (
    Predicate,
    SqlColumn,
    case,
    check_text,
    encoded,
    literal,
    predicate,
    read_cell,
)
from puretree.prediction.flat import Flat, Term, base_models, flatten
from puretree.prediction.predict import as_model
from puretree.prediction.routes import thresholds_of
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.nodes import Split, Subset
from puretree.records.schema import Feature, Label, default_names, in_order, kind_of
from puretree.records.table import LEAF
from puretree.records.tree import Tree, fold
from puretree.values import Array

DialectName: TypeAlias = Literal["sqlite", "duckdb", "postgres", "mysql"]

MAX_CLASSES = 200  # of an ensemble; DuckDB's time to find the likeliest grows with their square
MAX_NAMED = 1600  # values at a time, since a subquery in PostgreSQL has at most 1,664 columns
SMALL_LEAVES = 2000  # a model is small with up to this many leaves,
SMALL_LEVELS = 100_000  # and up to this many levels in all its splits together
FEW_CELLS = 8  # up to here, ``let`` is as quick as ``let_numbers``
_ENSEMBLE_NESTING = 3  # an ensemble takes as much of a parser's stack as this many levels of CASE
_EVEN_ODDS = 2.0**-54  # log-odds up to here round to equal probabilities, which is a tie
_LARGEST_EXPONENT = 709  # exp(710) overflows a double


@attrs.frozen
class _Scope:
    """What a part of the expression needs to know about its place in the whole."""

    dialect: Dialect
    test: Callable[[Split], Predicate]
    room: int  # the levels of CASE that are left
    longest_sum: int
    repeats: bool  # scores can't be named, and are written out wherever they are used


def to_sql(
    model: Model,
    *,
    dialect: DialectName,
    output: Label | None = None,
    table: str | Sequence[str] | None = None,
) -> str:
    """An expression that equals ``predict`` in the engine that ``dialect`` names.

    ``output`` asks for the probability of that class instead, or for a regression output by its
    position. ``table`` goes before each column: a name, a dotted path, or a list of its parts.

    >>> from puretree import classification, grow
    >>> tree = grow(classification({"age": [20, 30, 50]}, ["a", "b", "b"]))
    >>> print(to_sql(tree, dialect="sqlite"))
    CASE
    WHEN CAST(`age` AS DOUBLE) < 25e0 THEN 'a'
    ELSE 'b' END
    """
    model = as_model(model)
    engine = DIALECTS[checks.one_of("dialect", dialect, DIALECTS)]
    check_all_trees(model, "SQL")
    choosing = output is None and model.classes is not None
    repeats = not engine.lets_nest and (
        _ensemble_depth(model) > 1 or flatten(model).final is not None
    )

    leaves = _leaves_written(model, choosing, repeats, engine)
    if leaves > engine.max_leaves:
        raise _too_large(model, f"{leaves:,} leaves", engine.max_leaves, engine)
    thresholds = sum(len(thresholds_of(model, name)) for name in model.columns_tested)
    if leaves * thresholds > engine.max_pairs:
        both = f"{leaves:,} leaves on {thresholds:,} thresholds"
        raise _too_large(model, both, int(engine.max_pairs / thresholds), engine)
    _check_names(model.features, engine)
    position = None if choosing else _position(model, output)
    columns = _columns(model, _table_prefix(table, engine), engine)

    # A large model names its cells, so that each is read and written just once.
    depth = _ensemble_depth(model)
    room = engine.max_nesting
    named: dict[str, SqlColumn] = {}
    if _is_large(model, leaves) and room > _ENSEMBLE_NESTING * (depth + 1):
        named = _cells_to_name(model, columns, _levels_tested(model), engine)
        room -= _ENSEMBLE_NESTING
    elif engine.always_names_cells:
        named = _cells_to_name(model, columns, {}, engine)

    def answer(known: Mapping[str, SqlColumn]) -> str:
        longest_sum = engine.max_terms // max(depth, 1)
        scope = _Scope(engine, _tests({**columns, **known}, engine), room, longest_sum, repeats)
        if position is None:
            return _predicted_class(model, _class_literals(model, engine), scope)
        return f"({_output(model, position, scope)})"

    expression = _with_named_cells(model, named, answer, engine)
    size = len(expression.encode())
    if size > engine.max_bytes:
        raise _too_large(model, f"{size:,} bytes", engine.max_bytes, engine)
    return expression


def _columns(model: Model, prefix: str, dialect: Dialect) -> dict[str, SqlColumn]:
    """How to read each column that a split uses."""
    features = {feature.name: feature for feature in model.all_features}
    cells = {}
    for feature in model.features:
        if feature.name in model.columns_used:
            name = prefix + dialect.name(check_text(feature.name))
            thresholds = thresholds_of(model, feature.name)
            cells[feature.name] = read_cell(name, feature, thresholds, dialect)
    for formula in model.formulas:
        kind = features[formula.sources[0]].kind
        cells[formula.name] = derived_cell(formula, cells, kind, dialect)
    tested = [name for name in cells if name in model.columns_tested]
    return {name: SqlColumn(cells[name], cells_of(features[name])) for name in tested}


def _is_large(model: Model, leaves: int) -> bool:
    """Whether it has many leaves or levels, or a formula that is too long to repeat."""
    if leaves > SMALL_LEAVES or any(len(formula.sources) > 1 for formula in model.formulas):
        return True
    return sum(len(split.categories) for split in _subsets(model)) > SMALL_LEVELS


def _subsets(model: Model) -> list[Subset]:
    """The splits on sets of levels, in all the trees that read the rows."""
    splits: list[Split] = []
    for tree in base_models(model):
        assert isinstance(tree, Tree)
        fold(tree.root, lambda _: None, lambda node, *_: splits.append(node.split))
    return [split for split in splits if isinstance(split, Subset)]


def _levels_tested(model: Model) -> dict[str, set[Label]]:
    """For each column, the levels that some split sends left."""
    levels: dict[str, set[Label]] = {}
    for split in _subsets(model):
        levels.setdefault(split.feature, set()).update(split.categories)
    return levels


def _cells_to_name(
    model: Model,
    columns: Mapping[str, SqlColumn],
    levels: Mapping[str, set[Label]],
    dialect: Dialect,
) -> dict[str, SqlColumn]:
    """The columns that the engine can name. Those that have ``levels`` are read as codes."""
    named: dict[str, SqlColumn] = {}
    for feature in model.all_features:
        if feature.name in columns and len(named) < MAX_NAMED:
            column = encoded(columns[feature.name], in_order(levels.get(feature.name, ())), dialect)
            if column.codes or cell_type(feature) in dialect.named_types:
                named[feature.name] = column
    return named


def _with_named_cells(
    model: Model,
    cells: Mapping[str, SqlColumn],
    body: Callable[[Mapping[str, SqlColumn]], str],
    dialect: Dialect,
) -> str:
    """``body`` of the same columns, each of which is then just a name."""
    if not cells:
        return body({})
    numbers = {feature.name for feature in model.all_features if cell_type(feature) == "number"}
    all_numbers = all(column.codes or name in numbers for name, column in cells.items())
    let_numbers = dialect.let_numbers if all_numbers and len(cells) > FEW_CELLS else None

    def with_names(names: Sequence[str]) -> str:
        known = {}
        for (feature, column), name in zip(cells.items(), names, strict=True):
            sql = f"CAST({name} AS INTEGER)" if let_numbers and column.codes else name
            known[feature] = column._replace(sql=sql)
        return body(known)

    let = let_numbers or dialect.let
    return let("known", [column.sql for column in cells.values()], with_names)


def _tests(columns: Mapping[str, SqlColumn], dialect: Dialect) -> Callable[[Split], Predicate]:
    return cache(lambda split: predicate(split, columns[split.feature], dialect))


# The arguments and the limits.


def _position(model: Model, output: Label | None) -> int:
    """Where the class or the output that the user asked for stands among the model's."""
    choices = list(model.classes or range(model.outputs or 0))
    if output is None and len(choices) == 1:
        return 0
    if output is None or output not in choices:
        raise ValueError(
            f"output={output!r} is not one of the model's, and an expression has one value. "
            f"Pass one of {choices!r:.200}."
        )
    return choices.index(output)


def _table_prefix(table: str | Sequence[str] | None, dialect: Dialect) -> str:
    """What goes before each column's name."""
    if table is None:
        return ""
    parts = table.split(".") if isinstance(table, str) else table
    remedy = 'Pass a name such as "birds", "main.birds" or ["main", "birds"].'
    if not isinstance(parts, Sequence) or not all(isinstance(part, str) for part in parts):
        raise TypeError(f"table={table!r} is not a name. {remedy}")
    if not all(parts):
        raise ValueError(f"table={table!r} has an empty part. {remedy}")
    return "".join(dialect.name(check_text(part)) + "." for part in parts)


def _check_names(features: Sequence[Feature], dialect: Dialect) -> None:
    names: dict[object, str] = {}
    for feature in features:
        twin = names.setdefault(dialect.same_name(feature.name), feature.name)
        if twin != feature.name:
            raise ValueError(
                f"The columns {twin!r} and {feature.name!r} differ only in case or past the "
                f"longest name, so {dialect.engine} takes them as one. Rename one, and refit."
            )


def _class_literals(model: Model, dialect: Dialect) -> dict[Label, str]:
    classes = model.classes or ()
    if dialect.typed and len({(kind_of(c), isinstance(c, bool)) for c in classes}) > 1:
        raise ValueError(
            f"The classes {classes!r:.100} are of several types, and an expression in "
            f"{dialect.engine} has only one. Convert them all to text, and refit."
        )
    return {label: literal(label, dialect) for label in classes}


def _too_large(model: Model, size: str, limit: int, dialect: Dialect) -> ValueError:
    return ValueError(
        f"{model!r} would take {size} in SQL, past the limit of {limit:,} for {dialect.engine}. "
        "Prune it, use fewer or smaller members, or export it with to_onnx."
    )


def _leaves_written(model: Member, choosing: bool, repeats: bool, dialect: Dialect) -> int:
    """About how many leaves are written out for one output, or for ``choosing`` a class."""
    if isinstance(model, Tree):
        return model.n_leaves
    assert isinstance(model, Ensemble)
    if len(model.classes or ()) > MAX_CLASSES:
        raise ValueError(
            f"{model!r} has more classes than the {MAX_CLASSES} that an ensemble may have in SQL. "
            "Merge rare classes, or use one tree."
        )
    flat = flatten(model)
    in_all_scores = sum(
        term.width * _leaves_written(term.member, term.votes, repeats, dialect)
        for term in flat.terms
    )
    if _writes_trees_once(flat, repeats, dialect):
        return in_all_scores // flat.width
    uses = 2 if repeats and flat.width > 2 else 1
    if flat.final is None:
        needs_all = choosing or flat.link == "softmax"
        return in_all_scores * uses if needs_all else in_all_scores // flat.width
    final = _leaves_written(flat.final.member, False, repeats, dialect)
    in_one = final * in_all_scores // flat.width if repeats else final + in_all_scores
    return in_one * flat.final.width * uses if choosing else in_one


def _ensemble_depth(model: Member | None) -> int:
    """How many ensembles lie one inside another."""
    if not isinstance(model, Ensemble):
        return 0
    members = [term.member for term in flatten(model).terms]
    return 1 + max(map(_ensemble_depth, [model.final, *members]))


# The arithmetic.


def _predicted_class(model: Member, results: Mapping[Label, str], scope: _Scope) -> str:
    """The result for the likeliest class. A tie goes to the class that ``results`` has first."""
    assert isinstance(model, Tree | Ensemble) and model.classes is not None
    place = {label: k for k, label in enumerate(model.classes)}
    order = [place[label] for label in results if label in place]
    listed = [result for label, result in results.items() if label in place]
    if isinstance(model, Tree):
        likeliest = _leaf_values(model)[:, order].argmax(axis=1)
        return _tree(model, [listed[i] for i in likeliest.tolist()], scope)
    *earlier, last = listed
    if not earlier:
        return last

    def of_greatest(scores: Sequence[str]) -> str:
        pairs = zip(scores, earlier, strict=False)
        whens = "".join(f"\nWHEN {score} THEN {result}" for score, result in pairs)
        return f"CASE {greatest(scope.dialect, scores)}{whens}\nELSE {last} END"

    if model.link == "softmax":  # its scores rank the classes as their probabilities do
        return _with_scores(model, lambda scores: of_greatest([scores[k] for k in order]), scope)
    if model.link == "identity":
        scores = [_output(model, k, scope) for k in order]
    else:
        even = scope.dialect.number(_EVEN_ODDS if order == [0, 1] else -_EVEN_ODDS)
        scores = [_log_odds(model, scope) if k == 1 else even for k in order]
    if len(scores) == 2:
        return f"CASE WHEN {scores[0]}\n>= {scores[1]}\nTHEN {earlier[0]} ELSE {last} END"
    return _named(scores, of_greatest, scope)


def _output(model: Member, k: int, scope: _Scope) -> str:
    """The probability of class ``k``, or output ``k``."""
    if isinstance(model, Tree):
        return _term(Term(model), k, scope)
    assert isinstance(model, Ensemble)
    flat = flatten(model)
    dialect = scope.dialect
    if flat.final is not None:
        return _stacked(model, flat.final, k, scope)
    if flat.link == "identity":
        total = f"({_score(model, k, scope)})"
        return total if flat.divisor is None else f"{total} / {dialect.number(flat.divisor)}"
    if flat.link == "log":
        return _exp(_score(model, k, scope), dialect, most=_LARGEST_EXPONENT)
    if flat.link != "softmax":
        against = f"({_log_odds(model, scope)}) * {-1 if k == 1 else 1}"
        return f"1 / (1 + {_exp(against, dialect)})"

    def softmax(scores: Sequence[str]) -> str:
        odds = [_exp(f"{score} - {scores[k]}", dialect) for score in scores]
        return f"1 / ({add(dialect, odds, scope.longest_sum)})"

    return _with_scores(model, softmax, scope)


def _writes_trees_once(flat: Flat, repeats: bool, dialect: Dialect) -> bool:
    """Whether a tree only finds its leaf, whose value for each score is then looked up."""
    can_name_leaves = not repeats and len(flat.terms) <= MAX_NAMED
    can_look_up = dialect.array is not None or can_name_leaves
    return flat.link == "softmax" and flat.has_whole_leaves and can_look_up


def _with_scores(model: Ensemble, body: Body, scope: _Scope) -> str:
    """``body`` applied to all of a sum's raw scores."""
    flat = flatten(model)
    if not _writes_trees_once(flat, scope.repeats, scope.dialect):
        return _named([_score(model, k, scope) for k in range(flat.width)], body, scope)
    if scope.dialect.array is None:
        return _with_scores_from_text(model, body, scope)
    return _with_scores_from_arrays(model, scope.dialect.array, body, scope)


def _with_scores_from_text(model: Ensemble, body: Body, scope: _Scope) -> str:
    """Each tree gives its leaf's position, and text in fields of one width serves as an array."""
    flat = flatten(model)
    dialect = scope.dialect
    inner = _inside(model, scope)
    trees = [_tree(tree, list(map(str, range(tree.n_leaves))), inner) for tree in flat.trees]
    tables = [
        term.adds(_leaf_values(tree)) for term, tree in zip(flat.terms, flat.trees, strict=True)
    ]

    def entry(values: Array, leaf: str) -> str:
        fields = list(map(dialect.digits, values.tolist()))
        width = max(map(len, fields))
        text = dialect.ascii.format("".join(field.rjust(width) for field in fields))
        return f"CAST(SUBSTR({text}, {leaf} * {width} + 1, {width}) AS DOUBLE)"

    def score(k: int, leaves: Sequence[str]) -> str:
        terms = [entry(table[:, k], leaf) for table, leaf in zip(tables, leaves, strict=True)]
        return add(dialect, [*terms, dialect.number(flat.baseline[k])], scope.longest_sum)

    def with_leaves(leaves: Sequence[str]) -> str:
        return _named([score(k, leaves) for k in range(flat.width)], body, scope)

    return dialect.let("leaves", trees, with_leaves)


def _with_scores_from_arrays(model: Ensemble, array: str, body: Body, scope: _Scope) -> str:
    """Each tree gives the offset of its leaf in an array of all the leaves' values."""
    flat = flatten(model)

    def entry(values: Array, before: str) -> str:
        listed = ",".join(map(repr, values.ravel().tolist()))
        return f"({array.format(listed)})[{before} + _k]"

    inner = _inside(model, scope)
    terms = []
    for term, tree in zip(flat.terms, flat.trees, strict=True):
        starts = [str(leaf * flat.width) for leaf in range(tree.n_leaves)]
        terms.append(entry(term.adds(_leaf_values(tree)), _tree(tree, starts, inner)))
    terms.append(entry(np.array(flat.baseline), "0"))
    scores = scope.dialect.for_each.format(add(scope.dialect, terms, scope.longest_sum), flat.width)
    places = range(1, flat.width + 1)
    return _named([scores], lambda names: body([f"{names[0]}[{k}]" for k in places]), scope)


def _leaf_values(tree: Tree) -> Array:
    values: Array = tree.table.value[tree.table.kind == LEAF]
    return values


def _score(model: Ensemble, k: int, scope: _Scope) -> str:
    """The sum of the terms that add to score ``k``, and of its baseline."""
    flat = flatten(model)
    inner = _inside(model, scope)
    own = [term for term in flat.terms if 0 <= k - term.first < term.width]
    terms = [_term(term, k - term.first, inner) for term in own]
    if flat.baseline:
        terms.append(scope.dialect.number(flat.baseline[k]))
    return add(scope.dialect, terms, scope.longest_sum)


def _term(term: Term, k: int, scope: _Scope) -> str:
    """What a term adds to its score ``k``. Classes are matched by label."""
    member = term.member
    number = scope.dialect.number
    if isinstance(member, Tree):
        added = term.adds(_leaf_values(member))[:, k]
        return _tree(member, list(map(number, added.tolist())), scope)
    assert isinstance(member, Ensemble)
    if term.classes is not None and member.classes is not None:
        label = term.classes[k]
        if label not in member.classes:
            return number(0.0)
        if term.votes:
            ballots = {c: number(term.weight if c == label else 0.0) for c in term.classes}
            return _predicted_class(member, ballots, scope)
        k = member.classes.index(label)
    output = _output(member, k, scope)
    return output if term.weight == 1 else f"{output} * {number(term.weight)}"


def _tree(tree: Tree, results: Sequence[str], scope: _Scope) -> str:
    return case(tree.root, scope.test, results, scope.room, scope.dialect.true)


def _named(scores: Sequence[str], body: Body, scope: _Scope) -> str:
    """``body`` of the scores, which it may use many times."""
    if scope.repeats:
        return body([f"({score})" for score in scores])
    return scope.dialect.let("scores", scores, body)


def _inside(model: Ensemble, scope: _Scope) -> _Scope:
    """The scope of an ensemble's members."""
    if scope.room <= _ENSEMBLE_NESTING:
        raise ValueError(
            f"{model!r} lies too deep inside other ensembles for {scope.dialect.engine}. "
            "Export the inner ensembles singly, and combine them in your query."
        )
    return attrs.evolve(scope, room=scope.room - _ENSEMBLE_NESTING)


def _log_odds(model: Ensemble, scope: _Scope) -> str:
    """The log-odds of the second class against the first."""
    score = _score(model, 0, scope)
    return f"({score}) * 2" if model.link == "half_logit" else score


def _exp(x: str, dialect: Dialect, most: int = 700) -> str:
    """``EXP`` of ``x`` clipped, since some engines raise an error on overflow or underflow."""
    return f"EXP({dialect.least}({dialect.greatest}({x}, -700), {most}))"


def _stacked(model: Ensemble, final: Term, k: int, scope: _Scope) -> str:
    """The final model's output, with the scores as its columns."""
    width = flatten(model).width
    if width > MAX_NAMED:
        raise ValueError(
            f"The members of {model!r} have {width:,} outputs, past the limit of "
            f"{MAX_NAMED:,} in SQL. Stack fewer members."
        )

    def output(scores: Sequence[str]) -> str:
        pairs = zip(default_names(width), scores, strict=True)
        test = _tests({name: SqlColumn(score, {}) for name, score in pairs}, scope.dialect)
        return _term(final, k, attrs.evolve(_inside(model, scope), test=test))

    return _named([_score(model, j, scope) for j in range(width)], output, scope)
