"""A small made-up benchmark whose true scores are known. It imports nothing from snellen.

Each rubric of item 7 names a thing, such as `thing-7-2`. A positive rubric is met by an answer that says
`shows-7-2.`, and a negative one by an answer that does not. The item's number is painted into its picture,
so a model can answer only if the picture arrives.
"""

import hashlib
import io
import json
import random
import re
from pathlib import Path
from statistics import fmean

from PIL import Image

DOMAINS = ("Natural Scene", "Document/OCR", "Digital UI/UX", "Structured Data")
PROSE = "The rest of the scene is evenly lit and in focus."
_BITS = 24
_MARK = b"snellen-item:"


def luck(*key):
    """A number from 0 to 1 that depends on the key alone."""
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:6]) / 2**48


def item_id(item):
    return f"item-{item}"


def domain(item):
    return DOMAINS[item % len(DOMAINS)]


def shape(item):
    """How many Must-Right and Easy-Wrong rubrics the item has."""
    return 2 + item % 3, 3 + item % 5


def is_negative(item, thing):
    return (item + thing) % 4 == 3


def met(model, item, sample=1, strict=False):
    """Whether the model's answer meets each rubric, Must-Right ones first.

    `model-80` meets 80% of Easy-Wrong rubrics and 95% of Must-Right ones; a higher number meets all that
    a lower one does. `model-80-b` (any suffix) is as good, with a quarter of its luck drawn anew.
    With `noisy` in the suffix, that quarter also changes with each `sample`. A strict judge fails the
    first rubric of every third item.
    """
    skill, variant = re.search(r"model-(\d+)(?:-([\w-]+))?", model).groups("")
    variant = (variant, sample if "noisy" in variant else 0) if variant else None
    must, easy = shape(item)
    results = []
    for thing in range(must + easy):
        own = variant if variant and luck("own", variant, item, thing) < 0.25 else None
        risk = (1 - int(skill) / 100) * (0.25 if thing < must else 1)
        results.append(luck(own, item, thing) >= risk)
    if strict and item % 3 == 0:
        results[0] = False
    return results


def answer(model, item, sample=1):
    results = met(model, item, sample)
    said = [f"It shows-{item}-{k}." for k, ok in enumerate(results) if ok != is_negative(item, k)]
    return " ".join([*said, PROSE, f"(merit {sum(results)})"])


def label(merit_a, merit_b):
    lead = merit_a - merit_b
    if lead == 0:
        return "A=B"
    sign = ">>" if abs(lead) >= 3 else ">"
    return f"A{sign}B" if lead > 0 else f"B{sign}A"


def _numbers(items):
    return range(items) if isinstance(items, int) else items


def true_scores(model, items, judge="judge", sample=1):
    """The six rubric metrics. `items` is a count or the items' numbers."""
    musts, easies = [], []
    for item in _numbers(items):
        results, must = met(model, item, sample, "strict" in judge), shape(item)[0]
        musts.append(results[:must])
        easies.append(results[must:])
    all_must = [ok for row in musts for ok in row]
    all_easy = [ok for row in easies for ok in row]
    return {
        "gated_score": fmean(fmean(e) if all(m) else 0 for m, e in zip(musts, easies, strict=True)),
        "gate_pass_rate": fmean(map(all, musts)),
        "must_right_accuracy": fmean(all_must),
        "easy_wrong_accuracy": fmean(all_easy),
        "easy_wrong_mean": fmean(map(fmean, easies)),
        "atomic_accuracy": fmean(all_must + all_easy),
    }


def true_pairwise_score(model, baseline, items):
    """The share of games won, with a wide margin as three games and a tie as half a win."""
    won = played = 0
    for item in _numbers(items):
        lead = sum(met(model, item)) - sum(met(baseline, item))
        games = 3 if abs(lead) >= 3 else 1
        played += games
        won += 0.5 if lead == 0 else games * (lead > 0)
    return won / played


def picture(item, size=0):
    """A JPEG whose stripes spell the item's number, padded to `size` bytes if it is smaller."""
    stripes = [255, 0, *(255 * (item >> bit & 1) for bit in range(_BITS - 2))]
    image = Image.frombytes("L", (_BITS, 1), bytes(stripes))
    image = image.resize((_BITS * 8, 32), Image.Resampling.NEAREST).convert("RGB")
    out = io.BytesIO()
    image.save(out, "JPEG", comment=_MARK + b"%d;" % item)
    data = out.getvalue()
    return data + random.Random(item).randbytes(max(0, size - len(data)))


def item_in_header(start):
    """The item's number from a picture's first bytes, which is cheap. Scaling a picture loses it."""
    found = re.search(_MARK + rb"(\d+);", start)
    return int(found[1]) if found else None


def item_in_pixels(data):
    """The item's number from its stripes, or None for any other picture."""
    grey = Image.open(io.BytesIO(data)).convert("L")
    places = [(int((stripe + 0.5) * grey.width / _BITS), grey.height // 2) for stripe in range(_BITS)]
    levels = [grey.getpixel(place) for place in places]
    if levels[0] < 192 or levels[1] > 64 or any(80 < level < 176 for level in levels):
        return None
    return sum((level > 127) << bit for bit, level in enumerate(levels[2:]))


def row(item):
    must, easy = shape(item)
    texts = [
        f"The response must {'NOT claim' if is_negative(item, k) else 'mention'} thing-{item}-{k}."
        for k in range(must + easy)
    ]
    return {
        "id": item_id(item),
        "image": f"pictures/{item}.jpg",
        "domain": domain(item),
        "must_right": texts[:must],
        "easy_wrong": texts[must:],
    }


def write_benchmark(folder, count, picture_bytes=0):
    """Writes items 0 to count - 1 as native JSONL, and returns that file's path."""
    folder = Path(folder)
    (folder / "pictures").mkdir(parents=True, exist_ok=True)
    path = folder / "world.jsonl"
    with path.open("w") as out:
        for item in range(count):
            (folder / "pictures" / f"{item}.jpg").write_bytes(picture(item, picture_bytes))
            print(json.dumps(row(item)), file=out)
    return path


def assert_true_scores(report, model, items, judge="judge"):
    """`report` is as JSON."""
    for name, value in true_scores(model, items, judge).items():
        assert abs(report["rubric"][name]["value"] - value) < 1e-9, name
