"""What a build says of itself, as plain text and tables."""

from collections.abc import Iterable

from snellen.core.wording import how_many
from snellen.methods import controls
from snellen.reports.layout import Section
from snellen.v1 import builds_pb2 as pb

STEP_NAMES = {
    "read": "Reading",
    "filter": "Filter",
    "caption": "Captions",
    "peer_review": "Peer review",
    "second_peer_review": "Second peer review",
    "caption_review": "Review of captions",
    "must_right": "Must-Right rubrics",
    "pool": "Pool's answers",
    "easy_wrong": "Easy-Wrong rubrics",
    "check": "Checks",
    "merge": "Merging",
    "rubric_review": "Review of rubrics",
    "second_check": "Checks of edits",
    "controls": "Control answers",
    "audit": "Audit",
    "moderation": "Moderation",
    "duplicates": "Near-duplicates",
    "sampling": "Sampling",
    "baseline_answer": "Baseline's answers",
}


def state_of(build: pb.Build) -> str:
    return pb.BuildState.Name(build.state).removeprefix("BUILD_STATE_").lower()


def review_of(build: pb.Build) -> str:
    return pb.ReviewKind.Name(build.review).removeprefix("REVIEW_KIND_").lower()


def shortened(reference: str) -> str:
    """Return NAME@REVISION with as much of the revision as a person needs."""
    name, _, revision = reference.partition("@")
    return f"{name}@{revision[:12]}"


def outcome(build: pb.Build) -> list[str]:
    """Return what a build has come to or waits for, in sentences."""
    lines = [f"Warning: {warning}" for warning in build.warnings] + [build.waiting_for, build.error.detail]
    if build.review:
        lines.append(
            f"It waits for a person to review its {review_of(build)}: {build.undecided:,} of "
            f"{build.undecided + build.decided:,} images have no decision."
        )
    if build.doubted:
        lines.append(
            f"The checks doubt {how_many(build.doubted, 'image')} that a person accepted. Nothing of that "
            "has been dropped: accept it again to overrule them."
        )
    if build.state == pb.BUILD_STATE_FINISHED:
        lines.append(_published(build))
    if build.published:
        lines.append(_audit(build))
    if build.failed_items:
        lines.append(f"Images dropped because a call failed, which a retry takes up: {build.failed_items:,}.")
    if build.cost:
        lines.append(f"Cost: {build.cost:,.4f}.")
    return [line for line in lines if line]


def _published(build: pb.Build) -> str:
    if not build.published:
        return "There was nothing to publish."
    names = " and ".join(map(shortened, build.published))
    content = how_many(build.item_count, "item")
    if build.spec.HasField("refresh"):
        content = f"{how_many(build.rubric_count, 'new rubric')} on {content}"
    elif build.rubric_count:
        content += f" and {how_many(build.rubric_count, 'rubric')}"
    if build.model_labelled:
        content += ", model-labelled"
    line = f"Published {names}: {content}."
    if lost := sum(step.dropped for step in build.funnel):
        line += f" {_word_for_lost(build)}: {how_many(lost, 'image')}."
    return line


def _audit(build: pb.Build) -> str:
    if not build.control_scores:
        return "It has not been audited, which takes a judge."
    scored = [name for name in controls.TITLES if name in build.control_scores]
    scores = (f"{controls.TITLES[name]} {build.control_scores[name].value:.1%}" for name in scored)
    return f"Scores in the audit: {', '.join(scores)}."


def _word_for_lost(build: pb.Build) -> str:
    return "Unchanged" if build.spec.HasField("refresh") else "Dropped"


def funnel(build: pb.Build) -> Section:
    rows = [
        [STEP_NAMES.get(step.step, step.step), f"{step.reached:,}", f"{step.dropped:,}"]
        for step in build.funnel
        if step.reached
    ]
    return Section("Funnel", columns={"Step": False, "Images": True, _word_for_lost(build): True}, rows=rows)


def dropped(build: pb.Build, drafts: Iterable[pb.Draft]) -> list[Section]:
    """Return tables of the dropped images, the dropped rubrics, and the notes for a reviewer."""
    images = Section(
        f"{_word_for_lost(build)} images", columns=dict.fromkeys(("Image", "Step", "Reason"), False)
    )
    rubrics = Section("Dropped rubrics", columns=dict.fromkeys(("Image", "Id", "Rubric", "Reason"), False))
    notes = Section("Notes", columns=dict.fromkeys(("Image", "Note"), False))
    for draft in drafts:
        name = draft.item.id
        if draft.reason:
            images.rows.append([name, STEP_NAMES.get(draft.step, draft.step), draft.reason])
        rubrics.rows += [
            [name, each.rubric.id, each.rubric.text, each.reason] for each in draft.dropped_rubrics
        ]
        notes.rows += [[name, note] for note in (*draft.doubts, *draft.notes)]
    return [images, rubrics, notes]
