"""AdaBoost for two or more classes (SAMME), as small pure parts and a loop over them."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset, as_dataset
from puretree.ensembles.combining import Learner, as_learner, ensemble_of, learn
from puretree.ensembles.stopping import last_or_best
from puretree.growth.grow import grow
from puretree.kernels.choice import expect
from puretree.prediction.outputs import Query, aligned
from puretree.prediction.predict import score_outputs
from puretree.records.ensemble import Ensemble, Member
from puretree.values import Array, Value, floats, remembered

_stump = partial(grow, max_depth=1)
_NO_SAY = 1e-12  # an error that is chance but for rounding earns a say below this
_LIGHTEST = 1e-200  # a row's weight never underflows to zero, which would drop the row for good


@attrs.frozen
class BoostRule:
    """``say(error, n_classes)`` weighs a member; ``update(weights, wrong, say)`` reweighs rows."""

    say: Callable[[float, int], float] = attrs.field(validator=attrs.validators.is_callable())
    update: Callable[[Array, Array, float], Array] = attrs.field(
        validator=attrs.validators.is_callable()
    )


def _samme_say(error: float, n_classes: int) -> float:
    """``log((1 - e) / e) + log(K - 1)``: positive when the member beats a random guess."""
    error = checks.real("error", error, 0, 1, ends="[]")
    others = checks.whole("n_classes", n_classes, 2) - 1
    if error in (0, 1):
        return math.inf if error == 0 else -math.inf
    return math.log1p(-error) - math.log(error) + math.log(others)


def _samme_update(weights: Array, wrong: Array, say: float) -> Array:
    """Wrong rows grow by ``exp(say)``. Where that could overflow, all are scaled down alike."""
    growth = np.exp([min(600 - say, 0), min(say, 600)])
    return floats(np.asarray(weights) * growth.take(np.asarray(wrong, dtype=bool)))


samme = BoostRule(_samme_say, _samme_update)


def weighted_error(weights: Any, wrong: Any) -> float:
    """The share of the weight that is on wrong rows.

    >>> weighted_error([1, 1, 2], [True, False, False])
    0.25
    """
    weights, wrong = np.asarray(weights, dtype=float), np.asarray(wrong, dtype=bool)
    if weights.shape != wrong.shape or not (weights.sum() > 0 and weights.min() >= 0):
        raise ValueError(
            f"weights {weights!r:.80} don't go with {wrong.size} rows. "
            "Give one for each row, none negative and not all zero."
        )
    return min(float((weights * wrong).sum() / weights.sum()), 1.0)


@attrs.frozen(eq=False, repr=False)
class BoostState(Value):
    """AdaBoost after some rounds. ``BoostState(data)`` is the start."""

    data: Dataset = attrs.field(converter=as_dataset)
    weights: Array = attrs.field(converter=floats)  # for the next round; they add up to 1
    members: tuple[Member, ...] = ()
    says: tuple[float, ...] = ()
    errors: tuple[float, ...] = ()

    @weights.default
    def _own_weights(self) -> Array:
        return _normalised(self.data.weights, self.data)

    @property
    def error(self) -> float:
        """The last member's weighted error."""
        return self.errors[-1]

    @property
    def say(self) -> float:
        """The last member's weight in the vote."""
        return self.says[-1]

    @property
    def model(self) -> Ensemble:
        return ensemble_of(self.data, self.members, self.says, how="vote")

    def __repr__(self) -> str:
        last = f", error {self.error:.4g}, say {self.say:.4g}" if self.members else ""
        return f"BoostState({len(self.members)} members{last})"


def _normalised(weights: Array, data: Dataset) -> Array:
    return np.where(data.weights > 0, np.maximum(weights / weights.sum(), _LIGHTEST), 0)


def _votes(member: Member, data: Dataset, classes: Any) -> Array:
    query = remembered(data, "query", lambda: Query(attrs.evolve(data), data.features))
    votes: Array = aligned(member, classes, query).argmax(axis=1)
    return votes


def boost_step(
    state: BoostState,
    *,
    learner: Learner = _stump,
    learning_rate: float = 1.0,
    rule: BoostRule = samme,
    seed: int = 0,
) -> BoostState | None:
    """One more round, or ``None`` if there is no more to gain. A perfect member stands alone."""
    data, rate = state.data, _checked(state.data, learner, learning_rate, rule, seed)
    if state.members and state.error == 0:
        return None
    weighted = attrs.evolve(data, weights=state.weights)
    member = learn(learner, weighted, seeds.derive(seed, len(state.members)))
    wrong = _votes(member, data, data.classes) != data.targets
    error = weighted_error(state.weights, wrong)
    if error == 0:
        return BoostState(data, state.weights, (member,), (1.0,), (0.0,))
    say = _say(rule, error, int(np.count_nonzero(np.bincount(data.targets, data.weights))))
    if say <= _NO_SAY:
        return None
    weights = _normalised(_update(rule, state.weights, wrong, rate * say), data)
    return BoostState(
        data, weights, (*state.members, member), (*state.says, rate * say), (*state.errors, error)
    )


