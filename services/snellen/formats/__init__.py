"""Private. Reads and writes users' files."""
