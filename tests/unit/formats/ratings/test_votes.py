import gzip

import pytest
from pytest import approx

from snellen.core.errors import InvalidArgument
from snellen.formats.ratings import plain_csv
from snellen.formats.ratings.plain_csv import column_blocks
from snellen.formats.ratings.votes import Votes, read_styles
from snellen.formats.tables.rows import RowLimit

VOTES = "model_a,model_b,winner\nx,y,model_a\ny,x,model_b\nx,y,tie (bothbad)\ny,x,model_a\n"


@pytest.mark.parametrize(
    "content",
    [
        VOTES,
        "\ufeff" + VOTES.replace("\n", "\r\n\r\n"),
        "Votes of May\n\n" + VOTES.replace(",", ";").replace("model_a;model_b", "Model A;Model B"),
        VOTES.replace(",", ", "),
        VOTES.replace("x", '"x"'),
    ],
)
def test_votes_as_people_save_them_need_no_database(snellen, write, tmp_path, content):
    best = snellen.json("rate", write("votes.csv", content), "--baseline", "y")["ratings"][0]
    assert (best["model"], best["score"]["value"], best["games"]) == ("x", approx(2.5 / 4), 4)
    assert not (tmp_path / "home").exists()


def test_without_a_baseline_the_mean_is_1000_and_there_is_no_score(snellen, write):
    ratings = snellen.json("rate", write("votes.csv", VOTES))["ratings"]
    assert (sum(each["elo"]["value"] for each in ratings), ratings[0]["score"]) == (approx(2000), None)
    assert "Games played" in snellen("rate", write("votes.csv", VOTES), "--matrices", "--online").out


def test_an_unknown_outcome_names_its_row(snellen, write):
    assert "votes.csv line 6: unknown winner 'x'" in snellen.refuses(
        "rate", write("votes.csv", VOTES + "x,y,x\n")
    )
    judgement = {"question_id": "q", "model": "m", "games": [{"score": "7"}]}
    assert "j.jsonl line 1: unknown score" in snellen.refuses("rate", write("j.jsonl", [judgement]))


def test_judgements_swap_sides_and_leave_out_what_is_unreadable(snellen, write):
    games = {"m": [["B>>A", "A>B"], ["A>B", None]], "base": [["A=B"]]}
    rows = [
        {"question_id": q, "model": m, "games": [{"score": s} for s in each]}
        for m in games
        for q, each in enumerate(games[m])
    ]
    found = snellen.json("rate", write("j.jsonl", rows), "--baseline", "base")
    assert (found["ratings"][0]["score"]["value"], found["unreadable_games"], found["self_games"]) == (
        approx(4 / 5),
        1,
        1,
    )


def test_models_that_faced_different_judges_are_not_compared(snellen, write):
    rows = [{"uid": 1, "model": m, "judge": judge, "games": [{"score": "A>B"}]} for m, judge in ("xa", "yb")]
    assert "x by a but y by b" in snellen.refuses("rate", write("j.jsonl", rows))


def test_a_few_scores_in_prose_are_unreadable_and_counted(snellen, write):
    scores = ["B>A", "A>B", "B>A", "Assistant A is slightly better, so: [[A>B]]"]
    rows = [{"question_id": q, "model": "m", "games": [{"score": score}]} for q, score in enumerate(scores)]
    found = snellen.json("rate", write("j.jsonl", rows), "--baseline", "base")
    assert (found["ratings"][0]["score"]["value"], found["unreadable_games"]) == (approx(2 / 3), 1)
    assert "j.jsonl line 4: 'Assistant A is" in found["notes"][0]


def test_arena_hards_judgements_are_clustered_by_uid(write):
    games = [[{"score": "A<<B"}, {"score": "B<A"}], [None, {"score": "B=A"}]]
    rows = [{"uid": f"u{n}", "model": "m", "baseline": "base", "games": each} for n, each in enumerate(games)]
    votes = Votes([write("j.jsonl", rows)])
    assert (votes.games.margin.tolist(), votes.unreadable) == ([2, 1, 0], 1)
    assert votes.games.players[0] == ["base", "m"]
    first, second, third = votes.games.clusters()
    assert first == second != third


