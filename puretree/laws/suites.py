"""For each kind of part, the laws that it has to obey and the inputs that they are tried on.

``check_*`` raises an ``AssertionError`` with a counterexample at the first broken law, and
``report_*`` tries them all. All take ``laws=`` in place of the defaults, ``seed=0``,
``examples=60`` for each law, and ``shrink=True``.

>>> check_criterion(lambda p: 1 - (p**2).sum(axis=-1), examples=5)
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from puretree import checks
from puretree.criteria.choice import CriterionLike
from puretree.criteria.impurities import Impurity
from puretree.data.dataset import Dataset
from puretree.ensembles.boost_rules import BoostRule
from puretree.ensembles.samplers import Sampler, as_sampler
from puretree.laws import for_boost_rules, for_criteria, for_losses, for_samplers, inputs
from puretree.laws.inputs import Classes, Targets
from puretree.laws.runner import Law, Verdict, check_and_report, verdicts
from puretree.losses import Loss

Laws: TypeAlias = Law | Iterable[Law] | None

SAMPLER_LAWS: tuple[Law, ...] = (
    for_samplers.counts_are_valid,
    for_samplers.same_seed_same_sample,
    for_samplers.counts_are_not_positions,
    for_samplers.draws_some_rows,
    for_samplers.seed_matters,
)
BOOST_RULE_LAWS: tuple[Law, ...] = (
    for_boost_rules.say_is_a_number,
    for_boost_rules.rule_is_pure,
    for_boost_rules.better_has_more_say,
    for_boost_rules.say_ends_at_chance,
    for_boost_rules.weights_stay_valid,
    for_boost_rules.mistakes_gain_weight,
)


def criterion_laws(criterion: CriterionLike) -> tuple[Law, ...]:
    """The laws that growth and pruning rely on for this criterion, its claims included."""
    record = for_criteria.as_record(criterion)
    applies: dict[Law, object] = {
        for_criteria.statistics_are_valid: record.statistics,
        for_criteria.rows_are_independent: True,
        for_criteria.arguments_unchanged: True,
        for_criteria.repeatable: True,
        for_criteria.finite: True,
        for_criteria.concave: isinstance(record, Impurity),
        for_criteria.symmetric: True,
        for_criteria.per_unit_weight: True,
        for_criteria.order_finds_the_best: record.order,
        for_criteria.shift_invariant: record.shift_invariant,
        for_criteria.proxy_agrees: record.proxy,
        for_criteria.grow_finds_the_best: True,
    }
    return tuple(law for law, wanted in applies.items() if wanted)


def loss_laws(loss: Loss) -> tuple[Law, ...]:
    """The laws that boosting relies on for this loss. A line search never reads the Hessian."""
    checks.instance("loss", loss, Loss, "Pass a pt.Loss(value, gradient, hessian).")
    applies: dict[Law, bool] = {
        for_losses.loss_is_finite: True,
        for_losses.loss_is_pure: True,
        for_losses.loss_is_pointwise: loss.pointwise,
        for_losses.gradient_is_the_slope: True,
        for_losses.hessian_is_the_curvature: not loss.line_search,
        for_losses.baseline_is_best: loss.pointwise or loss.baseline is not None,
    }
    return tuple(law for law, wanted in applies.items() if wanted)


def _criterion(
    criterion: CriterionLike,
    *,
    n_classes: Classes = None,
    targets: Targets = None,
    laws: Laws = None,
    **search: Any,
) -> Iterator[Verdict]:
    """Try the laws of a criterion or an impurity.

    ``n_classes`` is one number or several. ``targets`` is a strategy for one row's numeric target,
    or a list of example rows. With neither, it is tried on the kinds of target that it accepts.
    """
    checks.function("criterion", getattr(criterion, "gain", criterion), "or a pt.Criterion")
    kinds = inputs.of_criterion(for_criteria.as_record(criterion), n_classes, targets)
    return verdicts(criterion, criterion_laws(criterion) if laws is None else laws, kinds, **search)


def _sampler(
    sampler: Sampler, *, data: Dataset | None = None, laws: Laws = None, **search: Any
) -> Iterator[Verdict]:
    """Try the laws of a sampler. ``data`` is for one that needs a particular table."""
    kinds = inputs.of_sampler(data)
    return verdicts(as_sampler(sampler), SAMPLER_LAWS if laws is None else laws, kinds, **search)


def _boost_rule(
    rule: BoostRule,
    *,
    n_classes: Classes = None,
    rows: int | None = None,
    laws: Laws = None,
    **search: Any,
) -> Iterator[Verdict]:
    """Try the laws of a boost rule. ``rows`` is for one that holds a number for each row."""
    checks.instance("rule", rule, BoostRule, "Pass a pt.BoostRule(say, update).")
    kinds = inputs.of_boost_rule(n_classes, rows)
    return verdicts(rule, BOOST_RULE_LAWS if laws is None else laws, kinds, **search)


def _loss(
    loss: Loss,
    *,
    n_classes: Classes = None,
    targets: Targets = None,
    laws: Laws = None,
    **search: Any,
) -> Iterator[Verdict]:
    """Try the laws of a loss's derivatives and baseline. Targets follow its link by default."""
    defaults = loss_laws(loss)
    kinds = inputs.of_loss(loss, n_classes, targets)
    return verdicts(loss, defaults if laws is None else laws, kinds, **search)


check_criterion, report_criterion = check_and_report(_criterion)
check_sampler, report_sampler = check_and_report(_sampler)
check_boost_rule, report_boost_rule = check_and_report(_boost_rule)
check_loss, report_loss = check_and_report(_loss)
