"""Laws for a boost rule. ``error`` is between 0 and 1; ``wrong`` marks some rows but not all."""

import numpy as np

from puretree.ensembles.boost_rules import BoostRule, weighted_error
from puretree.laws.comparing import call, require, require_repeatable, require_unchanged
from puretree.values import Array


def _say(rule: BoostRule, error: float, n_classes: int) -> float:
    say = call(rule.say, error, n_classes)
    require(say.shape == () and say < np.inf, f"the say at an error of {error} is {say}")
    return float(say)


def _round(rule: BoostRule, weights: Array, wrong: Array, n_classes: int) -> Array | None:
    """The next weights, unless the member has no say to speak of."""
    say = _say(rule, weighted_error(weights, wrong), n_classes)
    return call(rule.update, weights, wrong, say) if say > 1e-9 else None


def say_is_a_number(rule: BoostRule, error: float, n_classes: int) -> None:
    """The say is a member's weight in the vote, so it can't be NaN or infinitely large."""
    _say(rule, error, n_classes)


def rule_is_pure(rule: BoostRule, weights: Array, wrong: Array, n_classes: int) -> None:
    """Every round's state is a value that others may hold, and a rerun gives the same model."""
    error = weighted_error(weights, wrong)
    require_repeatable("say", rule.say, error, n_classes)
    say = _say(rule, error, n_classes)
    if say > 0:
        require_unchanged("update", rule.update, weights, wrong, say)
        require_repeatable("update", rule.update, weights, wrong, say)


def better_has_more_say(rule: BoostRule, error: float, n_classes: int) -> None:
    """Otherwise the vote trusts a member more for making more mistakes."""
    errors = error * np.linspace(1 / 16, 1, 16)
    says = np.array([_say(rule, float(e), n_classes) for e in errors])
    error_pairs = np.column_stack([errors[:-1], errors[1:]])
    say_pairs = np.column_stack([says[:-1], says[1:]])
    falls = says[1:] <= np.maximum(says[:-1], 0) * (1 + 1e-9)
    require(falls, "errors of {errors} get says of {says}", errors=error_pairs, says=say_pairs)


def say_ends_at_chance(rule: BoostRule, error: float, n_classes: int) -> None:
    """Boosting goes on while the say is positive: for a good member, and never for a guess."""
    best = _say(rule, 1e-6, n_classes)
    require(best > 0, f"a nearly perfect member's say is {best}")
    worse = max(error, 1 - 1 / n_classes)
    say = _say(rule, worse, n_classes)
    plain_vote = say == best  # a constant say leaves stopping to the number of rounds
    require(say <= 1e-9 * best or plain_vote, f"an error of {worse} gets a say of {say}")


def weights_stay_valid(rule: BoostRule, weights: Array, wrong: Array, n_classes: int) -> None:
    """They are normalised for the next member, so they must be finite, and none negative."""
    if (new := _round(rule, weights, wrong, n_classes)) is not None:
        valid = new.shape == weights.shape and new.min() >= 0 and 0 < new.sum() < np.inf
        require(valid, f"the new weights are {new.tolist()}")


def mistakes_gain_weight(rule: BoostRule, weights: Array, wrong: Array, n_classes: int) -> None:
    """Otherwise the next member has no reason to mend them, and repeats this one."""
    if (new := _round(rule, weights, wrong, n_classes)) is not None:
        before = weighted_error(weights, wrong)
        after = weighted_error(new, wrong)
        complaint = f"the wrong rows' share of the weight goes from {before} to {after}"
        require(after > before * (1 + 1e-13), complaint)


def last_member_is_at_chance(rule: BoostRule, weights: Array, wrong: Array, n_classes: int) -> None:
    """Then a round takes all that a member has to give, and the next must find something new."""
    if (new := _round(rule, weights, wrong, n_classes)) is not None:
        after = weighted_error(new, wrong)
        require(abs(after - (1 - 1 / n_classes)) < 1e-9, f"its error becomes {after}")
