"""What a job takes from its benchmark's recipe, and where it departs from the paper."""

from collections.abc import Iterator

from snellen.core.messages import copy_of, to_dict
from snellen.methods.templates import plain_name
from snellen.v1.jobs_pb2 import JobSpec
from snellen.v1.model_pb2 import Model, Sampling
from snellen.v1.recipes_pb2 import Recipe
from snellen.v1.report_pb2 import Publication, Report
from snellen.v1.rubrics_pb2 import Revision


def apply_defaults(spec: JobSpec, revision: Revision, *, has_judge: bool) -> None:
    """Fill in each setting that the recipe has and the job leaves open."""
    recipe = revision.recipe
    spec.prompt = spec.prompt or recipe.prompt
    spec.orders = spec.orders or recipe.orders
    # Answers that exist already were asked in their own way.
    if spec.model.WhichOneof("source") != "answers":
        _fill_sampling(spec.model, recipe.sampling)
        spec.repeats = spec.repeats or recipe.repeats
        spec.circular = spec.circular or recipe.circular
    if recipe.baseline_reference and not (spec.HasField("baseline") or spec.no_baseline):
        spec.baseline.answers.reference = recipe.baseline_reference
    if has_judge and not spec.judge.local:
        _fill_sampling(spec.judge, recipe.judge_sampling)
        spec.contradictions = spec.contradictions or recipe.contradictions


def _fill_sampling(model: Model, defaults: Sampling) -> None:
    if not defaults.ByteSize():
        return
    if defaults.HasField("temperature") and not model.sampling.HasField("temperature"):
        model.default_temperature = defaults.temperature
    merged = copy_of(defaults)
    if model.sampling.reasoning_tags:
        merged.ClearField("reasoning_tags")
    merged.MergeFrom(model.sampling)
    model.sampling.CopyFrom(merged)


def publication_of(report: Report, revision: Revision) -> Publication | None:
    """Return whose benchmark it is, and every reason why the score may differ from a published one."""
    if not revision.HasField("recipe"):
        return None
    recipe = revision.recipe
    found = [*_of_asking(report, recipe), *_of_judging(report, recipe), *recipe.departures]
    return Publication(recipe=recipe.name, citation=recipe.citation, licence=recipe.licence, departures=found)


def _of_asking(report: Report, recipe: Recipe) -> Iterator[str]:
    spec = report.spec
    count = report.protocol.item_count
    if count < recipe.item_count:
        yield f"It is a part: {count:,} of the benchmark's {recipe.item_count:,} items."
    elif count > recipe.item_count > 0:
        yield f"It has {count:,} items, where the benchmark has {recipe.item_count:,}."
    if spec.repeats != (recipe.repeats or 1):
        yield f"Answers to each item: {spec.repeats}, where the recipe has {recipe.repeats or 1}."
    if spec.circular != recipe.circular:
        yield f"The options were {'' if spec.circular else 'not '}rotated, unlike the recipe's."
    if not report.protocol.HasField("sampling"):
        yield "The answers came from a file, so their prompt and sampling are not known."
        return
    if spec.prompt != recipe.prompt:
        yield "The prompt is not the recipe's."
    elif recipe.prompt != "{question}" and (recipe.prompt or "accuracy" in report.protocol.methods):
        yield "The words that ask for the form of an answer are Snellen's own."
    used = to_dict(report.protocol.sampling)
    wanted = {"temperature": 0.0} | to_dict(recipe.sampling)
    for name in sorted((used.keys() | wanted.keys()) - {"reasoning_tags"}):
        if used.get(name) != wanted.get(name):
            ours = _shown(used.get(name))
            yield f"The model's {name} is {ours}, where the recipe's is {_shown(wanted.get(name))}."


def _of_judging(report: Report, recipe: Recipe) -> Iterator[str]:
    spec = report.spec
    judge = report.protocol.judge
    # A name may have an owner before it and a date after it, but gpt-4o-mini is not gpt-4o.
    if recipe.judge and plain_name(judge.rpartition("/")[2].split("-20")[0]) != plain_name(recipe.judge):
        yield f"The judge is {judge or 'absent'}, where the authors' is {recipe.judge}."
    if spec.judge_prompts.ByteSize():
        yield "The judge's prompt is the job's own."
    if recipe.contradictions and not spec.contradictions:
        yield "The judge did not look for contradictions, so there is no coverage or precision."
    if recipe.baseline_reference and spec.baseline.answers.reference != recipe.baseline_reference:
        yield f"The baseline is not the authors', {recipe.baseline_reference}."
    if recipe.orders and spec.HasField("baseline") and spec.orders != recipe.orders:
        yield f"Orders in which each pair is judged: {spec.orders}, where the authors have {recipe.orders}."


def _shown(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:g}"
    return "not set" if value is None else "set"
