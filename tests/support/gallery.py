"""Scripted jurors, writers and a judge whose knowledge of each image is known.

Image 7 holds the things `thing-7-0` to `thing-7-8`, of which the first three are essential. A text that says
`shows-7-2.` mentions one, and there is no `thing-7-9`. What is planted goes by the image's number:

    1  is sparse
    2  the fullest caption invents thing 9, and only juror-c notices
    3  each juror prefers its own caption
    4  the writer adds a rubric that the caption does not meet, one that nobody fails, a reworded duplicate
       and a remark on style
"""

import json
import re
from collections import Counter

from snellen.client import Model
from tests.support import world

SPARSE, INVENTED, SPLIT, SLOPPY = 1, 2, 3, 4
JURY = ("juror-a", "juror-b", "juror-c")
THINGS = set(range(9))
# What each model of the pool, or under test, gets wrong: things that it misses, and 9 for the one it invents.
MISTAKES = {
    "pool-a": {3, 4},
    "pool-b": {4, 9},
    "pool-c": {5},
    "strong": {3},
    "middling": {3, 9},
    "weak": {3, 4, 5},
    "newer": {4, 7},
}
_STEPS = {
    "Rate this image": "rating",
    "Review these captions": "review",
    "Write the Must-Right": "must_right",
    "Find what a model's": "errors",
    "Find the duplicates": "duplicates",
    "A model was shown": "check",
}


def write_folder(folder, items):
    for item in items:
        path = folder / ("scans" if item % 2 else "") / f"{item}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(world.picture(item))
    return folder


def name_of(item):
    return f"{'scans/' * (item % 2)}{item}.jpg"


def saying(item, things):
    return " ".join(f"It shows-{item}-{thing}." for thing in sorted(things))


def said(text):
    return {int(thing) for thing in re.findall(r"shows-\d+-(\d+)\.", text)}


def rubric(item, thing, verb="mention"):
    duty, polarity = ("NOT claim", "negative") if thing == 9 else (verb, "positive")
    return {"text": f"The response must {duty} thing-{item}-{thing}.", "polarity": polarity}


def _tagged(text):
    return dict(re.findall(r"<([\w-]+)-[0-9a-f]{12}>\n(.*?)\n</", text, re.DOTALL))


def _caption(juror, item):
    flaws = {"juror-a": {9}, "juror-b": {7}, "juror-c": {8}}[juror] if item == INVENTED else set()
    return saying(item, THINGS ^ flaws) + "." * JURY.index(juror)


def _review(juror, item, text):
    sharp = item != INVENTED or juror == "juror-c"
    captions = {tag[-1]: caption for tag, caption in _tagged(text).items() if tag.startswith("caption")}
    own = ".." * (1 + JURY.index(juror))
    entries = []
    for letter, caption in captions.items():
        errors = ["There is no thing 9."] * (sharp and 9 in said(caption))
        if item == SPLIT:
            dots = len(caption) - len(caption.rstrip("."))
            rank = 1 if dots in (1 + JURY.index(juror), 10 + len(own)) else 2
        else:
            rank = 1 + 3 * len(errors) + len(THINGS - said(caption))
        entries.append({"caption": letter, "errors": errors, "rank": rank})
    believed = set().union(*map(said, captions.values())) - ({9} if sharp else set())
    return {"captions": entries, "improved": saying(item, believed) + ("." * 9 + own) * (item == SPLIT)}


def _errors(item, text):
    texts = _tagged(text)
    wrong = sorted(said(texts["reference"]) ^ said(texts["response"]))
    errors = [{"kind": "perception", "rubric": rubric(item, thing)} for thing in wrong]
    if item == SLOPPY and wrong == [5]:
        extra = [rubric(item, 12), rubric(item, 8), rubric(item, 5, "state")]
        errors += [{"kind": "perception", "rubric": each} for each in extra]
        errors.append({"kind": "style", "rubric": rubric(item, 6)})
    return {"errors": errors}


def _duplicates(text):
    groups = {}
    for label, thing in re.findall(r"^([ME]\d+): .*thing-\d+-(\d+)", text, re.MULTILINE):
        groups.setdefault(thing, []).append(label)
    return {"groups": [group for group in groups.values() if len(group) > 1]}


class Gallery:
    """`calls` counts the requests by model, step, image and text. `hook` is like a script, with the step."""

    def __init__(self, sim):
        self.calls, self.hook = Counter(), lambda step, exchange: None
        for model in (*JURY, "writer", *MISTAKES):
            sim.script(model, self._play)

    def count(self, step=None, item=None):
        return sum(
            n for key, n in list(self.calls.items()) if step in (None, key[1]) and item in (None, key[2])
        )

    def prompts(self, step, item):
        return [key[3] for key in list(self.calls) if key[1:3] == (step, item)]

    def _play(self, exchange):
        if exchange.item is None:
            return None
        model, item, content = exchange.model, exchange.item, exchange.body["messages"][-1]["content"]
        text = content if isinstance(content, str) else content[-1]["text"]
        step = next((step for start, step in _STEPS.items() if text.startswith(start)), "answer")
        self.calls[model, step, item, text] += 1
        if (response := self.hook(step, exchange)) is not None:
            return response
        if step == "answer":
            exchange.content = (
                _caption(model, item) if model in JURY else saying(item, THINGS ^ MISTAKES[model])
            )
        elif step != "check":
            rating = 1 if item == SPARSE else 7
            forms = {
                "rating": lambda: {
                    "domain": "Natural Scene",
                    "complexity": rating,
                    "informativeness": rating,
                },
                "review": lambda: _review(model, item, text),
                "must_right": lambda: {"rubrics": [rubric(item, thing) for thing in range(3)]},
                "errors": lambda: _errors(item, text),
                "duplicates": lambda: _duplicates(text),
            }
            exchange.content = json.dumps(forms[step]())
        return None


def add_endpoints(client, sim, **fields):
    gallery = Gallery(sim)
    for name in (*JURY, "writer", *MISTAKES):
        client.put_endpoint(name, Model(url=sim.url, name=name, **fields))
    return gallery


MODELS = ["--jury", ",".join(JURY), "--writer", "writer", "--pool", "pool-a,pool-b,pool-c"]
