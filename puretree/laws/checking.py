"""The runners. ``check_*`` raises at the first broken law, and ``report_*`` tries them all.

All take ``laws=`` in place of the defaults, ``seed=0``, ``examples=60`` for each law, and
``shrink=True``.
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from puretree import checks
from puretree.criteria.choice import CriterionLike
from puretree.criteria.impurities import Impurity
from puretree.data.dataset import Dataset
from puretree.ensembles.boost_rules import BoostRule
from puretree.ensembles.samplers import Sampler
from puretree.laws import boosting, cases, criteria, impurities, losses, samplers
from puretree.laws.cases import Classes, Targets
from puretree.laws.running import Law, Report, Verdict, insist, verdicts
from puretree.losses import Loss

Laws: TypeAlias = Law | Iterable[Law] | None

SAMPLER_LAWS: tuple[Law, ...] = (
    samplers.counts_are_valid,
    samplers.same_seed_same_sample,
    samplers.counts_are_not_positions,
    samplers.draws_some_rows,
    samplers.seed_matters,
)
BOOST_RULE_LAWS: tuple[Law, ...] = (
    boosting.say_is_a_number,
    boosting.rule_is_pure,
    boosting.better_has_more_say,
    boosting.say_ends_at_chance,
    boosting.weights_stay_valid,
    boosting.mistakes_gain_weight,
)


def criterion_laws(criterion: CriterionLike) -> tuple[Law, ...]:
    """The laws that growth relies on for this criterion, its claims included."""
    part = criteria.record(criterion)
    applies: dict[Law, object] = {
        criteria.statistics_are_valid: part.statistics,
        criteria.rows_are_independent: True,
        criteria.arguments_unchanged: True,
        criteria.repeatable: True,
        criteria.finite: True,
        impurities.concave: isinstance(part, Impurity),
        criteria.symmetric: True,
        criteria.order_finds_the_best: part.order,
        criteria.shift_invariant: part.shift_invariant,
        criteria.proxy_agrees: part.proxy,
        criteria.grow_finds_the_best: True,
    }
    return tuple(law for law, wanted in applies.items() if wanted)


def loss_laws(loss: Loss) -> tuple[Law, ...]:
    """The laws that boosting relies on for this loss. A line search never reads the Hessian."""
    checks.instance("loss", loss, Loss, "Pass a pt.Loss(value, gradient, hessian).")
    first = losses.loss_is_finite, losses.loss_is_pure, losses.gradient_is_the_slope
    hessian = () if loss.line_search else (losses.hessian_is_the_curvature,)
    return *first, *hessian, losses.baseline_is_best


def _criterion(
    criterion: CriterionLike, n_classes: Classes, targets: Targets, laws: Laws, **search: Any
) -> Iterator[Verdict]:
    checks.function("criterion", getattr(criterion, "gain", criterion), "or a pt.Criterion")
    part = criteria.record(criterion)
    if isinstance(part, Impurity) and targets is not None:
        raise ValueError(
            f"targets= is for numbers, but {part.name!r} is an impurity of classes. "
            "Pass n_classes=, or make a pt.Criterion of a gain."
        )
    laws = criterion_laws(part) if laws is None else laws
    return verdicts(criterion, laws, cases.for_criterion(part, n_classes, targets), **search)


def check_criterion(
    criterion: CriterionLike,
    *,
    n_classes: Classes = None,
    targets: Targets = None,
    laws: Laws = None,
    **search: Any,
) -> None:
    """Raise an ``AssertionError`` with a counterexample if a criterion or impurity breaks a law.

    ``n_classes`` is one number or several. ``targets`` is a strategy for one row's numeric target,
    or a list of example rows. With neither, it is tried on the kinds of target that it accepts.

    >>> check_criterion(lambda p: 1 - (p**2).sum(axis=-1), examples=5)
    """
    insist(_criterion(criterion, n_classes, targets, laws, **search))


def report_criterion(
    criterion: CriterionLike,
    *,
    n_classes: Classes = None,
    targets: Targets = None,
    laws: Laws = None,
    **search: Any,
) -> Report:
    """Which of the laws of ``check_criterion`` hold."""
    return Report(_criterion(criterion, n_classes, targets, laws, **search))


def _sampler(
    sampler: Sampler, data: Dataset | None, laws: Laws, **search: Any
) -> Iterator[Verdict]:
    checks.function("sampler", sampler, "of (data, seed) that returns counts")
    laws = SAMPLER_LAWS if laws is None else laws
    return verdicts(sampler, laws, cases.for_sampler(sampler, data), **search)


def check_sampler(
    sampler: Sampler, *, data: Dataset | None = None, laws: Laws = None, **search: Any
) -> None:
    """Raise if a sampler breaks a law. ``data`` is for one that is bound to a table."""
    insist(_sampler(sampler, data, laws, **search))


def report_sampler(
    sampler: Sampler, *, data: Dataset | None = None, laws: Laws = None, **search: Any
) -> Report:
    """Which of the laws of ``check_sampler`` hold."""
    return Report(_sampler(sampler, data, laws, **search))


def _boost_rule(
    rule: BoostRule, n_classes: Classes, rows: int | None, laws: Laws, **search: Any
) -> Iterator[Verdict]:
    checks.instance("rule", rule, BoostRule, "Pass a pt.BoostRule(say, update).")
    laws = BOOST_RULE_LAWS if laws is None else laws
    return verdicts(rule, laws, cases.for_boost_rule(n_classes, rows), **search)


def check_boost_rule(
    rule: BoostRule,
    *,
    n_classes: Classes = None,
    rows: int | None = None,
    laws: Laws = None,
    **search: Any,
) -> None:
    """Raise if a boost rule breaks a law. ``rows`` is for one that holds a number for each row."""
    insist(_boost_rule(rule, n_classes, rows, laws, **search))


def report_boost_rule(
    rule: BoostRule,
    *,
    n_classes: Classes = None,
    rows: int | None = None,
    laws: Laws = None,
    **search: Any,
) -> Report:
    """Which of the laws of ``check_boost_rule`` hold."""
    return Report(_boost_rule(rule, n_classes, rows, laws, **search))


def _loss(
    loss: Loss, n_classes: Classes, targets: Targets, laws: Laws, **search: Any
) -> Iterator[Verdict]:
    defaults = loss_laws(loss)
    laws = defaults if laws is None else laws
    return verdicts(loss, laws, cases.for_loss(loss, n_classes, targets), **search)


def check_loss(
    loss: Loss,
    *,
    n_classes: Classes = None,
    targets: Targets = None,
    laws: Laws = None,
    **search: Any,
) -> None:
    """Raise if a loss's derivatives or baseline are wrong. Targets follow its link by default."""
    insist(_loss(loss, n_classes, targets, laws, **search))


def report_loss(
    loss: Loss,
    *,
    n_classes: Classes = None,
    targets: Targets = None,
    laws: Laws = None,
    **search: Any,
) -> Report:
    """Which of the laws of ``check_loss`` hold."""
    return Report(_loss(loss, n_classes, targets, laws, **search))
