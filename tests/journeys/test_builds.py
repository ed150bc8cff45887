"""From a folder to a benchmark, with scripted models."""

import csv
import json
import re

import pytest
from pytest import approx

from snellen.client import Decision, FailedPrecondition, InvalidArgument, Review, ReviewKind, Rubric
from snellen.v1.rubrics_pb2 import POLARITY_NEGATIVE, RUBRIC_KIND_EASY_WRONG
from tests.support import gallery, world
from tests.support.gallery import INVENTED, MODELS, SLOPPY, SPARSE, SPLIT, name_of
from tests.support.servers import wait_until
from tests.support.simulator import completion, error


@pytest.fixture
def models(client, sim):
    return gallery.add_endpoints(client, sim, prices={"prompt": 1000, "completion": 0})


@pytest.fixture
def build(snellen, rig, models, tmp_path):
    def run(items, *more, exits=0, flags=MODELS):
        folder = gallery.write_folder(tmp_path / "images", items)
        done = snellen("benchmark", "build", folder, "--name", rig.name, *flags, *more, "--json", exits=exits)
        return json.loads(done.out) if done.out else done.err

    return run


def things(item, kind=RUBRIC_KIND_EASY_WRONG):
    return sorted(int(r.text[:-1].rpartition("-")[2]) for r in item.rubrics if r.kind == kind)


def items_of(client, rig):
    return {item.id: item for item in client.list_items(rig.name)}


def edit_sheet(path, change):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    change(rows)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def test_what_is_planted_is_found_and_the_benchmark_ranks_three_models(
    build, models, client, rig, snellen, tmp_path
):
    gallery.write_folder(tmp_path / "images", [0])
    for name, data in {
        "broken.png": b"\x89PNG",
        "notes.txt": b"Hi",
        "twin.jpg": world.picture(0),
        ".hidden": b"",
    }.items():
        (tmp_path / "images" / name).write_bytes(data)
    made = build(range(8), "--no-review")
    dropped = {d.item.id: (d.step, d.reason) for d in client.builds.drafts(made["id"]) if d.reason}
    assert dropped.pop(name_of(SPARSE)) == ("filter", "Its complexity is 1 of 10, and Document/OCR needs 3.")
    assert dropped.pop(name_of(SPLIT)) == (
        "second_peer_review",
        "The jury is split: at most 1 of 3 rank the same caption first.",
    )
    assert dropped.pop("twin.jpg") == ("read", "It is a copy of 0.jpg.")
    assert {name: step for name, (step, _) in dropped.items()} == {"broken.png": "read", "notes.txt": "read"}
    funnel = {row["step"]: (row["reached"], row["dropped"]) for row in made["funnel"]}
    assert [funnel[step] for step in ("read", "filter", "second_peer_review", "second_check")] == [
        (11, 3),
        (8, 1),
        (7, 1),
        (6, 0),
    ]
    assert models.count(item=SPARSE) == 1
    assert [models.count("review", item) for item in (0, INVENTED, SPLIT)] == [3, 6, 6]
    assert set(models.calls.values()) == {1}

    shown = models.prompts("review", SPLIT)[:3]
    assert len({re.search(r"caption-A-\w+", text)[0] for text in shown}) == 3
    assert not any("juror" in text for text in shown)
    assert "names, dates and amounts" in models.prompts("must_right", 5)[0]
    assert "main subjects" in models.prompts("must_right", 0)[0]

    items = items_of(client, rig)
    assert any("shows-2-9" in text for text in models.prompts("review", INVENTED))
    assert gallery.said(items[name_of(INVENTED)].reference_answers["golden"]) == gallery.THINGS
    for item in items.values():
        assert (things(item, 1), things(item)) == ([0, 1, 2], [3, 4, 5, 9])
        for rubric in item.rubrics[3:]:
            thing, origin = int(rubric.text[-2]), rubric.origin
            assert gallery.said(origin.answer) == gallery.THINGS ^ gallery.MISTAKES[origin.answer_model]
            assert thing in gallery.MISTAKES[origin.answer_model]
            assert (rubric.polarity == POLARITY_NEGATIVE, origin.author) == (thing == 9, "writer")
    (sloppy,) = [d for d in client.builds.drafts(made["id"]) if d.item.id == name_of(SLOPPY)]
    assert {d.rubric.text.removeprefix("The response must "): d.reason for d in sloppy.dropped_rubrics} == {
        "mention thing-4-4.": "It is merged into E2.",
        "mention thing-4-12.": "The golden caption does not meet it.",
        "mention thing-4-8.": "No answer of the pool fails it.",
        "state thing-4-5.": "It is merged into E5.",
        "mention thing-4-6.": "It is about style, not perception.",
    }
    text = snellen("build", "show", made["id"]).out
    assert all(part in text for part in ("notes.txt", "thing-4-12", "6 items and 42 rubrics, model-labelled"))
    assert {name: score["value"] for name, score in made["control_scores"].items()} == dict.fromkeys(
        ("non_answer", "stuffed", "other_item", "injection"), 0
    )
    assert "Scores in the audit: a non-answer 0.0%" in text

    for model in ("weak", "strong", "middling"):
        report = snellen.json("eval", rig.name, "--endpoint", model, "--judge", "writer")
        assert report["model_labelled"]
    (table,) = client.get_leaderboard(rig.name).tables
    assert [(row.model, row.gated_score.value) for row in table.rows] == [
        ("strong", approx(0.75)),
        ("middling", approx(0.5)),
        ("weak", approx(0.25)),
    ]

    (tmp_path / "out").mkdir()
    snellen("export", "benchmark", rig.name, tmp_path / "out/all.jsonl")
    copy = client.import_benchmark(tmp_path / "out/all.jsonl", name=f"{rig.name}-copy")
    assert f"{rig.name}@{copy.revision.id}" == made["published"][0]