def _checked(
    data: Dataset, learner: Learner, learning_rate: float, rule: BoostRule, seed: int
) -> float:
    if data.classes is None:
        raise ValueError(
            f"AdaBoost votes on classes, but this is {data!r}. "
            "Use pt.gradient_boost, or make the data with pt.classification."
        )
    as_learner(learner)
    checks.whole("seed", seed, 0)
    checks.instance("rule", rule, BoostRule, "Pass pt.samme, or a pt.BoostRule(say, update).")
    return checks.real("learning_rate", learning_rate, 0, 1e6, ends="(]")


def _say(rule: BoostRule, error: float, classes: int) -> float:
    say = np.asarray(rule.say(error, max(classes, 2)))
    if say.shape or say.dtype.kind not in "iuf" or not say < np.inf:
        raise ValueError(
            f"The boost rule's say, {checks.name_of(rule.say)!r}, returned {say} for an error of "
            f"{error}. Return one number, not NaN or infinity."
        )
    return float(say)


def _update(rule: BoostRule, weights: Array, wrong: Array, say: float) -> Array:
    with np.errstate(all="ignore"):
        new = np.asarray(rule.update(weights, wrong, say), dtype=float)
        valid = new.shape == weights.shape and new.min() >= 0 and 0 < new.sum() < np.inf
    if not valid:
        raise ValueError(
            f"The boost rule's update, {checks.name_of(rule.update)!r}, returned {new!r:.80} for "
            f"a say of {say}. Return {len(weights)} finite weights, not NaN, negative or all zero."
        )
    return new


def adaboost_rounds(
    data: Dataset,
    *,
    learner: Learner = _stump,
    learning_rate: float = 1.0,
    rule: BoostRule = samme,
    seed: int = 0,
) -> Iterator[BoostState]:
    """The state after each round, lazily, for as long as members beat chance."""
    start = BoostState(attrs.evolve(as_dataset(data)))  # a copy, to hold what the rounds remember
    _checked(data, learner, learning_rate, rule, seed)
    step = partial(boost_step, learner=learner, learning_rate=learning_rate, rule=rule, seed=seed)

    def rounds() -> Iterator[BoostState]:
        if (state := step(start)) is None:
            raise ValueError(
                "AdaBoost's first member is no better than chance, so there is nothing to boost. "
                "Use a stronger learner, such as partial(pt.grow, max_depth=3)."
            )
        while state is not None:
            yield state
            state = step(state)

    return rounds()


def adaboost(
    data: Dataset,
    *,
    learner: Learner = _stump,
    rounds: int = 50,
    learning_rate: float = 1.0,
    rule: BoostRule = samme,
    validation: Dataset | None = None,
    patience: int = 20,
    seed: int = 0,
    progress: checks.Progress = None,
) -> Ensemble:
    """The weighted vote of members that each attend to the rows that earlier ones got wrong.

    With ``validation`` data, it keeps the rounds up to the most accurate there, and stops looking
    ``patience`` rounds after it.
    """
    states = adaboost_rounds(
        data, learner=learner, learning_rate=learning_rate, rule=rule, seed=seed
    )
    for job in ("growing", "routing"):
        expect(job, len(data) * len(data.features), checks.whole("rounds", rounds, 1))
    held_loss = None if validation is None else _held_error(data, validation)
    return last_or_best(states, rounds, held_loss, patience, progress).model


def _held_error(data: Dataset, validation: Dataset) -> Callable[[BoostState], float]:
    if as_dataset(validation, "validation").classes is None:
        raise ValueError(f"validation is {validation!r}. Make it with pt.classification.")
    query = Query(validation, data.features)
    tally = np.zeros((len(validation), len(data.classes or ())))

    def error(state: BoostState) -> float:
        if len(state.members) == 1:  # the first, or a perfect one that has replaced the others
            tally[:] = 0
        votes = aligned(state.members[-1], data.classes, query).argmax(axis=1)
        tally[np.arange(len(votes)), votes] += state.say
        return 1 - score_outputs(data.classes, tally, validation)

    return error
