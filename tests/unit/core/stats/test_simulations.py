"""Seeded simulations of what the intervals and the gate promise. `pytest -s` prints their figures."""

from functools import cache

import numpy as np
import pytest
from scipy import special

from snellen.core.stats import betting, gate, pairwise
from snellen.core.stats.games import Game, Games
from snellen.core.stats.gate import Verdict
from snellen.core.stats.intervals import SHARE
from snellen.core.stats.rubric_scores import RATIOS, Tally, reliability_gap, values_of
from snellen.core.stats.score_table import ScoreTable, Terms
from snellen.formats.ratings.table import table_of
from tests.support.rubric_metrics import rubric_metrics

RUNS, ITEMS = 2_000, 200
SHARES = [0.1, 0.3, 0.5, 0.7, 0.9]
IDS = [str(item) for item in range(ITEMS)]
EASY = 5
OF_THE_GATE = ("gate_pass_rate", "must_right_accuracy")


class DrawnTable(ScoreTable):
    """A table whose items are each one of a few kinds, filled at once, so that thousands can be drawn."""

    def __init__(self, columns, drawn):
        self._columns = columns
        self._drawn = drawn

    def means(self, name):
        return self._columns[name][self._drawn]


def columns_of(kinds):
    columns = {name: np.array([kind[name] for kind in kinds], dtype=float) for name in kinds[0]}
    return columns | {"scored": np.ones(len(kinds))}


ANSWERS = columns_of(
    [values_of(Tally("", 2 + gate, 3, easy, EASY)) for gate in (0, 1) for easy in range(EASY + 1)]
)
MATCHES = columns_of([pairwise.values_of([margin, margin]) for margin in range(-2, 3)])


def draw(rng, share, luck=None, items=ITEMS):
    """A table whose true gated score is `share`: the gate opens, and each Easy-Wrong is met, at its root."""
    luck = rng.random((items, 1 + EASY)) if luck is None else luck
    met = luck < share**0.5
    return DrawnTable(ANSWERS, met[:, 0] * (EASY + 1) + met[:, 1:].sum(axis=1))


def siblings(rng, share, other, items=ITEMS):
    """The gated scores of two models that share their luck on three items in four."""
    luck = rng.random((items, 1 + EASY))
    own = np.where(rng.random((items, 1)) < 0.25, rng.random(luck.shape), luck)
    return [table.terms(RATIOS["gated_score"]) for table in (draw(rng, share, luck), draw(rng, other, own))]


def terms_of(values):
    return Terms(np.asarray(values, dtype=float), np.ones(len(values)), np.ones(len(values)))


def all_metrics(table):
    """Two of the metrics depend only on how many gates opened, which is the same in many runs."""
    metrics = {name: table.estimate(ratio) for name, ratio in RATIOS.items() if name not in OF_THE_GATE}
    opened = int(table.means("gate_passed").sum())
    return metrics | gate_metrics(opened) | {"reliability_gap": reliability_gap(table)}


@cache
def gate_metrics(opened):
    table = DrawnTable(ANSWERS, np.where(np.arange(ITEMS) < opened, EASY + 1, 0))
    return {name: table.estimate(RATIOS[name]) for name in OF_THE_GATE}


def holds(metric, truth):
    return metric.low <= truth <= metric.high


def assert_coverage(what, hits, most=0.97):
    print(f"{what}: {np.mean(hits):.1%}")
    assert 0.93 <= np.mean(hits) <= most, what


@pytest.mark.parametrize("share", SHARES)
def test_every_rubric_metric_covers(share):
    rng, root = np.random.default_rng(1), share**0.5
    atomic = (2 + root + EASY * root) / (3 + EASY)
    truths = {
        "gated_score": share,
        "gate_pass_rate": root,
        "must_right_accuracy": (2 + root) / 3,
        "easy_wrong_accuracy": root,
        "easy_wrong_mean": root,
        "atomic_accuracy": atomic,
        "reliability_gap": atomic - root,
    }
    runs = [all_metrics(draw(rng, share)) for _ in range(RUNS)]
    for name, truth in truths.items():
        # Past 0.9, the room left for unseen items makes an interval cautious.
        assert_coverage(
            f"{name} at {share}", [holds(run[name], truth) for run in runs], 0.97 if truth <= 0.9 else 1
        )


@pytest.mark.parametrize("share", SHARES)
def test_the_pairwise_score_covers_although_an_items_games_agree(share):
    rng, hits = np.random.default_rng(2), []
    for _ in range(RUNS):
        margins = np.where(rng.random(ITEMS) < share, 1, -1) * rng.choice([1, 2], ITEMS, p=[0.7, 0.3])
        hits.append(holds(pairwise.metrics_of(DrawnTable(MATCHES, margins + 2)).score, share))
    assert_coverage(f"pairwise score at {share}", hits)


@pytest.mark.parametrize("share", SHARES)
def test_the_paired_difference_covers(share):
    rng = np.random.default_rng(3)
    hits = [holds(gate.difference(*siblings(rng, share - 0.03, share)), -0.03) for _ in range(RUNS)]
    assert_coverage(f"difference at {share}", hits)


def test_the_change_in_a_ratio_covers_although_its_weights_differ_between_the_jobs():
    rng, hits = np.random.default_rng(10), []
    for _ in range(RUNS):
        # As in precision: the second model states more facts, and gets fewer of them right.
        stated = [rng.binomial(20, share, ITEMS) for share in (0.8, 0.3)]
        after, before = (
            Terms(rng.binomial(count, right).astype(float), count.astype(float), np.ones(ITEMS))
            for count, right in zip(stated, (0.7, 0.8), strict=True)
        )
        hits.append(holds(gate.difference(after, before), -0.1))
    assert_coverage("change in precision", hits, most=0.995)