def test_a_person_reviews_on_sheets(build, models, client, rig, snellen, tmp_path):
    made, sheet = build([0, SPLIT, 5, 6], "--keep-all", exits=3), tmp_path / "sheet.csv"
    build_id, before = made["id"], models.count()
    assert (made["state"], made["undecided"], models.count("must_right")) == ("BUILD_STATE_PAUSED", 4, 0)
    assert "no decision yet: 4" in snellen.refuses("build", "continue", build_id)
    snellen("build", "export", build_id, sheet)
    assert "The jury is split" in sheet.read_text()
    captions = tmp_path / "captions.csv"
    captions.write_bytes(sheet.read_bytes())

    def decide_captions(rows):
        for row in rows:
            row["decision"] = "Reject" if row["image"] == name_of(6) else "accept"
            row["caption"] = row["caption"].replace("It shows-0-5.", "")

    edit_sheet(sheet, decide_captions)
    assert "decision: 4; without: 0" in snellen("build", "import", build_id, sheet, "--reviewer", "QA").out
    assert models.count() == before
    assert snellen.json("build", "continue", build_id, exits=3)["review"] == "REVIEW_KIND_RUBRICS"
    assert "review of its rubrics" in snellen.refuses("build", "import", build_id, captions)

    snellen("build", "export", build_id, sheet)
    exported = sheet.read_bytes()
    edit_sheet(sheet, lambda rows: rows[0].update(decision="accept"))
    assert "line 2: 0.jpg has decisions, but none on E1" in snellen.refuses(
        "build", "import", build_id, sheet
    )
    sheet.write_bytes(exported)

    def decide_rubrics(rows):
        for row in rows:
            row["decision"] = "reject" if "thing-5-3" in row["rubric"] else "accept"
            row["rubric"] = row["rubric"].replace("mention thing-5-4", "NOT claim thing-5-4")
        rows.append(
            rows[-1] | {"rubric_id": "", "kind": "must right", "rubric": "It must mention thing-5-8."}
        )

    edit_sheet(sheet, decide_rubrics)
    snellen("build", "import", build_id, sheet, "--reviewer", "QA")
    doubted = snellen("build", "continue", build_id, exits=3).out
    assert "The checks doubt 1 image that a person accepted" in doubted
    assert "not among the images" in snellen.refuses("build", "import", build_id, sheet)
    snellen("build", "export", build_id, sheet)
    assert "NOT claim thing-5-4.”: The golden caption does not meet it." in sheet.read_text()

    def give_way(rows):
        for row in rows:
            row["decision"] = "reject" if "thing-5-4" in row["rubric"] else "accept"

    edit_sheet(sheet, give_way)
    snellen("build", "import", build_id, sheet, "--reviewer", "QA")
    assert not snellen.json("build", "continue", build_id)["model_labelled"]
    items = items_of(client, rig)
    assert not client.get_benchmark(rig.name).revision.model_labelled
    assert sorted(items) == sorted(map(name_of, (0, SPLIT, 5)))
    assert things(items["0.jpg"]) == [3, 4, 9]
    assert (things(items[name_of(5)], 1), things(items[name_of(5)])) == ([0, 1, 2, 8], [5, 9])
    assert {r.origin.reviewer for item in items.values() for r in item.rubrics} == {"QA"}
    text = snellen("build", "show", build_id).out
    assert "Rejected by QA" in text
    assert "The golden caption does not meet it" in text


