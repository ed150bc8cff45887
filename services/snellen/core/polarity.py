"""Whether a rubric asks for something to be said or for it to be left unsaid.

Only a negation of the response's duty counts. "Must not say that the door is open" is negative, and
silence meets it; "must say that the door is not open" is positive, and silence fails it.
"""

import re
import unicodedata
from dataclasses import dataclass

# The verbs with which a response puts something forward, as stems that take any ending.
SAYING = (
    r"(?:acknowledg|add|assert|assum|attribut|call|captur|characteri[sz]|cit|claim|classif|conclud|confus"
    r"|contain|convey|count|declar|depict|describ|explain|fabricat|giv|hallucinat|identif|impl|includ|indicat"
    r"|infer|interpret|invent|label|list|mention|mis(?:count|identif|label|read|stat|tak|interpret|report)"
    r"|nam|not(?=[ei])|observ|point|portray|present|provid|quot|read|recogni[sz]|refer|report|sa(?=[yi])"
    r"|specif|stat|suggest|transcrib|treat)(?:e|es|s|[lr]?ed|[lr]?ing|y|ys|ies|ied|ying|id|en)?\b"
)

RESPONSE = (
    r"(?:(?:the|an?|this|your|its)\s+)?(?:(?:good|correct|generated|final|image|model's|assistant's)\s+)?"
    r"(?:response|answer|description|caption|model|output|reply|assistant|summary|candidate)s?"
)
_MODAL = (
    r"(?:must|should|shall|ought(?:\s+to)?|needs?\s+to|ha(?:s|ve)\s+to|will|does|do|did"
    r"|(?:is|are)\s+(?:required|expected|supposed)\s+to)"
)
_ADVERBS = r"(?:(?:\w{3,}(?<!imp)ly|also|ever|at\s+least)\s+)*"
_NOT = r"(?:not(?!\s+(?:only|just|merely)\b)|never|neither|at\s+no\s+point)"
_AVOID = (
    r"(?:avoids?|refrains?\s+from"
    r"|(?:is\s+|be\s+)?(?:forbidden|prohibited|not\s+(?:allowed|supposed|permitted))\s+(?:to|from))"
)
_NO_MENTION = (
    r"(?:(?:makes?|contains?|includes?|has|have|be|is)\s+)?no\s+(?:\w+\s+)?"
    r"(?:mention|claim|reference|statement|suggestion|hallucination)s?\b(?:\s+(?:of|that|to|about)\b)?"
)
_OMIT = r"(?:omits?|miss(?:es)?|ignores?|overlooks?|leaves?\s+out|(?:fails?|forgets?|neglects?)\s+to)\b"

_CONTRACTION = re.compile(r"\b(must|should|do|does|did|ought)n't\b", re.I)
_CANNOT = re.compile(r"\b(?:can\s?not|can't|may\s+not|shan't|won't)\b", re.I)
_BULLET = re.compile(r"^(?:[-•]\s*|\(?[A-Z]?\d+[.):]\s+|\[[^\]]{1,30}\]:?\s*|[\w-]{1,20}:\s+(?=[A-Z]))+")
_LEAD_IN = re.compile(r"(?:if|when|while|in|for|regarding|as)\b[^,]{1,200},\s*(?:then\s+)?", re.I)
_SUBJECT = re.compile(rf"(?:(?P<response>{RESPONSE}|you)\s+|(?P<pronoun>it|there|the\s+text)\s+)?", re.I)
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

