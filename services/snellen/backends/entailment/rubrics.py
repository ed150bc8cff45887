"""Reads a rubric as claims that an answer must make or must not make. A doubtful rubric is refused."""

import re
from dataclasses import dataclass

from snellen.backends.entailment.language import require_english
from snellen.core.chat import Blame, Fault, Rubric
from snellen.core.claims import QUOTATION, be, search_unquoted, statement
from snellen.core.polarity import RESPONSE, SAYING, find_duty, standard_wording, without_bullet

_QUESTION = re.compile(r"\?$|^(?:Is|Are) (?:the|an?|there|it|any) ")
_THE_RESPONSE = r"the\s+(?:caption|description|response|answer)"
# Words about where or why something is said, which are no part of the fact.
_ASIDE = re.compile(
    rf"^according\s+to\s+(?:{_THE_RESPONSE}|the\s+text),\s*"
    rf"|,?\s+(?:(?:anywhere\s+)?(?:in|within)|according\s+to)\s+{_THE_RESPONSE}(?:'s\s+\w+)?\b(?!\s+of)"
    r"|(?:(?<=mentioned)|(?<=described)|(?<=noted))\s+in\s+the\s+text\b|\s+according\s+to\s+the\s+text\b"
    r"|,\s+(?:which\s+(?:indicates|suggests|implies)|indicating|suggesting|implying)\b.*"
    r"|\s+by\s+(?:mentioning|describing|stating)\b.*"
    r"|(?<=_)\s+\([^)]*\)|(?<=_),\s+(?:which|an?)\s[^_]*$",  # a quotation's translation or gloss
    re.I,
)
_SECOND_DUTY = re.compile(
    r"(?:[,;.]\s+|\s+(?=and\b|but\b))(?:(?:and|but)\s+)?"
    rf"(?:(?:it|{RESPONSE})\s+)?(?P<duty>(?:must|should)\s+(?:not\s+|never\s+|also\s+)?{SAYING}"
    rf"|(?:(?:do|does)\s+)?(?:not|never)\s+(?:mention|claim|state|describe|say)\b)"
    r"|,?\s+without\s+(?P<unsaid>mentioning|claiming|stating|describing|saying|calling)\b",
    re.I,
)
_LEAD_IN = re.compile(r"(?:as|in|on|at|for|within|regarding)\s[^,]{1,80},\s+(?=(?:is|are|does|do)\s)", re.I)
_OTHER_VERBS = re.compile(
    r"(?<=must )(?:\w+ly\s+)?(?:detail|place|position|locate|highlight|discuss|address|talk\s+about"
    r"|(?:provide|give|offer)\s+(?:an?\s+)?(?:description|detail|information)s?\s+(?:of|on|about)"
    r"|(?:differentiate|distinguish)\s+between)\b",
    re.I,
)
_THAT_LEFT_OUT = re.compile(r"(?:must|not) (?:suggest|imply)(?= the (?!presence|existence|absence))", re.I)
_FOCUSED_ON = re.compile(rf"is\s+{RESPONSE}\s+(?:\w+ly\s+)?(?:focused\s+on|about)\s+(?:describing\s+)?", re.I)
_SMOOTHING = [
    (re.compile(r"\bis (?:having|to have)\b"), "has"),
    (re.compile(r"\bare (?:having|to have)\b"), "have"),
]
# What is left of a prohibition that was not understood, or a word about marking and not about the picture.
_DOUBTFUL = re.compile(
    r"\b(?:hallucinat|fabricat|penali[sz]|deduct\w*\s+(?:a\s+)?(?:point|mark)|(?:in)?correctly\s+(?:claim|stat)"
    r"|(?:wrong|incorrect|error|mistake|unacceptable|forbidden|prohibited|fails?)\s+(?:to\s+(?:say|claim|state"
    r"|mention|describe|call)|if)\b|(?:not|never)\s+(?:be\s+)?(?:mentioned|claimed|described|stated)\b)"
    rf"|\b(?:not|no|never|nothing|nowhere|without|unless|if|whether)\b.*\b{_THE_RESPONSE}\b(?!\s+(?:of|to|from)\b)"
    rf"|^{_THE_RESPONSE}\b(?!\s+(?:of|to|from)\b).*(?:\b(?:not|no|never|nothing|without|unless|if)\b|n't\b)"
    r"|^the\s+(?:absence|lack)\s+of\b|^(?:no|without)\s+\S+(?:\s+\S+)?(?<!ed)$",
    re.I,
)
_OPEN_QUESTION = re.compile(
    rf"The response must (?:\w+ly )?{SAYING} (?:whether|if|how many|how much|what|which|where|who)\b", re.I
)
# "Must be concise", or a negation that was not understood, as in "must on no account mention".
_NO_SAYING = re.compile(
    rf"(?:be|stay|remain)\s|(?:(?!{SAYING})\w+\s+){{0,3}}(?:no|not|never|nothing)\b", re.I
)
_MIXED_ALPHABETS = re.compile(r"[a-z][\u0400-\u04ff\u039d\u039f\u03a4\u03bf]|[\u0400-\u04ff][a-z]", re.I)