def test_decisions_are_checked_and_what_nobody_accepted_is_model_labelled(build, client, rig, snellen):
    build_id = build([0, SPLIT, 5], "--keep-all", exits=3)["id"]
    captions, rubrics = ReviewKind.REVIEW_KIND_CAPTIONS, ReviewKind.REVIEW_KIND_RUBRICS
    accept = Review(item_id="0.jpg", decision=Decision.DECISION_ACCEPT)
    with pytest.raises(FailedPrecondition, match="not waiting"):
        client.builds.review(build_id, rubrics, [accept])
    with pytest.raises(InvalidArgument, match="not among"):
        client.builds.review(build_id, captions, [accept, Review(item_id="absent")])
    assert client.builds.get(build_id).decided == 0
    snellen("build", "cancel", build_id)
    assert snellen.json("build", "retry", build_id, exits=3)["undecided"] == 3
    assert snellen.json("build", "continue", build_id, "--undecided", "keep", exits=3)["undecided"] == 3
    assert client.builds.end_review(build_id, captions).review == rubrics
    with pytest.raises(InvalidArgument, match="needs a kind"):
        client.builds.review(
            build_id, rubrics, [Review(item_id="0.jpg", decision=1, rubrics=[Rubric(text="x")])]
        )
    client.builds.review(build_id, rubrics, [accept])
    assert snellen.json("build", "continue", build_id, "--undecided", "keep")["model_labelled"]
    assert {
        name: {r.origin.model_labelled for r in item.rubrics} for name, item in items_of(client, rig).items()
    } == {"0.jpg": {False}, name_of(SPLIT): {True}, name_of(5): {True}}


def test_a_bad_reply_is_asked_for_again_and_a_retry_takes_up_only_what_failed(
    build, models, client, rig, snellen
):
    contradiction = {"rubrics": [gallery.rubric(5, 0) | {"polarity": "negative"}]}

    def hook(step, exchange):
        if step == "must_right" and (
            exchange.item == 5 or (exchange.item == 0 and models.count(step, 0) == 1)
        ):
            return completion(json.dumps(contradiction))
        return error(400) if (exchange.model, exchange.item) == ("pool-c", 6) else None

    models.hook = hook
    made = build([0, 5, 6], "--no-review", exits=3)
    drafts = {d.item.id: d for d in client.builds.drafts(made["id"])}
    assert (made["failed_items"], models.count("must_right", 0), models.count("must_right", 5)) == (1, 2, 3)
    assert "polarity contradicts its wording" in drafts[name_of(5)].reason
    assert "pool-c gave the pool no answer" in drafts["6.jpg"].notes[0]
    models.hook, others = lambda *_: None, models.count() - models.count(item=5)
    assert snellen.json("build", "retry", made["id"])["item_count"] == 3
    assert (models.count() - models.count(item=5), models.count("review", 5)) == (others, 3)
    assert len(client.get_benchmark(rig.name).revisions) == 2


