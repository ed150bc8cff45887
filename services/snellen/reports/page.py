"""A report as one HTML file that loads nothing from elsewhere, and stays small enough to share."""

import base64
import hashlib
import io
import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import orjson
from PIL import Image

from snellen.methods.metrics import prominent_metrics
from snellen.reports import sections, suites
from snellen.reports.calibration import report_sections
from snellen.reports.items import filters_of, view_of
from snellen.reports.page_maths import with_maths
from snellen.reports.page_templates import FOLDER, environment
from snellen.v1.calibration_pb2 import Calibration
from snellen.v1.report_pb2 import Report
from snellen.v1.results_pb2 import ItemResult
from snellen.v1.suites_pb2 import SuiteReport

PicturesOf = Callable[[str], Sequence[bytes]]
_FILE_BYTES = 19_000_000  # the pictures get what the text leaves of this; text is never cut
_LEAST_PICTURE_BYTES = 2_000_000
_BYTES_PER_PIXEL = 0.15  # of a photograph's thumbnail, in base64
_SMALLEST_SIDE = 240
_LARGEST_SIDE = 1_200
_LEAST_OF_SIDE = 0.75
_ALL_IMAGES_UP_TO = 1_200
_IMAGES_OF_A_LARGER_JOB = 500
_DRAWN_MATHS_UP_TO = 2_000  # answers. MathML is ten times as long as LaTeX, and slow to make.


def summary_of(report: Report, calibrations: Sequence[Calibration] = ()) -> dict[str, Any]:
    """Return what summary.html shows."""
    tiles = [(metric, report.scores[metric.name]) for metric in prominent_metrics(report)]
    shares = [(metric, score) for metric, score in tiles if metric.form.endswith("%")]  # which a bar can show
    headline = next((metric for metric, _ in shares if metric.name == report.headline), None)
    domains = sections.slices_of(report).get("domain", [])
    return {
        "report": report,
        "title": sections.title_of(report),
        "cautions": sections.cautions(report),
        "sections": report_sections(report, calibrations),
        "verdict": sections.verdict_of(report.gate) if report.HasField("gate") else "",
        "tiles": tiles,
        "shares": shares,
        "headline": headline,
        "domains": [
            (d.value, d.metrics[headline.name]) for d in domains if headline and headline.name in d.metrics
        ],
        "filters": filters_of(report),
    }


def render(
    report: Report,
    results: Iterable[ItemResult],
    pictures_of: PicturesOf,
    calibrations: Sequence[Calibration] = (),
    file_bytes: int = _FILE_BYTES,
) -> str:
    """Return the page. `pictures_of` takes an image's hash, and gives what the model was shown."""
    data = _pack(report, results, pictures_of, file_bytes)
    return _fill("page.html", **summary_of(report, calibrations), data=data, list_of=_address)


def render_suite(
    suite: SuiteReport,
    results_in: Callable[[Report], Iterable[ItemResult]],
    pictures_in: Callable[[Report], PicturesOf],
) -> str:
    """Return one page with a suite's verdict, and each benchmark's own page in a frame."""
    pages = []
    file_bytes = _FILE_BYTES // (len(suite.reports) or 1)
    for name, report in suites.reports_in_order(suite):
        page = render(report, results_in(report), pictures_in(report), file_bytes=file_bytes)
        # Without a base of its own, a link within the frame would load the whole file into it.
        framed = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        pages.append((name, suites.outcome_of(report), framed))
    overview = suites.overview(suite)
    return _fill(
        "suite.html",
        suite=suite,
        title=suites.suite_title(suite),
        verdict=suites.suite_verdict(suite),
        lines=overview.lines,
        overview=replace(overview, title="Benchmarks", lines=[]),
        cautions=suites.suite_cautions(suite),
        troubles=[section for section in suites.trouble_sections(suite) if not section.rows],
        pages=pages,
    )


def _fill(template: str, **values: Any) -> str:
    script = (FOLDER / "page.js").read_text(encoding="utf-8")
    script_hash = "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment().get_template(template).render(**values, script=script, script_hash=script_hash)


def _address(**conditions: str) -> str:
    """Return a link that page.js takes as a filter of the items."""
    return "#" + urlencode(conditions)


def _pack(
    report: Report, results: Iterable[ItemResult], pictures_of: PicturesOf, file_bytes: int
) -> dict[str, Any]:
    """Return what page.html shows of the items. The results are read once, and kept only compressed."""
    compressor = zlib.compressobj(level=4)
    pieces = [compressor.compress(b"[")]
    worst_scores: dict[str, float] = {}  # by image
    domains = set()
    cards: Any = environment().get_template("page_items.html").module
    as_html = with_maths if report.answers.total <= _DRAWN_MATHS_UP_TO else str
    for number, result in enumerate(results):
        view = view_of(result)
        item_id = result.answer.item_id
        name = sections.answer_name(item_id, result.answer.sample, report)
        heading = cards.link_to(_address(item=item_id), name)
        entry = {
            "id": item_id,
            "domain": result.domain,
            "metadata": dict(result.metadata),
            "kinds": view.filters,
            "score": view.score,
            "text": f"{item_id}\n{view.text}",
            "card": str(cards.result_card(result, view, heading, as_html=as_html)),
        }
        domains.add(result.domain)
        pieces.append(compressor.compress((b"," if number else b"") + orjson.dumps(entry)))
        for image in result.images:
            score = math.inf if view.score is None else view.score
            worst_scores[image] = min(score, worst_scores.get(image, score))
    items = base64.b64encode(b"".join([*pieces, compressor.compress(b"]"), compressor.flush()])).decode()

    worst_first = sorted(worst_scores, key=worst_scores.__getitem__)
    if len(worst_first) > _ALL_IMAGES_UP_TO:
        del worst_first[_IMAGES_OF_A_LARGER_JOB:]
    budget = max(file_bytes - len(items), min(_LEAST_PICTURE_BYTES, file_bytes))
    return {
        "packed_items": items,
        "images": _thumbnails(worst_first, pictures_of, budget),
        "image_count": len(worst_scores),
        "domains": sorted(domains),
    }


def _thumbnails(images: list[str], pictures_of: PicturesOf, budget: int) -> dict[str, list[str]]:
    """Return thumbnails as large as the budget of bytes allows, for as many images as it lasts."""
    thumbnails = {}
    for done, image in enumerate(images):
        side = int(math.sqrt(budget / _BYTES_PER_PIXEL / (len(images) - done)))
        side = min(max(side, _SMALLEST_SIDE), _LARGEST_SIDE)
        thumbnails[image] = [_thumbnail(picture, side) for picture in pictures_of(image)]
        budget -= sum(map(len, thumbnails[image]))
        if budget <= 0:
            break
    return thumbnails


def _thumbnail(picture: bytes, side: int) -> str:
    with Image.open(io.BytesIO(picture)) as image:
        # Scaling costs more than all the rest. A JPEG can be decoded at a half, a quarter or an eighth of
        # its size instead, which will do if that is not much too small.
        least = _LEAST_OF_SIDE * side / max(image.size)
        image.draft("RGB", (math.ceil(least * image.width), math.ceil(least * image.height)))
        image.thumbnail((side, side), Image.Resampling.HAMMING, reducing_gap=1)
        out = io.BytesIO()
        image.convert("RGB").save(out, "WEBP", quality=70, method=0)
    return "data:image/webp;base64," + base64.b64encode(out.getvalue()).decode()
