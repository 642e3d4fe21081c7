"""``Ensemble``: members, their weights, and how they combine."""

import contextlib
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property
from typing import Any, Literal, Protocol, TypeAlias, get_args, overload

import attrs
import numpy as np

from puretree import checks
from puretree.records.features import check_columns, gathered, only_used, without_levels_of
from puretree.records.schema import Feature, Label, stack_features
from puretree.records.text import unpadded
from puretree.records.tree import (
    NO_FINGERPRINT,
    Directions,
    Fingerprint,
    Tree,
    as_directions,
    check_directions,
    keeps_to,
)
from puretree.values import Value, as_tuple

How: TypeAlias = Literal["mean", "vote", "sum", "join", "stack"]
Link: TypeAlias = Literal["identity", "log", "logit", "half_logit", "softmax"]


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
    its ``first_round``, which is ``None`` once a slice has skipped rounds. ``target_names``
    are those of a regression with several named targets. ``monotone`` has the constraints that
    every member keeps to. In a slice of a boosted model, ``follows`` is a checksum of the rounds
    that came before it.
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
    target_names: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    monotone: Directions = attrs.field(default=(), converter=as_directions)
    follows: int = 0
    fingerprint: Fingerprint = NO_FINGERPRINT

    # Each message starts with the field at fault, so that a file's reader can add its place.
    def __attrs_post_init__(self) -> None:
        _check_fields(self)
        _check_weights(self)
        _check_link(self)
        _check_members(self)
        _check_monotone(self)
        if self.final is not None:
            _check_final(self, self.final)
        object.__setattr__(self, "target_names", _shared_target_names(self))

    @cached_property
    def outputs(self) -> int | None:
        """How many numbers it predicts, or ``None`` if only a foreign member could tell."""
        if self.classes is not None:
            return len(self.classes)
        if self.how == "sum":
            return len(self.baseline)
        if self.final is not None:
            return _outputs_of(self.final)
        widths = [width for width in map(_outputs_of, self.members) if width]
        if self.how == "join":
            return sum(widths) if len(widths) == len(self) else None
        return widths[0] if widths else None

    @cached_property
    def _derived(self) -> dict[object, Any]:
        """What later layers work out from this model, such as its layout for prediction."""
        return {}

    @cached_property
    def columns_used(self) -> frozenset[str]:
        """The names of the columns that some split tests. A foreign member may use them all."""
        if len(own := own_members(self.members)) < len(self):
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
        drawn = self.sampling
        sampling = drawn and Sampling(drawn.data, drawn.seeds[at], drawn.samples[at])
        first_round = self.first_round
        if self.how == "sum" and first_round is not None:
            first_round = first_round + kept.start if kept.step == 1 else None
        dropped = own_members(member for i, member in enumerate(self.members) if i not in kept)
        return attrs.evolve(
            self,
            features=without_levels_of(self.features, dropped, own_members(self.members[at])),
            members=self.members[at],
            weights=self.weights[at],
            sampling=sampling,
            first_round=first_round,
            follows=self._checksum(kept.start) if kept.step == 1 else 0,
        )

    def _checksum(self, rounds: int) -> int:
        """Of all that precedes ``members[rounds]``, or 0 if that is unknown or doesn't matter."""
        is_boosted = self.how == "sum" or (self.how == "vote" and self.sampling is None)
        if not is_boosted or (self.first_round != 0 and not self.follows):
            return 0
        checksum = self.follows
        for member, weight in zip(self.members[:rounds], self.weights, strict=False):
            checksum = _checksum_with(member, zlib.crc32(weight.hex().encode(), checksum))
        return checksum

    def _is_followed_by(self, other: "Ensemble") -> bool:
        """Each round of boosting mends what the rounds before it left, so it belongs after them."""
        first = self.first_round
        if self.how == "sum" and (first is None or other.first_round != first + len(self)):
            return False
        return not other.follows or self._checksum(len(self)) in (0, other.follows)

    def __add__(self, other: "Ensemble") -> "Ensemble":
        """Both lists of members in one, as for a forest that was grown in pieces."""
        if not isinstance(other, Ensemble):
            return NotImplemented
        _check_pieces(self, other)
        if not self.members or not other.members:
            return self if self.members else other
        if not self._is_followed_by(other):
            raise ValueError(
                f"The rounds of {other!r} don't follow those of {self!r}: they are out of turn, or "
                "from another fit. Join consecutive slices of one model, as in model[:5] + "
                "model[5:]; average whole models with pt.combine, or go on from one with start=."
            )
        a = self.sampling
        b = other.sampling
        sampling = None
        if a and b and a.data == b.data:
            by_seed = dict(zip(a.seeds, self, strict=True))
            if any(by_seed.get(seed) == each for seed, each in zip(b.seeds, other, strict=True)):
                raise ValueError(
                    "The two bags have members in common, which would count twice. Grow each "
                    "piece with a seed= of its own, or join slices that don't overlap."
                )
            sampling = Sampling(a.data, a.seeds + b.seeds, a.samples + b.samples)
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