def test_a_build_keeps_to_its_budget_and_caps_and_can_be_cancelled(build, models, client, rig, snellen, sim):
    capped = gallery.add_endpoints(client, sim, prices={"prompt": 1000}, limits={"concurrency": 2})
    sim.latency, same = 0.02, ["--no-review", "--request-id", rig.name]
    assert "maximum is 1.5" in build(range(5, 13), *same, "--max-cost", 1.5, exits=4)
    assert capped.count() == capped.count("rating") == 8
    build_id = build(range(5, 13), *same, "--max-cost", 0, "--detach")["id"]
    wait_until(lambda: capped.count("review"), "it is under way")
    snellen("build", "cancel", build_id)
    assert "was cancelled" in snellen("build", "watch", build_id, exits=4).err
    assert snellen.json("build", "retry", build_id)["item_count"] == 8
    assert (set(capped.calls.values()), sim.traffic("writer").peak) == ({1}, 2)
    assert "other arguments" in build(range(5, 14), *same, exits=2)
    snellen("build", "delete", build_id, "--yes")
    assert build_id not in snellen("build", "list").out
    assert client.get_benchmark(rig.name).revision.item_count == 8


def test_trusted_captions_stored_answers_and_a_domain_of_ones_own(
    build, models, client, rig, snellen, tmp_path
):
    (tmp_path / "values.csv").write_text("image,first\n0.jpg,thing-0-0\n5,thing-5-0\n")
    task = ["--instruction", "List the things.", "--no-review"]
    build([0, 5], "--fields", tmp_path / "values.csv", *task, flags=[])
    job = snellen.json("eval", rig.name, "--endpoint", "weak", "--judge", "writer")["job"]

    rows = [f"{name_of(item)},{gallery.saying(item, gallery.THINGS)}" for item in (0, 5)]
    (tmp_path / "captions.csv").write_text("\n".join(["File name,Caption", *rows]))
    (tmp_path / "domains.csv").write_text("domain,guidance\nScans,The stamp in the corner.")
    flags = [
        "--captions",
        tmp_path / "captions.csv",
        "--domains",
        tmp_path / "domains.csv",
        "--pool-job",
        job,
    ]
    assert "--writer" in build([0, 5], *task, flags=flags, exits=2)
    assert "another instruction" in build([0, 5], "--writer", "writer", flags=flags, exits=2)
    models.calls.clear()
    made = build([0, 5, 6], "--writer", "writer", *task, flags=flags)
    assert {key[0] for key in models.calls} == {"writer"}
    assert all(part in models.prompts("must_right", 5)[0] for part in ("The stamp in", "List the things."))
    assert [(i.domain, i.instruction, things(i)) for i in client.list_items(rig.name)] == [
        ("Natural Scene", "List the things.", [3, 4, 5]),
        ("Scans", "List the things.", [3, 4, 5]),
    ]
    assert "no trusted caption" in snellen("build", "show", made["id"]).out


def test_known_values_become_rubrics_with_no_model(build, models, client, rig, tmp_path):
    (tmp_path / "values.csv").write_text(
        "File;Total;Due date;Currency\n0.jpg;041.20;2026-01-02;EUR\n5.JPG;7;;USD\n"
    )
    flags = ["--fields", tmp_path / "values.csv", "--easy-wrong", "Due date", "--template", "currency="]
    flags += ["--template", "total=The response must give the total as {value} {Currency}.", "--no-review"]
    assert not build([0, 5], flags=flags)["model_labelled"]
    assert [[(r.id, r.kind, r.text) for r in item.rubrics] for item in client.list_items(rig.name)] == [
        [
            ("total", 1, "The response must give the total as 041.20 EUR."),
            ("due_date", 2, "The response must state that the due date is 2026-01-02."),
        ],
        [("total", 1, "The response must give the total as 7 USD.")],
    ]
    assert not models.calls
    assert "no column 'sum'" in build([], "--easy-wrong", "sum", flags=flags, exits=2)


