"""Private. What every role runs on."""
