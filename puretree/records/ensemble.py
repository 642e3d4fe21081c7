"""``Ensemble``: members, their weights, and how they combine."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, Protocol, TypeAlias, get_args, overload

import attrs

from puretree import checks
from puretree.records.schema import Feature, Label
from puretree.records.tree import Tree
from puretree.values import Value, as_tuple

How: TypeAlias = Literal["mean", "vote", "sum", "join", "stack"]
Link: TypeAlias = Literal["identity", "log", "logit", "half_logit", "softmax"]

MAX_NESTING = 50  # ensembles inside one another, in a model file


class Foreign(Protocol):
    """A user's own model. A classifier also has ``classes_``, and may have ``predict_proba``."""

    def predict(self, X: Any, /) -> Any: ...


def _floats(values: Iterable[float]) -> tuple[float, ...]:
    if not isinstance(values, str | Mapping):
        with contextlib.suppress(TypeError, ValueError):
            return tuple(map(float, values))
    raise TypeError(f"{values!r:.80} is not a list of numbers. Pass one as weights or a baseline.")


@attrs.frozen
class Sampling:
    """What ``out_of_bag`` needs to replay a bag: a seed and a digest for each member's sample."""

    data: str  # a digest of the data set
    seeds: tuple[int, ...] = attrs.field(converter=as_tuple)
    samples: tuple[str, ...] = attrs.field(converter=as_tuple)


@attrs.frozen(eq=False, repr=False)
class Ensemble(Value):
    """Models that answer together. It slices like a tuple of its members.

    ``how`` is one of

    - ``"mean"``: the weighted mean of the members' values or probabilities;
    - ``"vote"``: each class's share of the weighted vote;
    - ``"sum"``: ``baseline`` plus the weighted sum of regression members, through ``link``;
    - ``"join"``: regression members' weighted outputs side by side, as in a round of softmax;
    - ``"stack"``: what ``final`` makes of the members' outputs side by side.

    Members keep their own columns and classes, which are matched by name.

    A boosted sum keeps the name of its ``loss``, such as ``"quantile(0.05)"``, and the number of
    its ``first_round``, which is ``None`` once a slice has skipped rounds.
    """

    features: tuple[Feature, ...] = attrs.field(converter=as_tuple)
    classes: tuple[Label, ...] | None = attrs.field(converter=attrs.converters.optional(as_tuple))
    members: tuple["Member", ...] = attrs.field(converter=as_tuple)
    weights: tuple[float, ...] = attrs.field(converter=_floats)
    how: How = "mean"
    baseline: tuple[float, ...] = attrs.field(default=(), converter=_floats)
    link: Link = "identity"
    final: "Member | None" = None
    sampling: Sampling | None = None
    loss: str | None = None
    first_round: int | None = 0

    def __attrs_post_init__(self) -> None:
        checks.one_of("how", self.how, get_args(How))
        checks.one_of("link", self.link, get_args(Link))
        if len(self.weights) != len(self.members):
            raise ValueError(
                f"There are {len(self.weights)} weights for {len(self.members)} members. "
                "Give one for each."
            )
        if not (min(self.weights, default=0) >= 0 and sum(self.weights) < math.inf):
            for i, weight in enumerate(self.weights):
                checks.real(f"weights[{i}]", weight, 0)
        if self.how != "sum" and not 0 < sum(self.weights) < math.inf:
            raise ValueError(
                f"The weights of the {len(self.members)} members add up to {sum(self.weights)}, "
                f"so their {self.how} is undefined. Keep a member of positive, finite weight."
            )
        if self.how != "sum" and (self.baseline or self.link != "identity"):
            raise ValueError(f'A {self.how} has no baseline or link. Drop them, or use how="sum".')
        if (self.how == "stack") == (self.final is None):
            raise ValueError(
                f"how={self.how!r} doesn't go with final={self.final!r:.80}. "
                "Give a final model to a stack, and to nothing else."
            )

    def __len__(self) -> int:
        return len(self.members)

    def __iter__(self) -> Iterator["Member"]:
        return iter(self.members)

    @overload
    def __getitem__(self, at: int) -> "Member": ...
    @overload
    def __getitem__(self, at: slice) -> "Ensemble": ...
    def __getitem__(self, at: int | slice) -> "Member":
        if not isinstance(at, slice):
            return self.members[at]
        if self.how == "stack" and range(len(self))[at] != range(len(self)):
            raise ValueError(
                "A stack can't be sliced, since its final model needs every member. "
                "Combine some of its .members instead."
            )
        drawn = self.sampling
        sampling = drawn and Sampling(drawn.data, drawn.seeds[at], drawn.samples[at])
        return attrs.evolve(
            self,
            members=self.members[at],
            weights=self.weights[at],
            sampling=sampling,
            first_round=self._first_round_of(range(len(self))[at]),
        )

    def _first_round_of(self, kept: range) -> int | None:
        if self.how != "sum" or self.first_round is None:
            return self.first_round
        return self.first_round + kept.start if kept.step == 1 else None

    def __add__(self, other: "Ensemble") -> "Ensemble":
        """Both lists of members in one, as for a forest that was grown in pieces."""
        if not isinstance(other, Ensemble):
            return NotImplemented
        for field in ("features", "classes", "how", "baseline", "link", "loss"):
            if getattr(self, field) != getattr(other, field) or self.how == "stack":
                raise ValueError(
                    f"{self!r} and {other!r} are not pieces of one ensemble: they are stacks, or "
                    f"differ in {field}. Use pt.combine."
                )
        if not self.members or not other.members:
            return self if self.members else other
        follows = self.first_round is not None and other.first_round == self.first_round + len(self)
        if self.how == "sum" and not follows:
            raise ValueError(
                f"The rounds of {other!r} don't follow those of {self!r}, so their sum would take "
                "steps twice or out of turn. Join consecutive slices, as in model[:5] + model[5:]; "
                "average whole models with pt.combine, or go on from one with start=."
            )
        a, b, sampling = self.sampling, other.sampling, None
        if a and b and a.data == b.data:
            sampling = Sampling(a.data, a.seeds + b.seeds, a.samples + b.samples)
        members, weights = self.members + other.members, self.weights + other.weights
        return attrs.evolve(self, members=members, weights=weights, sampling=sampling)

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else f"{len(self.classes)} classes"
        features = len(self.features)
        return f"Ensemble({task}, {self.how} of {len(self)} members, {features} features)"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """What a notebook shows. Drawings are made from records, so they are imported late."""
        from puretree.export.notebook import display_bundle

        return display_bundle(self)


Model: TypeAlias = Tree | Ensemble
Member: TypeAlias = Tree | Ensemble | Foreign
