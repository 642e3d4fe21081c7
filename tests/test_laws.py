"""The runners: what a failure says, reports, options, and the laws that are there on request."""

import inspect
import subprocess
import sys

import attrs
import numpy as np
import pytest
from hypothesis import strategies as st

import puretree as pt
from puretree import laws


def naive_entropy(p):
    return -(p * np.log2(p)).sum(axis=-1)


def failure(check, part, **options):
    with pytest.raises(AssertionError) as caught:
        check(part, **options)
    return str(caught.value)


def test_a_failure_names_the_law_says_why_and_shows_the_smallest_case():
    message = failure(laws.check_criterion, naive_entropy, laws=laws.finite, n_classes=2)
    assert message.startswith("The law finite is broken: loss is nan for [1.0, 0.0]")
    assert f"Why it matters: {laws.finite.__doc__}" in message
    assert "levels=np.array([[1.0, 1.0, 0.0], [1.0, 0.0, 1.0]])," in message


BY_WEIGHT = attrs.evolve(pt.gini, order=lambda total: total[..., 0])
PASTED = {
    "arrays": (laws.report_criterion, lambda p: (p**2).sum(axis=-1), laws.concave, "criterion"),
    "a table": (laws.report_criterion, BY_WEIGHT, laws.grow_finds_the_best, "criterion"),
    "a sampler": (laws.report_sampler, lambda d, _: d.index, laws.seed_matters, "sampler"),
    "a rule": (
        laws.report_boost_rule,
        pt.BoostRule(pt.samme.say, lambda weights, wrong, say: weights),
        laws.mistakes_gain_weight,
        "rule",
    ),
}


@pytest.mark.parametrize("case", PASTED)
def test_a_pasted_counterexample_fails_in_the_same_words(case):
    report, part, law, name = PASTED[case]
    verdict = report(part, laws=[law])[law.__name__]
    with pytest.raises(AssertionError) as caught:
        exec(verdict.code, {name: part})
    assert str(caught.value) in verdict.failure and verdict.code in verdict.failure


def test_a_pasted_table_keeps_its_gaps_and_a_class_that_has_no_row():
    def complete(criterion, data):
        return not any(x != x for x in data.X["x0"])

    code = laws.report_criterion(pt.gini, n_classes=3, laws=complete)["complete"].code
    seen = []
    exec(code, {"criterion": None, "complete": lambda _, data: seen.append(data)})
    assert seen[0].classes == (0, 1, 2) and seen[0].weights.sum() == 2
    assert not complete(None, seen[0])


def test_a_report_goes_on_past_a_broken_law():
    asked = [laws.strictly_concave, laws.concave]
    report = laws.report_criterion(pt.misclassification, laws=asked, shrink=False)
    assert not report and report.broken == ("strictly_concave",)
    assert [verdict.holds for verdict in report] == [False, True]
    assert repr(report) == "BROKEN  strictly_concave\nholds   concave"
    assert laws.report_loss(pt.losses.squared, examples=3)


def test_a_report_says_when_a_law_could_not_be_tried():
    report = laws.report_criterion(pt.poisson, targets=[-1], examples=3)
    assert "not negative" in report["statistics_are_valid"].failure
    assert "can't be tried" in report["symmetric"].failure


def but_the_last(data, seed):
    return pt.bootstrap(data, seed) * (data.index < len(data) - 1)


HALVED = pt.BoostRule(lambda e, k: pt.samme.say(e, k) / 2, pt.samme.update)
ON_REQUEST = {
    laws.symmetric_in_classes: (laws.check_criterion, lambda p: pt.gini(p) + 1e-3 * p[..., 0]),
    laws.zero_when_pure: (laws.check_criterion, lambda p: pt.gini(p) + 1e-3),
    laws.strictly_concave: (laws.check_criterion, pt.misclassification),
    laws.reaches_every_row: (laws.check_sampler, but_the_last),
    laws.last_member_is_at_chance: (laws.check_boost_rule, HALVED),
}


@pytest.mark.parametrize("law", ON_REQUEST)
def test_a_law_that_a_valid_part_may_break_runs_only_on_request(law):
    check, part = ON_REQUEST[law]
    check(part, examples=5)
    assert law.__name__ in failure(check, part, laws=law, shrink=False)


def test_only_declared_claims_are_checked():
    claims = {laws.order_finds_the_best, laws.shift_invariant, laws.proxy_agrees, laws.concave}
    assert not claims & set(laws.criterion_laws(pt.Criterion(pt.squared_error.gain)))
    assert claims <= {*laws.criterion_laws(pt.squared_error), *laws.criterion_laws(pt.gini)}


