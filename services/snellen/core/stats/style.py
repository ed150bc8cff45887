"""Style control: Bradley-Terry with terms for the answers' length and Markdown."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from snellen.core.errors import InvalidArgument
from snellen.core.stats import sandwich
from snellen.core.stats.bradley_terry import ELO_PER_LOGIT, PRIOR_WIDTH, Fit, averaging, logistic, newton
from snellen.core.stats.elo import PRIOR_REACH
from snellen.core.stats.games import Games
from snellen.core.stats.intervals import Floats, Metric, t_quantile, unseen_share
from snellen.core.stats.pairwise import game_points, game_weights

FEATURES = ("length", "headings", "list_items", "bold")
_MARKDOWN = (
    re.compile(r"^ {0,3}#{1,6}[ \t]", re.MULTILINE),
    re.compile(r"^[ \t]*(?:[-*+]|\d{1,9}[.)])[ \t]", re.MULTILINE),
    re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__"),
)

# The counts of `FEATURES` in each answer, by (model, question).
Styles = Mapping[tuple[str, str], tuple[int, ...]]


def measure(answer: str) -> tuple[int, ...]:
    """Count an answer's `FEATURES`. Length is in characters, which needs no tokenizer."""
    return len(answer), *(len(pattern.findall(answer)) for pattern in _MARKDOWN)


def contrasts(games: Games, styles: Styles) -> Floats:
    """[game, feature]"""
    if not games.question.all():
        raise InvalidArgument("Style control needs a question_id on every vote, to find its two answers.")
    names = np.array(games.names, object)
    try:
        a, b = (
            [styles[answer] for answer in zip(names[side], names[games.question], strict=True)]
            for side in (games.model_a, games.model_b)
        )
    except KeyError as error:
        model, question = error.args[0]
        raise InvalidArgument(
            f"Style control needs both answers of a game, but {model!r} has none for question {question!r}."
        ) from None
    return contrast(a, b)


def contrast(first: ArrayLike, second: ArrayLike) -> Floats:
    """3 (a - b) / (a + b), which is 1 when a has twice as much as b."""
    a = np.asarray(first)
    b = np.asarray(second)
    return np.asarray(3 * (a - b) / np.maximum(a + b, 1))


def control(fit: Fit, games: Games, features: Floats) -> tuple[Fit, Floats, dict[str, Metric]]:
    """Refit the games within tiers, as if both sides had one style. The gaps between tiers stay as they are.

    Return the fit, its covariance, and the Elo points that doubling each feature is worth, if it varies.
    """
    _, a, b = games.players
    cluster = np.arange(len(games)) if (shared := games.clusters()) is None else shared
    inner = fit.tier[a] == fit.tier[b]
    a, b, margin, cluster, features = (column[inner] for column in (a, b, games.margin, cluster, features))
    used = features.any(axis=0)
    features = features[:, used]
    size = len(fit.strength)
    tiers = averaging(fit.tier)
    weights = game_weights(margin)
    points = game_points(margin)
    total = size + int(used.sum())
    # The weak prior keeps an effect finite when a feature alone decides every game.
    penalty = np.eye(total) / PRIOR_WIDTH**2
    penalty[:size, :size] = tiers

    def by_model(values: Floats) -> Floats:
        return np.asarray(np.bincount(a, values, size) - np.bincount(b, values, size), dtype=float)

    def lead_at(x: Floats) -> Floats:
        return np.asarray(x[a] - x[b] + features @ x[size:])

    def evaluate(x: Floats) -> tuple[float, Floats, Floats]:
        lead = lead_at(x)
        chance = logistic(lead)
        surplus = weights * (points - chance)
        spread = weights * chance * (1 - chance)
        cross = np.array([by_model(spread * column) for column in features.T]).reshape(-1, size)
        curvature = np.block(
            [[sandwich.laplacian(a, b, spread, size), cross.T], [cross, (features.T * spread) @ features]]
        )
        loss = float(weights @ (np.logaddexp(0, lead) - points * lead))
        return loss, np.concatenate([by_model(surplus), surplus @ features]), curvature

    x, _, curvature = newton(evaluate, penalty)
    surplus = weights * (points - logistic(lead_at(x)))
    middle = sandwich.scatter(
        np.tile(cluster, 2 + total - size),
        np.concatenate([a, b, np.repeat(np.arange(size, total), len(a))]),
        np.concatenate([surplus, -surplus, (features.T * surplus).ravel()]),
        total,
    )
    # Where style and model cannot be told apart, the prior's own variance is all that there is.
    middle[size:, size:] += penalty[size:, size:]
    bread = np.linalg.inv(curvature)
    covariance = bread @ middle @ bread
    questions = [len(np.unique(cluster[column != 0])) for column in features.T]
    cautious = t_quantile(np.array(questions) - 1) * np.sqrt(np.diag(covariance)[size:])
    reach = np.minimum(np.maximum(cautious, unseen_share(questions)), PRIOR_REACH)
    names = [name for name, varies in zip(FEATURES, used, strict=True) if varies]
    effects = {
        name: Metric(*(float(ELO_PER_LOGIT * end) for end in (value, value - half, value + half)))
        for name, value, half in zip(names, x[size:], reach, strict=True)
    }
    styled = replace(fit, strength=x[:size] + tiers @ fit.strength)
    return styled, covariance[:size, :size] + fit.tier_covariance, effects
