"""A real model's answer and the real local judge, through the whole path of a job."""

import json

import pytest

from snellen.cli.connect import SAMPLE_FILE
from snellen.client import Client
from tests.support import servers


@pytest.mark.timeout(900)
def test_smolvlm_is_scored_by_the_local_judge(snellen, tmp_path):
    row = {
        "id": "cat",
        "image": str(SAMPLE_FILE.parent / "images/natural_cat.png"),
        "must_right": [
            "The response must mention a cat.",
            "The response must NOT claim that there is a dog.",
        ],
        "easy_wrong": [
            "The response must mention a rocket.",
            "The response must NOT claim that it is raining.",
        ],
    }
    (tmp_path / "cat.jsonl").write_text(json.dumps(row))
    model = ["--local", "HuggingFaceTB/SmolVLM-256M-Instruct", "--max-tokens", 24]
    with servers.up(tmp_path / "home"), Client() as client:
        report = snellen.json("eval", tmp_path / "cat.jsonl", *model, "--judge", "local")
        (result,) = client.list_item_results(report["job"])
    assert "cat" in result.answer.text
    assert [verdict.met for verdict in result.verdicts] == [True, True, False, True]
    assert (report["rubric"]["gated_score"]["value"], report["notes"]) == (0.5, [])
