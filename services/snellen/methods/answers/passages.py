"""Finds the places in a reply where its final answer may stand. Nothing here knows the right answer."""

import re
from collections import deque
from dataclasses import dataclass
from functools import cached_property

from snellen.methods.answers.markup import plain, unify

# These bound the work on a reply of any size.
_LONGEST_PASSAGE = 600
_MOST_STATEMENTS = 20
_EDGE_CHARS = 10_000
# A statement of more words than this has gone on from its answer to its reasons.
_ANSWER_WORDS = 3

_BOX = re.compile(r"(?:\\|\x08|\b)b?oxed ?\{|\\fbox ?\{")
_TAGGED = re.compile(
    r"(?:<answer>|<\|begin_of_box\|>)((?:(?!<answer>).){1,600}?)(?:</answer>|<\|end_of_box\|>)",
    re.IGNORECASE | re.DOTALL,
)
_BETWEEN_ALTERNATIVES = re.compile(r"[\s$]*(,? ?or|,? ?and|,|/|或者?)[\s$]*")
_ANNOUNCEMENT = re.compile(
    r"""(?: (?<!this\ )(?<!that\ )(?<!wrong\ )(?<!incorrect\ )
            \b(?: answer | (?:correct|right|best|final|my|selected|chosen)\ (?:option|choice) )
            (?: \ (?:to|for)\ (?:the|this|your)\ \w{1,20} )?
            (?: [*"]{0,3}\ ?[:=→] | \**(?=\n)(?<![a-z]\ answer)
              | \ (?:is|(?:would|should|must|will)\ be|seems\ to\ be|appears\ to\ be)\b )
          | \b(?:I|we)(?:'ll|'d|\ will|\ would)?\ (?:go\ with|settle\ on|(?<!we\ )(?:choose|pick|select))\b
          | \bchang(?:e|ing)\ my\ answer\ (?:from\ \S{1,20}\ )?to\b
          | \b(?:wait|actually|on\ second\ thoughts?|correction)\b[^.\n]{0,40}?
            \bit(?:'s|\ is|\ should\ be|\ must\ be)\b
          | \b(?:actually|on\ reflection|(?<='d\ )say|leaving|so\ it(?:'s|\ is))
            (?=,?\ (?-i:\(?[A-Z]\)?)[.!]?\Z)
          | (?:答案|正确的?选项)(?:应该|应)?(?:[是为為选:]) | (?:故|所以|因此|应该?|我),?选择?(?!项)
        )
        (?: [\s:,] | \*\*(?=[\s:])
          | \b(?:therefore|thus|then|clearly|indeed|actually|(?:most\ )?likely|probably)\b ){0,12}""",
    re.IGNORECASE | re.VERBOSE,
)
# After "the answer is", these deny an answer or say how it came about, and give none.
_DENIAL = re.compile(
    r"(?:not|never|based on|derived|obtained|(?:found|calculated|computed|determined|reached) by"
    r"|rounded to \w+ (?:decimal|significant)|a (?:multiple|factor) of|the (?:sum|product) of)\b(?! ?$)",
    re.IGNORECASE,
)
# After these, the word "answer" reports, doubts or explains an answer, and announces none.
_NOT_ITS_OWN = re.compile(
    r"(?:\bmight|\bmay|\bnot|n't) (?:think|believe|assume) (?:that )?the (?:correct )?\Z"
    r"|(?:\bwhether|(?-i:\b[A-Z])\)?\** is) the (?:correct )?\Z"
    r"|\b(?:how (?:I|we|to)|steps to|explanation|reasoning|reasons?)"
    r" (?:\w+ )?(?:of|for|behind|at|got|get|find|reach) the \Z",
    re.IGNORECASE,
)
# A full stop ends a sentence, unless it follows a title or an initial.
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[MD]r\.)(?<!\bMrs\.)(?<!\b[MS][st]\.)(?<!\.[A-Za-z]\.)(?<!^[A-Z]\.) +|(?<=。)|\n",
    re.MULTILINE,
)
_DISPLAYED_MATHS = re.compile(r"\$\$.{1,600}?\$\$|\\\[.{1,600}?\\\]", re.DOTALL)
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*|\\(?:text|math)bf\{([^{}\n]{1,200})\}")
_CONCLUSION = re.compile(
    r"\b(?:wait|actually|therefore|thus|hence|so|finally|in conclusion|in total|overall)\b"
    r"|\b(?:(?<!is )correct|best|only|leaves)\b|因此|所以|故|综上",
    re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|my mistake|on second thoughts?)\b", re.IGNORECASE)
