"""Running a law: search for a counterexample, shrink it, and write it out as code."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeAlias

import attrs
import numpy as np

from puretree import checks
from puretree.data.dataset import Dataset
from puretree.values import as_tuple

if TYPE_CHECKING:
    import hypothesis
    from hypothesis import strategies as st
else:
    hypothesis = checks.optional("hypothesis", "laws")
    st = checks.optional("hypothesis.strategies", "laws")

Law: TypeAlias = Callable[..., object]  # (part, **arguments); raises, or returns False, if broken
P = ParamSpec("P")


class InputKind(NamedTuple):
    """One kind of input: a strategy for each argument that a law may name."""

    arguments: Mapping[str, st.SearchStrategy[Any]]
    note: str = ""  # tells the user what was tried, and how to try something else
    data_code: str = ""  # how a counterexample writes ``data``, if that is always the same


@attrs.frozen
class Verdict:
    """Whether a law held. If not, ``failure`` explains and ``code`` reproduces it."""

    law: str
    failure: str | None = None
    code: str | None = None

    @property
    def holds(self) -> bool:
        return self.failure is None


@attrs.frozen(repr=False)
class Report:
    """A verdict on each law. It is true when they all hold, and ``report[name]`` looks one up."""

    verdicts: tuple[Verdict, ...] = attrs.field(converter=as_tuple)

    @property
    def broken(self) -> tuple[str, ...]:
        return tuple(verdict.law for verdict in self.verdicts if not verdict.holds)

    def __bool__(self) -> bool:
        return not self.broken

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self.verdicts)

    def __getitem__(self, law: str) -> Verdict:
        return {verdict.law: verdict for verdict in self.verdicts}[law]

    def __repr__(self) -> str:
        return "\n".join(f"{'holds ' if v.holds else 'BROKEN'}  {v.law}" for v in self.verdicts)


def check_and_report(
    suite: Callable[P, Iterator[Verdict]],
) -> tuple[Callable[P, None], Callable[P, Report]]:
    """Two ways to run a suite: one raises at the first broken law, and the other tries them all."""

    @wraps(suite)
    def check(*part: P.args, **options: P.kwargs) -> None:
        __tracebackhide__ = True
        for verdict in suite(*part, **options):
            if not verdict.holds:
                raise AssertionError(verdict.failure)

    @wraps(suite)
    def report(*part: P.args, **options: P.kwargs) -> Report:
        return Report(suite(*part, **options))

    for runner, name, result in ((check, "check", None), (report, "report", Report)):
        runner.__name__ = name + suite.__name__
        runner.__qualname__ = runner.__name__
        vars(runner)["__signature__"] = inspect.signature(suite).replace(return_annotation=result)
    return check, report


def verdicts(
    part: object,
    laws: Law | Iterable[Law],
    kinds: Sequence[InputKind],
    *,
    seed: int = 0,
    examples: int = 60,
    shrink: bool = True,
) -> Iterator[Verdict]:
    """The verdict on each law in turn."""
    listed = list(laws) if isinstance(laws, Iterable) and not isinstance(laws, str) else [laws]
    if not listed:
        raise ValueError("laws is empty, so nothing would be checked. Pass at least one law.")
    phases = [hypothesis.Phase.generate]
    if shrink:
        phases.append(hypothesis.Phase.shrink)
    settings = hypothesis.settings(
        max_examples=checks.whole("examples", examples, 1),
        phases=phases,
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    seed = checks.whole("seed", seed, 0)
    return (_verdict(law, part, kinds, settings, seed) for law in listed)


class _Broken(Exception):
    """Tells Hypothesis to shrink, whatever the law raised."""


def _verdict(
    law: Law, part: object, kinds: Sequence[InputKind], settings: hypothesis.settings, seed: int
) -> Verdict:
    names = _argument_names(law, kinds)
    failures = []

    def examples_of(kind: InputKind) -> st.SearchStrategy[tuple[InputKind, tuple[Any, ...]]]:
        return st.tuples(*(kind.arguments[name] for name in names)).map(lambda xs: (kind, xs))

    @hypothesis.seed(seed)
    @settings
    @hypothesis.given(st.one_of([examples_of(kind) for kind in kinds]))
    def search(example: tuple[InputKind, tuple[Any, ...]]) -> None:
        kind, values = example
        arguments = dict(zip(names, values, strict=True))
        try:
            result = law(part, **arguments)
            if result is not None and not np.all(np.asarray(result)):
                raise AssertionError(f"it returned {result}")
        except hypothesis.errors.UnsatisfiedAssumption:
            raise
        except Exception as error:
            failures.append((kind, arguments, error))
            raise _Broken from None

    name = checks.name_of(law)
    try:
        search()
    except Exception as error:  # _Broken, or Flaky for a part that isn't repeatable
        if not failures:
            return Verdict(name, f"The law {name} can't be tried: drawing input raised {error!r}")
    return _explained(law, *failures[-1]) if failures else Verdict(name)


def _argument_names(law: Law, kinds: Sequence[InputKind]) -> list[str]:
    """The arguments that a law takes after the part."""
    checks.function("laws", law, "such as laws.concave, or a list of them")
    _, *parameters = inspect.signature(law).parameters.values()
    names = [p.name for p in parameters if p.default is p.empty]
    unknown = [name for name in names if any(name not in kind.arguments for kind in kinds)]
    if unknown:
        raise ValueError(
            f"The law {checks.name_of(law)!r} takes {unknown[0]!r}, which can't be drawn for this "
            f"part. Pass laws for its kind, whose arguments are among {list(kinds[-1].arguments)}."
        )
    return names


def _explained(
    law: Law, kind: InputKind, arguments: Mapping[str, Any], error: Exception
) -> Verdict:
    """The verdict on a broken law, with its counterexample as code."""
    name = checks.name_of(law)
    part = next(iter(inspect.signature(law).parameters))
    prefix = "laws." if str(getattr(law, "__module__", "")).startswith("puretree.laws") else ""
    lines = [
        "import numpy as np\nimport puretree as pt\nfrom puretree import laws\n",
        f"{prefix}{name}(",
        f"    {part},",
        *(f"    {key}={_as_code(value, kind)}," for key, value in arguments.items()),
        ")",
    ]
    code = "\n".join(lines)

    what = str(error) if isinstance(error, AssertionError) else f"it raised {error!r}"
    why = (inspect.getdoc(law) or "").partition("\n\n")[0]
    paragraphs = [
        f"The law {name} is broken: {what}",
        f"Why it matters: {why}" if why else "",
        kind.note,
        f"The smallest counterexample found, with your part as `{part}`:\n\n{code}",
    ]
    return Verdict(name, "\n".join(filter(None, paragraphs)), code)


def _as_code(value: object, kind: InputKind) -> str:
    if isinstance(value, Dataset):
        return kind.data_code or _table_as_code(value)
    return f"np.array({value.tolist()})" if isinstance(value, np.ndarray) else repr(value)


def _table_as_code(data: Dataset) -> str:
    # A class that has no row is kept by one of no weight.
    absent = [label for label in data.classes or () if label not in data.y]
    rows = [*range(len(data)), *[0] * len(absent)]
    X = {}
    for name, column in data.X.items():
        X[name] = [x if x == x else None for x in column[rows].tolist()]  # NaN has no literal
    weights = data.weights.tolist() + [0.0] * len(absent)
    task = "regression" if data.classes is None else "classification"
    weighted = f", weights={weights}" if set(weights) != {1} else ""
    return f"pt.{task}({X}, {data.y.tolist() + absent}{weighted})"