@pytest.mark.parametrize("share", SHARES)
def test_the_confidence_sequence_covers_at_every_look(share):
    rng, ones, hits = np.random.default_rng(4), np.ones(ITEMS), []
    for _ in range(RUNS):
        values = (rng.random(ITEMS) < share).astype(float)
        hits.append(
            not any(
                sure(values, ones, SHARE, share).any()
                for sure in (betting.surely_above, betting.surely_below)
            )
        )
    assert_coverage(f"sequence at {share}", hits, most=1)


def test_rank_ranges_cover():
    rng, strengths = np.random.default_rng(5), special.logit([0.9, 0.55, 0.52, 0.5, 0.48, 0.1])
    a, b = np.tile(np.triu_indices(6, 1), ITEMS)
    questions, names, hits = np.repeat(np.arange(ITEMS), 15), list("abcdef"), []
    for _ in range(RUNS // 4):  # the ranges are cautious, so fewer runs meet the same bound
        form = strengths + rng.gumbel(size=(ITEMS, 6))  # one answer each per question, as on a bench
        margins = np.sign(form[questions, a] - form[questions, b]).astype(np.int8)
        games = Games(["", *names, *IDS], np.array([a + 1, b + 1, margins, questions + 7, 0 * a], np.int32))
        found = {each.model: each for each in table_of(games, "", None).ratings}
        hits.append(
            [found[name].rank_low <= rank <= found[name].rank_high for rank, name in enumerate(names, 1)]
        )
    assert_coverage("the worst model's rank range", np.mean(hits, axis=0).min(), most=1)


@pytest.mark.parametrize("met", [0, 1])
def test_no_interval_has_zero_width_at_ten_items(met):
    tallies = [Tally(item, met, 1, met, 1) for item in IDS[:10]]
    games = pairwise.metrics_of(DrawnTable(MATCHES, np.full(10, 2 + 2 * met)))
    same = terms_of([met] * 10)
    rating = table_of(Games.of([Game("a", "b", met, item) for item in IDS[:10]]), "", None).ratings[0]
    sequential = gate.decide_sequentially(same, same, 0, population=99, min_coverage=1)
    metrics = [
        *rubric_metrics(tallies).values(),
        gate.difference(same, same),
        sequential.estimate,
    ]
    metrics += [games.score, games.elo, games.win_rate, games.reward, rating.elo]
    assert all(metric.high - metric.low > 0.1 for metric in metrics)


@pytest.mark.parametrize("share", [0.5, 0.9])
@pytest.mark.usefixtures("verdicts_only")
def test_at_a_true_drop_of_the_tolerance_passes_and_fails_are_rare(share):
    rng, fixed, early = np.random.default_rng(6), [], []
    for _ in range(RUNS):
        sides = siblings(rng, share - 0.04, share)
        all_but_one = [side.take(slice(ITEMS - 1)) for side in sides]
        fixed.append(gate.decide(*sides, -0.04, min_coverage=0.98).verdict)
        # One decision covers a look after every item. A job that none of them stops gets the fixed test.
        sure = gate.decide_sequentially(*all_but_one, -0.04, population=ITEMS, min_coverage=0.98).verdict
        early.append(fixed[-1] if sure is Verdict.inconclusive else sure)
    rates = [
        verdicts.count(verdict) / RUNS
        for verdicts in (fixed, early)
        for verdict in (Verdict.passed, Verdict.failed)
    ]
    print(f"at {share}, passes and fails without and with early stopping: {rates}")
    assert max(rates) <= 0.04


def test_a_twenty_point_regression_is_called_within_260_items():
    rng = np.random.default_rng(7)
    decisions = [
        gate.decide_sequentially(
            *siblings(rng, 0.5, 0.7, 260),
            -0.04,
            population=1038,
            min_coverage=0.98,
        )
        for _ in range(200)
    ]
    print(f"median items: {np.median([each.items for each in decisions])}")
    assert {each.verdict for each in decisions} == {Verdict.failed}


@pytest.mark.usefixtures("verdicts_only")
def test_repeats_settle_a_noisy_but_unchanged_model():
    rng = np.random.default_rng(8)

    def unsure(repeats):
        scores = [[draw(rng, 0.7, items=300).means("gated_score") for _ in range(repeats)] for _ in range(2)]
        sides = map(terms_of, np.mean(scores, axis=1))
        return gate.decide(*sides, -0.04, min_coverage=0.98).verdict is Verdict.inconclusive

    once, five_times = (np.mean([unsure(repeats) for _ in range(200)]) for repeats in (1, 5))
    print(f"inconclusive with one answer {once:.0%}, with five {five_times:.0%}")
    assert (once > 0.5, five_times < 0.2) == (True, True)


def test_the_items_said_to_be_needed_would_decide_it():
    sides = siblings(np.random.default_rng(9), 0.7, 0.7, 100)
    needed = gate.decide(*sides, -0.02, min_coverage=1).items_needed

    def verdict(copies):
        more = [terms_of(np.tile(side.amounts, copies)) for side in sides]
        return gate.decide(*more, -0.02, min_coverage=1).verdict

    assert verdict(max(needed // 125, 1)) is Verdict.inconclusive
    assert verdict(needed // 100 + 1) is not Verdict.inconclusive
