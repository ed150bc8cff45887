"""Private. Battles, votes and their ratings."""
