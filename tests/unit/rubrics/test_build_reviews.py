"""BuildService's reviews and lists, on a real database with scripted models."""

import csv
import hashlib
import json

import pytest

from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.formats.sheets import review_sheets
from snellen.platform.principal import DEFAULT_TENANT, INTERNAL, Principal
from snellen.rubrics import servicer as rubrics_servicer
from snellen.v1 import builds_pb2 as pb
from snellen.v1 import rubrics_pb2
from snellen.v1.rubrics_pb2 import RUBRIC_KIND_EASY_WRONG, RUBRIC_KIND_MUST_RIGHT, Rubric
from tests.support import gallery, world
from tests.support.database import methods_of
from tests.support.simulator import completion, error

ANN = Principal(DEFAULT_TENANT, INTERNAL, key_id="key-1", key_name="Ann")
BEN = Principal(DEFAULT_TENANT, INTERNAL, key_id="key-2", key_name="Ben")
ACCEPT, REJECT = pb.DECISION_ACCEPT, pb.DECISION_REJECT


class Build:
    """A build of the images 0, 6 and 8, which begins paused for its captions."""

    def __init__(self, node, sim):
        self._peers, self._sim, self.service = node.peers, sim, methods_of(rubrics_servicer, node)
        self.models = gallery.Gallery(sim)

    async def _ask(self, method, request):
        return await self._peers.ask(getattr(self._peers.rubrics, method), request, DEFAULT_TENANT)

    async def start(self):
        pictures = {f"{number}.jpg": world.picture(number) for number in (0, 6, 8)}
        staged = await self._ask("CreateImport", rubrics_pb2.CreateImportRequest(benchmark="staged"))
        await self._ask("PutImages", rubrics_pb2.PutImagesRequest(images=pictures.values()))
        items = [
            {"id": name, "images": [hashlib.sha256(data).hexdigest()]} for name, data in pictures.items()
        ]
        await self._ask("AddItems", rubrics_pb2.AddItemsRequest(import_id=staged.id, items=items))
        spec = pb.BuildSpec(
            benchmark="built",
            images={"import_id": staged.id, "item_count": 3},
            jury=[{"url": self._sim.url, "name": name} for name in gallery.JURY[:2]],
            writer={"url": self._sim.url, "name": "writer"},
            pool=[{"url": self._sim.url, "name": "pool-a"}],
        )
        await self._wait(await self.service.CreateBuild(pb.CreateBuildRequest(spec=spec), ANN))

    async def _wait(self, build):
        while build.state == pb.BUILD_STATE_RUNNING:
            build = await self.service.WatchBuild(pb.WatchBuildRequest(build=build.id, etag=build.etag), ANN)
        self.now = build
        return build

    async def list(self, **fields):
        return await self.service.ListDrafts(pb.ListDraftsRequest(build=self.now.id, **fields), ANN)

    async def draft(self, name="0.jpg"):
        return (await self.list(filter={"item_id": name})).drafts[0]

    async def open(self, who, **fields):
        return await self.service.OpenDraft(pb.OpenDraftRequest(build=self.now.id, **fields), who)

    async def store(self, who, reviews):
        request = pb.ReviewDraftsRequest(build=self.now.id, review=self.now.review, reviews=reviews)
        await self.service.ReviewDrafts(request, who)

    async def decide(self, who, decision, name="0.jpg", **fields):
        await self.store(who, [pb.Review(item_id=name, decision=decision, **fields)])

    async def go_on(self, undecided=pb.UNDECIDED_KEEP):
        request = pb.ContinueBuildRequest(build=self.now.id, review=self.now.review, undecided=undecided)
        return await self._wait(await self.service.ContinueBuild(request, ANN))

    async def published(self):
        listed = await self._ask("ListItems", rubrics_pb2.ListItemsRequest(benchmark="built"))
        return {item.id: {rubric.id: rubric for rubric in item.rubrics} for item in listed.items}


@pytest.fixture
async def build(services, sim):
    made = Build(services, sim)
    await made.start()
    return made


