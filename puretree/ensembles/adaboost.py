"""AdaBoost for two or more classes (SAMME): one pure step, and a loop over it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset, as_dataset
from puretree.ensembles.boost_rules import (
    BoostRule,
    checked_say,
    checked_update,
    samme,
    weighted_error,
)
from puretree.ensembles.combining import Learner, as_learner, ensemble_of, learn
from puretree.ensembles.stopping import last_or_best
from puretree.growth.grow import grow
from puretree.kernels.choice import expect
from puretree.prediction.outputs import aligned
from puretree.prediction.query import Query
from puretree.records.ensemble import Ensemble, Member
from puretree.scoring import score_outputs
from puretree.values import Array, Value, floats, remembered

_stump = partial(grow, max_depth=1)
_NO_SAY = 1e-12  # an error that is chance but for rounding earns a say below this
_LIGHTEST = 1e-200  # a row's weight never underflows to zero, which would drop the row for good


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
    say = checked_say(rule, error, int(np.count_nonzero(np.bincount(data.targets, data.weights))))
    if say <= _NO_SAY:
        return None
    weights = _normalised(checked_update(rule, state.weights, wrong, rate * say), data)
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
