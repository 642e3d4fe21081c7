"""A model as one SQL expression, which does the arithmetic of ``predict`` in the same order."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeAlias

import attrs

from puretree import checks
from puretree.export.readings import Reading, splits_by_column, trees_of, width
from puretree.export.sql.cases import case
from puretree.export.sql.dialects import DIALECTS, Dialect, add, greatest, let
from puretree.export.sql.predicates import Column, check_text, literal, predicate, read_cell
from puretree.prediction.predict import as_model
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.nodes import Leaf
from puretree.records.schema import Feature, Label, kind_of, stack_features
from puretree.records.tree import Tree

DialectName: TypeAlias = Literal["sqlite", "duckdb", "postgres", "mysql"]

MAX_CLASSES = 200  # of an ensemble; DuckDB's time to find the likeliest grows with their square
MAX_STACK_INPUTS = 1600  # a subquery in PostgreSQL has at most 1,664 columns
_ENSEMBLE_NESTING = 3  # an ensemble takes as much of a parser's stack as this many levels of CASE
_EVEN_ODDS = 2.0**-54  # log-odds up to here round to equal probabilities, which is a tie


@attrs.frozen
class _Scope:
    """What a part of the expression needs to know about its place in the whole."""

    dialect: Dialect
    columns: Mapping[str, Column]
    room: int  # the levels of CASE that are left
    longest_sum: int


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
    trees_of(model, "SQL")
    choosing = output is None and model.classes is not None
    _check_size(model, engine, choosing)
    _check_names(model.features, engine)
    position = None if choosing else _position(model, output)

    owner = _owner(table, engine)
    splits = splits_by_column(model)
    readings = {f.name: Reading(f) for f in model.features if f.name in splits}
    cells = {
        name: read_cell(owner + engine.name(check_text(name)), reading, splits[name], engine)
        for name, reading in readings.items()
    }

    def answer(cells: Mapping[str, str]) -> str:
        columns = {name: Column(readings[name], cell) for name, cell in cells.items()}
        longest_sum = engine.max_terms // max(_levels(model), 1)
        scope = _Scope(engine, columns, engine.max_nesting, longest_sum)
        if position is None:
            return _choice(model, _class_literals(model, engine), scope)
        return f"({_output(model, position, scope)})"

    expression = let(engine, cells, answer) if engine.reads_once else answer(cells)
    if (size := len(expression.encode())) > engine.max_bytes:
        raise _too_large(model, f"{size:,} bytes", engine.max_bytes, engine)
    return expression


# The arguments and the limits.


def _position(model: Model, output: Label | None) -> int:
    choices = list(model.classes or range(width(model)))
    if output is None and len(choices) == 1:
        return 0
    if output is None or output not in choices:
        raise ValueError(
            f"output={output!r} is not one of the model's, and an expression has one value. "
            f"Pass one of {choices!r:.200}."
        )
    return choices.index(output)


def _owner(table: str | Sequence[str] | None, dialect: Dialect) -> str:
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
        if (
            twin := names.setdefault(dialect.same_name(feature.name), feature.name)
        ) != feature.name:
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


def _check_size(model: Model, dialect: Dialect, choosing: bool) -> None:
    """Refuse a model that is too large, before any of it is written."""
    repeats = dialect.let is None
    leaves = _leaves_in_choice(model, repeats) if choosing else _leaves(model, repeats)
    if leaves > dialect.max_leaves:
        raise _too_large(model, f"{leaves:,} leaves", dialect.max_leaves, dialect)


def _too_large(model: Model, size: str, limit: int, dialect: Dialect) -> ValueError:
    return ValueError(
        f"{model!r} would take {size} in SQL, past the limit of {limit:,} for {dialect.engine}. "
        "Prune it, use fewer or smaller members, or export it with to_onnx."
    )


def _leaves(model: Member, repeats: bool) -> int:
    """About how many leaves one output spells out, if the dialect ``repeats`` values or not."""
    if isinstance(model, Tree):
        return model.n_leaves
    assert isinstance(model, Ensemble)
    if len(model.classes or ()) > MAX_CLASSES:
        raise ValueError(
            f"{model!r} has more classes than the {MAX_CLASSES} that an ensemble may have in SQL. "
            "Merge rare classes, or use one tree."
        )
    count = _leaves_in_choice if model.how == "vote" else _leaves
    each = [count(member, repeats) for member in model.members]
    if model.final is not None:
        final = _leaves(model.final, repeats)
        return final * max(each) if repeats else final + width(model) * sum(each)
    if model.link == "softmax":
        return sum(each) * width(model) * (2 if repeats else 1)
    return max(each) if model.how == "join" else sum(each)


def _leaves_in_choice(model: Member, repeats: bool) -> int:
    leaves = _leaves(model, repeats)
    if not isinstance(model, Ensemble) or model.how == "sum":
        return leaves
    return leaves * width(model) * (2 if repeats and width(model) > 2 else 1)


def _levels(model: Member | None) -> int:
    """How many ensembles lie one inside another."""
    if not isinstance(model, Ensemble):
        return 0
    return 1 + max(map(_levels, (*model.members, model.final)))


# The arithmetic.


def _tree(tree: Tree, result: Callable[[tuple[float, ...]], str], scope: _Scope) -> str:
    """The ``result`` for the values of the leaf that a row reaches."""

    def leaf(node: Leaf) -> str:
        return result(node.value if isinstance(node.value, tuple) else (node.value,))

    return case(
        tree.root,
        lambda split: predicate(split, scope.columns[split.feature], scope.dialect),
        leaf,
        room=scope.room,
        true=scope.dialect.true,
    )


def _choice(model: Member, results: Mapping[Label, str], scope: _Scope) -> str:
    """The result for the likeliest class. A tie goes to the class that ``results`` has first."""
    assert isinstance(model, Tree | Ensemble) and model.classes is not None
    place = {label: k for k, label in enumerate(model.classes)}
    result_at = {place[label]: result for label, result in results.items() if label in place}
    if isinstance(model, Tree):
        return _tree(model, lambda p: result_at[max(result_at, key=lambda k: p[k])], scope)
    *earlier, last = result_at.values()
    if not earlier:
        return last
    scores = _scores(model, list(result_at), scope)
    if len(scores) == 2:
        return f"CASE WHEN {scores[0]}\n>= {scores[1]}\nTHEN {earlier[0]} ELSE {last} END"

    def likeliest(scores: Sequence[str]) -> str:
        pairs = zip(scores, earlier, strict=False)
        whens = "".join(f"\nWHEN {score} THEN {result}" for score, result in pairs)
        return f"CASE {greatest(scope.dialect, scores)}{whens}\nELSE {last} END"

    return _named(scores, likeliest, scope)


def _scores(model: Ensemble, order: list[int], scope: _Scope) -> list[str]:
    """Numbers that rank these classes as their probabilities do, without the need for a link."""
    if model.how != "sum":
        return [_output(model, k, scope) for k in order]
    if model.link == "softmax":
        return [_raw(model, k, scope) for k in order]
    even = scope.dialect.number(_EVEN_ODDS if order == [0, 1] else -_EVEN_ODDS)
    return [_log_odds(model, scope) if k else even for k in order]


def _named(values: Sequence[str], body: Callable[[Sequence[str]], str], scope: _Scope) -> str:
    """``body`` of the values, which it may use many times."""
    named = {f"score{k}": value for k, value in enumerate(values)}
    return let(scope.dialect, named, lambda names: body(list(names.values())))


def _output(model: Member, k: int, scope: _Scope, weight: float = 1.0) -> str:
    """``weight`` times the probability of class ``k``, or times output ``k``."""
    number = scope.dialect.number
    if isinstance(model, Tree):
        return _tree(model, lambda values: number(weight * values[k]), scope)
    assert isinstance(model, Ensemble)
    match model.how:
        case "mean" | "vote":
            value = f"({_raw(model, k, scope)}) / {number(sum(model.weights))}"
        case "sum":
            value = _linked(model, k, scope)
        case "join":
            value = _joined(model, k, scope)
        case "stack":
            value = _stacked(model, k, scope)
    return value if weight == 1 else f"{value} * {number(weight)}"


def _raw(model: Ensemble, k: int, scope: _Scope) -> str:
    """The members' weighted sum, plus the baseline."""
    inner = _inside(model, scope)
    pairs = zip(model.members, model.weights, strict=True)
    terms = [_term(model, member, k, inner, weight) for member, weight in pairs]
    if model.baseline:
        terms.append(scope.dialect.number(model.baseline[k]))
    return add(scope.dialect, terms, scope.longest_sum)


