"""What the fields of an ``Ensemble`` have to satisfy, and what two must share to be joined.

Each message about a field starts with its name, so that a file's reader can add its place.
"""

import math
from typing import get_args

from puretree import checks
from puretree.records.derived import originals
from puretree.records.ensemble_base import EnsembleBase, How, Link, classes_of, outputs_of
from puretree.records.features import HasColumns, check_columns, only_used
from puretree.records.schema import Label, stack_features
from puretree.records.tree import Directions, Tree, check_directions, keeps_to


def check_ensemble(model: EnsembleBase) -> None:
    """Refuse an ensemble whose fields don't fit together."""
    _check_fields(model)
    _check_weights(model)
    _check_link(model)
    _check_members(model)
    _check_monotone(model)
    if model.final is not None:
        _check_final(model)


def check_is_model(model: object, origin: str) -> None:
    """Refuse what can't be a member. ``origin`` starts the message, as in "models holds"."""
    if not isinstance(model, (Tree, EnsembleBase)) and not hasattr(model, "predict"):
        raise TypeError(
            f"{origin} {model!r:.80}, which is not a model. "
            "Use a Tree, an Ensemble, or an object with a predict method."
        )


def check_pieces(a: EnsembleBase, b: EnsembleBase) -> None:
    """Refuse two ensembles that ``+`` can't join."""
    fields = ("classes", "how", "baseline", "link", "loss", "target_names", "monotone")
    unlike = [field for field in fields if getattr(a, field) != getattr(b, field)]
    if only_used(originals(a.all_features), ()) != only_used(originals(b.all_features), ()):
        unlike.insert(0, "features")
    if unlike or a.how == "stack":
        cause = f"differ in {unlike[0]}" if unlike else "are stacks"
        raise ValueError(
            f"{a!r} and {b!r} are not pieces of one ensemble: they {cause}. Use pt.combine."
        )


def _check_fields(model: EnsembleBase) -> None:
    checks.one_of("how", model.how, get_args(How))
    checks.one_of("link", model.link, get_args(Link))
    classes = model.classes
    sampling = model.sampling
    if classes is not None and not 0 < len(classes) == len(set(classes)):
        raise ValueError(f"classes is {classes!r:.80}. List each once, or pass None for numbers.")
    if (model.how == "vote" and classes is None) or (model.how == "join" and classes is not None):
        raise ValueError(
            f"how={model.how!r} doesn't go with classes={classes!r:.80}. "
            'A vote needs classes, and a join has none. Use "mean".'
        )
    is_stack = model.how == "stack"
    has_final = model.final is not None
    if is_stack != has_final:
        raise ValueError(
            f"how={model.how!r} doesn't go with final={model.final!r:.80}. "
            "Give a final model to a stack, and to nothing else."
        )
    size = len(model.members)
    if sampling is not None and not len(sampling.seeds) == len(sampling.samples) == size:
        raise ValueError(
            f"sampling.seeds has {len(sampling.seeds)} entries and its samples "
            f"{len(sampling.samples)}, for {size} members. Slice the bag to drop members, or pass "
            "sampling=None."
        )
    if model.loss is not None:
        checks.instance("loss", model.loss, str, "Pass its name.")
    if model.first_round not in (0, None):
        checks.whole("first_round", model.first_round, 0)


def _check_weights(model: EnsembleBase) -> None:
    weights = model.weights
    size = len(model.members)
    total = sum(weights)
    if len(weights) != size:
        raise ValueError(
            f"weights has {len(weights)} weights for {size} members. Give one for each."
        )
    if not (min(weights, default=0) >= 0 and total < math.inf):  # a quick test of them all
        for i, weight in enumerate(weights):
            checks.real(f"weights[{i}]", weight, 0)
    if model.how != "sum" and not 0 < total < math.inf:
        raise ValueError(
            f"weights add up to {total}, so the {model.how} of the {size} members is "
            "undefined. Keep a member of positive, finite weight."
        )


def _check_link(model: EnsembleBase) -> None:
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


def _check_members(model: EnsembleBase) -> None:
    """Members read the ensemble's columns, and predict some of its classes or else numbers."""
    classes = None if model.how == "sum" else model.classes
    are_added = classes is None and model.how in ("sum", "mean")
    wanted = len(model.baseline) or model.outputs
    own: dict[str, HasColumns] = {}
    for i, member in enumerate(model.members):
        place = f"members[{i}]"
        has_same_classes = isinstance(member, Tree) and member.classes is classes  # a quick test
        if not has_same_classes:
            _check_classes(member, classes, place)
        if isinstance(member, (Tree, EnsembleBase)):
            own[place] = member
            if are_added and member.outputs not in (None, wanted):
                raise ValueError(
                    f"{place} predicts {member.outputs} numbers, not {wanted}, so the models "
                    "predict different things. Use regression models with the same outputs."
                )
    check_columns(model.all_features, own)


def _check_final(model: EnsembleBase) -> None:
    """A stack's final model reads the members' outputs as the columns x0, x1 and so on."""
    _check_classes(model.final, model.classes, "final")
    columns = 0
    for member in model.members:
        width = len(model.classes) if model.classes else outputs_of(member)
        if width is None:
            return
        columns += width
    if isinstance(model.final, (Tree, EnsembleBase)):
        check_columns(stack_features(columns), {"final": model.final})


def _check_classes(member: object, classes: tuple[Label, ...] | None, place: str) -> None:
    """Refuse a member of another task, or one with a class that is not among ``classes``."""
    check_is_model(member, f"{place} is")
    own = classes_of(member)
    if (own is None) != (classes is None) or not set(own or ()) <= set(classes or ()):
        wanted = "None, for regression" if classes is None else f"among {classes!r:.80}"
        raise ValueError(
            f"{place}.classes is {own!r:.80}, not {wanted}, so the models predict different "
            "things. Use models of one task; a classifier of your own needs a classes_ attribute."
        )


def shared_target_names(model: EnsembleBase) -> tuple[str, ...]:
    """The names of the targets, on which members that are added up have to agree."""
    names = model.target_names
    if model.how == "join":
        return names
    for i, member in enumerate(model.members):
        own = member.target_names if isinstance(member, (Tree, EnsembleBase)) else ()
        if own and names and own != names:
            raise ValueError(
                f"members[{i}].target_names is {own!r:.80}, not {names!r:.80}, so the models "
                "predict different things. Train each on the same targets in the same order."
            )
        if not names:
            names = own
    return names


def _check_monotone(model: EnsembleBase) -> None:
    """A sum, a mean or a vote is monotone if each of its members is."""
    check_directions(model.monotone, model.all_features)
    if not model.monotone:
        return
    for i, member in enumerate(model.members):
        if model.final is not None or not _keeps_to(member, model.monotone):
            raise ValueError(
                f"members[{i}] is not bound by monotone={dict(model.monotone)}. Fit it under these "
                "constraints, or drop them first: attrs.evolve(model, monotone=())."
            )


def _keeps_to(member: object, monotone: Directions) -> bool:
    if isinstance(member, Tree):
        return set(monotone) <= set(member.monotone) or keeps_to(member, monotone)
    if isinstance(member, EnsembleBase) and member.final is None:
        return all(_keeps_to(inner, monotone) for inner in member.members)
    return False