def _checksum_with(member: Member, checksum: int) -> int:
    if isinstance(member, Tree):
        return zlib.crc32(member.table.value.tobytes(), checksum)
    for part in member.members if isinstance(member, Ensemble) else ():
        checksum = _checksum_with(part, checksum)
    return checksum


def classes_of(model: Member) -> tuple[Label, ...] | None:
    """A model's classes in the order of its probabilities, or ``None`` for regression."""
    if isinstance(model, (Tree, Ensemble)):
        return model.classes
    classes = getattr(model, "classes_", None)
    return None if classes is None else tuple(map(unpadded, np.asarray(classes).tolist()))


def as_member(model: Any, origin: str) -> Member:
    """``model``, if it is one. ``origin`` starts the message, as in "models holds"."""
    if not isinstance(model, (Tree, Ensemble)) and not hasattr(model, "predict"):
        raise TypeError(
            f"{origin} {model!r:.80}, which is not a model. "
            "Use a Tree, an Ensemble, or an object with a predict method."
        )
    member: Member = model
    return member


def _outputs_of(model: Member) -> int | None:
    return model.outputs if isinstance(model, (Tree, Ensemble)) else None


def _check_pieces(a: Ensemble, b: Ensemble) -> None:
    fields = "classes", "how", "baseline", "link", "loss", "target_names", "monotone"
    unlike = [field for field in fields if getattr(a, field) != getattr(b, field)]
    if only_used(a.features, ()) != only_used(b.features, ()):
        unlike.insert(0, "features")
    if unlike or a.how == "stack":
        cause = f"differ in {unlike[0]}" if unlike else "are stacks"
        raise ValueError(
            f"{a!r} and {b!r} are not pieces of one ensemble: they {cause}. Use pt.combine."
        )


def _check_fields(model: Ensemble) -> None:
    checks.one_of("how", model.how, get_args(How))
    checks.one_of("link", model.link, get_args(Link))
    classes = model.classes
    drawn = model.sampling
    if classes is not None and not 0 < len(classes) == len(set(classes)):
        raise ValueError(f"classes is {classes!r:.80}. List each once, or pass None for numbers.")
    if model.how == ("vote" if classes is None else "join"):
        raise ValueError(
            f"how={model.how!r} doesn't go with classes={classes!r:.80}. "
            'A vote needs classes, and a join has none. Use "mean".'
        )
    if (model.how == "stack") == (model.final is None):
        raise ValueError(
            f"how={model.how!r} doesn't go with final={model.final!r:.80}. "
            "Give a final model to a stack, and to nothing else."
        )
    if drawn is not None and not len(drawn.seeds) == len(drawn.samples) == len(model):
        raise ValueError(
            f"sampling.seeds has {len(drawn.seeds)} entries and its samples {len(drawn.samples)}, "
            f"for {len(model)} members. Slice the bag to drop members, or pass sampling=None."
        )
    if model.loss is not None:
        checks.instance("loss", model.loss, str, "Pass its name.")
    if model.first_round not in (0, None):
        checks.whole("first_round", model.first_round, 0)


def _check_weights(model: Ensemble) -> None:
    weights = model.weights
    total = sum(model.weights)
    if len(weights) != len(model):
        raise ValueError(
            f"weights has {len(weights)} weights for {len(model)} members. Give one for each."
        )
    if not (min(weights, default=0) >= 0 and total < math.inf):
        for i, weight in enumerate(weights):
            checks.real(f"weights[{i}]", weight, 0)
    if model.how != "sum" and not 0 < total < math.inf:
        raise ValueError(
            f"weights add up to {total}, so the {model.how} of the {len(model)} members is "
            "undefined. Keep a member of positive, finite weight."
        )


