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


class Case(NamedTuple):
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
        runner.__name__ = runner.__qualname__ = name + suite.__name__
        vars(runner)["__signature__"] = inspect.signature(suite).replace(return_annotation=result)
    return check, report


def verdicts(
    part: object,
    laws: Law | Iterable[Law],
    cases: Sequence[Case],
    *,
    seed: int = 0,
    examples: int = 60,
    shrink: bool = True,
) -> Iterator[Verdict]:
    """The verdict on each law in turn."""
    listed = list(laws) if isinstance(laws, Iterable) and not isinstance(laws, str) else [laws]
    if not listed:
        raise ValueError("laws is empty, so nothing would be checked. Pass at least one law.")
    phases = [hypothesis.Phase.generate, *([hypothesis.Phase.shrink] if shrink else [])]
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
    return (_verdict(law, part, cases, settings, seed) for law in listed)


class _Broken(Exception):
    """Tells Hypothesis to shrink, whatever the law raised."""


def _verdict(
    law: Law, part: object, cases: Sequence[Case], settings: hypothesis.settings, seed: int
) -> Verdict:
    names = _argument_names(law, cases)
    failures = []

    def examples_of(case: Case) -> st.SearchStrategy[tuple[Case, tuple[Any, ...]]]:
        return st.tuples(*(case.arguments[name] for name in names)).map(lambda xs: (case, xs))

    @hypothesis.seed(seed)
    @settings
    @hypothesis.given(st.one_of([examples_of(case) for case in cases]))
    def search(example: tuple[Case, tuple[Any, ...]]) -> None:
        case, values = example
        arguments = dict(zip(names, values, strict=True))
        try:
            result = law(part, **arguments)
            if result is not None and not np.all(np.asarray(result)):
                raise AssertionError(f"it returned {result}")
        except hypothesis.errors.UnsatisfiedAssumption:
            raise
        except Exception as error:
            failures.append((case, arguments, error))
            raise _Broken from None

    name = checks.name_of(law)
    try:
        search()
    except Exception as error:  # _Broken, or Flaky for a part that isn't repeatable
        if not failures:
            return Verdict(name, f"The law {name} can't be tried: drawing input raised {error!r}")
    return _explained(law, *failures[-1]) if failures else Verdict(name)


def _argument_names(law: Law, cases: Sequence[Case]) -> list[str]:
    """The arguments that a law takes after the part."""
    checks.function("laws", law, "such as laws.concave, or a list of them")
    _, *parameters = inspect.signature(law).parameters.values()
    names = [p.name for p in parameters if p.default is p.empty]
    if unknown := [name for name in names if any(name not in case.arguments for case in cases)]:
        raise ValueError(
            f"The law {checks.name_of(law)!r} takes {unknown[0]!r}, which can't be drawn for this "
            f"part. Pass laws for its kind, whose arguments are among {list(cases[-1].arguments)}."
        )
    return names


def _explained(law: Law, case: Case, arguments: Mapping[str, Any], error: Exception) -> Verdict:
    name = checks.name_of(law)
    part = next(iter(inspect.signature(law).parameters))
    prefix = "laws." if str(getattr(law, "__module__", "")).startswith("puretree.laws") else ""
    lines = [
        "import numpy as np\nimport puretree as pt\nfrom puretree import laws\n",
        f"{prefix}{name}(",
        f"    {part},",
        *(f"    {key}={_as_code(value, case)}," for key, value in arguments.items()),
        ")",
    ]
    code = "\n".join(lines)
    what = str(error) if isinstance(error, AssertionError) else f"it raised {error!r}"
    why = (inspect.getdoc(law) or "").partition("\n\n")[0]
    paragraphs = [
        f"The law {name} is broken: {what}",
        why and f"Why it matters: {why}",
        case.note,
        f"The smallest counterexample found, with your part as `{part}`:\n\n{code}",
    ]
    return Verdict(name, "\n".join(filter(None, paragraphs)), code)


def _as_code(value: object, case: Case) -> str:
    if isinstance(value, Dataset):
        return case.data_code or _table_as_code(value)
    return f"np.array({value.tolist()})" if isinstance(value, np.ndarray) else repr(value)


def _table_as_code(data: Dataset) -> str:
    # A class that has no row is kept by one of no weight.
    absent = [label for label in data.classes or () if label not in data.y]
    rows = [*range(len(data)), *[0] * len(absent)]
    X = {name: [x if x == x else None for x in c[rows].tolist()] for name, c in data.X.items()}
    weights = data.weights.tolist() + [0.0] * len(absent)
    task = "regression" if data.classes is None else "classification"
    weighted = f", weights={weights}" if set(weights) != {1} else ""
    return f"pt.{task}({X}, {data.y.tolist() + absent}{weighted})"
