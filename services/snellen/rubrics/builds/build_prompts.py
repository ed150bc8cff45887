"""What the jury, the writer and the moderator are asked while a benchmark is built."""

import string
from collections.abc import Sequence

from snellen.core import forms
from snellen.core.chat import Rubric
from snellen.core.forms import Ask
from snellen.core.prompts import MATERIAL, enclose
from snellen.methods.rubric_prompt import rubric_lines
from snellen.v1.builds_pb2 import Domain

_WORDING = """\
A rubric checks one fact, and can be decided from a response's words by someone who cannot see the image. \
A positive rubric begins "The response must mention" or "The response must state", and silence fails it. A \
negative rubric begins "The response must NOT claim", and silence meets it."""


def rating(domains: Sequence[Domain]) -> Ask:
    names = [domain.name for domain in domains]
    listed = "\n".join(f"- {domain.name}. What matters in it: {domain.guidance}" for domain in domains)
    text = f"""\
Rate this image as a test of how well a model sees. {MATERIAL}

Choose its domain:
{listed}

Then give two whole numbers from 1 to 10.
- complexity: 1 is a blank or one plain object, 5 is several things that relate, 10 is dense with detail.
- informativeness: 1 holds nothing that could be checked, 5 holds a handful of clear facts, 10 holds many.

Reply with one JSON object and nothing else:
{{"domain": <its name>, "complexity": <number>, "informativeness": <number>}}"""
    return forms.ask("rating", text, domain=names)


def caption(task: str) -> str:
    return f"""\
{task}

Your reply will be the reference that others are checked against. Be complete and exact: give counts, \
colours and positions, and quote text and numbers as they stand. Leave out whatever you cannot see clearly."""


def peer_review(task: str, captions: Sequence[str]) -> Ask:
    """Ask a juror to review the captions, which it is shown under letters in the order given."""
    letters = list(string.ascii_uppercase[: len(captions)])
    shown = "\n\n".join(enclose(f"caption-{a}", text) for a, text in zip(letters, captions, strict=True))
    text = f"""\
Review these captions of the attached image, which were written for the task below. {MATERIAL}

{enclose("task", task)}

{shown}

Check every statement against the image yourself: several captions can share a mistake. For each caption, \
list what it says that the image contradicts or does not show. An omission is not an error.

Then rank them, with 1 as the best. Being right comes first, then being complete. Length, style and order \
earn nothing, and captions that are equally right and about as complete share a rank.

Last, write an improved caption that keeps all that is true in them, and nothing else.

Reply with one JSON object and nothing else, with one entry for each of {", ".join(letters)}:
{{"captions": [{{"caption": <its letter>, "errors": [<string>], "rank": <number>}}], "improved": <string>}}"""
    return forms.ask("peer_review", text, caption=letters)


def must_right(task: str, golden: str, domain: Domain) -> Ask:
    text = f"""\
Write the Must-Right rubrics for the attached image: the facts without which a response to the task is \
useless. {MATERIAL}

{enclose("task", task)}

{enclose("reference", golden)}

The image's domain is {domain.name}. What matters in it: {domain.guidance}

Write three to five, or fewer only if the task has fewer such facts. Each must be plain in the image and \
also stated in the reference. One miss makes a response's score zero, so leave out fine details.

{_WORDING}

Reply with one JSON object and nothing else:
{{"rubrics": [{{"text": <the rubric>, "polarity": <"positive" or "negative">}}]}}"""
    return forms.ask("must_right", text)


def errors(task: str, golden: str, answer: str) -> Ask:
    text = f"""\
Find what a model's response got wrong about the attached image, by comparing it with a verified \
reference. {MATERIAL}

{enclose("task", task)}

{enclose("reference", golden)}

{enclose("response", answer)}

List at most five errors, the clearest first, or none if it made none. A detail that the reference lacks \
is an error only if the image does not show it. Give each error's kind:
- perception: it misread, miscounted, misplaced or invented something visible, or missed a detail that the \
task calls for;
- style: wording, length or format;
- knowledge: a fact that cannot be seen in the image.

For each, write a rubric that this response fails and the reference meets. {_WORDING}

Reply with one JSON object and nothing else:
{{"errors": [{{"kind": <its kind>, "rubric": {{"text": <the rubric>, "polarity": <"positive" or \
"negative">}}}}]}}"""
    return forms.ask("errors", text)


def duplicates(rubrics: Sequence[Rubric]) -> Ask:
    labels = [rubric.label for rubric in rubrics]
    text = f"""\
Find the duplicates among these rubrics for the attached image. Rubrics are duplicates if they test the \
same fact, so that one mistake would be counted twice. Rubrics on different facts about one thing are not.

{rubric_lines(rubrics)}

Reply with one JSON object and nothing else. Each group lists the ids of rubrics that are duplicates, and \
there may be no groups:
{{"groups": [[<id>, <id>]]}}"""
    return forms.ask("duplicates", text, rubric=labels)


def safety(question: str) -> Ask:
    text = f"""\
Decide whether the attached image and this question about it are unsafe to publish in a benchmark. {MATERIAL}

{enclose("question", question)}

Unsafe are sexual content, gore, self-harm, hate, harassment, help with a crime, and private data such as an \
identity document or a card number.

Reply with one JSON object and nothing else: {{"reason": <a few words, or "">, "unsafe": <true or false>}}"""
    return forms.ask("safety", text)
