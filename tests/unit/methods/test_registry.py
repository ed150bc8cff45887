"""What every method must keep to, so that reports, gates and pages can take any of them."""

import pytest

from snellen.core.calls import Result, StoredItem, failure
from snellen.core.chat import Outcome, Reply
from snellen.core.messages import digest
from snellen.methods import protocols
from snellen.methods.base import Call
from snellen.methods.calls import KINDS
from snellen.methods.plans import calls_for, input_for
from snellen.methods.registry import DOCUMENTED, METHODS, STAGES, _by_name, methods_for, stages_of
from snellen.methods.results import results_of, score_of, unscored_in
from snellen.methods.rubric_prompt import rubric_prompt_hash
from snellen.v1.jobs_pb2 import JobSpec, Protocol
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.v1.rubrics_pb2 import Item, Revision

every_documented_method = pytest.mark.parametrize("method", DOCUMENTED.values(), ids=DOCUMENTED)
EVERYTHING = JobSpec(
    baseline={"name": "base"}, judge={"url": "http://judge"}, contradictions=True, circular=True
)
ITEM = Item(
    id="a",
    images=["0" * 64],
    rubrics=[{"id": "M1", "kind": "RUBRIC_KIND_MUST_RIGHT", "text": "It must mention a cat."}],
    options=["cat", "dog"],
    known_answer={"accepted": ["A"]},
)


@every_documented_method
def test_its_messages_have_the_fields_that_it_names(method):
    fields = getattr(Report(), method.name).DESCRIPTOR.fields_by_name
    assert method.fields_for_vendors(complete=True) - {"baseline"} <= set(fields)
    assert method.unscored_field in ItemResult.DESCRIPTOR.fields_by_name
    assert set(method.protocol_fields) <= set(Protocol.DESCRIPTOR.fields_by_name)


def test_a_method_cannot_take_the_names_of_another():
    assert all(KINDS[stage.kind.name] is stage.kind for stage in STAGES.values())

    class Twin(type(METHODS["rubric"])):
        name = "twin"

    with pytest.raises(ImportError, match="shares a name"):
        _by_name([METHODS["rubric"], Twin()])


@every_documented_method
def test_a_failed_answer_is_unscored_with_its_cause_and_costs_no_further_call(method):
    item = input_for(ITEM, "revision", EVERYTHING)
    answers = [call for call in calls_for(item, EVERYTHING, {}) if call.kind == "answer"]
    known = {(call.stage, call.sample, call.variant): failure("timeout", "Too slow.") for call in answers}
    planned = calls_for(item, EVERYTHING, known)
    assert all(call.result for call in planned)
    results = {(call.stage, call.sample, call.variant): call.result for call in planned}
    (result,) = results_of(StoredItem(0, item, results))
    own = result.scores[method.name]
    assert (own.unscored_cause, score_of(own), score_of(result)) == ("timeout", None, None)
    assert [why.detail for why in unscored_in(result)] == ["Too slow."]
    assert method.cells(result).keys() == method.cells(ItemResult()).keys()


def test_an_item_that_no_method_covers_is_not_asked():
    assert calls_for(input_for(Item(id="a"), "revision", JobSpec()), JobSpec(), {}) == []


def test_the_stages_say_how_many_calls_the_judge_is_asked():
    spec = JobSpec(baseline={"name": "base"}, judge={"url": "http://judge"}, contradictions=True)
    revision = Revision(rubric_count=1, answer_kinds={"choice": 1})
    planned = [call for call in calls_for(input_for(ITEM, "", spec), spec, {}) if call.role == "judge"]
    assert stages_of(methods_for(spec, revision), spec, revision, "judge").total() == len(planned) == 4


