"""Private. Scores, statistics, prompts and parsing, with no I/O."""