async def test_reviewers_are_given_different_images(build):
    assert [(await build.open(who)).draft.item.id for who in (ANN, BEN, ANN)] == ["0.jpg", "6.jpg", "0.jpg"]
    await build.decide(ANN, ACCEPT)
    assert (await build.open(ANN, start=1)).draft.item.id == "8.jpg"
    await build.decide(ANN, ACCEPT, "8.jpg")
    assert not (await build.open(ANN, start=3)).HasField("draft")
    assert (await build.open(ANN, start=1, exact=True)).also_open_by == ["Ben"]


async def test_a_decision_is_replaced_only_by_one_who_has_seen_it(build):
    await build.decide(ANN, ACCEPT, caption="Ann's caption.", seen_version=0, session="form-1")
    for who, fields in [
        (BEN, {"seen_version": 0}),
        (BEN, {}),
        (ANN, {"seen_version": 0, "session": "tab-2"}),
    ]:
        with pytest.raises(FailedPrecondition, match=r"0\.jpg was accepted by Ann"):
            await build.decide(who, ACCEPT, **fields)
    await build.decide(BEN, ACCEPT, caption="Ann's caption.", seen_version=0)  # the same is no conflict
    await build.decide(ANN, ACCEPT, caption="Ann's second.", seen_version=0, session="form-1")
    await build.decide(BEN, REJECT, seen_version=(await build.draft()).review_version)
    review = (await build.draft()).review
    assert (review.decision, review.reviewer, review.caption) == (REJECT, "Ben", "Ann's second.")


async def test_an_older_sheet_leaves_newer_decisions_alone(build, tmp_path):
    path = tmp_path / "sheet.csv"
    review_sheets.write_review_sheet(path, build.now.review, (await build.list()).drafts)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))

    async def import_with(*decisions, path=path):
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(row | {"decision": word} for row, word in zip(rows, decisions, strict=True))
        drafts = (await build.list()).drafts
        await build.store(ANN, review_sheets.read_review_sheet(path, build.now.review, drafts))

    await build.decide(ANN, ACCEPT, caption="Edited on the page.")
    with pytest.raises(FailedPrecondition, match=r"Nothing was stored.* 0\.jpg was accepted by Ann"):
        await import_with("accept", "accept", "accept")
    await import_with("", "accept", "")
    await import_with("", "reject", "accept")
    with pytest.raises(FailedPrecondition, match=r"6\.jpg was rejected by Ann"):
        await import_with("", "accept", "", path=tmp_path / "a copy.csv")
    reviews = [draft.review for draft in (await build.list()).drafts]
    assert [review.decision for review in reviews] == [ACCEPT, REJECT, ACCEPT]
    assert reviews[0].caption == "Edited on the page."


@pytest.mark.parametrize("overrule", ["accept again", pb.UNDECIDED_KEEP])
async def test_the_judge_drops_nothing_that_a_person_accepted(build, overrule):
    await build.go_on()
    rubrics = list((await build.draft()).item.rubrics)
    rubrics[0].kind = RUBRIC_KIND_EASY_WRONG  # which no answer fails
    added = Rubric(kind=RUBRIC_KIND_MUST_RIGHT, text="The response must mention thing-0-12.")
    await build.decide(ANN, ACCEPT, rubrics=[*rubrics, added])
    await build.decide(ANN, ACCEPT, "6.jpg", rubrics=(await build.draft("6.jpg")).item.rubrics[3:])
    paused = await build.go_on()
    assert (paused.state, paused.undecided, paused.doubted) == (pb.BUILD_STATE_PAUSED, 2, 2)
    assert [doubt.rpartition(": ")[2] for doubt in (await build.draft()).doubts] == [
        "No answer of the pool fails it.",
        "The golden caption does not meet it.",
    ]
    assert (await build.draft("6.jpg")).doubts == ["It has no Must-Right rubric left."]
    with pytest.raises(FailedPrecondition, match="sent back by the judge"):
        await build.decide(BEN, REJECT, seen_version=0)

    calls = build.models.count()
    if overrule == "accept again":
        for name in ("0.jpg", "6.jpg"):
            await build.decide(ANN, ACCEPT, name)
        overrule = pb.UNDECIDED_UNSPECIFIED
    assert (await build.go_on(overrule)).state == pb.BUILD_STATE_FINISHED
    items = await build.published()
    assert (items["0.jpg"]["M4"].text, items["0.jpg"]["M1"].kind) == (added.text, RUBRIC_KIND_EASY_WRONG)
    assert list(items["6.jpg"]) == ["E1", "E2"]
    assert build.models.count() == calls + 4 * len(items)  # only the audit's four controls are judged


