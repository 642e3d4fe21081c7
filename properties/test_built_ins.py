"""The built-in parts obey the same public laws as anyone's."""

from functools import partial

import pytest
from hypothesis import settings
from hypothesis import strategies as st

import puretree as pt
from puretree import laws

search = {"examples": settings().max_examples // 2}
DERIVATIVES = st.tuples(st.integers(-9, 9), st.sampled_from([1, 0.25, 3, 2**-10]))


@pytest.mark.parametrize("impurity", [pt.gini, pt.entropy, pt.misclassification], ids=repr)
def test_impurities(impurity):
    asked = [*laws.criterion_laws(impurity), laws.symmetric_in_classes, laws.zero_when_pure]
    strict = [] if impurity is pt.misclassification else [laws.strictly_concave]
    laws.check_criterion(impurity, laws=[*asked, *strict], **search)


@pytest.mark.parametrize("criterion", [pt.squared_error, pt.poisson], ids=repr)
def test_criteria_for_numbers(criterion):
    laws.check_criterion(criterion, **search)


@pytest.mark.parametrize("law", laws.criterion_laws(pt.newton()))
@pytest.mark.parametrize("l2", [0, 2])
def test_newton_steps(l2, law):
    laws.check_criterion(pt.newton(l2), targets=DERIVATIVES, laws=law, **search)


SAMPLERS = {
    "bootstrap": pt.bootstrap,
    "stratified": pt.stratified_bootstrap,
    "balanced": pt.balanced_bootstrap,
    "subsample": pt.subsample(0.5),
    "everyone": pt.subsample(1.0),
    "blocks": pt.block_bootstrap(30),
    "groups": pt.group_bootstrap(lambda data: data.index // 3),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_samplers(name):
    check = partial(laws.check_sampler, SAMPLERS[name])
    check(examples=search["examples"] // 3)
    if name != "blocks":  # whose first and last rows are rarely drawn
        check(laws=laws.reaches_every_row, examples=3)


def test_samme():
    asked = [*laws.BOOST_RULE_LAWS, laws.last_member_is_at_chance]
    laws.check_boost_rule(pt.samme, laws=asked, **search)


LOSSES = [part for part in vars(pt.losses).values() if isinstance(part, pt.Loss)]


@pytest.mark.parametrize(
    "loss", [*LOSSES, pt.losses.huber(2), pt.losses.quantile(0.8), pt.losses.tweedie(1.3)], ids=repr
)
def test_losses(loss):
    asked = {*laws.loss_laws(loss), laws.hessian_is_the_curvature}
    laws.check_loss(loss, laws=sorted(asked, key=repr), **search)
