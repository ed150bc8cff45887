"""Builds: jobs that take images through a series of steps, and end in a revision."""
