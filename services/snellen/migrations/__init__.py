"""Private. The schema."""
