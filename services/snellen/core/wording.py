"""Phrases that Snellen's own messages share."""


def how_many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