def _term(model: Ensemble, member: Member, k: int, scope: _Scope, weight: float = 1.0) -> str:
    """What a member brings to the ensemble's output ``k``. Classes are matched by label."""
    assert isinstance(member, Tree | Ensemble)
    if model.classes is None or member.classes is None:
        return _output(member, k, scope, weight)
    label, number = model.classes[k], scope.dialect.number
    if label not in member.classes:
        return number(0.0)
    if model.how == "vote":
        ballots = {other: number(weight if other == label else 0.0) for other in model.classes}
        return _choice(member, ballots, scope)
    return _output(member, member.classes.index(label), scope, weight)


def _inside(model: Ensemble, scope: _Scope) -> _Scope:
    """The scope of an ensemble's members."""
    room = scope.room - (1 if model.how == "join" else _ENSEMBLE_NESTING)
    if room < 1:
        raise ValueError(
            f"{model!r} lies too deep inside other ensembles for {scope.dialect.engine}. "
            "Export the inner ensembles singly, and combine them in your query."
        )
    return attrs.evolve(scope, room=room)


def _linked(model: Ensemble, k: int, scope: _Scope) -> str:
    """A sum through its link. A probability is ``1 / (sum over j of exp(score_j - score_k))``."""
    dialect = scope.dialect
    if model.link == "identity":
        return f"({_raw(model, k, scope)})"
    if model.link == "log":
        return _exp(_raw(model, k, scope), dialect, most=709)
    if model.link != "softmax":
        against = f"({_log_odds(model, scope)}) * {-1 if k else 1}"
        return f"1 / (1 + {_exp(against, dialect)})"

    def share(scores: Sequence[str]) -> str:
        odds = [_exp(f"{score} - {scores[k]}", dialect) for score in scores]
        return f"1 / ({add(dialect, odds, scope.longest_sum)})"

    return _named([_raw(model, j, scope) for j in range(width(model))], share, scope)


