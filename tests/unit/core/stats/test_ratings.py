import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special

from snellen.core.stats.games import Game, Games
from snellen.core.stats.standing import standings
from snellen.formats.ratings.table import rate_games
from snellen.v1.ratings_pb2 import RateModelsRequest

SCALE = 400 / np.log(10)


def table(games, styles=None, **options):
    return rate_games(Games.of(games), RateModelsRequest(**options), styles=styles)


def rated(games, **options):
    return {each.model: each for each in table(games, **options).ratings}


def played(seed, bonus=0.0, questions=1500):
    """Four games a question among five models, with luck that they share. Longer answers earn `bonus`."""
    rng, games, styles = np.random.default_rng(seed), [], {}
    for question in map(str, range(questions)):
        form = np.linspace(0, 1, 5) + rng.normal(0, 0.7, 5)
        lengths = rng.integers(100, 200, 5) * np.array([4, 1, 1, 1, 1])
        styles |= {(f"m{i}", question): (int(lengths[i]), 0, 0, 0) for i in range(5)}
        for _ in range(4):
            a, b = rng.choice(5, 2, replace=False)
            lead = form[a] - form[b] + bonus * 3 * (lengths[a] - lengths[b]) / (lengths[a] + lengths[b])
            games.append(Game(f"m{a}", f"m{b}", 1 if rng.random() < special.expit(lead) else -1, question))
    return games, styles


def logit_fit(games, *extra):
    design = np.array(
        [[(g.model_a == f"m{i}") - (g.model_b == f"m{i}") for i in range(1, 5)] for g in games], float
    )
    model = sm.Logit([g.margin > 0 for g in games], np.column_stack([design, *extra]))
    return model.fit(disp=False, cov_type="cluster", cov_kwds={"groups": [int(g.question) for g in games]})


def test_ratings_and_clustered_intervals_are_statsmodels():
    games, _ = played(0)
    found, fit = rated(games, baseline="m0"), logit_fit(games)
    for i, (value, (low, high)) in enumerate(zip(fit.params, fit.conf_int(), strict=True), 1):
        assert found[f"m{i}"].elo.value == approx(1000 + SCALE * value, abs=1e-5)
        assert (found[f"m{i}"].elo.low, found[f"m{i}"].elo.high) == approx(
            1000 + SCALE * np.array([low, high]), abs=0.2
        )


def test_style_control_is_statsmodels_and_takes_away_what_length_earned():
    games, styles = played(1, bonus=0.8)
    a, b = (np.array([styles[game[side], game.question][0] for game in games]) for side in (0, 1))
    fit, found = logit_fit(games, 3 * (a - b) / (a + b)), rated(games, baseline="m0", styles=styles)
    assert [found[f"m{i}"].elo.value for i in range(1, 5)] == approx(1000 + SCALE * fit.params[:4], abs=1)
    assert (rated(games)["m0"].rank, found["m0"].rank_high) == (1, 5)


games = st.lists(
    st.builds(
        Game,
        st.sampled_from("abcde"),
        st.sampled_from("abcde"),
        st.integers(-2, 2),
        st.sampled_from(["", "q", "r"]),
    ).filter(lambda game: game.model_a != game.model_b),
    min_size=1,
    max_size=40,
)


@given(games)
def test_any_games_give_finite_ratings_whatever_their_order_and_sides(given_games):
    found = rated(given_games)
    mirrored = rated([Game(g.model_b, g.model_a, -g.margin, g.question) for g in reversed(given_games)])
    for model, rating in found.items():
        assert -1e5 < rating.elo.low < rating.elo.value < rating.elo.high < 1e5
        assert rating.rank_low <= rating.rank <= rating.rank_high
        assert mirrored[model].elo.value == approx(rating.elo.value, abs=1e-4)


def test_only_an_unbeaten_model_rests_on_the_prior():
    ordinary = [Game("b", "c", 1)] * 3 + [Game("b", "c", -1)]
    found = rated([*ordinary, *[Game("a", "c", 1)] * 5], baseline="c")
    assert (found["b"].elo.value, found["b"].note) == (approx(1000 + 400 * np.log10(3)), "")
    best = optimize.minimize_scalar(lambda elo: 5 * np.logaddexp(0, -elo / SCALE) + (elo / 400) ** 2 / 2).x
    assert found["a"].elo.value == approx(1000 + best, abs=0.01)
    assert "won every game" in found["a"].note
    assert found["a"].elo.high - found["a"].elo.low > 600


def test_groups_that_never_met_are_kept_apart():
    message = table([Game("a", "b", 0), Game("b", "c", 0), Game("x", "y", 0)], baseline="a")
    assert [(each.model, each.group, each.HasField("score")) for each in message.ratings[2:]] == [
        ("c", 1, True),
        ("x", 2, False),
        ("y", 2, False),
    ]
    assert "never met" in message.notes[0]


def test_matrices_categories_and_online_elo():
    listed = [Game("a", "b", 1, category="x")] * 3 + [
        Game("a", "b", -1, category="y"),
        Game("b", "a", 0, category="y"),
    ]
    message = table(listed, matrices=True, by_category=True)
    assert [(m.model, m.games, m.win_fraction) for m in message.matchups] == [("a", 5, 0.75), ("b", 5, 0.25)]
    assert [(each.category, each.ratings[0].model) for each in message.categories] == [("x", "a"), ("y", "b")]
    second = 4 * (1 - 1 / (1 + 10 ** (-4 / 400)))
    online = {model: each.online_elo for model, each in rated(listed[:2], online=True).items()}
    assert online == approx({"a": 1002 + second, "b": 998 - second})


@pytest.mark.parametrize("anchor", [None, "j1"])
def test_a_standing_is_the_rating_of_one_game_per_shared_item(anchor):
    rng = np.random.default_rng(2)
    scores = {
        f"j{j}": {str(i): rng.binomial(4, 0.3 + j / 10) / 4 for i in range(300) if rng.random() < 0.98}
        for j in range(4)
    }
    listed = [
        Game(a, b, int(np.sign(scores[a][i] - scores[b][i])), i)
        for a in scores
        for b in scores
        if a < b
        for i in scores[a].keys() & scores[b]
    ]
    expected = rated(listed, baseline=anchor)
    rows = {job: np.array([own.get(str(i), np.nan) for i in range(300)]) for job, own in scores.items()}
    for job, standing in standings(rows, anchor).items():
        assert (standing.elo.value, standing.elo.low) == approx(
            (expected[job].elo.value, expected[job].elo.low)
        )
