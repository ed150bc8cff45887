"""Seeded simulations of a suite's overall gate."""

from collections import Counter

import numpy as np
import pytest

from snellen.core.stats import gate, overall
from snellen.core.stats.gate import Verdict
from snellen.core.stats.intervals import Metric
from snellen.core.stats.score_table import Terms

RUNS = 400


def terms(right):
    return Terms(right.astype(float), np.ones(len(right)), np.ones(len(right)))


def verdicts(items, weights, disagreement, drops, tolerance):
    """The share of each verdict on a suite, where two models differ on that share of the items."""
    rng = np.random.default_rng(0)
    gates = len(items) + 1
    found = Counter()
    for _ in range(RUNS):
        own = []
        for count, drop in zip(items, drops, strict=True):
            chances = [(disagreement + drop) / 2, 1 - disagreement, (disagreement - drop) / 2]
            change = rng.choice([-1, 0, 1], count, p=chances)
            after, before = terms(change >= 0), terms(change <= 0)
            own.append(gate.decide(after, before, -tolerance, min_coverage=1, gates=gates))
        verdict = overall.decide(
            overall.mean_of([each.estimate for each in own], weights, range(len(own))), tolerance, gates
        )
        found[Verdict.failed if any(each.verdict == Verdict.failed for each in own) else verdict] += 1 / RUNS
    return found


SUITES = [((900, 1500, 3000), (1, 1, 1), 0.3), ((40, 100, 300), (5, 1, 1), 0.1), ((60,) * 6, (1,) * 6, 0.03)]


@pytest.mark.parametrize(("items", "weights", "disagreement"), SUITES)
@pytest.mark.usefixtures("verdicts_only")
def test_a_true_drop_of_the_tolerance_passes_in_at_most_one_run_of_twenty(items, weights, disagreement):
    assert verdicts(items, weights, disagreement, [0.03] * len(items), 0.03)[Verdict.passed] <= 0.05


@pytest.mark.parametrize(("items", "weights", "disagreement"), SUITES)
@pytest.mark.usefixtures("verdicts_only")
def test_an_unchanged_model_fails_as_seldom_even_with_no_tolerance(items, weights, disagreement):
    assert verdicts(items, weights, disagreement, [0] * len(items), 0)[Verdict.failed] <= 0.05


def test_one_benchmark_listed_twice_is_no_more_evidence():
    once = overall.mean_of([Metric(0.1, 0.04, 0.16)] * 2, [2, 1], "aa")
    assert (once.low, once.high) == pytest.approx((0.04, 0.16))


def test_the_means_variance_is_the_weighted_sum_of_the_benchmarks():
    mean = overall.mean_of([Metric(0.1, 0.04, 0.16), Metric(0.4, 0.24, 0.56)], [2, 1], "ab")
    half_width = (4 * 0.06**2 + 0.16**2) ** 0.5 / 3
    assert (mean.value, mean.low, mean.high) == pytest.approx((0.2, 0.2 - half_width, 0.2 + half_width))


def test_the_overall_gate_takes_its_share_of_the_chance_of_a_false_failure():
    change = Metric(-0.042, -0.062, -0.022)
    assert [overall.decide(change, 0.02, gates) for gates in (1, 4)] == [Verdict.failed, Verdict.inconclusive]
