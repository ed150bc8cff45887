"""Compares a reply with a known answer that is a measurement, such as "5 cm"."""

import re

from snellen.methods.answers.numbers import parse_quantity

# Other words after a number, as in "10 am" or "7 Up", may be what the question asks for.
_UNITS = [
    re.compile(spellings, re.IGNORECASE)
    for spellings in (
        "mm|millimet(?:er|re)s?|毫米",
        "cm|centimet(?:er|re)s?|厘米",
        "m|met(?:er|re)s?|米",
        "km|kilomet(?:er|re)s?|千米|公里",
        "in|inch(?:es)?",
        "ft|foot|feet",
        "yds?|yards?",
        "mi|miles?",
        r"cm\^2|square (?:cm|centimet(?:er|re)s?)|平方厘米",
        r"m\^2|square met(?:er|re)s?|平方米",
        r"cm\^3|cubic (?:cm|centimet(?:er|re)s?)|立方厘米",
        r"m\^3|cubic met(?:er|re)s?|立方米",
        "ml|millilit(?:er|re)s?|毫升",
        "l|lit(?:er|re)s?|升",
        "mg|milligrams?|毫克",
        "g|grams?|克",
        "kg|kilograms?|千克|公斤",
        "oz|ounces?",
        "lbs?|pounds?",
        "s|secs?|seconds?|秒",
        "mins?|minutes?|分钟",
        "hrs?|hours?|小时",
        "m/s",
        "km/h|kph",
        "mph",
        "degrees?|°|度",
        "°C|degrees Celsius",
        "°F|degrees Fahrenheit",
    )
]


def same_measurement(found: str, expected: str) -> bool:
    """Tell whether the number is the expected one, with any spelling of its unit or with none."""
    given, known = parse_quantity(found), parse_quantity(expected)
    if not (given and known):
        return False
    unit = next((each for each in _UNITS if each.fullmatch(known.unit)), None)
    if unit is None or (given.unit and not unit.fullmatch(given.unit)):
        return False
    return given.number.matches(known.number, tolerance=0)
