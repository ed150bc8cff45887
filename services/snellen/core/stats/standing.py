"""Elo ratings of jobs from their gated scores alone: every two jobs play one game per shared item."""

from collections.abc import Iterator, Mapping

import numpy as np

from snellen.core.stats import bradley_terry
from snellen.core.stats.elo import Standing, place
from snellen.core.stats.intervals import Floats

__all__ = ["Standing", "standings"]

_CELLS_PER_BLOCK = 1 << 17


def standings(scores: Mapping[str, Mapping[str, float]], anchor: str | None = None) -> dict[str, Standing]:
    """Rates jobs from `scores[job][item]`, with `anchor` at 1000, or the mean if it is not among them."""
    jobs = sorted(scores)
    if not jobs:
        return {}
    table = _table([scores[job] for job in jobs])
    wins = np.zeros((len(jobs), len(jobs)))
    for block in _blocks(table):
        scored = (~np.isnan(block)).astype(float)
        ahead = np.array([np.count_nonzero(row > block, axis=1) for row in block])
        wins += (scored @ scored.T + ahead - ahead.T) / 2
    np.fill_diagonal(wins, 0)

    origin = jobs.index(anchor) if anchor is not None and anchor in scores else None
    fit = bradley_terry.fit(wins, origin)
    rivals = fit.games > 0
    lead = (fit.chances() - 0.5) * rivals
    scatter, items = np.zeros_like(wins), np.zeros(len(jobs))
    for block in _blocks(table):
        scored = (~np.isnan(block)).astype(float)
        surplus = -scored * (lead @ scored)
        for job, row in enumerate(block):
            others = block[rivals[job]]
            surplus[job] += ((row > others).sum(axis=0) - (row < others).sum(axis=0)) / 2
        scatter += surplus @ surplus.T
        items += (scored * (rivals @ scored > 0)).sum(axis=1)
    return dict(zip(jobs, place(fit, wins, fit.covariance(scatter), items, origin), strict=True))


def _table(scores: list[Mapping[str, float]]) -> Floats:
    """[job, item], with NaN, which neither wins nor loses, where the job has no score."""
    column = {item: i for i, item in enumerate(sorted(set[str]().union(*scores)))}
    table = np.full((len(scores), len(column)), np.nan)
    for row, job in zip(table, scores, strict=True):
        row[np.fromiter(map(column.__getitem__, job), np.intp)] = np.fromiter(job.values(), float)
    # Equal means of repeats can differ in their last bits, and must still tie.
    return table.round(10, out=table)


def _blocks(table: Floats) -> Iterator[Floats]:
    width = max(_CELLS_PER_BLOCK // len(table), 1)
    for start in range(0, table.shape[1], width):
        yield np.ascontiguousarray(table[:, start : start + width])
