"""Writes a spreadsheet's numbers, dates and times as a person sees them."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal

from snellen.formats.tables.rows import FormattedCell

# The default format of a date, in which each computer shows it by the custom of its own region.
_REGIONAL = ("", "mm-dd-yy", "m/d/yy h:mm")
_REGIONAL_DATES = ("m/d/yyyy", "mm/dd/yyyy", "d/m/yyyy", "dd/mm/yyyy", "dd.mm.yyyy")
_PLAIN_DATES = ("yyyy-mm-dd", "d mmmm yyyy", "mmmm d, yyyy")
_DATE_PART = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|am/pm|y+|m+|d+|h+|s+', re.IGNORECASE)
_MINUTES = re.compile(r"(?<=h)(\]?[:.])m+|m+(?=:s)", re.IGNORECASE)
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')


def as_shown(value: object, form: str = "") -> str:
    """Return a cell's text, given its number format where that is known. No digit is rounded away."""
    if isinstance(value, str):
        return value
    form = form.partition(";")[0]
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        spellings = _numbers(value, _LITERAL.sub("", form))
    elif isinstance(value, date):
        spellings = _dates(value, form)
    elif isinstance(value, time | timedelta):
        spellings = _times(value, form)
    else:
        return str(value)
    cell = FormattedCell(spellings[0])
    cell.spellings = tuple(dict.fromkeys(spellings))
    return cell


def _numbers(value: float, form: str) -> list[str]:
    if "%" not in form and ".0" not in form:
        text = str(int(value) if value == int(value) else value)
        return [text.zfill(len(form)) if set(form) == {"0"} else text]
    unit = "%" if "%" in form else ""
    exact = Decimal(f"{value:.15g}").scaleb(2 if unit else 0).normalize()
    decimals = len(re.sub("[^0#]", "", form.partition(".")[2]))
    rounded = exact.scaleb(decimals).to_integral_value(ROUND_HALF_UP).scaleb(-decimals)
    is_exact = rounded == exact or "E" in form
    return [f"{number:f}{unit}" for number in ([exact] if is_exact else [exact, rounded])]


def _dates(value: date, form: str) -> list[str]:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    if form in _REGIONAL:
        clock = " h:mm" if moment.time() != time() else ""
        forms = [each + clock for each in (*_PLAIN_DATES, *_REGIONAL_DATES)]
    elif "y" not in form.lower() or "d" not in form.lower():
        return [_written(moment, form)]
    else:
        forms = [form] if moment.time() != time() else [form, *_PLAIN_DATES]
    plain = moment if moment.time() != time() else moment.date()
    return [plain.isoformat(), *(_written(moment, each) for each in forms)]


def _times(value: time | timedelta, form: str) -> list[str]:
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    hours = str(value // timedelta(hours=1))
    plain = "[h]:mm:ss" if value.seconds % 60 else "[h]:mm"
    forms = [form or plain, plain]
    return [_written(datetime.min + abs(value), re.sub(r"\[h+\]", f'"{hours}"[h]', each)) for each in forms]


def _written(moment: datetime, form: str) -> str:
    """Fill in a format such as `d mmm yyyy` or `h:mm AM/PM`."""
    hour = (moment.hour % 12 or 12) if "am/pm" in form.lower() else moment.hour
    parts = {"am/pm": f"{moment:%p}", "yy": f"{moment:%y}", "yyyy": f"{moment:%Y}"}
    parts |= {"mmm": f"{moment:%b}", "mmmm": f"{moment:%B}", "ddd": f"{moment:%a}", "dddd": f"{moment:%A}"}
    for letter, number in {"m": moment.month, "d": moment.day, "h": hour, "s": moment.second}.items():
        parts |= {letter: str(number), 2 * letter: f"{number:02}"}
    # Beside hours or seconds, "m" is minutes.
    form = _MINUTES.sub(lambda found: f'{found[1] or ""}"{moment:%M}"', form)
    return _DATE_PART.sub(
        lambda found: "" if found[0][0] == "[" else parts.get(found[0].lower(), found[0].strip('"\\')), form
    )
