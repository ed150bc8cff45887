"""Seeded simulations of ten gates that decide together, and of what a gate is forecast to tell."""

import numpy as np
import pytest

from snellen.core.stats import gate, power
from snellen.core.stats.gate import Verdict
from snellen.core.stats.score_table import Terms

# Items and mean score of each benchmark. Every other one is right or wrong, and the rest give partial credit.
ITEMS = (50, 60, 100, 150, 200, 200, 300, 300, 400, 500)
MEANS = (0.5, 0.8, 0.9, 0.6, 0.3, 0.7, 0.95, 0.5, 0.7, 0.85)


def terms(scores):
    return Terms(scores, np.ones(len(scores)), np.ones(len(scores)))


def scores_of(rng, skills, partial_credit=False):
    """One answer per item, by a model whose chance on each is its skill there."""
    passed = (rng.random(len(skills)) < skills).astype(float)
    return passed * rng.binomial(6, 0.8, len(skills)) / 6 if partial_credit else passed


def fails(after, before, threshold, gates, stop_early):
    arguments = (terms(after), terms(before), threshold)
    if stop_early:
        # A sequential decision is that of the first sure prefix, so one look stands for all the earlier ones.
        early = gate.decide_sequentially(*arguments, population=len(after) + 1, min_coverage=1, gates=gates)
        if early.verdict != Verdict.inconclusive:
            return early.verdict == Verdict.failed
    return gate.decide(*arguments, min_coverage=1, gates=gates).verdict == Verdict.failed


def false_failures(runs, gates, stop_early=False):
    """The share of suites that an unchanged model fails with no tolerance at all, which is the worst case."""
    rng = np.random.default_rng(0)
    failed = 0
    for _ in range(runs):
        verdicts = []
        for place, (items, mean) in enumerate(zip(ITEMS, MEANS, strict=True)):
            skills = rng.beta(2 * mean, 2 * (1 - mean), items)
            after, before = (scores_of(rng, skills, partial_credit=place % 2) for _ in range(2))
            verdicts.append(fails(after, before, 0.0, gates, stop_early))
        failed += any(verdicts)
    return failed / runs


@pytest.mark.parametrize(("stop_early", "runs"), [(False, 500), (True, 200)])
@pytest.mark.usefixtures("verdicts_only")
def test_an_unchanged_model_fails_a_suite_of_ten_in_at_most_one_run_of_twenty(stop_early, runs):
    assert false_failures(runs, gates=10, stop_early=stop_early) <= 0.05


@pytest.mark.usefixtures("verdicts_only")
def test_ten_gates_that_each_decided_alone_would_fail_it_far_more_often():
    assert false_failures(200, gates=1) > 0.12


def test_sharing_the_chance_of_a_false_failure_makes_no_pass_harder():
    same = terms(np.tile([0.0, 1.0], 100))
    assert gate.decide(same, same, -0.02, min_coverage=1, gates=10).verdict == Verdict.passed


@pytest.mark.parametrize(("items", "mean", "gates"), [(150, 0.7, 1), (400, 0.9, 10), (1000, 0.5, 3)])
def test_the_smallest_drop_fails_the_gate_in_about_four_runs_of_five(items, mean, gates):
    rng = np.random.default_rng(1)
    drop = power.smallest_drop(power.Reference(items, mean=mean, mean_square=mean), 0.02, gates)
    failed = []
    for _ in range(300):
        before = scores_of(rng, np.full(items, mean))
        after = before * (rng.random(items) >= drop / mean)
        failed.append(fails(after, before, -0.02, gates, stop_early=False))
    assert 0.72 <= np.mean(failed) <= 0.9


def test_an_unchanged_but_noisy_model_passes_about_as_often_as_forecast():
    rng = np.random.default_rng(2)
    reference = power.Reference(300, mean=0.5, mean_square=0.5, noise=0.5)
    for tolerance in (0.06, power.least_tolerance(reference)):
        passed = []
        for _ in range(300):
            after, before = (terms(scores_of(rng, np.full(300, 0.5))) for _ in range(2))
            passed.append(gate.decide(after, before, -tolerance, min_coverage=1).verdict == Verdict.passed)
        assert np.mean(passed) == pytest.approx(power.pass_chance(reference, tolerance), abs=0.07)


@pytest.mark.parametrize("tolerance", [0.01, 0.05, 0.3])
def test_identical_answers_pass_on_exactly_as_many_items_as_are_said_to_be_needed(tolerance):
    needed = power.items_needed(power.Reference(2), tolerance)
    verdicts = [
        gate.decide(terms(np.ones(items)), terms(np.ones(items)), -tolerance, min_coverage=1).verdict
        for items in (needed - 1, needed)
    ]
    assert verdicts == [Verdict.inconclusive, Verdict.passed]


def test_no_drop_is_detectable_where_there_is_too_little_to_lose():
    assert power.smallest_drop(power.Reference(20, mean=0.05, mean_square=0.05), 0.02) is None
    assert power.smallest_drop(power.Reference(20, mean=0, mean_square=0), 0.02) is None
    assert power.items_needed(power.Reference(20), 0) is None
