"""Whether a rubric asks for something to be said or for it to be left unsaid.

Only a negation of the response's duty counts. "Must not say that the door is open" is negative, and
silence meets it; "must say that the door is not open" is positive, and silence fails it.
"""

import re
from dataclasses import dataclass

# The verbs with which a response puts something forward, as stems that take any ending.
SAYING = (
    r"(?:acknowledg|add|assert|assum|attribut|call|captur|characteri[sz]|cit|claim|classif|conclud|confus"
    r"|contain|convey|count|declar|depict|describ|explain|fabricat|giv|hallucinat|identif|impl|includ|indicat"
    r"|infer|interpret|invent|label|list|mention|mis(?:count|identif|label|read|stat|tak|interpret|report)"
    r"|nam|not(?=[ei])|observ|point|portray|present|provid|quot|read|recogni[sz]|refer|report|sa(?=[yi])"
    r"|specif|stat|suggest|transcrib|treat)(?:e|es|s|[lr]?ed|[lr]?ing|y|ys|ies|ied|ying|id|en)?\b"
)

_RESPONSE = (
    r"(?:(?:the|an?|this|your|its)\s+)?(?:(?:good|correct|generated|final|image|model's|assistant's)\s+)?"
    r"(?:response|answer|description|caption|model|output|reply|assistant|summary|candidate)s?"
)
_MODAL = (
    r"(?:must|should|shall|ought(?:\s+to)?|needs?\s+to|ha(?:s|ve)\s+to|will|does|do|did"
    r"|(?:is|are)\s+(?:required|expected)\s+to)"
)
_ADVERBS = r"(?:(?:\w{3,}(?<!imp)ly|also|ever|at\s+least)\s+)*"
_NOT = r"(?:not(?!\s+(?:only|just|merely)\b)|never|neither|at\s+no\s+point)"
_AVOID = r"(?:avoids?|refrains?\s+from|(?:is\s+|be\s+)?(?:forbidden|prohibited|not\s+allowed)\s+(?:to|from))"
_NO_MENTION = (
    r"(?:(?:makes?|contains?|includes?|has|have|be|is)\s+)?no\s+(?:\w+\s+)?"
    r"(?:mention|claim|reference|statement|suggestion|hallucination)s?\b(?:\s+(?:of|that|to|about)\b)?"
)
_OMIT = r"(?:omits?|miss(?:es)?|ignores?|overlooks?|leaves?\s+out|(?:fails?|forgets?|neglects?)\s+to)\b"

_CONTRACTION = re.compile(r"\b(must|should|do|does|did|ought)n't\b", re.I)
_CANNOT = re.compile(r"\b(?:can\s?not|can't|may\s+not|shan't|won't)\b", re.I)
_BULLET = re.compile(r"^(?:[-•]\s*|\(?[A-Z]?\d+[.):]\s+|\[[^\]]{1,30}\]:?\s*|[\w-]{1,20}:\s+(?=[A-Z]))+")
_LEAD_IN = re.compile(r"(?:if|when|while|in|for|regarding|as)\b[^,]{1,200},\s*(?:then\s+)?", re.I)
_SUBJECT = re.compile(rf"(?:(?P<response>{_RESPONSE}|you)\s+|(?P<pronoun>it|there|the\s+text)\s+)?", re.I)
_DUTY = re.compile(
    rf"{_ADVERBS}(?:(?P<modal>{_MODAL})\s+)?{_ADVERBS}"
    rf"(?:(?P<negation>{_NOT}(?:\s+to)?|{_AVOID}|{_NO_MENTION}):?\s+)?{_ADVERBS}"
    rf"(?:(?P<omission>{_OMIT})\s+)?",
    re.I,
)
_PASSIVE = re.compile(
    rf"(?P<topic>.{{1,300}}?)\s+(?:must|should|shall)\s+(?P<negation>{_NOT}\s+)?{_ADVERBS}be\s+{_ADVERBS}"
    rf"(?P<verb>{SAYING})",
    re.I,
)
_REPORTED = re.compile(r"""["“']\w*$|["“]|\b(?:that|must|should)\b""", re.I)
_SAYS = re.compile(SAYING, re.I)
_ORDER = re.compile(rf"{SAYING}\s+(?:that|the|an?)\b", re.I)


@dataclass(frozen=True, slots=True)
class Duty:
    """What a rubric asks of the response: `demand` is the rest, such as "claim that it rains"."""

    negative: bool
    demand: str


def is_negative(text: str) -> bool:
    """Whether the rubric is of the "must NOT claim" kind."""
    duty = find_duty(text)
    return duty is not None and duty.negative


def find_duty(text: str) -> Duty | None:
    """The rubric's first duty, or None if it only states a fact."""
    text = " ".join(text.replace("\u2019", "'").replace("*", "").split())
    text = _BULLET.sub("", text) if _active(_spell_out(text)) is None else text
    lead_in = _LEAD_IN.match(text)
    for clause in (text, text[lead_in.end() :]) if lead_in else (text,):
        if duty := _active(_spell_out(clause)):
            return duty
    return _passive(_spell_out(text))


def _spell_out(text: str) -> str:
    """Expands a contraction near the start. Later ones belong to the fact, perhaps to a quotation."""
    for pattern, long_form in ((_CONTRACTION, r"\1 not"), (_CANNOT, "must not")):
        match = pattern.search(text)
        if match and not _REPORTED.search(text, 0, match.start()):
            text = pattern.sub(long_form, text, count=1)
    return text


def _active(text: str) -> Duty | None:
    subject = _SUBJECT.match(text)
    assert subject is not None  # every part is optional
    duty = _DUTY.match(text, subject.end())
    assert duty is not None
    demand = text[duty.end() :]
    negation = (duty["negation"] or "").lower()
    obliges = (duty["modal"] or "do").lower() not in ("do", "does", "did", "will")
    says = _SAYS.match(demand) is not None
    if subject["response"]:
        found = bool(duty["modal"] or negation or says)
    elif subject["pronoun"]:
        # "It is not raining" and "The text does not say STOP" are facts about the picture.
        is_it = subject["pronoun"].lower() == "it"
        found = (says and (obliges or is_it)) or re.search(r"\bno\s", negation) is not None
    else:
        # So are "Not a cloud is in the sky" and "Neither door is open".
        forbids = bool(negation) and (says or negation not in ("not", "neither"))
        found = bool(duty["modal"] or forbids or _ORDER.match(demand))
    if not found:
        return None
    # "Must not omit the cat" asks for the cat; "must omit the price" forbids the price.
    return Duty(negative=bool(negation) != bool(duty["omission"]), demand=demand)


def _passive(text: str) -> Duty | None:
    match = _PASSIVE.match(text)
    if match is None:
        return None
    topic, negative = match["topic"], bool(match["negation"])
    if topic.lower().startswith("no "):
        topic, negative = topic[3:], not negative
    rest = text[match.end() :]
    if match["verb"].lower() == "called":
        rest = " as" + rest
    return Duty(negative, f"describe {topic}{rest}")
