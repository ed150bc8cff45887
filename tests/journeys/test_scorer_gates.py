"""A gate on a scorer's named score, or on groups of items, measures just that or gives no verdict."""

import json

import pytest
from pytest import approx

from tests.support.simulator import completion

RECIPE = """
headline = "whole_bills"
[source]
file = "{name}.jsonl"
[columns]
image = ""
metadata = "*"
[[aggregates]]
name = "whole_bills"
kind = "all_right"
group_by = ["bill"]
"""


class Bills:
    """Forty questions, four to a bill, whose answer is yes."""

    def __init__(self, rig, sim, snellen, folder):
        self.rig, self.sim, self.snellen, self.folder = rig, sim, snellen, folder
        self.file = folder / f"{rig.name}.jsonl"
        self.write()

    def write(self, key="answer", reworded=()):
        rows = [
            {
                "id": f"q{n}",
                "question": f"#{n} {'Really?' if n in reworded else 'So?'}",
                key: "yes",
                "bill": n // 4,
            }
            for n in range(40)
        ]
        self.file.with_suffix(".jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def use_recipe(self):
        self.file = self.file.with_suffix(".toml")
        self.file.write_text(RECIPE.format(name=self.rig.name))

    def scorer(self, returned):
        (self.folder / "checks.py").write_text(f"def score(item, reply):\n    return {returned}\n")
        return ["--scorer", f"{self.folder}/checks.py:score"]

    def command(self, model, reply, *more):
        def script(exchange):
            number = str(exchange.body["messages"]).partition("#")[2].partition(" ")[0]
            return completion(reply(int(number)) if number.isdigit() else "Green.", model=model)

        self.sim.script(model, script)
        return ["eval", self.file, *self.rig.flags("model", model), *more]

    def eval(self, *arguments, exits=0):
        return self.snellen.json(*self.command(*arguments), exits=exits)


@pytest.fixture
def bills(rig, sim, snellen, tmp_path):
    return Bills(rig, sim, snellen, tmp_path)


def always_yes(_):
    return "yes"


def wordy_on_half(number):
    return "Yes." if number % 2 else "yes"


def test_a_name_that_the_scorer_shares_with_a_method_is_never_taken_for_the_other(bills):
    scorer = bills.scorer("{'short': True, 'accuracy': reply == 'yes'}")
    gate = [*scorer, "--min-score", 0.8, "--metric"]
    unclear = bills.eval("wordy", wordy_on_half, *gate, "accuracy", exits=3)
    assert "name scorer_accuracy" in unclear["gate"]["reason"]
    own = bills.eval("wordy", wordy_on_half, *gate, "scorer_accuracy", exits=1)
    assert (own["gate"]["value"], own["scores"]["accuracy"]["value"]) == (0.5, 1)


def test_a_name_that_the_scorer_never_gives_blocks_a_suite(bills, snellen, sim, tmp_path):
    scorer = bills.scorer("{'exact': reply == 'yes'}")
    reference = bills.eval("good", always_yes, *scorer)["job"]
    (tmp_path / "suite.toml").write_text(
        f'overall_tolerance = 0.2\nscorer = "{scorer[1]}"\n[model]\nurl = "{sim.url}"\nname = "good"\n'
        f'[benchmarks.main]\nbenchmark = "{bills.file}"\nagainst = "{reference}"\n'
        f'[benchmarks.floor]\nbenchmark = "{bills.file}"\nmin_score = 0.8\nmetric = "exact_match"\n'
    )
    said = " ".join(snellen("run", tmp_path / "suite.toml", exits=3).out.split())
    assert "This job has no exact_match. It has: exact, " in said
    assert "floor inconclusive exact_match -" in said


def test_an_answer_that_lacks_the_gated_score_is_unscored_unless_the_references_lacks_it_too(bills, snellen):
    scorer = bills.scorer("{'read': True} | ({'right': True} if reply == 'yes' else {})")
    gate = [*scorer, "--tolerance", 0.3, "--metric", "right", "--against"]
    reference = bills.eval("good", always_yes, *scorer)["job"]
    wordy = bills.eval("wordy", wordy_on_half, *gate, reference, exits=3)
    assert wordy["gate"]["reason"].startswith("Only 20 of 40 answers were scored in both jobs")
    snellen("compare", reference, wordy["job"], "--tolerance", 0.3, "--metric", "right", exits=3)
    assert bills.eval("wordy", wordy_on_half, *gate, wordy["job"])["gate"]["items"] == 20
    bills.eval("wordy", wordy_on_half, *scorer, "--metric", "right", "--min-score", 0.5, exits=3)


def test_first_scores_under_different_names_are_not_compared(bills, snellen):
    scorer = bills.scorer("{'right': True} if reply == 'yes' else {'unreadable': True}")
    reference = bills.eval("good", always_yes, *scorer)["job"]
    gate = [*scorer, "--tolerance", 0.3, "--against"]
    wordy = bills.eval("wordy", wordy_on_half, *gate, reference, exits=3)["job"]
    snellen("compare", reference, wordy, "--tolerance", 0.3, exits=3)
    assert bills.eval("wordy", wordy_on_half, *gate, wordy)["gate"]["items"] == 40


def test_a_named_score_can_stop_early(bills):
    scorer = bills.scorer("{'read': True, 'right': reply == 'yes'}")
    gate = ["--against", bills.eval("good", always_yes, *scorer)["job"], "--metric", "right", "--stop-early"]
    bad = bills.eval("bad", lambda _: "no", *scorer, *gate, "--tolerance", 0.1, "--concurrency", 1, exits=1)
    assert bad["partial"]


def test_a_recipes_headline_and_the_scorers_own_mean_keep_their_names(bills):
    bills.write(key="wanted")
    bills.use_recipe()
    report = bills.eval("model", lambda n: "yes" if n % 8 else "no", *bills.scorer("reply == 'yes'"))
    scores = {name: score["value"] for name, score in report["scores"].items()}
    assert (report["headline"], scores) == ("whole_bills", approx({"whole_bills": 0.5, "score": 35 / 40}))


def test_an_edited_item_takes_its_group_out_of_the_gate_and_the_forecast_counts_groups(bills):
    bills.use_recipe()
    against = ["--against", bills.eval("good", always_yes)["job"], "--tolerance"]
    least = bills.eval("good", always_yes, *against, 0.1, "--dry-run")["gate"]["least_tolerance"]
    assert least == approx(
        -bills.eval("good", always_yes, *against, least)["gate"]["estimate"]["low"], abs=0.01
    )
    bills.write(reworded=[0])
    gate = bills.eval("good", always_yes, *against, 0.5)["gate"]
    assert (gate["changed_items"], gate["items"]) == (1, 36)


def test_a_reference_with_a_lower_limit_is_refused_also_after_an_edit(bills, snellen):
    gate = ["--against", bills.eval("good", always_yes, "--limit", 30)["job"], "--tolerance", 0.3]
    bills.write(reworded=[0])
    assert "no lower limit" in snellen.refuses(*bills.command("good", always_yes, *gate))
    assert bills.eval("good", always_yes, *gate, "--limit", 30)["gate"]["items"] == 29


def test_a_sample_that_was_judged_again_leads_to_the_job_that_can_ask_for_more(bills, snellen):
    sample = bills.eval("good", always_yes, *bills.scorer("True"), "--sample", 10)["job"]
    bills.scorer("False")
    again = snellen.json("rejudge", sample)["job"]
    assert f"Retry {sample} with" in snellen.refuses("job", "retry", again, "--whole")
    advice = snellen("job", "retry", sample, "--whole", exits=3).err.rpartition("snellen ")[2]
    assert snellen.json(*advice.split())["scores"]["score"]["value"] == 0
    assert bills.sim.traffic("good").asked("probe") <= 40 + 2  # with no picture, every call counts as a probe
