"""A model as one SQL expression. It follows ``prediction/outputs.py`` step by step."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from puretree import checks
from puretree.export.cases import Test, case
from puretree.export.predicates import literal, number, predicate, quote
from puretree.prediction.predict import as_model
from puretree.records.ensemble import Ensemble, Member, Model
from puretree.records.schema import KINDS, Label, kind_of
from puretree.records.table import LEAF
from puretree.records.tree import Tree, splits

MAX_LEAVES = 100_000  # as written out, for each class; SQLite's time to prepare is quadratic
MAX_CLASSES = 200  # of an ensemble, whose classes are compared in pairs
_ROOM, _LEVEL = 10, 3  # the levels of CASE that are safe in SQLite, and what an ensemble takes
_TERMS = 500  # in one sum; both engines count a level for each, and stop at 1,000


class _Scope(NamedTuple):
    columns: Mapping[str, str]  # the SQL for each feature
    prefix: str  # for the names of intermediate results; no column starts with it
    duckdb: bool
    room: int = _ROOM


def to_sql(
    model: Model,
    *,
    output: Label | None = None,
    table: str | None = None,
    dialect: Literal["portable", "duckdb"] = "portable",
) -> str:
    """An expression that equals ``predict`` in SQLite and DuckDB, with NULL for missing.

    ``output`` asks for the probability of that class instead, or for a regression output by its
    position. ``table`` qualifies the columns. Time zones and durations need ``dialect="duckdb"``.

    >>> from puretree import classification, grow
    >>> print(to_sql(grow(classification({"age": [20, 30, 50]}, ["a", "b", "b"]))))
    CASE
    WHEN CAST("age" AS DOUBLE) < 25e0 THEN 'a'
    ELSE 'b' END
    """
    model = as_model(model)
    scope = _scope(model, table, checks.one_of("dialect", dialect, ("portable", "duckdb")))
    softmax = output is not None and getattr(model, "link", "") == "softmax"
    leaves = _size(model) * (len(model.classes or ()) if softmax else 1)
    if leaves > MAX_LEAVES * (10 if scope.duckdb else 1):
        raise ValueError(
            f"{model!r} would take {leaves:,} leaves in SQL, past the limit of {MAX_LEAVES:,}, or "
            'ten times that with dialect="duckdb". Prune it, or use fewer or smaller members.'
        )
    if output is None and model.classes is not None:
        return _choice(model, [literal(label) for label in model.classes], scope)
    outputs = _outputs(model, scope)
    choices = list(model.classes or range(len(outputs)))
    if output not in choices and (output is not None or len(outputs) > 1):
        raise ValueError(
            f"output={output!r} is not one of the model's, and an expression has one value. "
            f"Pass one of {choices!r:.200}."
        )
    return f"({outputs[0 if output is None else choices.index(output)]})"


def _scope(model: Model, table: str | None, dialect: str) -> _Scope:
    names = [feature.name for feature in model.features]
    folded = {name.encode(errors="replace").lower(): name for name in names}  # ASCII letters only
    if twin := set(names) - set(folded.values()):
        raise ValueError(
            f"Column {min(twin)!r} differs from another only in case, which SQL ignores. "
            "Rename one and refit."
        )
    prefix = "score"
    while any(name.startswith(prefix.encode()) for name in folded):
        prefix += "_"
    owner = (
        "" if table is None else quote(checks.instance("table", table, str, "Pass a name.")) + "."
    )
    return _Scope({name: owner + quote(name) for name in names}, prefix, dialect == "duckdb")


def _size(model: Member) -> int:
    """About how many leaves the expression spells out, found before any is."""
    if isinstance(model, Tree):
        return model.n_leaves
    if not isinstance(model, Ensemble):
        raise ValueError(f"The member {model!r:.80} is not made of trees. Leave it out for SQL.")
    if (classes := len(model.classes or ())) > MAX_CLASSES:
        raise ValueError(
            f"{model!r} has more classes than the {MAX_CLASSES} that an ensemble may have in SQL. "
            "Merge rare classes, or use one tree."
        )
    copies = 1 if model.how == "sum" else max(classes, 1)
    if model.final is None:
        return copies * sum(map(_size, model.members))
    return copies * (copies * sum(map(_size, model.members)) + _size(model.final))


def _tests(tree: Tree, scope: _Scope) -> list[Test | None]:
    for j in np.unique(tree.table.feature[tree.table.kind != LEAF]):
        feature = tree.features[j]
        kinds = {feature.kind, *map(kind_of, feature.levels)} & {"instant", "duration"}
        if kinds and not scope.duckdb:
            raise ValueError(
                f"Column {feature.name!r} holds {KINDS[min(kinds)]}, which SQLite has no type "
                'for. Pass dialect="duckdb", or convert it to plain dates or numbers and refit.'
            )
    features = {feature.name: feature for feature in tree.features}
    return [
        predicate(split, features[split.feature], scope.columns[split.feature]) if split else None
        for split in splits(tree)
    ]


def _choice(model: Member, results: list[str], scope: _Scope) -> str:
    """The result for the likeliest class, the first on a tie."""
    if isinstance(model, Tree):
        best = model.table.value.argmax(axis=1).tolist()
        return case(_tests(model, scope), [results[k] for k in best], scope.room)
    summed = isinstance(model, Ensemble) and model.how == "sum"
    scores = _raw(model, scope) if summed else _outputs(model, scope)  # type: ignore[arg-type]
    scores = ["0"] * (len(results) - len(scores)) + scores  # log-odds are against the first class
    if len(scores) == 1:
        return results[0]
    names = scores if len(scores) == 2 else _names(len(scores), scope)
    whens = "".join(
        f"WHEN {' AND '.join(f'{names[k]} >= {later}' for later in names[k + 1 :])} THEN {result}\n"
        for k, result in enumerate(results[:-1])
    )
    choice = f"CASE {whens}ELSE {results[-1]} END"
    return choice if len(scores) == 2 else _let(scores, scope, choice)


def _names(count: int, scope: _Scope) -> list[str]:
    return [f"{scope.prefix}{scope.room}_{k}" for k in range(count)]


def _let(values: list[str], scope: _Scope, body: str) -> str:
    """``body``, in which ``_names`` stand for the values, so that those are written only once."""
    pairs = zip(values, _names(len(values), scope), strict=True)
    bound = ",\n".join(f"{value} AS {name}" for value, name in pairs)
    return f"(SELECT {body}\nFROM (SELECT {bound}) AS {scope.prefix})"


def _outputs(model: Member, scope: _Scope, weight: float = 1.0) -> list[str]:
    """``weight`` times each class's probability, or each predicted value."""
    if isinstance(model, Tree):
        tests, columns = _tests(model, scope), (weight * model.table.value).T.tolist()
        leaves = (
            [("" if t else number(x)) for t, x in zip(tests, c, strict=True)] for c in columns
        )
        return [case(tests, results, scope.room) for results in leaves]
    assert isinstance(model, Ensemble)
    values = _raw(model, scope)
    if model.how in ("mean", "vote"):
        values = [f"({total}) / {number(sum(model.weights))}" for total in values]
    elif model.how == "sum":
        values = _linked(model, values, scope)
    return values if weight == 1 else [f"({value}) * {number(weight)}" for value in values]


