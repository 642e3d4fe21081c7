"""``Ensemble``: members, their weights, and how they combine."""

import contextlib
import zlib
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property
from typing import Any, Protocol, TypeAlias, overload

import attrs

from puretree.records.derived import formulas_of, originals
from puretree.records.ensemble_base import EnsembleBase, How, Link, classes_of, outputs_of
from puretree.records.ensemble_checks import (
    check_ensemble,
    check_is_model,
    check_pieces,
    shared_target_names,
)
from puretree.records.features import gathered, without_levels_of
from puretree.records.formulas import Formula
from puretree.records.schema import Feature, Label
from puretree.records.tree import NO_FINGERPRINT, Directions, Fingerprint, Tree, as_directions
from puretree.values import as_tuple

__all__ = [
    "Ensemble",
    "Foreign",
    "How",
    "Link",
    "Member",
    "Model",
    "Sampling",
    "as_member",
    "classes_of",
    "own_members",
]


class Foreign(Protocol):
    """A user's own model. A classifier also has ``classes_``, and may have ``predict_proba``."""

    def predict(self, X: Any, /) -> Any: ...


def _floats(values: Iterable[float]) -> tuple[float, ...]:
    if not isinstance(values, str | Mapping | Set):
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
class Ensemble(EnsembleBase):
    """Models that answer together. It slices like a tuple of its members.

    ``how`` is one of

    - ``"mean"``: the weighted mean of the members' values or probabilities;
    - ``"vote"``: each class's share of the weighted vote;
    - ``"sum"``: ``baseline`` plus the weighted sum of regression members, through ``link``;
    - ``"join"``: regression members' weighted outputs side by side, as in a round of softmax;
    - ``"stack"``: what ``final`` makes of the members' outputs side by side.

    Members keep their own columns and classes, which are matched by name.

    A boosted sum keeps the name of its ``loss``, such as ``"quantile(0.05)"``, and the number of
    its ``first_round``, which is ``None`` once a slice has skipped rounds. ``target_names``
    are those of a regression with several named targets. ``monotone`` has the constraints that
    every member keeps to. In a slice of a boosted model, ``follows`` is a checksum of the rounds
    that came before it.

    ``features`` are the columns that a table supplies. ``all_features`` has the derived ones after
    them, and is what the constructor takes as ``features``.
    """

    all_features: tuple[Feature, ...] = attrs.field(converter=as_tuple, alias="features")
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
    target_names: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    monotone: Directions = attrs.field(default=(), converter=as_directions)
    follows: int = 0
    fingerprint: Fingerprint = NO_FINGERPRINT

    def __attrs_post_init__(self) -> None:
        check_ensemble(self)
        object.__setattr__(self, "target_names", shared_target_names(self))

    @cached_property
    def outputs(self) -> int | None:
        """How many numbers it predicts, or ``None`` if only a foreign member could tell."""
        if self.classes is not None:
            return len(self.classes)
        if self.how == "sum":
            return len(self.baseline)
        if self.final is not None:
            return outputs_of(self.final)
        widths = [width for width in map(outputs_of, self.members) if width]
        if self.how == "join":
            return sum(widths) if len(widths) == len(self) else None
        return widths[0] if widths else None

    @cached_property
    def _derived(self) -> dict[object, Any]:
        """What later layers work out from this model, such as its layout for prediction."""
        return {}

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return originals(self.all_features)

    @cached_property
    def formulas(self) -> tuple[Formula, ...]:
        """Those of the derived columns that some split tests."""
        return formulas_of(f for f in self.all_features if f.name in self.columns_tested)

    @cached_property
    def columns_tested(self) -> frozenset[str]:
        """The names of the columns, original or derived, that some split tests."""
        return frozenset().union(*(member.columns_tested for member in own_members(self.members)))

    @cached_property
    def columns_used(self) -> frozenset[str]:
        """The names of the ``features`` that its members need. A foreign one may need them all."""
        own = own_members(self.members)
        if len(own) < len(self):
            return frozenset(feature.name for feature in self.features)
        return frozenset().union(*(member.columns_used for member in own))

    def with_member(self, member: "Member", weight: float) -> "Ensemble":
        """The sum with one more member."""
        if self.how != "sum":
            raise ValueError(f"{self!r} is not a sum. Add a member with pt.combine, or with +.")
        features = gathered([self, *own_members([member])])
        members = (*self.members, member)
        weights = (*self.weights, weight)
        return attrs.evolve(self, features=features, members=members, weights=weights)

    def __len__(self) -> int:
        return len(self.members)

    def __iter__(self) -> Iterator[Tree | Any]:
        return iter(self.members)

    @overload
    def __getitem__(self, at: int) -> Tree | Any: ...  # nearly always a tree
    @overload
    def __getitem__(self, at: slice) -> "Ensemble": ...
    def __getitem__(self, at: int | slice) -> Any:
        if not isinstance(at, slice):
            return self.members[at]
        kept = range(len(self))[at]
        if self.how == "stack" and kept != range(len(self)):
            raise ValueError(
                "A stack can't be sliced, since its final model needs every member. "
                "Combine some of its .members instead."
            )

        sampling = self.sampling
        if sampling is not None:
            sampling = Sampling(sampling.data, sampling.seeds[at], sampling.samples[at])
        first_round = self.first_round
        if self.how == "sum" and first_round is not None:
            first_round = first_round + kept.start if kept.step == 1 else None
        dropped = own_members(member for i, member in enumerate(self.members) if i not in kept)
        return attrs.evolve(
            self,
            features=without_levels_of(self.all_features, dropped, own_members(self.members[at])),
            members=self.members[at],
            weights=self.weights[at],
            sampling=sampling,
            first_round=first_round,
            follows=self._checksum(kept.start) if kept.step == 1 else 0,
        )

    def _checksum(self, rounds: int) -> int:
        """A checksum of all the rounds before ``members[rounds]``.

        It is 0 if the model is not boosted, or if the rounds before its first are unknown.
        """
        is_boosted = self.how == "sum" or (self.how == "vote" and self.sampling is None)
        knows_earlier_rounds = self.first_round == 0 or self.follows != 0
        if not (is_boosted and knows_earlier_rounds):
            return 0
        checksum = self.follows
        for member, weight in zip(self.members[:rounds], self.weights, strict=False):
            checksum = _checksum_with(member, zlib.crc32(weight.hex().encode(), checksum))
        return checksum

    def _is_followed_by(self, other: "Ensemble") -> bool:
        """Whether ``other`` may come next. A round of boosting fits only after its predecessors."""
        first = self.first_round
        if self.how == "sum" and (first is None or other.first_round != first + len(self)):
            return False
        return not other.follows or self._checksum(len(self)) in (0, other.follows)

    def __add__(self, other: "Ensemble") -> "Ensemble":
        """Both lists of members in one, as for a forest that was grown in pieces."""
        if not isinstance(other, Ensemble):
            return NotImplemented
        check_pieces(self, other)
        if not self.members or not other.members:
            return self if self.members else other
        if not self._is_followed_by(other):
            raise ValueError(
                f"The rounds of {other!r} don't follow those of {self!r}: they are out of turn, or "
                "from another fit. Join consecutive slices of one model, as in model[:5] + "
                "model[5:]; average whole models with pt.combine, or go on from one with start=."
            )
        sampling = _joined_sampling(self, other)
        return attrs.evolve(
            self,
            features=gathered([self, other]),
            members=self.members + other.members,
            weights=self.weights + other.weights,
            sampling=sampling,
            fingerprint=self.fingerprint | other.fingerprint,
        )

    def __repr__(self) -> str:
        task = "regression" if self.classes is None else f"{len(self.classes)} classes"
        features = len(self.features)
        return f"Ensemble({task}, {self.how} of {len(self)} members, {features} features)"