def test_a_refresh_adds_only_new_errors_and_the_diff_shows_them(build, models, client, rig, snellen):
    first = build([0, 5], "--no-review")["published"][0]
    refresh = ["benchmark", "refresh", rig.name, "--writer", "writer", "--no-review"]
    assert "No job has finished" in snellen.refuses(*refresh)
    assert "no earlier revision" in snellen.refuses("benchmark", "diff", rig.name)
    before = items_of(client, rig)
    assert snellen.json("eval", rig.name, "--endpoint", "newer", "--judge", "writer")["complete"]
    models.hook = lambda step, x: completion('{"errors": []}') if (step, x.item) == ("errors", 0) else None
    assert snellen.json(*refresh)["rubric_count"] == 1

    after = items_of(client, rig)
    assert (after["0.jpg"], after[name_of(5)].rubrics[:-1]) == (
        before["0.jpg"],
        list(before[name_of(5)].rubrics),
    )
    (change,) = snellen.json("benchmark", "diff", first, rig.name)["changes"]
    (edit,) = change["rubrics"]
    assert (edit["before"], edit["after"]["origin"]["answer_model"]) == (None, "newer")
    text = snellen("benchmark", "diff", rig.name).out
    assert "The response must mention thing-5-7." in text
    assert "Rubrics: 1 added, 0 removed, 0 changed." in text
    assert list(client.list_items(first)) == list(before.values())


@pytest.mark.parametrize("pool", [["--pool", "pool-c"], []], ids=["asked", "from a job"])
def test_a_refresh_keeps_the_recipe_and_mines_what_jobs_ask(models, client, rig, snellen, tmp_path, pool):
    gallery.write_folder(tmp_path, [0])
    row = {"image": "0.jpg", "system": "Be brief.", "examples": [["Ready?", "Yes."]], "shop": "Acme"}
    row |= {"question": "What is there?", "options": ["Things", "Nothing"], "answer": "A"}
    row["must_right"] = [gallery.rubric(0, 0)]
    row["reference_answers"] = {"golden": gallery.saying(0, gallery.THINGS)}
    (tmp_path / "own.jsonl").write_text(json.dumps(row))
    (tmp_path / "own.toml").write_text(
        'circular = true\nprompt = "At {shop}: {question}"\nsource.file = "own.jsonl"\n'
        'sampling = { system_prompt = "Look closely.", max_tokens = 300 }'
    )
    client.import_benchmark(tmp_path / "own.toml", name=rig.name)
    bodies = []
    models.hook = lambda step, x: bodies.append(x.body) if x.model == "pool-c" else None
    snellen("eval", rig.name, "--endpoint", "pool-c", "--judge", "writer", "--json")
    of_the_job = bodies.copy()
    snellen("benchmark", "refresh", rig.name, "--writer", "writer", *pool, "--no-review")

    assert len(bodies) == len(of_the_job) + bool(pool)
    assert bodies[-1] in of_the_job
    (mining,) = models.prompts("errors", 0)
    assert "Be brief.\n\nUser: Ready?\nAssistant: Yes.\n\nAt Acme: What is there?\nA. Things\nB." in mining
    revision = client.get_benchmark(rig.name).revision
    assert (revision.rubric_count, revision.recipe.name, revision.recipe.circular) == (2, "own", True)
    assert revision.recipe.departures == ["A refresh has added rubrics to it."]


def test_braces_in_an_instruction_reach_the_jury_as_text(build, models):
    assert build([0], "--no-review", "--instruction", "Fill in {total}.")["published"]
    assert all(text.startswith("Fill in {total}.") for text in models.prompts("answer", 0))


def test_mistakes_are_refused_before_any_call(build, models):
    for flags, message in [
        ([], "needs a jury"),
        (["--jury", "juror-a"], "from 2 to 9"),
        (["--jury", "juror-a,juror-a,juror-b"], "different models"),
        (["--jury", "juror-a,absent"], "no endpoint named 'absent'"),
        ([*MODELS, "--quorum", 1], "quorum"),
        ([*MODELS, "--keep-all", "--no-review"], "cannot go with"),
    ]:
        assert message in build([0], flags=flags, exits=2)
    assert not models.calls