async def test_doubted_images_are_dropped_when_asked_and_an_overruled_rubric_names_no_model(build):
    await build.go_on()
    rubrics = list((await build.draft()).item.rubrics)
    for rubric in rubrics:
        rubric.kind = RUBRIC_KIND_EASY_WRONG
    await build.decide(ANN, ACCEPT, rubrics=rubrics)
    *others, mined = (await build.draft("6.jpg")).item.rubrics
    assert mined.origin.answer_model == "pool-a"
    mined.text = "The response must NOT mention thing-6-99."  # which every answer meets
    await build.decide(ANN, ACCEPT, "6.jpg", rubrics=[*others, mined])
    await build.go_on()
    assert "It has no Must-Right rubric left." in (await build.draft()).doubts
    await build.decide(ANN, ACCEPT, "6.jpg")
    await build.go_on(pb.UNDECIDED_DROP)
    items = await build.published()
    assert (list(items), items["6.jpg"][mined.id].origin.answer_model) == (["6.jpg", "8.jpg"], "")


async def test_a_sheet_leaves_each_decision_with_whoever_made_it(build, tmp_path):
    await build.decide(BEN, ACCEPT, caption="Ben's caption.")
    await build.decide(BEN, REJECT, "6.jpg")
    drafts = (await build.list()).drafts
    review_sheets.write_review_sheet(tmp_path / "sheet.csv", build.now.review, drafts)
    await build.store(ANN, review_sheets.read_review_sheet(tmp_path / "sheet.csv", build.now.review, drafts))
    assert [draft.review.reviewer for draft in (await build.list()).drafts] == ["Ben", "Ben", ""]


async def test_an_edit_that_the_judge_cannot_check_goes_back_to_the_person(build):
    await build.go_on()
    await build.decide(ANN, ACCEPT, rubrics=[Rubric(id="M1", text="The response must state thing-0-0.")])
    build.models.hook = lambda step, _: error(400) if step == "check" else None
    assert (await build.go_on()).doubted == 1
    assert "The edits are unchecked" in (await build.draft()).doubts[0]


async def test_an_accepted_caption_whose_rubrics_all_fail_the_check_is_shown_to_a_person(build):
    def unmet_rubrics(step, exchange):
        if step == "must_right":
            return completion(json.dumps({"rubrics": [gallery.rubric(exchange.item, 12)]}))
        return completion('{"errors": []}') if step == "errors" else None

    build.models.hook = unmet_rubrics
    for name in ("0.jpg", "6.jpg"):
        await build.decide(ANN, ACCEPT, name)
    assert (await build.go_on()).undecided == 2
    with pytest.raises(InvalidArgument, match="no rubric to accept"):
        await build.decide(ANN, ACCEPT)
    own = Rubric(kind=RUBRIC_KIND_MUST_RIGHT, text="The response must mention thing-0-1.")
    await build.decide(ANN, ACCEPT, rubrics=[own])
    with pytest.raises(FailedPrecondition, match=r"6\.jpg cannot be kept"):
        await build.go_on(pb.UNDECIDED_KEEP)
    await build.go_on(pb.UNDECIDED_DROP)
    assert list(await build.published()) == ["0.jpg"]


async def test_drafts_are_searched_filtered_and_counted(build):
    await build.decide(ANN, REJECT, "6.jpg")
    await build.go_on()

    async def found(**conditions):
        return [draft.item.id for draft in (await build.list(filter=conditions)).drafts]

    assert await found(kind="dropped") == await found(search="REJECTED ann") == ["6.jpg"]
    assert await found(kind="in_review", search="thing-8-3") == ["8.jpg"]
    assert await found(domain="Other") == []
    first = await build.list(filter={}, skip=1, page_size=1)
    assert (first.counts.matching, first.counts.domains) == (3, ["Natural Scene"])
    last = await build.list(filter={}, page_token=first.next_page_token)
    assert [draft.item.id for draft in (*first.drafts, *last.drafts)] == ["6.jpg", "8.jpg"]
    with pytest.raises(InvalidArgument, match="is one of in_review"):
        await found(kind="other")