def _check_link(model: Ensemble) -> None:
    """Only a sum has a baseline and a link, which turns its scores into classes or numbers."""
    scores = len(model.baseline)
    classes = len(model.classes or ())
    if model.how != "sum":
        if scores or model.link != "identity" or model.loss is not None or model.first_round != 0:
            raise ValueError(
                f"how={model.how!r} takes no baseline, link, loss or first_round. "
                'Drop them, or use how="sum".'
            )
        return
    if not all(map(math.isfinite, model.baseline)):
        raise ValueError(f"baseline is {model.baseline!r:.80}. Pass finite numbers.")
    match model.link:
        case "identity" | "log":
            fits = scores > 0 and not classes
            needs = "no classes, and a baseline for each output"
        case "softmax":
            fits = 0 < scores == classes
            needs = "classes, and a baseline for each"
        case _:
            fits = (scores, classes) == (1, 2)
            needs = "two classes, and a baseline of one number"
    if not fits:
        raise ValueError(
            f"link={model.link!r} doesn't go with {classes} classes and a baseline of {scores} "
            f"numbers. Give it {needs}."
        )


def _check_members(model: Ensemble) -> None:
    """Members read the ensemble's columns, and predict some of its classes or else numbers."""
    classes = None if model.how == "sum" else model.classes
    are_added = classes is None and model.how in ("sum", "mean")
    wanted = len(model.baseline) or model.outputs
    own: dict[str, Model] = {}
    for i, member in enumerate(model.members):
        place = f"members[{i}]"
        if not isinstance(member, Tree) or member.classes is not classes:
            _check_classes(member, classes, place)
        if isinstance(member, (Tree, Ensemble)):
            own[place] = member
            if are_added and member.outputs not in (None, wanted):
                raise ValueError(
                    f"{place} predicts {member.outputs} numbers, not {wanted}, so the models "
                    "predict different things. Use regression models with the same outputs."
                )
    check_columns(model.features, own)


def _check_final(model: Ensemble, final: Member) -> None:
    """A stack's final model reads the members' outputs as the columns x0, x1 and so on."""
    _check_classes(final, model.classes, "final")
    widths = [len(model.classes) if model.classes else _outputs_of(m) for m in model.members]
    if isinstance(final, Tree | Ensemble) and None not in widths:
        check_columns(stack_features(sum(filter(None, widths))), {"final": final})


def _check_classes(member: Member, classes: tuple[Label, ...] | None, place: str) -> None:
    own = classes_of(as_member(member, f"{place} is"))
    if (own is None) != (classes is None) or not set(own or ()) <= set(classes or ()):
        wanted = "None, for regression" if classes is None else f"among {classes!r:.80}"
        raise ValueError(
            f"{place}.classes is {own!r:.80}, not {wanted}, so the models predict different "
            "things. Use models of one task; a classifier of your own needs a classes_ attribute."
        )


def _shared_target_names(model: Ensemble) -> tuple[str, ...]:
    """The names of the targets, on which members that are added up have to agree."""
    names = model.target_names
    for i, member in enumerate(() if model.how == "join" else model.members):
        own = member.target_names if isinstance(member, (Tree, Ensemble)) else ()
        if own and names and own != names:
            raise ValueError(
                f"members[{i}].target_names is {own!r:.80}, not {names!r:.80}, so the models "
                "predict different things. Train each on the same targets in the same order."
            )
        names = names or own
    return names


def _check_monotone(model: Ensemble) -> None:
    """A sum, a mean or a vote is monotone if each of its members is."""
    check_directions(model.monotone, model.features)
    for i, member in enumerate(model.members if model.monotone else ()):
        if model.final is not None or not _keeps_to(member, model.monotone):
            raise ValueError(
                f"members[{i}] is not bound by monotone={dict(model.monotone)}. Fit it under these "
                "constraints, or drop them first: attrs.evolve(model, monotone=())."
            )


def _keeps_to(member: Member, monotone: Directions) -> bool:
    if isinstance(member, Tree):
        return set(monotone) <= set(member.monotone) or keeps_to(member, monotone)
    if isinstance(member, Ensemble) and member.final is None:
        return all(_keeps_to(part, monotone) for part in member.members)
    return False
