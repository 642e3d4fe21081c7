"""AdaBoost for two or more classes (SAMME): one pure step, and a loop over it."""

from collections.abc import Callable, Iterator
from functools import partial

import attrs
import numpy as np

from puretree import checks, seeds
from puretree.data.dataset import Dataset, as_dataset, reweight
from puretree.ensembles.boost_rules import (
    BoostRule,
    checked_say,
    checked_update,
    samme,
    weighted_error,
)
from puretree.ensembles.combining import ensemble_of
from puretree.ensembles.members import BoundLearner, Learner
from puretree.ensembles.stopping import EarlyStopping
from puretree.growth import grow
from puretree.interrupts import stop_if_called_off
from puretree.prediction.outputs import aligned, raw_outputs
from puretree.prediction.query import Query
from puretree.prediction.routes import leaves_reached
from puretree.records.ensemble import Ensemble, Member
from puretree.records.table import LEAF
from puretree.records.tree import Tree, split_at
from puretree.scoring import MetricLike, as_metric, score_outputs
from puretree.splitting.splits import goes_left
from puretree.values import Array, Value, floats

_stump = partial(grow, max_depth=1)
_USUAL_ROUNDS = 50
_FEW_NODES = 7  # asking such a tree's splits about every row is quicker than laying it out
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


def _votes(member: Member, data: Dataset, query: Query) -> Array:
    """The position in ``data.classes`` of the class that the member gives each row."""
    if not isinstance(member, Tree) or member.classes != data.classes:
        return np.asarray(aligned(member, data.classes, query).argmax(axis=1))
    vote_of_node: Array = member.table.value.argmax(axis=1)
    if not (1 < member.n_nodes <= _FEW_NODES and query.X is data and member.reads(data.features)):
        return vote_of_node.take(leaves_reached(member, query.matrix_for(member.all_features)))

    # A small tree is evaluated from the leaves up, with each split tested on every row.
    below: list[Array] = []  # the votes of each subtree that still lacks its parent
    for node in reversed(range(member.n_nodes)):
        if member.table.kind[node] == LEAF:
            below.append(vote_of_node[node])
        else:
            left = below.pop()
            right = below.pop()
            is_left = goes_left(split_at(member, node), data)
            below.append(right + is_left * (left - right))  # which is quicker than np.where
    return below.pop()


def _step_function(
    data: Dataset, learner: Learner, learning_rate: float, rule: BoostRule, seed: int, rounds: int
) -> Callable[[BoostState], BoostState | None]:
    """``boost_step`` for about this many ``rounds`` on one data set, checked and set up once."""
    if as_dataset(data).classes is None:
        raise ValueError(
            f"AdaBoost votes on classes, but this is {data!r}. "
            "Use pt.gradient_boost, or make the data with pt.classification."
        )
    checks.whole("seed", seed, 0)
    checks.instance("rule", rule, BoostRule, "Pass pt.samme, or a pt.BoostRule(say, update).")
    rate = checks.real("learning_rate", learning_rate, 0, 1e6, ends="(]")
    fit = BoundLearner(learner, data, rounds)
    query = Query(data, data.features)
    classes_present = int(np.count_nonzero(np.bincount(data.targets, data.weights)))
    starting_weights = np.where(data.weights > 0, BoostState(data).weights, 1)

    def step(state: BoostState) -> BoostState | None:
        stop_if_called_off()
        if state.members and state.error == 0:
            return None
        # The member's weights keep the data's own total, on which a penalty such as l2 depends.
        growth = state.weights / starting_weights
        member = fit(data.weights * growth, seeds.derive(seed, len(state.members)))
        wrong = _votes(member, data, query) != data.targets
        error = weighted_error(state.weights, wrong)
        if error == 0:
            say = _say_of_a_perfect_member(state, query)
            weights = state.weights
        else:
            full_say = checked_say(rule, error, classes_present)
            if full_say <= _NO_SAY:
                return None
            say = rate * full_say
            weights = _normalised(checked_update(rule, state.weights, wrong, say), data)
        members = (*state.members, member)
        says = (*state.says, say)
        errors = (*state.errors, error)
        return BoostState(data, weights, members, says, errors)

    return step


