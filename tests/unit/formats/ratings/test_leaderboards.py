from pytest import approx


def test_two_leaderboards_are_correlated_over_the_models_that_they_share(snellen, write):
    first = write("a.csv", "model,elo\na,1100\nb,1050\nc,1000\nd,900\ne,800\n")
    second = write("b.csv", "Model;Score\nd;0,1\nc;0,5\nb;0,4\na;0,9\n")
    found = snellen.json("correlate", first, second)
    assert (found["spearman"]["value"], found["only_in_first"]) == (approx(1 - 6 * 2 / (4 * 15)), ["e"])


def test_what_rate_prints_is_a_leaderboard_of_its_elo(snellen, write):
    votes = write("v.csv", "model_a,model_b,winner\n" + "a,b,model_a\nb,c,model_a\na,b,tie\nb,c,tie\n")
    rated = write("rated.json", snellen("rate", votes, "--baseline", "b", "--online", "--json").out)
    found = snellen.json("correlate", rated, write("b.csv", "model,score\na,3\nb,2\nc,1\nd,#N/A\n"))
    assert (found["first_column"], found["spearman"]["value"], found["only_in_second"]) == ("elo", 1, [])
