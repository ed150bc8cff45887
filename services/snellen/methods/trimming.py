"""Moved to `controls`."""

from snellen.methods.controls import Free, add_passes

__all__ = ["Free", "add_passes"]
