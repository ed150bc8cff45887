"""Private. Reports, comparisons and rankings."""
