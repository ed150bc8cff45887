"""The Bradley-Terry fit of a table of wins. Strengths are log odds; `elo.py` puts them on the Elo scale.

The maximum likelihood exists only within a *tier*: models that can each reach every other through a chain
of wins. Each tier gets its exact maximum, and a weak prior settles only how far apart the tiers are, so
one unbeaten model does not disturb the gaps between the rest.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snellen.core.stats.intervals import Floats, Ints

ELO_PER_LOGIT = 400 / math.log(10)
PRIOR_WIDTH = 400 / ELO_PER_LOGIT


@dataclass(frozen=True)
class Fit:
    """Strengths, of which only the differences within a group mean anything."""

    strength: Floats
    # Different groups never met, not even through others. Group 0 is the anchor's, else the largest.
    group: Ints
    tier: Ints
    # Whether the model is outside its group's main tier, and so is placed by the prior.
    by_prior: NDArray[np.bool_]
    # [a, b]: the games between them if they share a tier, else 0.
    games: Floats
    # The covariance that comes from not knowing how far apart the tiers are.
    tier_covariance: Floats

    def chances(self) -> Floats:
        """[a, b]: the chance that a beats b."""
        return logistic(self.strength[:, None] - self.strength)

    def same_tier(self) -> NDArray[np.bool_]:
        return np.asarray(self.tier[:, None] == self.tier)

    def covariance(self, scatter: Floats) -> Floats:
        """Return the sandwich estimate. `scatter` sums the outer products of clusters' surplus wins."""
        bread = np.linalg.inv(information(self.games, self.chances()) + averaging(self.tier))
        return np.asarray(bread @ scatter @ bread + self.tier_covariance)


def logistic(logit: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logit))


def information(games: Floats, chances: Floats) -> Floats:
    curvature = games * chances * chances.T
    return np.asarray(np.diag(curvature.sum(axis=1)) - curvature)


def averaging(labels: Ints) -> Floats:
    """Return the matrix that replaces each entry of a vector with the mean of those that share its label."""
    same = labels[:, None] == labels
    return np.asarray(same / same.sum(axis=1))


def fit(wins: Floats, anchor: int | None = None) -> Fit:
    """Fits `wins[a, b]`, the games that a won against b, with a tie as half a win each."""
    group = components(wins + wins.T > 0, anchor)
    tier = components(wins > 0, anchor)
    inner = np.where(tier[:, None] == tier, wins, 0)
    # Penalising each tier's mean picks one of the equally likely solutions and changes no gap.
    strength, _ = _maximise(inner, np.zeros(len(wins)), None, averaging(tier))
    # Tiers are numbered as groups are, so a group's main tier is its lowest.
    main = np.full(group.max() + 1, len(wins))
    np.minimum.at(main, group, tier)
    by_prior = tier != main[group]
    covariance = np.zeros_like(wins)
    if by_prior.any():
        tiers, examples = np.unique(tier, return_index=True)
        groups = group[examples]
        free = by_prior[examples]
        # The prior is centred on the anchor. Without one it is centred on the mean of the group's tiers,
        # so that it does not matter which of them is called the main one.
        centre = averaging(groups)
        if anchor is not None:
            centre[groups == 0] = 0
            strength = np.where(tier == 0, strength - strength[anchor], strength)
        prior = (np.eye(len(tiers)) - centre)[np.ix_(free, free)] / PRIOR_WIDTH**2
        members = (tier[:, None] == tiers[free]).astype(float)
        offsets, curvature = _maximise(wins - inner, strength, members, prior)
        strength = strength + members @ offsets
        covariance = members @ np.linalg.inv(curvature) @ members.T
    return Fit(strength, group, tier, by_prior, inner + inner.T, covariance)


def components(edges: NDArray[np.bool_], first: int | None = None) -> Ints:
    """Numbers a graph's strongly connected components: the one that holds `first`, then the largest first."""
    labels = np.full(len(edges), -1, np.intp)
    reverse = np.ascontiguousarray(edges.T)
    for start in range(len(edges)):
        if labels[start] < 0:
            labels[_reach(reverse, start, _reach(edges, start, labels < 0))] = start
    names, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if first is not None:
        sizes[codes[first]] = len(edges) + 1
    return np.argsort(np.lexsort((names, -sizes)))[codes]


def _reach(edges: NDArray[np.bool_], start: int, allowed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    seen = frontier = np.arange(len(edges)) == start
    while frontier.any():
        frontier = edges[frontier].any(axis=0) & allowed & ~seen
        seen = seen | frontier
    return np.asarray(seen)


def _maximise(wins: Floats, base: Floats, members: Floats | None, penalty: Floats) -> tuple[Floats, Floats]:
    """Find the likeliest strengths of the form `base + members @ x`. Return x and the curvature there."""
    games = wins + wins.T

    def evaluate(x: Floats) -> tuple[float, Floats, Floats]:
        strength = base + (x if members is None else members @ x)
        surprise = np.logaddexp(0, strength - strength[:, None])
        chances = np.exp(-surprise)
        surplus = (wins - games * chances).sum(axis=1)
        curvature = information(games, chances)
        if members is not None:
            surplus = members.T @ surplus
            curvature = members.T @ curvature @ members
        return float(np.sum(wins * surprise)), surplus, curvature

    x, last_step, curvature = newton(evaluate, penalty)
    return x + last_step, curvature


def newton(
    evaluate: Callable[[Floats], tuple[float, Floats, Floats]], penalty: Floats
) -> tuple[Floats, Floats, Floats]:
    """Minimise a loss plus x' penalty x / 2. `evaluate` gives the loss, its downward slope and its curvature.

    Return x, the next step, which is too small to matter, and the penalised curvature at x.
    """
    x: Floats = np.zeros(len(penalty))
    loss, slope, curvature = evaluate(x)
    for _ in range(500):
        total = loss + x @ penalty @ x / 2
        gradient = slope - penalty @ x
        step = np.linalg.solve(curvature + penalty, gradient)
        if np.abs(step).max() < 1e-9 or gradient @ step < 1e-18 * total:
            return x, np.asarray(step, float), curvature + penalty
        # Lopsided records make a full step overshoot to where the likelihood is flat.
        step *= min(1, 4 / np.abs(step).max())
        while (trial := evaluate(x + step))[0] + (x + step) @ penalty @ (x + step) / 2 > total * (1 + 1e-12):
            step /= 2
        x = x + step
        loss, slope, curvature = trial
    raise ArithmeticError("the Bradley-Terry fit did not converge")