def _say_of_a_perfect_member(state: BoostState, query: Query) -> float:
    """Enough to win every training row by the best say so far. The formula would be infinite."""
    if not state.members:
        return 1.0
    votes = raw_outputs(state.model, query)
    shortfall = votes.max(axis=1) - votes[np.arange(len(votes)), state.data.targets]
    return float(shortfall[state.data.weights > 0].max()) + max(state.says)


def boost_step(
    state: BoostState,
    *,
    learner: Learner = _stump,
    learning_rate: float = 1.0,
    rule: BoostRule = samme,
    seed: int = 0,
) -> BoostState | None:
    """One more round, or ``None`` if there is no more to gain."""
    checks.instance("state", state, BoostState, "Start from pt.BoostState(data).")
    reweight(state.data, state.weights)  # refuses weights set by hand that don't fit the rows
    return _step_function(state.data, learner, learning_rate, rule, seed, rounds=1)(state)


def _rounds(data: Dataset, step: Callable[[BoostState], BoostState | None]) -> Iterator[BoostState]:
    state = step(BoostState(data))
    if state is None:
        raise ValueError(
            "AdaBoost's first member is no better than chance, so there is nothing to boost. "
            "Use a stronger learner, such as partial(pt.grow, max_depth=3)."
        )
    while state is not None:
        yield state
        state = step(state)


def adaboost_rounds(
    data: Dataset,
    *,
    learner: Learner = _stump,
    learning_rate: float = 1.0,
    rule: BoostRule = samme,
    seed: int = 0,
) -> Iterator[BoostState]:
    """The state after each round, lazily, for as long as members beat chance."""
    return _rounds(data, _step_function(data, learner, learning_rate, rule, seed, _USUAL_ROUNDS))


def adaboost(
    data: Dataset,
    *,
    learner: Learner = _stump,
    rounds: int = _USUAL_ROUNDS,
    learning_rate: float = 1.0,
    rule: BoostRule = samme,
    validation: Dataset | None = None,
    metric: MetricLike = None,
    patience: int = 20,
    seed: int = 0,
    progress: checks.Progress = None,
) -> Ensemble:
    """The weighted vote of members that each attend to the rows that earlier ones got wrong.

    With ``validation`` data, it keeps the rounds up to the best there by ``metric`` (accuracy),
    and stops looking ``patience`` rounds after it.
    """
    step = _step_function(
        data, learner, learning_rate, rule, seed, checks.whole("rounds", rounds, 1)
    )
    if validation is None and metric is not None:
        raise ValueError("metric= judges the rounds on held-out rows. Pass those as validation=.")
    validation_loss = None if validation is None else _validation_loss(data, validation, metric)
    stopping = EarlyStopping(patience)
    numbers = checks.watched(range(rounds), progress)
    for number, state in zip(numbers, _rounds(data, step), strict=False):
        if validation_loss is not None:
            stopping.record(number, validation_loss(state))
        if validation_loss is None or stopping.best_round == number:
            best = state
        if stopping.is_over:
            break
    return best.model


def _validation_loss(
    data: Dataset, validation: Dataset, metric: MetricLike
) -> Callable[[BoostState], float]:
    """The loss on ``validation`` of each state in turn, from a running total of the votes."""
    if as_dataset(validation, "validation").classes is None:
        raise ValueError(f"validation is {validation!r}. Make it with pt.classification.")
    scorer = as_metric(metric, data.classes, validation)
    query = Query(validation, data.features)
    votes = np.zeros((len(validation), len(data.classes or ())))

    def loss(state: BoostState) -> float:
        votes[np.arange(len(votes)), _votes(state.members[-1], data, query)] += state.say
        score = score_outputs(data.classes, votes / sum(state.says), validation, scorer)
        return -score if scorer.higher_is_better else score

    return loss
