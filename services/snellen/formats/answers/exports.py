"""Writes answers and judgements in the papers' layouts."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from snellen.core.errors import InvalidArgument
from snellen.formats.output_files import write_lines
from snellen.v1 import results_pb2
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult

# WildVision's script averages a count of GPT tokens. Its own answers have this many bytes to each.
_BYTES_PER_TOKEN = 4.6


def write_answers(path: Path, layout: str, report: Report, results: Iterable[ItemResult]) -> None:
    def row(result: ItemResult) -> dict[str, Any]:
        answer = result.answer
        text = None if answer.outcome == results_pb2.OUTCOME_FAILED else answer.text
        fields: dict[str, Any] = {"id": answer.item_id, "prediction": text}
        if layout == "wildvision":
            fields = {"question_id": answer.item_id, "instruction": result.instruction, "output": text}
            fields |= {
                "model": report.model,
                "token_len": round(len(answer.text.encode()) / _BYTES_PER_TOKEN),
            }
        # Neither layout has these, but without them the file would score differently.
        if report.spec.repeats > 1:
            fields["sample"] = answer.sample
        if answer.outcome != results_pb2.OUTCOME_ANSWERED:
            fields["outcome"] = outcome_word(answer)
        return fields

    write_lines(path, map(row, results))


def write_judgements(path: Path, report: Report, results: Iterable[ItemResult]) -> None:
    if not report.HasField("pairwise"):
        raise InvalidArgument(f"{report.job} had no baseline, so it has no pairwise judgements.")

    def row(result: ItemResult) -> dict[str, Any]:
        # One order alone would bring the judge's position bias back in.
        scored = not result.HasField("pairwise_unscored")
        games = [
            {"judgment": game.reasoning, "score": game.label if scored else None} for game in result.games
        ]
        return {
            "question_id": result.answer.item_id,
            "model": report.model,
            "judge": report.protocol.judge,
            "games": games,
        }

    write_lines(path, map(row, results))


def outcome_word(answer: results_pb2.Answer) -> str:
    return results_pb2.Outcome.Name(answer.outcome).removeprefix("OUTCOME_").lower()