# The shapes of a question of yes or no.
_AUXILIARY = re.compile(r"(is|are|was|were|does|do|did|has|have|can|could|will|would)\s+(.+)", re.I)
_SAID = (
    r"(?:\w+ly\s+)?(?:mentioned|described|noted|identified|specified|stated|given|listed|included|indicated"
    r"|characteri[sz]ed|referred\s+to|referenced|reported|said|acknowledged|implied|suggested|named(?=\s+as|$)|present$)"
)
_SAID_THAT = re.compile(rf"it\s+(?:{_SAID}|clear|true|correct)\s+that\s+(.+)", re.I)
_MENTION_OF = re.compile(
    r"there\s+(?:an?\s+|any\s+)?(?:mention|description|reference)s?\s+(?:of|to|(?=that))(.+)"
)
_SAID_AS = re.compile(rf"\s+{_SAID}\s+(?:as(?:\s+being)?|to\s+be|(?=to\s+have))\s*", re.I)
_SAID_ALONE = re.compile(rf"\s+{_SAID}(?=$|,|\s+(?:in|on|at|for|within|among|near|with)\b)", re.I)
_THERE = re.compile(r"^(?:there\s+)?(?:any\s+)?", re.I)
_FOUND = re.compile(r"(?:we|you|one|the\s+reader)\s+(?:find|see|tell|infer|learn)\s+(.+)", re.I)
# "Does the mention of a gradient imply that the image is sharp?" is about the image being sharp.
_IMPLIES = re.compile(
    r"the\s+(?:\w+'s\s+)?(?:mention|description)\s+of\s.+?\s(?:imply|suggest|indicate)\s+(.+)", re.I
)
_DETERMINER = r"(?:the|an?|its|his|her|their|some|any|one|another|each)"
_PREPOSITION = (
    r"(?:in|on|at|to|near|next|under|above|below|behind|beside|inside|between|from|with|by|over|beneath)"
)
# Where the predicate starts, from the surest sign to the least sure.
_PREDICATES = [
    re.compile(pattern, re.I)
    for pattern in (
        r"(?:(?<=^there)|(?<=^it)|(?<=^he)|(?<=^she)|(?<=^they)|(?<=^this))\s+",
        r"\s+(?=(?:\w+ly\s+)?(?:located|positioned|situated|placed|visible|present|shown|made)\b)",
        rf"(?<!^the)(?<!^an)(?<!^a)\s+(?=\w{{2,}}(?:ed|ing)\s+(?:{_DETERMINER}|{_PREPOSITION}|_+|\w+ly)\b)",
        r"(?<!\bof)(?<!\b[io]n)(?<!\bwith)(?<!\band)\s+(?=an?\s|not\s|\w+er\s+than\b)",
        rf"\s+(?={_PREPOSITION}\s+(?:\w+\s+of\s+)?{_DETERMINER}\s+(?:\S+\s+of\s+the\s+)?\S+$)",
        r"\s+(?=(?:(?:light|dark|bright|pale|very|\w+ly)\s+)?\S+(?:\s+(?:and|or)\s+\S+)?$)",
    )
]
_VERB = re.compile(
    r"(?<!^the)(?<!^a)\s+(have|appear|seem|show|contain|include|consist|dominate|create|wear|hold|read|say|look"
    r"|stand|sit|lie|cover|occupy|display|depict|feature|extend|run|point|face|fill|cast|match)\b"
)


@dataclass(frozen=True, slots=True)
class Claim:
    """A plain statement that the answer must make or, if `negative`, must not."""

    text: str
    negative: bool


def read_rubric(rubric: Rubric) -> list[Claim]:
    """Return the rubric's claims, which are usually one. Raise Fault if its meaning is in doubt."""
    text = standard_wording(rubric.text)
    require_english(text, f"Rubric {rubric.label}")
    if search_unquoted(_MIXED_ALPHABETS, text):
        raise _unclear(rubric, "has a word that mixes two alphabets")
    is_question = _QUESTION.search(text) is not None
    claims = [_claim(rubric, part, is_question) for part in _duties(text.removesuffix("?"))]
    if rubric.negative and not claims[0].negative:
        if len(claims) > 1:
            raise _unclear(rubric, "is marked as negative, but has more than one part")
        return [Claim(claims[0].text, negative=True)]
    return claims