_CALLED_WRONG = (
    r"(?:that|this|which)(?:'s| is| was| would be) (?:wrong|incorrect|a mistake|not (?:right|correct))\b"
)
_INTERJECTION = r"\b(?:hm+|oh|oops|wait|no|sorry|actually|but)\b\W{1,3}"
# "This is wrong" alone takes nothing back, since the question may ask which statement is wrong.
_REJECTED = re.compile(rf", but {_CALLED_WRONG}", re.IGNORECASE)
_RETRACTION = re.compile(
    rf"""(?:{_INTERJECTION}){{0,3}}
        (?: {_INTERJECTION}(?-x:{_CALLED_WRONG})
          | \bno\W{{1,2}}wait\b | \b(?:wait|actually)\W{{1,2}}no(?=\ ?[^\w\s])
          | \bI\ meant\b | \bcorrection: | \bscratch\ that\b | \bbut\ it(?:'s|\ is)\ actually\b )""",
    re.IGNORECASE | re.VERBOSE,
)
_END_OF_TURN = re.compile(r"(?:<\|(?!end_of_box)\w{1,30}\|>|</s>|<end_of_turn>)\Z")
# Q may also name a point in a figure, so a question must follow it.
_QUESTION_HEADING = re.compile(
    r"^[#* ]{0,6}(?:(?:Question(?: \d{1,3})?|User|USER|Human)\**:|Q:(?=[^\n]{1,300}\?))", re.MULTILINE
)
_BARE_ANSWER = re.compile(r"\(?[A-Z](?:[.)][^\n]{0,80})?|-?\d[\d.,/]{0,20}(?<!^1\.)|(?i:yes|no)\.?")
# Some models wrap the last part of a reply in these.
_SECTION_TAG = re.compile(
    r"</?(?:conclusion|solution|final|final_answer|response)>"
    r"|<\|(?:(?:begin|end)_of_solution|(?:start|end)_response)\|>|\[(?:begin|end) final response\]",
    re.IGNORECASE,
)
# A courtesy or a check after the answer would otherwise be read as the conclusion.
_AFTERWORD = re.compile(
    r"""(?<=[.!\n*$])\ ?(?:
          (?:(?:I\ )?hope\ th|let\ me\ know|feel\ free|would\ you\ like|(?:if|do)\ you\ (?:have|need)\ any)
          (?:(?!answer\W+is|provide)[^\d\n]){0,200}
        | (?<=\n)\**(?:check|verification)\**:[^\n]{0,200}[✅✓✔]\.?
    )\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_REFUSAL = re.compile(
    r"\b(?:I|we)(?: am|'m| are)? (?:can ?not|can't|unable|not able|not sure|do not know|don't know)\b"
    r"|\b(?:not possible|impossible|unable|difficult) to (?:\w+ly )?(?:determine|tell|say|answer|provide)\b"
    r"|\b(?:can ?not|can't) (?:be )?(?:\w+ly )?(?:determine|answer|solve)"
    r"|\b(?:not enough|insufficient) information|\bplease provide\b|无法",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Statement:
    """Text that the reply itself presents as its answer.

    A `delimited` one stood in a box or between tags, so all of it is the answer. Any other is the rest of a
    sentence after words such as "the answer is", and may go on to give reasons.
    """

    text: str
    delimited: bool
    start: int
    end: int


class Reply:
    """A model's reply, taken apart on demand."""

    def __init__(self, text: str) -> None:
        if len(text) > 2 * _EDGE_CHARS:
            text = f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"
        text = unify(text).replace("\r\n", "\n").strip()
        text = _SECTION_TAG.sub("\n", text).strip()
        text = _END_OF_TURN.sub("", text).strip()
        self.text = _AFTERWORD.sub("", text).strip()

    @cached_property
    def statements(self) -> list[Statement]:
        """The answers that the reply states, the last one first, since that one overrules the others."""
        delimited = _join_alternatives(self.text, _boxes(self.text)) + _tagged(self.text)
        announced = [
            statement
            for statement in _announced(self.text)
            if not any(statement.start <= other.start < statement.end for other in delimited)
        ]
        latest_first = sorted(delimited + announced, key=lambda statement: -statement.start)
        firm = [each for each in latest_first if not _is_disowned(self.text, each)]
        return firm or latest_first

    @cached_property
    def sentences(self) -> list[str]:
        """The sentences and lines that hold a word or a number, without their markup."""
        parts = (plain(part[-_LONGEST_PASSAGE:]) for part in _SENTENCE_END.split(self.text))
        return [part for part in parts if any(character.isalnum() for character in part)]

    @cached_property
    def bold(self) -> list[str]:
        """The passages in bold, without headings such as "Step 1:"."""
        passages = []
        for match in _BOLD.finditer(self.text):
            passage = plain(match[1] or match[2])
            is_heading = passage.endswith(":") or self.text.startswith(":", match.end())
            if passage and not is_heading and not re.match(r"(?i)step \d", passage):
                passages.append(passage)
        return passages

    @property
    def breaks_off(self) -> bool:
        """Whether a reply of some length stops in the middle of its working, as one out of tokens does."""
        if len(self.sentences) <= 2:
            return False
        last = self.sentences[-1]
        is_finished = last.endswith((".", "。", "!")) or self.text.endswith(("$$", "\\]", "**"))
        return not (is_finished or concludes(last) or re.search(r"\b(?:is|are) \(?[A-Z\d]\S*$", last))

    @property
    def declines(self) -> bool:
        """Whether the reply says that it cannot answer, and does not go on to a conclusion."""
        if not self.sentences:
            return False
        last = self.sentences[-1]
        return bool(_REFUSAL.search(last) or (_REFUSAL.search(self.sentences[0]) and not concludes(last)))

    @property
    def reconsiders(self) -> bool:
        """Whether the reply thinks again after its last statement, and then draws a conclusion."""
        if not self.statements or not self.thinks_again(self.statements[0].end, len(self.text)):
            return False
        return concludes(self.sentences[-1])

    def thinks_again(self, start: int, end: int) -> bool:
        """Tell whether a word such as "wait" stands between two places in the text."""
        return bool(_SECOND_THOUGHT.search(self.text, start, end))

    def own_turn(self) -> "Reply":
        """Return the part before a further question, which a model that was not tuned for chat may invent."""
        heading = _QUESTION_HEADING.search(self.text)
        if not heading:
            return self
        before = Reply(self.text[: heading.start()])
        return before if before.statements or _BARE_ANSWER.fullmatch(before.text) else self

    def standing(self) -> "Reply":
        """Return the part that still stands: what follows "No, wait" if that takes back the last answer."""
        if not self.statements:
            return self
        last = self.statements[0]
        retraction = _RETRACTION.search(self.text, last.start, last.end + _LONGEST_PASSAGE)
        # After further words, "that is wrong" is about something else.
        if not retraction or re.search(r"\w", self.text[last.end : retraction.start()]):
            return self
        is_in_the_reasons = len(self.text[last.start : retraction.start()].split()) > _ANSWER_WORDS
        if is_in_the_reasons:
            return self
        return Reply(self.text[retraction.end() :].lstrip(" .,:;!-\N{EM DASH}"))


def concludes(sentence: str) -> bool:
    """Tell whether a sentence draws a conclusion, as one that begins with "Therefore" does."""
    return bool(_CONCLUSION.search(sentence))


def _is_disowned(text: str, statement: Statement) -> bool:
    """Tell whether the statement is like "If it were red, it would be D" or "D, but that is wrong"."""
    rejection = _REJECTED.search(statement.text)
    if rejection and len(statement.text[: rejection.start()].split()) <= _ANSWER_WORDS:
        return True
    before = text[max(0, statement.start - 200) : statement.start]
    return bool(re.search(r"(?i)\bif\b[^.\n]*\bwould be\W*$", before))


def _boxes(text: str) -> list[Statement]:
    boxes = []
    for opening in deque(_BOX.finditer(text), maxlen=_MOST_STATEMENTS):
        closing = _closing_brace(text, opening.end())
        if closing is None:
            continue
        content = text[opening.end() : closing].strip()
        if content:
            boxes.append(Statement(content, delimited=True, start=opening.start(), end=closing + 1))
    return boxes


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for index in range(start, min(len(text), start + _LONGEST_PASSAGE)):
        if text[index] == "{":
            depth += 1
        elif text[index] == "}":
            depth -= 1
            if depth == 0:
                return index
    return None


def _join_alternatives(text: str, boxes: list[Statement]) -> list[Statement]:
    """Make one statement of "\\boxed{A} or \\boxed{B}", which is a hedge and not a change of mind."""
    joined: list[Statement] = []
    for box in boxes:
        link = _BETWEEN_ALTERNATIVES.fullmatch(text, joined[-1].end, box.start) if joined else None
        if link and joined[-1].text != box.text:
            first = joined.pop()
            both = f"{first.text} {link[1]} {box.text}"
            joined.append(Statement(both, delimited=True, start=first.start, end=box.end))
        else:
            joined.append(box)
    return joined


def _tagged(text: str) -> list[Statement]:
    return [
        Statement(match[1].strip(), delimited=True, start=match.start(), end=match.end())
        for match in deque(_TAGGED.finditer(text), maxlen=_MOST_STATEMENTS)
    ]


def _announced(text: str) -> list[Statement]:
    statements = []
    for match in deque(_ANNOUNCEMENT.finditer(text), maxlen=_MOST_STATEMENTS):
        if _NOT_ITS_OWN.search(text, max(0, match.start() - 50), match.start()):
            continue
        rest = text[match.end() : match.end() + _LONGEST_PASSAGE]
        displayed = _DISPLAYED_MATHS.match(rest)
        clause = displayed[0] if displayed else _SENTENCE_END.split(rest, maxsplit=1)[0]
        clause = re.split(r"</answer>|<\|end_of_box\|>", clause)[0]
        if plain(clause) and not _DENIAL.match(clause):
            end = match.end() + len(clause)
            statements.append(Statement(clause.strip(), delimited=False, start=match.end(), end=end))
    return statements