# Format characters, and the marks and fillers of other categories that also show nothing or only a line.
_UNSEEN = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\u00ad\u0332-\u0338\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb"
    "\U000e0000-\U000e0fff]"
)
_APOSTROPHE = re.compile(r"(?<=\w)[\u2018\u2019\u02bc\u2032\u00b4`](?=[st]\b)", re.I)
_EMPHASIS = re.compile(r"\*|</?(?:b|i|u|em|strong)>|(?<!\w)[_`]+(?=\w)|(?<=[^\W_])[_`]+(?!\w)", re.I)
_JOINED_NOT = re.compile(r"\b(must|should|shall|does|do)[-_\u2010]?(not)\b", re.I)
_MENTION = r"(?:mentions?|claims?|references?|statements?|descriptions?|hallucinations?)"
_MENTION_OF = rf"(?:any\s+)?(?:(?:an?\s+)?(?:\w+\s+)?{_MENTION}\s+(?:of|to|about|regarding|(?=that\b))\s*)?"
_IN_RESPONSE = rf"\s+(?:in|from|by)\s+(?:{RESPONSE}|the\s+text)"
_ASKED_OF = rf"(?:{RESPONSE}|the\s+\w+\s+description|the\s+text(?=\s+(?:describe|mention|state)\s))"
# Other ways to forbid something, or to ask what a response does, each with the duty that it amounts to.
_REWORDINGS = [
    (re.compile(pattern, re.I), duty)
    for pattern, duty in [
        (rf"(?:is\s+it\s+(?:correct|true|the\s+case)\s+that|check\s+(?:that|if|whether))\s+(?=the\s)"
         rf"({RESPONSE}\s.+?)\??", r"\1"),
        (rf"(?:does|did)\s+{_ASKED_OF}\s+(?:\w+ly\s+)?(?:omit|avoid|exclude|lack|leave\s+out)\s+"
         rf"(?!\w+ing\b){_MENTION_OF}(.+?)\??", r"The response must not mention \1"),
        (rf"(?:does|did)\s+{_ASKED_OF}\s+(?:fail|neglect)\s+to\s+(.+?)\??", r"The response must not \1"),
        (rf"(?:does|did)\s+{_ASKED_OF}\s+(?!(?:of|for)\b)(.+?)\??", r"The response must \1"),
        (rf"(?:is\s+{RESPONSE}\s+|{RESPONSE}\s+(?:is|must\s+be|should\s+be)\s+)?"
         rf"(?:free\s+(?:of|from)|devoid\s+of)\s+{_MENTION_OF}(.+?)\??", r"The response must not mention \1"),
        (rf"(?:is|are)\s+(.+?)\s+(?:omitted|absent|missing|left\s+out){_IN_RESPONSE}\??",
         r"The response must not mention \1"),
        (rf"(?:is|are)\s+(.+?)\s+(?:not|never)\s+(?:mentioned|described)(?:{_IN_RESPONSE})?( as .+?)?\??",
         r"The response must not describe \1\2"),
        (rf"(?:is|are)\s+there\s+no\s+(?={_MENTION}\s){_MENTION_OF}(.+?)(?:{_IN_RESPONSE})?\??",
         r"The response must not mention \1"),
        (r"(.{0,40}?\b(?:must|should)),?\s+(?:under\s+no\s+circumstances|in\s+no\s+way|by\s+no\s+means),?(\s.+)",
         r"\1 not\2"),
        (r"(.{0,40}?\b(?:must|should))\s+(?:say\s+nothing|(?:be|remain|stay)\s+silent)\s+(?:about|of|on)(\s.+)",
         r"\1 not mention\2"),
        # "Absence of people must be noted" asks for the absence to be stated.
        (rf"(?:absence|lack)\s+of\s+(?!.*\b(?:must|should|is)\s+(?:be\s+)?{SAYING}){_MENTION_OF}"
         rf"(.+?)(?:{_IN_RESPONSE})?\.?", r"The response must not mention \1"),
    ]
]  # fmt: skip
# "回答不得声称…" is "The response must not claim…". With no subject, only a verb of saying makes it a duty.
_CHINESE_RESPONSE = "(?:该|模型的?)?(?:回答|回复|答复|答案|响应|描述|输出|模型)[中里]?"
_CHINESE_MUST_NOT = (
    "(?:必须|应[该当]?|需?要|请)?(?:不(?:得|应[该当]?|能|可以?|要|准|允许)|禁止|严禁|避免|切?勿)"
)
_CHINESE_SAYING = "(?:错误地?|误)?(?:提[及到]|声称|称|说|描述|断言|认为|识别|编造|虚构|包含|指出|表示|[将把])"
_CHINESE_NEGATIVE = re.compile(
    rf"(?:{_CHINESE_RESPONSE}{_CHINESE_MUST_NOT}(?!遗漏|漏|忽[略视]|省略|缺少|只|仅)"
    rf"|{_CHINESE_MUST_NOT}(?:在{_CHINESE_RESPONSE})?{_CHINESE_SAYING})"
)
# Text in which nothing can be hidden, and a part of each word that a rule above needs to find a negation.
_ORDINARY = re.compile(r"""[A-Za-z0-9 .,:;?!()'"%/-]*""")
_CUE = re.compile(
    "no|n't|never|neither|avoid|refrain|forbid|prohibit|omit|miss|ignor|overlook|leave|left|fail|forget"
    "|neglect|exclude|lack|free|devoid|absen|silent"
)