def _log_odds(model: Ensemble, scope: _Scope) -> str:
    """Of the second class against the first."""
    score = _raw(model, 0, scope)
    return f"({score}) * 2" if model.link == "half_logit" else score


def _exp(x: str, dialect: Dialect, most: int = 700) -> str:
    """Bounded, since some engines raise an error where ``EXP`` would overflow or underflow."""
    return f"EXP({dialect.least}({dialect.greatest}({x}, -700), {most}))"


def _joined(model: Ensemble, k: int, scope: _Scope) -> str:
    """Output ``k`` among the members' outputs side by side."""
    for member, weight in zip(model.members, model.weights, strict=True):
        if k < width(member):
            return _output(member, k, _inside(model, scope), weight)
        k -= width(member)
    raise AssertionError("An ensemble's members have as many outputs as it has.")


def _stacked(model: Ensemble, k: int, scope: _Scope) -> str:
    """The final model's output, with the members' outputs as its columns."""
    inner = _inside(model, scope)
    inputs = [
        _term(model, member, j, inner)
        for member in model.members
        for j in range(width(model if model.classes else member))
    ]
    if len(inputs) > MAX_STACK_INPUTS:
        raise ValueError(
            f"The members of {model!r} have {len(inputs):,} outputs, past the limit of "
            f"{MAX_STACK_INPUTS:,} in SQL. Stack fewer members."
        )

    def final(inputs: Sequence[str]) -> str:
        assert model.final is not None
        pairs = zip(stack_features(len(inputs)), inputs, strict=True)
        columns = {feature.name: Column(Reading(feature), sql) for feature, sql in pairs}
        return _term(model, model.final, k, attrs.evolve(inner, columns=columns))

    return _named(inputs, final, scope)