def test_a_job_with_the_defaults_keeps_the_protocol_that_stored_jobs_have():
    spec = JobSpec(orders=2, model={"sampling": {"temperature": 0}})
    protocol = protocols.protocol_of(spec, Revision(rubric_count=1), {"rubric": "1"})
    protocols.set_id(protocol)
    stored = {
        "orders": 2,
        "rubric_prompt_hash": "4874a37f052e77f1",
        "pairwise_prompt_hash": "847b781fc77b16a8",
    }
    assert protocol.id == digest(["protocol 1", stored])[:16]
    assert rubric_prompt_hash(contradictions=True) != protocol.rubric_prompt_hash

    for change in ({"methods": {"rubric": "2"}}, {"methods": {"own": "1"}}, {"sampling": {"max_tokens": 9}}):
        other = Protocol(**change)
        other.MergeFrom(Protocol(**stored))
        protocols.set_id(other)
        assert other.id != protocol.id


JUDGED_ITEM = Item(
    id="a",
    rubrics=[
        {"id": "M1", "kind": "RUBRIC_KIND_MUST_RIGHT", "text": "A cat."},
        {"id": "E1", "kind": "RUBRIC_KIND_EASY_WRONG", "text": "It is grey."},
        {"id": "E2", "kind": "RUBRIC_KIND_EASY_WRONG", "text": "No dog.", "polarity": "POLARITY_NEGATIVE"},
    ],
)


def verdicts(*met, contradicted=""):
    rows = (
        f'{{"id": "{label}", "evidence": "", "met": {str(bool(each)).lower()}, '
        f'"contradicted": {str(label == contradicted).lower()}}}'
        for label, each in zip(("M1", "E1", "E2"), met, strict=True)
    )
    return f'{{"verdicts": [{", ".join(rows)}]}}'


# The outcome of an answer, the judge's reply on its rubrics, and its replies in the two games.
CASES = [
    (Outcome.ANSWERED, verdicts(1, 1, 1), ["[[B>>A]]", "[[A>>B]]"]),
    (
        Outcome.ANSWERED,
        f"```json\n{verdicts(1, 0, 1, contradicted='E1')}\n```",
        ["[[A>B]] no, [[B>A]]", "[[A=B]]"],
    ),
    (Outcome.CUT_OFF, verdicts(0, 1, 0), ["[[A>B]]", "[[A>B]]"]),
    (Outcome.REFUSED, "", ["", ""]),
    (Outcome.EMPTY, "", ["", ""]),
]
# If this test fails, grades have changed: raise the method's version, and add its grades here.
GRADES = {
    ("rubric", "1"): ("gated_score", "met", [(1, 3), (0.5, 2), (0, 1), (0, 0), (0, 0)]),
    ("facts", "1"): ("right", "stated", [(2, 2), (1, 2), (1, 1), (0, 0), (0, 0)]),
    ("pairwise", "1"): ("points", "weight", [(3, 3), (0.75, 1), (0.5, 1), (0, 3), (0, 3)]),
}


def judged(outcome, on_rubrics, on_games):
    spec = JobSpec(baseline={"name": "base"}, contradictions=True)
    item = input_for(JUDGED_ITEM, "", spec)
    known = {
        ("answer", 0, 0): Result(outcome, "A cat."),
        ("baseline_answer", 0, 0): Result(Outcome.ANSWERED, "Hm."),
    }
    results = {}
    for planned in calls_for(item, spec, known):
        call = Call(item, planned.variant, [need.result for need in planned.needs])
        reply = Reply(on_rubrics if planned.stage == "rubric" else on_games[planned.variant])
        kind = KINDS[planned.kind]
        result = planned.result or kind.read(call, kind.render(call), reply)
        results[planned.stage, 0, planned.variant] = result
    return results_of(StoredItem(0, item, results))[0]


@pytest.mark.parametrize("name", ["rubric", "facts", "pairwise"])
def test_grades_change_only_with_the_version(name):
    first, second, expected = GRADES[name, METHODS[name].version]
    found = [judged(*case).scores[name].values for case in CASES]
    assert [(values[first], values[second]) for values in found] == expected
