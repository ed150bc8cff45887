"""`Client.builds`: making benchmarks from images."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from snellen.client import _uploads
from snellen.client._base import AnyPath, Calls, new_request_id
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.formats.benchmarks import folders
from snellen.formats.problems import Problems
from snellen.formats.sheets import review_sheets
from snellen.v1 import builds_pb2 as pb


class Builds(Calls):
    def stage(
        self,
        folder: AnyPath,
        *,
        instruction: str = "",
        captions: AnyPath | None = None,
        fields: AnyPath | None = None,
        templates: Mapping[str, str] | None = None,
        easy_wrong: Collection[str] = (),
    ) -> pb.StagedImages:
        """Upload a folder for `BuildSpec.images`. `templates` and `easy_wrong` name columns of `fields`."""
        if (templates or easy_wrong) and not fields:
            raise InvalidArgument("Templates need a table of known values: `fields`.")
        found = folders.Folder(Path(folder), [Path(each) for each in (captions, fields) if each])
        trusted = folders.read_captions(Path(captions), found) if captions else {}
        known = folders.read_fields(Path(fields), found, templates or {}, easy_wrong) if fields else {}
        import_id = _uploads.begin_import(self._channel, "staged")
        rows = _uploads.put_images(self._channel, found.rows(instruction, trusted, known), found.skip)
        count = _uploads.add_items(self._channel, import_id, rows, Problems())
        if not count:
            raise InvalidArgument(f"No image can be read. {found.unread[-1].name}: {found.unread[-1].reason}")
        return pb.StagedImages(import_id=import_id, item_count=count, unread=found.unread)

    def create(self, spec: pb.BuildSpec, *, request_id: str = "") -> pb.Build:
        """Create a build and return at once. The same `request_id`, spec and images return the same one."""
        request = pb.CreateBuildRequest(spec=spec, request_id=request_id or new_request_id())
        return self._call(self._channel.builds.CreateBuild, request)

    def get(self, build: str) -> pb.Build:
        return self._call(self._channel.builds.GetBuild, pb.GetBuildRequest(build=build))

    def list(self) -> Iterator[pb.Build]:
        """Yield the builds, newest first."""
        for page in self._pages(self._channel.builds.ListBuilds, pb.ListBuildsRequest()):
            yield from page.builds

    def wait(self, build: str, *, on_progress: Callable[[pb.Build], None] | None = None) -> pb.Build:
        """Return the build once it has paused or ended, in any way. An interrupted one is resumed."""
        seen: pb.Build
        for seen in self._watch(self._channel.builds.WatchBuild, pb.WatchBuildRequest(build=build)):
            if on_progress:
                on_progress(seen)
            if seen.state != pb.BUILD_STATE_RUNNING:
                break
        return seen

    def cancel(self, build: str) -> pb.Build:
        return self._call(self._channel.builds.CancelBuild, pb.CancelBuildRequest(build=build))

    def retry(self, build: str, *, max_cost: float | None = None) -> pb.Build:
        request = pb.RetryBuildRequest(build=build, max_cost=max_cost)
        return self._call(self._channel.builds.RetryBuild, request)

    def delete(self, build: str) -> None:
        self._call(self._channel.builds.DeleteBuild, pb.DeleteBuildRequest(build=build))

    def drafts(self, build: str, *, in_review: bool = False) -> Iterator[pb.Draft]:
        request = pb.ListDraftsRequest(build=build, in_review=in_review)
        for page in self._pages(self._channel.builds.ListDrafts, request):
            yield from page.drafts

    def review(self, build: str, kind: pb.ReviewKind.ValueType, reviews: Iterable[pb.Review]) -> pb.Build:
        """Store decisions. They take effect with `end_review`."""
        request = pb.ReviewDraftsRequest(build=build, review=kind, reviews=reviews)
        return self._call(self._channel.builds.ReviewDrafts, request)

    def end_review(
        self,
        build: str,
        kind: pb.ReviewKind.ValueType,
        *,
        undecided: pb.Undecided.ValueType = pb.UNDECIDED_UNSPECIFIED,
    ) -> pb.Build:
        request = pb.ContinueBuildRequest(build=build, review=kind, undecided=undecided)
        return self._call(self._channel.builds.ContinueBuild, request)

    def _in_review(self, build: str) -> tuple[pb.ReviewKind.ValueType, Sequence[pb.Draft]]:
        if not (kind := self.get(build).review):
            raise FailedPrecondition(f"{build} is not waiting for a review.", "NOT_IN_REVIEW")
        return kind, [*self.drafts(build, in_review=True)]

    def export_sheet(self, build: str, path: AnyPath) -> None:
        """Write what the build waits for as CSV, with the decisions so far."""
        review_sheets.write_review_sheet(Path(path), *self._in_review(build))

    def import_sheet(self, build: str, path: AnyPath, *, reviewer: str = "") -> pb.Build:
        """Store a sheet's decisions, all or none."""
        kind, drafts = self._in_review(build)
        reviews = review_sheets.read_review_sheet(Path(path), kind, drafts)
        for review in reviews:
            review.reviewer = reviewer
        return self.review(build, kind, reviews)

    def diff(self, after: str, *, before: str = "") -> pb.DiffRevisionsResponse:
        """Return every change between two revisions, by default since the revision before `after`."""
        request = pb.DiffRevisionsRequest(before=before, after=after)
        whole = pb.DiffRevisionsResponse()
        for page in self._pages(self._channel.builds.DiffRevisions, request):
            whole.MergeFrom(page)
            request.before = page.before
            request.after = page.after
        whole.ClearField("next_page_token")
        return whole
