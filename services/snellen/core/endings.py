"""Why a generation ended, from the `finish_reason` of a reply or of a row in a file of answers."""

import re
from enum import Enum, auto


class Ending(Enum):
    NORMAL = auto()
    CUT_OFF = auto()
    REFUSED = auto()
    FILTERED = auto()
    BROKEN = auto()
    UNSTATED = auto()
    UNKNOWN = auto()


# As servers spell them. The first that is found counts. Gemini appends its own: "content_filter: RECITATION".
_SPELLINGS = {
    Ending.BROKEN: re.compile(
        "error|abort|fail|time_?d?_?out|cancel|interrupt|insufficient|overload|disconnect|unavailable"
        "|exception|reset|malformed"
    ),
    Ending.REFUSED: re.compile(r"\Arefusal\Z"),
    Ending.FILTERED: re.compile(
        "filter|safety|recitation|prohibited|blocklist|sensitive|guardrail|moderation|spii"
    ),
    Ending.CUT_OFF: re.compile(
        "length|max_?(output_|new_|completion_)?token|token_limit|context_window|repetition"
    ),
    Ending.NORMAL: re.compile(r"\A((stop|eos|end)(_\w+)?|tool_calls|function_call|completed?)\Z"),
}


def ending_of(finish_reason: str) -> Ending:
    if not finish_reason:
        return Ending.UNSTATED
    for ending, spelling in _SPELLINGS.items():
        if spelling.search(finish_reason.lower()):
            return ending
    return Ending.UNKNOWN
