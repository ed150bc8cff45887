"""Words an item's question by a prompt template, such as "Mind {clue}\\n{question}\\n{options}"."""

import json
import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from snellen.core.errors import InvalidArgument
from snellen.core.prompts import DEFAULT_INSTRUCTION
from snellen.methods.columns import columns_of
from snellen.v1.rubrics_pb2 import Item

# Other braces, as in {"x": 1} and \boxed{}, are text. Double ones keep a name as text.
_PLACEHOLDER = re.compile(r"\{(\{[^\W\d][\w -]*\})\}|\{([^\W\d][\w -]*)\}")
_QUESTION = {"question", "instruction"}


def plain_name(name: str) -> str:
    """Return the same for `Clue Text`, `clueText` and `clue_text`."""
    return re.sub(r"[\W_]", "", name).casefold()


def names_in(template: str) -> set[str]:
    """Return the plain names of the template's placeholders."""
    return {plain_name(name) for _, name in _PLACEHOLDER.findall(template) if name}


def fill(template: str, columns: Mapping[str, object]) -> str:
    """Put each column in place of its name. Raise `KeyError` with a name that is no column."""
    by_name = {plain_name(name): value for name, value in columns.items()}

    def replacement(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        if plain_name(found[2]) not in by_name:
            raise KeyError(found[2])
        return as_text(by_name[plain_name(found[2])])

    return _PLACEHOLDER.sub(replacement, template)


def question_of(item: Item, template: str = "", options: Sequence[str] | None = None) -> str:
    """Return what the model is asked. `options` are the item's own in another order.

    They stand at {options}, or else at the end. Raise if the template does not fit the item.
    """
    question = _without_options(item.instruction or DEFAULT_INSTRUCTION, item.options)
    shown = item.options if options is None else options
    listing = "\n".join(f"{letter}. {text}" for letter, text in zip(ascii_uppercase, shown, strict=False))
    names = names_in(template)
    if template:
        question = _filled(template, names, item, question.rstrip(), listing)
    if listing and "options" not in names:
        return f"{question.rstrip()}\n{listing}"
    return question


def _filled(template: str, names: set[str], item: Item, question: str, listing: str) -> str:
    if "answer" in names and item.HasField("known_answer"):
        raise InvalidArgument(
            "The prompt has {answer}, which would show the model the key. "
            "To send it as text, write {{answer}}."
        )
    if not listing:
        template = template.replace("\n{options}\n", "\n")
    columns = columns_of(item) if names - _QUESTION - {"options"} else {}
    try:
        text = fill(template, columns | dict.fromkeys(_QUESTION, question) | {"options": listing})
    except KeyError as error:
        name = error.args[0]
        raise InvalidArgument(
            f"The prompt has {{{name}}}, but the item {item.id!r} has no such column. To send it as text, "
            f"write {{{{{name}}}}}. The columns are: {', '.join(sorted(columns))[:500]}."
        ) from None
    # Rubrics are about the image, so they hold under another instruction.
    if item.instruction and not item.rubrics and question not in text:
        raise InvalidArgument(
            f"The prompt would replace the question of the item {item.id!r}. Put {{question}} where it goes, "
            f"as in {'{question} ' + template[:60]!r}. To ask another column, import it as the instruction."
        )
    return text.strip() if names else _without_options(text, item.options)


def _without_options(question: str, options: Sequence[str]) -> str:
    """Take out a list of the same options, which would be repeated, and contradicted by a rotation."""
    if not options or not all(option in question for option in options):
        return question
    entries = [
        rf"\(?{letter}[).:]\s*{re.escape(option)}"
        for letter, option in zip(ascii_uppercase, options, strict=False)
    ]
    listing = r"[\s,;]+".join(entries)
    return re.sub(rf"(?<!\S){listing}\.?[ \t]*(?:\n|$)", "", question)


def as_text(value: object) -> str:
    """Return a value of JSON as a person would write it."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
