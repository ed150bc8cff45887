"""Private. The `snellen` command."""