def _linked(model: Ensemble, scores: list[str], scope: _Scope) -> list[str]:
    if model.link in ("identity", "log"):
        return [f"{'EXP' if model.link == 'log' else ''}({score})" for score in scores]
    if model.link != "softmax":
        scale = 1 if model.link == "logit" else 2
        return [f"1 / (1 + EXP(({scores[0]}) * {sign * scale}))" for sign in (1, -1)]
    names = _names(len(scores), scope)
    shares = [f"1 / ({' + '.join(f'EXP({other} - {own})' for other in names)})" for own in names]
    return [_let(scores, scope, share) for share in shares]


def _raw(model: Ensemble, outer: _Scope) -> list[str]:
    """The members' outputs joined, stacked or added up, in the order that prediction adds them."""
    scope = outer._replace(room=outer.room - (1 if model.how == "join" else _LEVEL))
    if scope.room < 1:
        raise ValueError(
            f"{model!r} lies too deep inside other ensembles for SQLite's parser. "
            "Export the inner ensembles singly, and combine them in your query."
        )
    if model.final is not None:
        inputs = [x for member in model.members for x in _term(model, member, 1.0, scope)]
        names = {f"x{j}": name for j, name in enumerate(_names(len(inputs), outer))}
        finals = _term(model, model.final, 1.0, scope._replace(columns=names))
        return [_let(inputs, outer, final) for final in finals]
    terms = [_term(model, m, w, scope) for m, w in zip(model.members, model.weights, strict=True)]
    if model.how == "join":
        return [output for term in terms for output in term]
    terms += [[number(x) for x in model.baseline]] if model.baseline else []
    return [_sum(column) for column in zip(*terms, strict=True)]


def _term(model: Ensemble, member: Member, weight: float, scope: _Scope) -> list[str]:
    """What a member brings to each of the ensemble's outputs."""
    own = getattr(member, "classes", None)
    if model.how == "vote" and own:
        ballots = ([number(weight * (c == label)) for c in own] for label in model.classes or ())
        return [_choice(member, ballot, scope) for ballot in ballots]
    values = _outputs(member, scope, weight)
    if own is None or model.classes is None:
        return values
    return [values[own.index(label)] if label in own else "0e0" for label in model.classes]


def _sum(terms: Sequence[str]) -> str:
    while len(terms) > _TERMS:
        step = _TERMS // 2
        terms = [f"({_sum(terms[i : i + step])})" for i in range(0, len(terms), step)]
    return "\n+ ".join(terms)