def widths_and_signs(criterion, **options):
    seen = set()

    def watch(criterion, y):
        seen.add((y.shape[1], bool(y.min() < 0)))

    laws.check_criterion(criterion, laws=watch, **options)
    return {width for width, _ in seen}, any(negative for _, negative in seen)


def test_a_criterion_is_tried_on_the_targets_that_it_accepts_or_is_given():
    assert widths_and_signs(pt.gini) == ({2, 3, 4}, False)
    assert widths_and_signs(lambda p: (p @ (1 - np.eye(5))).min(axis=-1)) == ({5}, False)
    assert widths_and_signs(pt.squared_error) == ({1, 2, 3, 4}, True)
    assert widths_and_signs(pt.poisson) == ({1, 2, 3, 4}, False)
    assert widths_and_signs(pt.newton()) == ({2}, True)
    assert widths_and_signs(pt.gini, n_classes=[3, 7]) == ({3, 7}, False)
    assert widths_and_signs(pt.poisson, targets=st.just([-1] * 6)) == ({6}, True)


def test_the_seed_decides_the_examples():
    def drawn(seed):
        seen = []
        laws.check_criterion(pt.gini, laws=lambda _, p: seen.append([*p]), seed=seed, examples=9)
        return seen

    assert drawn(1) == drawn(1) != drawn(2) and len(drawn(1)) == 9


def test_a_sampler_bound_to_a_table_is_told_to_bring_it():
    sampler, data = pt.group_bootstrap("site"), pt.regression({"site": [1, 1, 2, 3]}, [1, 2, 3, 4])
    assert "pass data=" in failure(laws.check_sampler, sampler)
    laws.check_sampler(sampler, data=data, examples=5)
    assert "data=data," in failure(laws.check_sampler, lambda d, _: sampler(d, 0) - 9, data=data)


def test_a_sampler_that_fails_on_some_tables_is_not_spared_them():
    def evenly_weighted_only(data, seed):
        rows = np.random.default_rng(seed).choice(len(data), 50, p=data.weights / len(data))
        return np.bincount(rows, minlength=len(data))

    assert "it raised ValueError" in failure(laws.check_sampler, evenly_weighted_only)


def test_a_slip_in_a_criterion_is_not_taken_for_declining_the_targets():
    def slip(p):
        return pt.gini(p) if p.shape[-1] == 2 else p.summ(axis=-1)

    with pytest.raises(AttributeError, match="summ"):
        laws.check_criterion(slip)


def test_the_runners_show_their_names_and_options():
    assert (laws.check_loss.__name__, laws.report_loss.__name__) == ("check_loss", "report_loss")
    signature = inspect.signature(laws.report_sampler)
    assert "data" in signature.parameters and signature.return_annotation is laws.Report


@pytest.mark.parametrize(
    ("check", "part", "options", "words"),
    [
        (laws.check_criterion, "gini", {}, "criterion='gini'"),
        (laws.check_criterion, None, {}, "criterion=None"),
        (laws.check_criterion, pt.gini, {"targets": [1, 2]}, "impurity of classes"),
        (laws.check_criterion, pt.gini, {"n_classes": 1}, "n_classes=1"),
        (laws.check_criterion, pt.gini, {"n_classes": []}, "n_classes"),
        (laws.check_criterion, pt.gini, {"laws": []}, "laws is empty"),
        (laws.check_criterion, pt.gini, {"laws": "concave"}, "laws='concave'"),
        (laws.check_criterion, pt.gini, {"laws": laws.seed_matters}, "takes 'seed'"),
        (laws.check_criterion, pt.gini, {"examples": 0}, "examples=0"),
        (laws.check_criterion, pt.poisson, {"targets": "counts"}, "targets='counts'"),
        (laws.check_sampler, 0.5, {}, "sampler=0.5"),
        (laws.check_sampler, pt.bootstrap, {"data": [1]}, "not a Dataset"),
        (laws.check_boost_rule, pt.samme.say, {}, "not a BoostRule"),
        (laws.check_loss, np.abs, {}, "not a Loss"),
        (laws.check_loss, pt.losses.logistic, {"targets": [0, 1]}, "logit link"),
        (laws.check_loss, pt.losses.squared, {"n_classes": 3}, "identity link"),
    ],
)
def test_bad_input_is_an_error_and_not_a_broken_law(check, part, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        check(part, **options)


@pytest.mark.parametrize("module", ["laws", "strategies"])
def test_without_hypothesis_the_error_names_the_extra(module):
    code = f"import sys; sys.modules['hypothesis'] = None; import puretree.{module}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "'laws' extra" in done.stderr.splitlines()[-1]