def test_arena_hards_answers_are_measured_like_wildvisions(write):
    text = "# A title\n**Bold** words"
    nested = {"uid": "u", "model": "m", "messages": [{"role": "assistant", "content": {"answer": text}}]}
    flat = {"question_id": "u", "model": "m", "output": text}
    assert read_styles([write("a.jsonl", [nested])]) == read_styles([write("b.jsonl", [flat])])


@pytest.mark.parametrize("times", [1, 1_000], ids=["row by row", "by blocks"])
def test_names_that_look_the_same_are_one_model_and_letter_case_gets_a_note(snellen, write, times):
    names = ["caf\u00e9 1", "cafe\u0301 1", "\uff43af\u00e9\u00a01", "\ufeffcaf\u00e9 1\u200b", "Caf\u00e9 1"]
    rows = "".join(f"{name},bee,tie\n" for name in names) * times
    found = snellen.json("rate", write("v.csv", "model_a,model_b,winner\n" + rows), "--baseline", names[1])
    games = {rating["model"]: rating["games"] for rating in found["ratings"]}
    assert games == {names[0]: 4 * times, names[-1]: times, "bee": 5 * times}
    assert "differ only in letter case" in found["notes"][0]


def test_reading_by_blocks_gives_what_reading_by_rows_does(write):
    rows = "".join(f"m{n // 100},m{n % 7},model_{'ab'[n % 2]}\r\n" for n in range(3_000))
    plain = write("plain.csv", "model_a,model_b,winner\r\n" + rows)
    assert list(column_blocks(plain, ["winner"], [], RowLimit(3_000, "votes")))
    with pytest.raises(InvalidArgument, match="2,999 votes"):
        list(column_blocks(plain, ["winner"], [], RowLimit(2_999, "votes")))
    quoted = write("quoted.csv", "model_a,model_b,winner\r\n" + rows.replace("m5,", '"m5",'))
    streamed = plain.with_name("streamed.csv.gz")
    streamed.write_bytes(gzip.compress(plain.read_bytes(), compresslevel=0))
    by_rows = Votes([quoted]).games
    for by_blocks in (Votes([plain]).games, Votes([streamed]).games):
        assert [list(part) for part in by_blocks.players] == [list(part) for part in by_rows.players]
        assert by_blocks.margin.tolist() == by_rows.margin.tolist()


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(plain_csv, "_PIECE_BYTES", 5_003)
    monkeypatch.setattr(plain_csv, "_BLOCK_BYTES", 1_000)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_that_is_parsed_in_several_blocks_keeps_its_names_and_order(tmp_path, small_pieces, line_end):
    pairs = [(f"early-{n % 13}", "base") for n in range(4_000)] + [("base", "late")] * 2_000
    path = tmp_path / "votes.csv"
    path.write_text(line_end.join(["model_a,model_b,winner", *(f"{a},{b},model_a" for a, b in pairs)]))
    models, a, b = Votes([path]).games.players
    assert [(models[i], models[j]) for i, j in zip(a.tolist(), b.tolist(), strict=True)] == pairs


def test_the_lines_of_a_quoted_cell_are_not_votes(write, small_pieces):
    rows = "x,y,model_a,\n" * 2_000 + 'x,y,model_a,"as in\nx,y,model_b,they said"\n'
    assert (
        Votes([write("v.csv", "model_a,model_b,winner,reason\n" + rows)]).games.margin.tolist() == [1] * 2_001
    )


def test_a_bad_vote_in_a_late_block_is_named_by_its_line(write, small_pieces):
    with pytest.raises(InvalidArgument, match=r"v\.csv line 4002: unknown winner 'x'"):
        Votes([write("v.csv", "model_a,model_b,winner\n" + "x,y,tie\n" * 4_000 + "x,y,x\n")])
