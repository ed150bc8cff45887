"""`Client.calibrations`: random draws of a job's answers, and the scores that labels on them give."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from snellen.client._base import AnyPath, Calls
from snellen.v1 import calibration_pb2 as pb


class Calibrations(Calls):
    def draw(
        self,
        job: str,
        answers: int,
        *,
        seed: int = 0,
        pairs: bool = False,
        against: str = "",
        gate: bool = False,
        method: str = "",
    ) -> pb.Draw:
        """Draw so many of a job's answers at random. The same arguments give the same draw."""
        request = pb.CreateDrawRequest(
            job=job, answers=answers, seed=seed, pairs=pairs, against=against, gate=gate, method=method
        )
        return self._call(self._channel.calibration.CreateDraw, request)

    def answers(self, draw: str) -> Iterator[pb.DrawnAnswer]:
        """Yield what people are to label, without the judge's verdicts."""
        request = pb.ListDrawnAnswersRequest(draw=draw)
        for page in self._pages(self._channel.calibration.ListDrawnAnswers, request):
            yield from page.answers

    def write_sheet(self, draw: pb.Draw, path: AnyPath) -> None:
        from snellen.formats.sheets.labels import rows_to_label, write_labels

        rows = [row for answer in self.answers(draw.id) for row in rows_to_label(answer, draw.id)]
        write_labels(Path(path), rows)

    def progress(self, draw: str) -> pb.DrawProgress:
        """Return how far people have come on the labelling page, and what their labels give so far."""
        return self._call(self._channel.calibration.GetDrawProgress, pb.GetDrawProgressRequest(draw=draw))

    def create(
        self,
        job: str,
        *sheets: AnyPath,
        labels: Iterable[pb.Label] = (),
        draw: str = "",
        tolerance: float | None = None,
        metric: str = "",
    ) -> pb.Calibration:
        """Calibrate a job from filled-in sheets or `labels`, or else from the page's labels on `draw`."""
        from snellen.formats.sheets.labels import read_drawn_labels

        request = pb.CreateCalibrationRequest(
            job=job, labels=labels, draw=draw, tolerance=tolerance, metric=metric
        )
        for sheet in sheets:
            request.labels.extend(read_drawn_labels(Path(sheet)))
        return self._call(self._channel.calibration.CreateCalibration, request)

    def list(self, job: str) -> Iterator[pb.Calibration]:
        """Yield a job's calibrations, newest first."""
        request = pb.ListCalibrationsRequest(job=job)
        for page in self._pages(self._channel.calibration.ListCalibrations, request):
            yield from page.calibrations