def _duties(text: str) -> list[str]:
    """Split "must mention a cat and must not call it black" into its two duties."""
    second = search_unquoted(_SECOND_DUTY, text)
    if second is None or not (find_duty(text) or _FOCUSED_ON.match(text)):
        return [text]
    if second["unsaid"]:
        rest = f"The response must avoid {text[second.start('unsaid') :]}"
    else:
        rest = f"The response {text[second.start('duty') :]}"
    return [text[: second.start()], *_duties(rest)]


def _claim(rubric: Rubric, text: str, is_question: bool) -> Claim:
    if not is_question and find_duty(text) is None:
        return _checked(rubric, Claim(text, negative=False))
    if _OPEN_QUESTION.match(text):
        raise _unclear(rubric, "does not say what the right answer is")
    while aside := search_unquoted(_ASIDE, text):
        text = text[: aside.start()] + text[aside.end() :]
    text = _FOCUSED_ON.sub("The response must mention ", text)
    text = _OTHER_VERBS.sub("mention", text, count=1)
    text = _THAT_LEFT_OUT.sub(r"\g<0> that", text, count=1)
    if is_question and not re.match(RESPONSE, text, re.I):
        return _checked(rubric, _asked(rubric, text))
    duty = find_duty(text)
    if duty is None or _NO_SAYING.match(duty.demand):
        raise _unclear(rubric, "is not about what the response says")
    return _checked(rubric, Claim(statement(text), duty.negative))


def _checked(rubric: Rubric, claim: Claim) -> Claim:
    unquoted = QUOTATION.sub("_", claim.text).rstrip(".")
    # Within a prohibition, "must not mention hallucinated people" is clear.
    if _DOUBTFUL.search(unquoted) and not claim.negative:
        raise _unclear(rubric, "may forbid something or ask for it")
    fact = claim.text
    for pattern, smooth in _SMOOTHING:
        fact = pattern.sub(smooth, fact)
    return Claim(fact, claim.negative)


def _asked(rubric: Rubric, question: str) -> Claim:
    question = without_bullet(question)
    if lead_in := _LEAD_IN.match(question):
        question = question[lead_in.end() :]
    found = _AUXILIARY.fullmatch(question)
    if found is None:
        raise _unclear(rubric, "is not a plain question of yes or no")
    return Claim(_affirmation(found[1].lower(), found[2]), negative=False)


def _unclear(rubric: Rubric, why: str) -> Fault:
    detail = (
        f"The local judge cannot read rubric {rubric.label}, which {why}: {rubric.text[:200]!r}. Word it as "
        '"The response must state that…" or "The response must not claim that…".'
    )
    return Fault(Blame.ITEM, "unclear_rubric", detail)


def _affirmation(auxiliary: str, rest: str) -> str:
    """Turn a question of yes or no, without its question mark, into the statement that a yes affirms.

    "Does the caption mention…?" is a duty already, by `standard_wording`. These are the other shapes:
    "Is a cow mentioned?", "Is the sky described as blue?" and "Is the cat asleep?".
    """
    if said := _SAID_THAT.fullmatch(rest):
        return _sentence(said[1])
    if thing := _MENTION_OF.fullmatch(rest) or _IMPLIES.fullmatch(rest) or _FOUND.fullmatch(rest):
        return _mention(thing[1])
    if auxiliary not in ("is", "are", "was", "were"):
        return _with_main_verb(auxiliary, rest)
    if link := search_unquoted(_SAID_AS, rest):
        topic = _THERE.sub("", rest[: link.start()])
        return _sentence(f"{topic} {auxiliary} {rest[link.end() :]}")
    if search_unquoted(_SAID_ALONE, rest):
        return _mention(_THERE.sub("", rest))
    for pattern in _PREDICATES:
        if gap := search_unquoted(pattern, rest):
            return _sentence(f"{rest[: gap.start()]} {auxiliary} {rest[gap.end() :]}")
    return _sentence(f"there {be(rest)} {rest}")


def _mention(thing: str) -> str:
    if said := search_unquoted(_SAID_ALONE, thing):
        thing = thing[: said.start()] + thing[said.end() :]
    return statement(f"The response must mention {thing.strip()}")


def _with_main_verb(auxiliary: str, rest: str) -> str:
    """Put the auxiliary back before its verb. If the verb is not found, the words are clear without it."""
    verb = search_unquoted(_VERB, rest)
    if verb is None:
        return _sentence(rest)
    return _sentence(f"{rest[: verb.start()]} {auxiliary}{rest[verb.start() :]}")


def _sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."