@dataclass(frozen=True, slots=True)
class Duty:
    """What a rubric asks of the response: `demand` is the rest, such as "claim that it rains"."""

    negative: bool
    demand: str


def is_negative(text: str) -> bool:
    """Say whether the rubric is of the "must NOT claim" kind, however it is worded or typed."""
    if _ORDINARY.fullmatch(text) and not _CUE.search(text.lower()):
        return False  # as for most rubrics, in a fraction of the time
    return _forbids(standard_wording(text)) or bool(_CHINESE_NEGATIVE.match(without_bullet(plain(text))))


def standard_wording(text: str) -> str:
    """Return the rubric in ordinary characters, with "Absence of…" or "Does the caption…?" as a duty."""
    # An invisible character may stand inside a word, or in place of the space between two.
    joined = _reworded(plain(text))
    if not _UNSEEN.search(text):
        return joined
    parted = _reworded(plain(_UNSEEN.sub(" ", text)))
    return parted if _forbids(parted) and not _forbids(joined) else joined


def plain(text: str) -> str:
    """Return the text on one line, without invisible characters, emphasis or ornate forms of letters."""
    text = _APOSTROPHE.sub("'", _UNSEEN.sub("", text))
    text = _EMPHASIS.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(text.split())


def _reworded(text: str) -> str:
    text = _JOINED_NOT.sub(r"\1 \2", text)
    for candidate in dict.fromkeys((text, without_bullet(text))):
        for pattern, duty in _REWORDINGS:
            if found := pattern.fullmatch(candidate):
                return found.expand(duty)
    return text


def without_bullet(text: str) -> str:
    """Drop a list's mark or a label, such as "E3:" or "[Negative]", from the start."""
    return _BULLET.sub("", text)


def _forbids(text: str) -> bool:
    duty = find_duty(text)
    return duty is not None and duty.negative


def find_duty(text: str) -> Duty | None:
    """Return the first duty of a rubric in standard wording, or None if it only states a fact."""
    text = " ".join(text.replace("\u2019", "'").replace("*", "").split())
    if duty := _active(_spell_out(text)):
        return duty
    text = without_bullet(text)
    lead_in = _LEAD_IN.match(text)
    for clause in (text, text[lead_in.end() :]) if lead_in else (text,):
        if duty := _active(_spell_out(clause)):
            return duty
    return _passive(_spell_out(text))


def _spell_out(text: str) -> str:
    """Expand a contraction near the start. Later ones belong to the fact, perhaps to a quotation."""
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
    topic = match["topic"]
    negative = bool(match["negation"])
    if topic.lower().startswith("no "):
        topic = topic[3:]
        negative = not negative
    rest = text[match.end() :]
    if match["verb"].lower() == "called":
        rest = " as" + rest
    return Duty(negative, f"describe {topic}{rest}")
