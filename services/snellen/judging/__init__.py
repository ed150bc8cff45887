"""Private. Gets verdicts from judges."""
