"""Benchmarks and answers going in, and reports and exports coming out."""

import base64
import csv
import io
import json
import shutil
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from pytest import approx

from snellen.client import NotFound
from tests.support import world
from tests.support.browser import launch
from tests.support.simulator import completion, error
from tests.support.world import assert_true_scores, true_pairwise_score

HOSTILE = '=HYPERLINK("x") </script><img src=x onerror="document.title=1"> | *a* @team \x1b[2J ]]> (merit 0)'


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_a_revision_depends_on_content_alone_and_never_changes(rig, snellen, client, tmp_path):
    first = rig.items(3).revision.id
    moved = shutil.copytree(tmp_path / "pictures", tmp_path / "elsewhere/other")
    rows = [world.row(item) | {"image": f"other\\{item}.jpg"} for item in range(3)]
    file = write_lines(moved.parent / "again.jsonl", rows)
    assert snellen.json("benchmark", "import", file, "--name", rig.name)["revisions"] == [first]
    rows[0]["must_right"].append("It must mention more.")
    second = snellen.json("benchmark", "import", write_lines(file, rows), "--name", rig.name)
    assert second["revisions"][1:] == [first]
    old, new = (next(client.list_items(name)) for name in (f"{rig.name}@{first[:8]}", rig.name))
    assert (len(new.rubrics) - len(old.rubrics), new.input_hash) == (1, old.input_hash)
    assert rig.name in snellen("benchmark", "list").out
    assert first[:12] in snellen("benchmark", "show", rig.name).out


def test_an_import_lists_every_bad_row_and_stores_nothing(rig, snellen, client, tmp_path):
    file = world.write_benchmark(tmp_path, 6)
    rows = [world.row(item) for item in range(6)]
    rows[1]["image"] = "absent.png"
    (tmp_path / "pictures/2.jpg").write_text("<html>Not found</html>")
    rows[3]["id"] = rows[0]["id"]
    rows[4]["easy_wrong"] = ["x" * 5000]
    write_lines(file, rows).write_text(file.read_text() + "{broken\n")
    said = snellen.refuses("benchmark", "import", file, "--name", rig.name)
    for line, cause in [
        (2, "the image 'absent.png' was not found"),
        (3, "the image is a web page"),
        (4, "the id 'item-0' is already"),
        (5, "The text of rubric E1 has 5,000"),
        (7, "not valid JSON"),
    ]:
        assert f"world.jsonl line {line}: {cause}" in said
    with pytest.raises(NotFound):
        client.get_benchmark(rig.name)


def test_images_reach_the_model_whole_as_pages_or_scaled(rig, sim, snellen, tmp_path):
    pages = [Image.open(io.BytesIO(world.picture(item))) for item in (0, 1)]
    pages[0].save(tmp_path / "scan.png", "TIFF", save_all=True, append_images=pages[1:])
    (tmp_path / "plain").write_bytes(world.picture(0))
    file = write_lines(tmp_path / f"{rig.name}.jsonl", [world.row(0) | {"image": ["plain", "scan.png"]}])

    def sent(*flags):
        snellen("eval", file, *rig.flags("model", "model-80"), *rig.flags("judge", "judge"), *flags)
        parts = sim.traffic("model-80").bodies[-1]["messages"][0]["content"][:-1]
        return [base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts]

    pictures = sent()
    assert pictures[0] == world.picture(0)
    assert [world.item_in_pixels(each) for each in pictures] == [0, 0, 1]
    assert [Image.open(io.BytesIO(each)).size for each in sent("--max-image-side", 96)] == [(96, 16)] * 3


def test_predictions_are_scored_with_no_endpoint(rig, sim, snellen, tmp_path):
    rows = [
        {"id": world.item_id(item), "prediction": world.answer("model-70", item)} for item in range(1, 21)
    ]
    file = write_lines(tmp_path / "mine.jsonl", rows)
    report = rig.eval(None, "--answers", file, exits=3)
    assert (report["model"], report["rubric"]["unscored_causes"]) == ("mine", {"no_answer": 1})
    assert_true_scores(report, "model-70", range(1, 20))
    assert "lack 1 item ('item-0')" in report["notes"][0]
    assert "passed over (1)" in report["notes"][1]
    assert "no calls to redo" in snellen("job", "retry", report["job"], exits=3).err
    assert "match none" in snellen.refuses(*rig.command(None, "--answers", write_lines(file, rows[-1:])))


@pytest.mark.parametrize("layout", ["perceptionrubrics", "wildvision"])
def test_exported_answers_score_as_the_job_did(rig, sim, snellen, tmp_path, layout):
    sim.script("model-80-noisy", lambda x: {0: completion(None, refusal="No."), 1: error(400)}.get(x.item))
    first = rig.eval("model-80-noisy", "--repeats", 2, exits=3)
    snellen("export", "answers", first["job"], tmp_path / "answers.jsonl", "--layout", layout)
    second = rig.eval(None, "--answers", tmp_path / "answers.jsonl", exits=3)
    assert (second["answers"], second["rubric"]["gated_score"]) == (
        first["answers"],
        first["rubric"]["gated_score"],
    )


