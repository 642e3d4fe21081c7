"""Running laws: search for a counterexample, shrink it, and write it out as code."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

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


class Case(NamedTuple):
    """One kind of input: a strategy for each argument that a law may name."""

    note: str  # tells the user what was tried, and how to try something else
    arguments: Mapping[str, st.SearchStrategy[Any]]
    given: object = None  # the user's own data, which a counterexample needn't spell out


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


def _code(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"np.array({value.tolist()})"
    if not isinstance(value, Dataset):
        return repr(value)
    # A class that has no row is kept by one of no weight.
    absent = [label for label in value.classes or () if label not in value.y]
    rows = [*range(len(value)), *[0] * len(absent)]
    X = {name: [x if x == x else None for x in c[rows].tolist()] for name, c in value.X.items()}
    weights = value.weights.tolist() + [0.0] * len(absent)
    task = "regression" if value.classes is None else "classification"
    weighted = f", weights={weights}" if set(weights) != {1} else ""
    return f"pt.{task}({X}, {value.y.tolist() + absent}{weighted})"


def _broken(law: Law, case: Case, arguments: Mapping[str, Any], error: Exception) -> Verdict:
    name, part = checks.name_of(law), next(iter(inspect.signature(law).parameters))
    ours = str(getattr(law, "__module__", "")).startswith("puretree.laws")
    lines = [f"    {k}={k if x is case.given else _code(x)}," for k, x in arguments.items()]
    imports = ["import numpy as np", "import puretree as pt", "from puretree import laws", ""]
    code = "\n".join([*imports, f"{'laws.' * ours}{name}(", f"    {part},", *lines, ")"])
    what = str(error) if isinstance(error, AssertionError) else f"it raised {error!r}"
    why = (inspect.getdoc(law) or "").partition("\n\n")[0]
    parts = [
        f"The law {name} is broken: {what}",
        why and f"Why it matters: {why}",
        case.note,
        f"The smallest counterexample found, with your part as `{part}`:\n\n{code}",
    ]
    return Verdict(name, "\n".join(filter(None, parts)), code)


def _wanted(law: Law, cases: Sequence[Case]) -> list[str]:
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


class _Found(Exception):
    """Tells Hypothesis to shrink, whatever the law raised."""


def _verdict(
    law: Law, part: object, cases: Sequence[Case], seed: int, examples: int, shrink: bool
) -> Verdict:
    names, failures = _wanted(law, cases), []
    each = [st.fixed_dictionaries({n: case.arguments[n] for n in names}) for case in cases]

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shrink],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(st.one_of([st.tuples(st.just(i), drawn) for i, drawn in enumerate(each)]))
    def search(example: tuple[int, dict[str, Any]]) -> None:
        case, arguments = cases[example[0]], {name: example[1][name] for name in names}
        try:
            result = law(part, **arguments)
            if result is not None and not np.all(np.asarray(result)):
                raise AssertionError(f"it returned {result}")
        except hypothesis.errors.UnsatisfiedAssumption:
            raise
        except Exception as error:
            failures.append((case, arguments, error))
            raise _Found from None

    name = checks.name_of(law)
    try:
        search()
    except Exception as error:  # _Found, or Flaky for a part that isn't repeatable
        if not failures:
            return Verdict(name, f"The law {name} can't be tried: drawing input raised {error!r}")
    return _broken(law, *failures[-1]) if failures else Verdict(name)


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
    seed, examples = checks.whole("seed", seed, 0), checks.whole("examples", examples, 1)
    listed = list(laws) if isinstance(laws, Iterable) and not isinstance(laws, str) else [laws]
    if not listed:
        raise ValueError("laws is empty, so nothing would be checked. Pass at least one law.")
    return (_verdict(law, part, cases, seed, examples, bool(shrink)) for law in listed)


def insist(found: Iterable[Verdict]) -> None:
    """Raise at the first law that is broken."""
    __tracebackhide__ = True
    for verdict in found:
        if not verdict.holds:
            raise AssertionError(verdict.failure)
