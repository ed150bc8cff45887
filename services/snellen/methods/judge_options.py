"""What a judge's participant is told about the calls that it will get."""

from collections.abc import Collection

from snellen.core.calls import Options
from snellen.core.prompts import check_template
from snellen.methods.base import Stage
from snellen.v1.jobs_pb2 import JudgePrompts


def judge_options(stages: Collection[Stage], templates: JudgePrompts, *, fresh: bool) -> Options:
    check_template("The rubric judge's prompt", templates.rubric, ("answer", "rubrics"))
    check_template("The pairwise judge's prompt", templates.pairwise, ("answer_a", "answer_b"))
    return Options(
        rubric_template=templates.rubric,
        pairwise_template=templates.pairwise,
        fresh_verdicts=fresh,
        sees_images=any(stage.kind.shows_images for stage in stages),
        gives_verdicts=any(stage.kind.gives_verdicts for stage in stages),
        needs_chat=any(not (stage.kind.gives_verdicts or stage.optional) for stage in stages),
    )