Model: TypeAlias = Tree | Ensemble
Member: TypeAlias = Tree | Ensemble | Foreign


def own_members(members: Iterable[Member]) -> list[Model]:
    """Those that are not users' own models."""
    return [member for member in members if isinstance(member, (Tree, Ensemble))]


def as_member(model: Any, origin: str) -> Member:
    """``model``, if it is one. ``origin`` starts the message, as in "models holds"."""
    check_is_model(model, origin)
    member: Member = model
    return member


def _joined_sampling(first: Ensemble, second: Ensemble) -> Sampling | None:
    """The samples of both, if they are bags of the same data. They may share no member."""
    a = first.sampling
    b = second.sampling
    if a is None or b is None or a.data != b.data:
        return None
    by_seed = dict(zip(a.seeds, first, strict=True))
    if any(by_seed.get(seed) == member for seed, member in zip(b.seeds, second, strict=True)):
        raise ValueError(
            "The two bags have members in common, which would count twice. Grow each "
            "piece with a seed= of its own, or join slices that don't overlap."
        )
    return Sampling(a.data, a.seeds + b.seeds, a.samples + b.samples)


def _checksum_with(member: Member, checksum: int) -> int:
    """A CRC-32, continued over the node values of all the member's trees."""
    if isinstance(member, Tree):
        return zlib.crc32(member.table.value.tobytes(), checksum)
    if isinstance(member, Ensemble):
        for inner in member.members:
            checksum = _checksum_with(inner, checksum)
    return checksum
