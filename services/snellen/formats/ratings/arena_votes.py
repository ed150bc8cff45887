"""Votes in the common layout, with the columns that an arena adds."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from snellen.core import limits
from snellen.core.checks import check_text
from snellen.core.errors import InvalidArgument
from snellen.core.names import clean_name, folded_name
from snellen.core.stats.games import VOTE_MARGINS
from snellen.core.stats.style import FEATURES
from snellen.formats.output_files import write_lines
from snellen.formats.problems import BadCell
from snellen.formats.ratings.winners import to_vote
from snellen.formats.sheets.sheet import read_sheet, write_sheet
from snellen.formats.tables.cells import column, first, is_blank, show, to_bool, to_id, to_text, unpack
from snellen.formats.tables.rows import Row, RowLimit
from snellen.v1.arena_pb2 import Vote

# The columns of each of a vote's text fields.
_TEXTS = {
    "id": ("vote_id",),
    "voter": ("judge", "voter"),
    "question_id": ("question_id",),
    "category": ("category", "question_category"),
    "domain": ("domain", "image_domain"),
    "left_out": ("left_out",),
}
_REQUIRED = ("id", "model_a", "model_b")
_CAUSES = ("named", "named_itself", "excluded_voter", "over_cap")
_COLUMNS = ("model_a", "model_b", "winner", *(names[0] for names in _TEXTS.values()))
_COLUMNS += ("anony", "tstamp", "reason", "style_a", "style_b")


def check_winner(winner: str) -> None:
    if winner not in VOTE_MARGINS:
        raise InvalidArgument(f"The winner is one of {', '.join(VOTE_MARGINS)}, not {winner[:80]!r}.")


def check_vote(vote: Vote) -> None:
    for name in (*_REQUIRED, "voter", "category", "domain", "question_id"):
        check_text(name, getattr(vote, name), limits.ID_CHARS, required=name in _REQUIRED)
    check_text("reason", vote.reason, limits.QUESTION_CHARS)
    check_winner(vote.winner)
    if vote.left_out not in ("", *_CAUSES):
        raise InvalidArgument(
            f"left_out must be blank or one of {', '.join(_CAUSES)}, not {show(vote.left_out)}."
        )
    lengths = {len(vote.style_a), len(vote.style_b)}
    if lengths not in ({0}, {len(FEATURES)}) or any(count < 0 for count in (*vote.style_a, *vote.style_b)):
        raise InvalidArgument(f"style_a and style_b need {len(FEATURES)} counts each, or none.")


def read_arena_votes(path: Path, source: str) -> Iterator[Vote]:
    """Yield the votes, and raise at the end if a row was bad.

    A vote with no id gets one from `source` and its content, so a file that has grown adds only its new rows.
    """
    times_seen: Counter[str] = Counter()
    ids: set[str] = set()

    def read_row(row: Row) -> Iterator[Vote]:
        vote = _vote(row.cells)
        if not vote.id:
            content = [source, vote.model_a, vote.model_b, vote.winner, vote.voter, vote.question_id]
            content_hash = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:24]
            times_seen[content_hash] += 1
            vote.id = f"vote-{content_hash}-{times_seen[content_hash]}"
        if vote.id in ids:
            raise BadCell(f"the vote_id {show(vote.id)} is given twice")
        ids.add(vote.id)
        # After the id is made, since stored votes have ids from the names as their files spelt them.
        vote.model_a = folded_name(vote.model_a)
        vote.model_b = folded_name(vote.model_b)
        vote.category = clean_name(vote.category)
        vote.domain = clean_name(vote.domain)
        try:
            check_vote(vote)
        except InvalidArgument as error:
            raise BadCell(str(error)) from None
        yield vote

    return read_sheet(path, _COLUMNS, read_row, RowLimit(limits.VOTES, "votes"))


def _vote(cells: Mapping[str, object]) -> Vote:
    vote = Vote(
        model_a=to_id(cells, ("model_a",)),
        model_b=to_id(cells, ("model_b",)),
        winner=to_vote(to_id(cells, ("winner",))),
        reason=to_text(cells.get("reason"), "reason"),
    )
    for field, names in _TEXTS.items():
        name = column(cells, names)
        if name and not is_blank(cells[name]):
            setattr(vote, field, to_id(cells, (name,)))
    if to_bool(cells.get("anony"), "anony") is False:
        vote.left_out = vote.left_out or "named"
    if when := to_text(first(cells, ("tstamp",)), "tstamp").strip():
        vote.create_time.FromDatetime(_time(when))
    if first(cells, ("style_a", "style_b")):
        vote.style_a.extend(_style_counts(cells, "style_a"))
        vote.style_b.extend(_style_counts(cells, "style_b"))
    return vote


def _style_counts(cells: Mapping[str, object], name: str) -> list[int]:
    counts = unpack(cells.get(name), name)
    if isinstance(counts, list) and all(type(count) is int and 0 <= count < 2**31 for count in counts):
        return counts
    raise BadCell(f"{name} must be a list of {len(FEATURES)} counts, not {show(counts)}")


def _time(text: str) -> datetime:
    try:
        if text.replace(".", "", 1).isdecimal():
            return datetime.fromtimestamp(float(text), UTC)
        return datetime.fromisoformat(text)
    except (ValueError, OverflowError, OSError):
        raise BadCell(
            f"tstamp must be seconds since 1970, or like 2024-06-13 09:30, not {show(text)}"
        ) from None


def write_arena_votes(path: Path, votes: Iterable[Vote]) -> None:
    rows = map(_row, votes)
    if path.suffix.lower() == ".csv":
        write_sheet(path, _COLUMNS, ({name: row[name] for name in row if row[name] != []} for row in rows))
    elif path.suffix.lower() == ".jsonl":
        write_lines(path, rows)
    else:
        raise InvalidArgument(f"{path} must end in .csv or .jsonl.")


def _row(vote: Vote) -> dict[str, object]:
    return {
        **{name: getattr(vote, name) for name in ("model_a", "model_b", "winner")},
        **{names[0]: getattr(vote, field) for field, names in _TEXTS.items()},
        "anony": vote.left_out != "named",
        "tstamp": vote.create_time.ToMilliseconds() / 1000,
        "reason": vote.reason,
        "style_a": list(vote.style_a),
        "style_b": list(vote.style_b),
    }