def test_a_jobs_answers_serve_as_the_baseline(rig, sim):
    earlier = rig.eval("model-70-b")["job"]
    report = rig.eval("model-80", "--baseline-job", earlier)
    assert report["pairwise"]["score"]["value"] == approx(true_pairwise_score("model-80", "model-70-b", 20))
    assert (report["pairwise"]["baseline"], sim.traffic("model-70-b").asked("answer")) == ("model-70-b", 20)


def test_vlmevalkits_file_brings_its_own_baseline(rig, snellen, tmp_path):
    file = tmp_path / f"{rig.name}.tsv"
    rows = [
        (i, "What is it?", base64.b64encode(world.picture(i)).decode(), world.answer("model-70-b", i))
        for i in range(10)
    ]
    with file.open("w", newline="") as out:
        csv.writer(out, delimiter="\t").writerows([("index", "question", "image", "claude3_sonnet"), *rows])
    report = snellen.json("eval", file, *rig.flags("model", "model-80"), *rig.flags("judge", "judge"))
    assert (report["rubric"], report["pairwise"]["baseline"]) == (None, "claude3_sonnet")
    assert report["pairwise"]["score"]["value"] == approx(true_pairwise_score("model-80", "model-70-b", 10))
    assert "claude3_sonnet" in snellen("leaderboard", rig.name).out
    snellen("export", "benchmark", rig.name, tmp_path / "again.tsv")
    assert (
        snellen.json("benchmark", "import", tmp_path / "again.tsv")["revision"]["id"]
        == report["protocol"]["revision"]
    )


def test_exported_benchmarks_import_as_they_were(rig, snellen, tmp_path):
    def again(name, file, *flags):
        said = snellen("export", "benchmark", name, tmp_path / file, *flags).err
        return snellen.json("benchmark", "import", tmp_path / file)["revision"], said

    assert again("sample", "copy.jsonl")[0] == snellen.json("benchmark", "show", "sample")["revision"]
    assert rig.items(40).revision.id == again(rig.name, "paper.parquet")[0]["id"]
    revision, said = again(rig.name, "questions.parquet", "--layout", "wildvision")
    assert (revision["item_count"], "no place for its rubrics, domains" in said) == (40, True)


@pytest.fixture
def hostile(rig, sim):
    """A failed gate, with an unscored item and text that tries to be more than text."""
    rig.items(60)
    rows = [
        world.row(item) | {"domain": HOSTILE[:60] if item == 0 else world.domain(item)} for item in range(60)
    ]
    earlier = rig.eval("model-95")["job"]
    sim.script("model-50", lambda x: {0: completion(HOSTILE), 1: error(400, HOSTILE)}.get(x.item))
    command = rig.command(
        "model-50", "--against", earlier, "--tolerance", 0.02, "--model-version", HOSTILE, baseline="model-70"
    )
    command[1] = write_lines(rig.file.with_name(f"{rig.name}.jsonl"), rows)
    return command


def test_text_stays_text_in_every_format(hostile, rig, snellen):
    assert "\x1b" not in snellen(*hostile, exits=1).out
    job = rig.latest_job().id

    rows = list(csv.DictReader(io.StringIO(snellen("report", job, "--format", "csv").out.lstrip("\ufeff"))))
    assert (len(rows), rows[0]["answer"]) == (60, "'" + HOSTILE)
    assert (rows[1]["gated_score"], rows[1]["unscored"]) == ("", "bad_request")
    assert [float(row["gated_score"]) for row in rows[2:]] == approx(
        [world.true_scores("model-50", [i])["gated_score"] for i in range(2, 60)]
    )

    suite = ElementTree.fromstring(snellen("report", job, "--format", "junit").out.encode())[0]
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["62", "1", "0", "1"]

    markdown = snellen("report", job, "--format", "md").out
    assert "### Gate: failed" in markdown
    assert r"\</script\>\<img" in markdown
    assert not any(live in markdown for live in ("@team", " *a*", "</script>"))


@pytest.mark.timeout(600)
def test_the_html_report_works_in_a_browser_with_no_network(hostile, rig, snellen, tmp_path):
    snellen(*hostile, exits=1)
    snellen("report", rig.latest_job().id, "-o", tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = launch(playwright)
        page, trouble = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url),
        )
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.goto((tmp_path / "report.html").as_uri())

        assert "Gate: failed" in page.inner_text(".banner")
        assert page.locator("article").count() == 25
        page.click("#more")
        assert page.locator("article").count() == 50
        page.select_option("#show", "gate")
        failing = 1 + sum(
            world.true_scores("model-50", [item])["gate_pass_rate"] == 0 for item in range(2, 60)
        )
        assert page.inner_text("#count").startswith(f"{failing} of 60")
        page.fill("#search", "hyperlink")
        assert page.locator("article .answer").first.text_content() == HOSTILE
        assert "thing-0-0" in page.inner_text("article ul")
        assert page.evaluate("document.querySelector('article img').naturalWidth") == 192
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert (page.title().startswith("model-50"), trouble) == (True, [])
